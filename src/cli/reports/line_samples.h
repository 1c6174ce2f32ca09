#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cli/child.h"
#include "cli/reports/page.h"

namespace anymetal::cli {

/// Costs by line for a program that runs at full speed: it captures the first dispatch of each
/// kernel, and `sanitize` counts those afterwards.
class LineSamples {
 public:
  /// Sets the child's environment.
  explicit LineSamples(Child& child);
  LineSamples(const LineSamples&) = delete;
  LineSamples& operator=(const LineSamples&) = delete;
  ~LineSamples();

  /// Replays the kernels that took longest among the page's spans, and adds their lines to it.
  void count(Page& page) const;

 private:
  std::string folder_;
};

}  // namespace anymetal::cli
