#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace anymetal::cli {

/// A value of a file as it would be typed after its flag.
std::string flag_text(const Json& value);

/// Takes members out of an object of a launch file or a table of anymetal.toml, so that those left
/// over are the unknown ones. Everything throws Error, which names the key.
class Members {
 public:
  explicit Members(Json object) : object_(std::move(object)) {}

  /// Null if it is missing.
  Json take(const char* key);

  std::optional<std::string> text(const char* key);

  /// One text, or a list of them.
  std::vector<std::string> texts(const char* key);

  /// An object, which is empty if it is missing.
  Json object(const char* key);

  /// An object as NAME=VALUE texts.
  std::vector<std::string> assignments(const char* key, const std::filesystem::path& folder = {});

  /// The keys that both kinds of file have for compiling.
  CompileFlags compile_flags(const std::filesystem::path& folder);

  void refuse_the_rest() const;

 private:
  Json object_;
  std::vector<std::string> known_;
};

}  // namespace anymetal::cli
