#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/finding.h"
#include "cli/project/path_patterns.h"
#include "cli/settings/compile_settings.h"

namespace anymetal::cli {

inline constexpr std::string_view kProjectFileName = "anymetal.toml";

/// A file or, as FILE:NAME, the string that a host's file gives to a name.
struct Piece {
  std::filesystem::path file;
  std::string name;

  /// A path that exists is a file, whatever colons it has.
  static Piece from(const std::filesystem::path& text);
};

/// One `[[source]]`.
struct SourceTable {
  std::string title;  ///< For messages.
  PathPatterns files;
  std::vector<Piece> join;
  CompileSettings settings;
};

/// An anymetal.toml. Its paths are relative to the working directory.
struct ProjectFile {
  std::filesystem::path path;
  CompileSettings settings;
  PathPatterns exclude;
  std::vector<SourceTable> sources;
  std::shared_ptr<const nlohmann::ordered_json> launches;  ///< An array of tables, as they are.

  std::filesystem::path folder() const { return path.parent_path(); }
};

/// Throws Error, which names the file and the key.
ProjectFile read_project_file(const std::filesystem::path& path);

/// The nearest folder, from this full path up, that has a `.git`; empty if none has.
std::filesystem::path repository_of(const std::filesystem::path& folder);

/// Finds project files, and reads each once.
class ProjectFiles {
 public:
  /// One that is given serves every folder.
  explicit ProjectFiles(std::optional<ProjectFile> only = {}) : only_(std::move(only)) {}

  static ProjectFiles from(const std::optional<std::string>& path) {
    return ProjectFiles(path ? std::optional(read_project_file(*path)) : std::nullopt);
  }

  /// In this folder or above it, within its repository; or null.
  const ProjectFile* nearest(const std::filesystem::path& folder);

  /// Whether a file has that name, or one that its editor or a slip made of it.
  static bool is_meant(std::string_view name);

 private:
  std::optional<ProjectFile> only_;
  std::map<std::filesystem::path, std::optional<ProjectFile>> by_folder_;
};

}  // namespace anymetal::cli
