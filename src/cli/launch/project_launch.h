#pragma once

#include <string>
#include <vector>

#include "cli/launch/expectation.h"
#include "cli/project/survey.h"

namespace anymetal::cli {

/// One `[[launch]]` of a project file.
struct ProjectLaunch {
  std::string name;
  LaunchDescription description;
  std::vector<Expectation> expectations;
};

/// Throws Error, which names the table.
std::vector<ProjectLaunch> launches_of(const ProjectFile& project);

/// Finds the source of a launch as `check` would compile it, joined and with the project's
/// settings.
class LaunchSources {
 public:
  explicit LaunchSources(const ProjectFile& project);

  /// With the launch's own settings on top. Throws Error.
  Source source_of(const LaunchDescription& launch);

  /// Under the standard that the kernel asks for, and with the files whose functions it calls.
  Program program_of(Source& source, const std::string& kernel) const;

 private:
  ProjectFiles projects_;
  Survey all_;
};

}  // namespace anymetal::cli
