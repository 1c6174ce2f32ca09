#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/settings/project_file.h"

namespace anymetal::cli {

/// Something that may hold MSL and was not checked.
struct Skipped {
  SourceLocation place;
  std::string reason;
  std::string name;  ///< That a host gives to the string.
};

struct FoundFile {
  std::string path;                      ///< From the folder as it was given.
  const ProjectFile* project = nullptr;  ///< The nearest one above it.
  bool is_excluded = false;              ///< It is not to be checked, but may be included.
  bool is_link = false;
};

struct Walk {
  std::vector<FoundFile> files;
  std::vector<Skipped> skipped;
};

/// Adds the files below a folder, in the order of their names. It leaves out what Git ignores and
/// installed packages, and enters no link, so a loop of links ends at once.
void walk(const std::filesystem::path& folder, ProjectFiles& projects, Walk& result);

}  // namespace anymetal::cli
