#pragma once

#include <string>
#include <vector>

#include "cli/project/source.h"
#include "cli/project/walk.h"

namespace anymetal::cli {

struct SurveyOptions {
  std::vector<std::string> paths;  ///< Files and folders; "-" is standard input.
  std::string stdin_name = "<stdin>";
  CompileSettings settings;  ///< They go over those of any project file.
  unsigned threads = 1;
};

/// What there is to compile.
struct Survey {
  /// Also the .metal files that others include: only compiling tells whether they really do.
  std::vector<Source> sources;
  std::vector<Skipped> skipped;
  std::vector<std::string> headers;  ///< Other files with kernels, which a source must include.
  std::vector<std::pair<std::string, std::string>> unreadable;  ///< Each with its error.
  std::vector<FoundFile> files;                                 ///< All that the folders hold.
  bool has_folder = false;
};

/// Throws Error for a project file that is wrong.
Survey survey(const SurveyOptions& options, ProjectFiles& projects);

}  // namespace anymetal::cli
