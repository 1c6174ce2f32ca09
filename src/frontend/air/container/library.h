#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/signature.h"
#include "support/files/open_file.h"

namespace anymetal::frontend::air {

/// A `.metallib`, a fat file of them, or an `.air` file. Opening one reads only its index. Every
/// member throws CompileError, with the reason, for a file that is truncated or was altered.
class Library {
 public:
  struct Range {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Function {
    std::string name;
    Range module;
    std::string hash;  ///< SHA-256 of the module. An `.air` file has none.
    std::shared_ptr<const std::vector<FunctionConstant>> constants;
    std::string standard;                 ///< Of its source, such as "metal3.2".
    std::optional<std::uint64_t> source;  ///< Where its archive lies among the embedded sources.
    Stage stage = Stage::Kernel;
  };

  Library(std::string name, std::string bytes);

  /// The library at the path if it is worth leaving on disk, and null for any other file.
  static std::shared_ptr<const Library> open_large(const std::filesystem::path& path);

  const std::string& name() const { return name_; }

  /// Those that a pipeline can be made of, also if they are no kernels.
  const std::vector<Function>& functions() const { return functions_; }

  /// The `[[visible]]` ones.
  const std::vector<Function>& visible_functions() const { return visible_; }

  /// Throws CompileError, with near names, if there is none.
  const Function& function(std::string_view name) const;

  /// The function's bitcode, once it has matched its hash.
  std::string module_of(const Function& function) const;

  /// The compressed archive of the function's source; empty if the library has none.
  std::string source_archive_of(const Function& function) const;

  /// The whole file.
  std::string bytes() const { return read({0, size_}, "the file"); }

  /// Whether it is an `.air` file, which Metal itself does not load.
  bool is_object() const { return !object_.empty(); }

  /// The one module of such a file.
  const std::string& object() const { return object_; }

 private:
  Library(std::string name, OpenFile file);

  void read_index();
  Range slice_with_air() const;
  void read_container(Range whole);
  void read_object(Range whole);
  std::string read(Range range, std::string_view what) const;

  std::string name_;
  std::string memory_;
  std::optional<OpenFile> file_;
  std::uint64_t size_ = 0;
  std::string object_;  ///< The module of an `.air` file, as `read_apart` gave it.
  Range sources_;
  std::vector<Function> functions_;
  std::vector<Function> visible_;
  std::map<std::string_view, const Function*> by_name_;
};

}  // namespace anymetal::frontend::air
