#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "anymetal/line_profile.h"
#include "cli/reports/sarif.h"
#include "cli/reports/trace_reader.h"

namespace anymetal::cli {

/// What `--html` shows.
struct Page {
  std::string command;               ///< Such as "profile".
  std::vector<std::string> program;  ///< What ran under it.
  std::vector<std::string> notes;
  std::vector<TraceEvent> spans;  ///< Without their details.
  std::vector<TalliedFinding> findings;
  std::vector<LineCost> lines;
  /// Seconds by kernel, if its lines are to weigh as much in all as its time does.
  std::map<std::string, double> weights;
  /// Texts by name, as they were compiled. Other files are read from the disk.
  std::map<std::string, std::string> sources;

  /// Keeps the event if it belongs on the timeline.
  void see(const TraceEvent& event);
};

/// Writes one file that loads nothing and holds no script.
void write_page(const std::filesystem::path& path, const Page& page);

}  // namespace anymetal::cli
