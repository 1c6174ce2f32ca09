#pragma once

#include <fmt/format.h>

#include <exception>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "anymetal/error.h"
#include "anymetal/signature.h"
#include "anymetal/size.h"

namespace anymetal::cli {

using Json = nlohmann::ordered_json;

enum class ExitStatus { Fine, BadInput, WrongUsage, OurBug };

/// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// An exception, in a form that can be kept and changed.
struct Failure {
  std::string type;  ///< Such as "CompileError".
  std::string message;
  std::vector<Finding> findings;

  static Failure of(const std::exception& failure);
};

/// What a command tells its user: lines of text or, with `--json`, one object at the end.
class Output {
 public:
  explicit Output(bool is_json) : is_json_(is_json) {}

  bool is_json() const { return is_json_; }

  /// A member of the JSON object.
  Json& operator[](const char* key) { return result_[key]; }

  /// A line on standard output, unless JSON was asked for.
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    print(fmt::format(format, std::forward<Args>(args)...));
  }

  void warnings(const std::vector<Finding>& findings);

  /// Those that have been given so far.
  std::span<const Finding> all_warnings() const { return given_; }

  /// Reports a failure and sets the exit status; the command may go on.
  void error(const std::exception& failure) { error(Failure::of(failure)); }
  void error(const Failure& failure);

  /// Prints the JSON object, if one was asked for.
  ExitStatus finish();

 private:
  void print(const std::string& text) const;

  bool is_json_;
  ExitStatus status_ = ExitStatus::Fine;
  Json result_ = {{"ok", true}};
  Json errors_ = Json::array();
  Json warnings_ = Json::array();
  std::vector<Finding> given_;
};

/// A finding as a compiler prints it, with its place and severity first.
std::string text_of(const Finding& finding);

Json to_json(const SourceLocation& location);
Json to_json(const Finding& finding);
Json to_json(const Signature& signature);
Json to_json(const Size& size);

/// Such as "a.metal:3:14", or only the file.
std::string format_location(const SourceLocation& location);

/// Such as "12.3 ms".
std::string format_seconds(double seconds);

/// Such as "1.5 MiB".
std::string format_bytes(std::size_t bytes);

/// Such as "1 kernel" or "2 kernels".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace anymetal::cli
