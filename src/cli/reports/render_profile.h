#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "cli/reports/trace_reader.h"

namespace anymetal::cli {

/// Adds up the render passes of a program, and looks for traffic that a tile renderer could spare.
class RenderProfile {
 public:
  void see(const TraceEvent& event);
  void report(Output& output) const;
  std::vector<Finding> findings() const;

 private:
  /// An attachment's part of a texture, in a process.
  using Part = std::tuple<std::int64_t, std::uint64_t, std::string>;

  struct Use {
    std::string where;  ///< The pass and the attachment that had it last.
    std::size_t stored = 0;
    bool is_pending = false;  ///< Whether that store has had no reader yet.
    bool was_read = false;
    bool may_be_shown = false;
  };

  void see_pass(const TraceEvent& event);
  void see_reader(std::int64_t process, std::uint64_t memory);

  Json passes_ = Json::array();  ///< Sums over those with the same name and attachments.
  std::map<Part, Use> uses_;
  std::map<std::int64_t, TraceEvent> last_passes_;  ///< By thread, until something else is encoded.
  std::map<std::string, std::string> advice_;       ///< The first message of each kind.
};

}  // namespace anymetal::cli
