#include "cli/reports/trace_reader.h"

#include <fstream>
#include <map>

namespace anymetal::cli {

void read_trace(const std::filesystem::path& path,
                const std::function<void(const TraceEvent&)>& visit) {
  struct Interval {
    double start = 0;
    double seconds = 0;
  };
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Interval>> outermost;
  std::ifstream stream(path);
  for (std::string line; std::getline(stream, line);) {
    if (line.ends_with(',')) {
      line.pop_back();
    }
    Json entry = Json::parse(line, nullptr, false);
    if (!entry.contains("cat")) {
      continue;
    }
    TraceEvent event = {.category = entry.at("cat"),
                        .name = entry.at("name"),
                        .device = entry.at("args").value("device", ""),
                        .process = entry.at("pid"),
                        .thread = entry.value("tid", 0),
                        .seconds = entry.value("dur", 0.0) / 1e6,
                        .details = std::move(entry["args"])};
    const double start = event.start = entry.at("ts").get<double>() / 1e6;
    std::vector<Interval>& earlier = outermost[{event.process, event.thread}];
    event.own_seconds = event.seconds;
    for (; !earlier.empty() && earlier.back().start >= start; earlier.pop_back()) {
      event.own_seconds -= earlier.back().seconds;
    }
    earlier.push_back({start, event.seconds});
    visit(event);
  }
}

SourceLocation location_from(const Json& place) { return {place.at(0), place.at(1), place.at(2)}; }

}  // namespace anymetal::cli
