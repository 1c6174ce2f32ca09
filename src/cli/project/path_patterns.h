#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anymetal::cli {

/// Patterns with the syntax and the meaning of those in a .gitignore file.
class PathPatterns {
 public:
  PathPatterns() = default;

  /// They are for the paths below this folder, which is absolute and normal, as those must be.
  explicit PathPatterns(const std::filesystem::path& folder);

  void add(std::string_view line);
  bool empty() const { return patterns_.empty(); }

  /// Whether the last pattern that matches the path is a plain one, and not one with a `!`.
  std::optional<bool> verdict_on(std::string_view path, bool is_folder) const;

  /// Whether the verdict takes in the file, or a folder above it.
  bool covers(std::string_view file) const;

 private:
  struct Pattern {
    std::vector<std::string> names;
    bool is_negated = false;
    bool is_for_folders = false;
  };

  std::string prefix_;
  std::vector<Pattern> patterns_;
};

/// For the names of kernels and launches: `*` and `?` are wild, and a name matches itself.
bool matches_name(const std::string& pattern, const std::string& name);

/// A pattern that matches only this path.
std::string escaped(std::string_view path);

/// Absolute, with no dots and no slash at its end. Links stay as they are.
std::filesystem::path full_path(const std::filesystem::path& path);

/// As messages give it: from the working directory, if it lies within that or next to it.
std::filesystem::path shown_path(const std::filesystem::path& path);

}  // namespace anymetal::cli
