#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/reports/trace_reader.h"

namespace anymetal::cli {

/// Looks for habits of one process that cost time on a Mac too. A habit has to recur to count.
class HostAdvice {
 public:
  void see(const TraceEvent& event);
  std::vector<Finding> findings() const;

 private:
  /// How often something happened, and to which kernel last.
  struct Tally {
    std::size_t count = 0;
    std::string kernel;
    std::vector<SourceLocation> locations;

    void add(const TraceEvent& event);
  };

  /// What a thread has encoded lately.
  struct Thread {
    std::size_t since_commit = 0;
    std::size_t since_wait = 0;
    TraceEvent last;
  };

  void see_submission(const TraceEvent& event);
  void see_copy(const TraceEvent& event);

  std::map<std::int64_t, Thread> threads_;
  std::map<std::string, Tally> loads_;                 ///< By code and device.
  std::map<std::string, Tally> over_bus_;              ///< By kernel.
  std::map<std::string, std::size_t> private_copies_;  ///< By buffer.
  std::set<std::string> checksums_;
  Tally committed_alone_;
  Tally awaited_alone_;
  std::size_t encoded_ = 0;
  std::size_t brief_dispatches_ = 0;
  std::size_t queues_ = 0;
  std::size_t repeated_uploads_ = 0;
  std::size_t repeated_bytes_ = 0;
};

}  // namespace anymetal::cli
