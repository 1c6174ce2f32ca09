#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "cli/output.h"

namespace anymetal::cli {

/// An event that runtime/observing/trace.cpp wrote.
struct TraceEvent {
  std::string category;
  std::string name;
  std::string device;
  std::int64_t process = 0;
  std::int64_t thread = 0;
  double start = 0;
  double seconds = 0;
  double own_seconds = 0;  ///< Without the events of its thread that lie inside it.
  Json details;
};

/// Visits the events of a trace; those of one thread come in the order in which they ended.
void read_trace(const std::filesystem::path& path,
                const std::function<void(const TraceEvent&)>& visit);

/// From the trace's [file, line, column].
SourceLocation location_from(const Json& place);

}  // namespace anymetal::cli
