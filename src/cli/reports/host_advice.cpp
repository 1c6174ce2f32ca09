#include "cli/reports/host_advice.h"

#include <algorithm>
#include <utility>

namespace anymetal::cli {
namespace {

constexpr std::size_t kOften = 8;
constexpr std::size_t kManyQueues = 16;
constexpr std::size_t kManySubmissions = 100;
constexpr std::size_t kLargeCopy = 64 << 10;
constexpr std::size_t kLargeBinding = 1 << 20;
constexpr double kBriefSeconds = 100e-6;

}  // namespace

void HostAdvice::Tally::add(const TraceEvent& event) {
  ++count;
  kernel = event.name;
  locations = {location_from(event.details.at("location"))};
}

void HostAdvice::see(const TraceEvent& event) {
  if (event.category == "pipeline") {
    loads_[event.details.value("code", "") + event.device].add(event);
  } else if (event.category == "queue") {
    ++queues_;
  } else if (event.category == "dispatch") {
    brief_dispatches_ += event.seconds < kBriefSeconds ? 1 : 0;
  } else if (event.category == "copy") {
    see_copy(event);
  } else {
    see_submission(event);
  }
}

void HostAdvice::see_submission(const TraceEvent& event) {
  Thread& thread = threads_[event.thread];
  if (event.category == "encode") {
    ++encoded_;
    ++thread.since_commit;
    ++thread.since_wait;
    thread.last = event;
    if (event.details.at("bytes_over_bus") >= kLargeBinding) {
      over_bus_[event.name].add(event);
    }
  } else if (event.category == "commit" && std::exchange(thread.since_commit, 0) == 1) {
    committed_alone_.add(thread.last);
  } else if (event.category == "wait" && thread.since_commit == 0 &&
             std::exchange(thread.since_wait, 0) == 1) {
    awaited_alone_.add(thread.last);
  }
}

void HostAdvice::see_copy(const TraceEvent& event) {
  const std::size_t bytes = event.details.at("bytes");
  if (event.details.at("private_in_unified_memory")) {
    ++private_copies_[event.details.at("buffer")];
  }
  if (bytes >= kLargeCopy && event.details.contains("checksum") &&
      !checksums_.insert(event.details.value("checksum", "") + event.device).second &&
      event.name == "write") {
    ++repeated_uploads_;
    repeated_bytes_ += bytes;
  }
}

std::vector<Finding> HostAdvice::findings() const {
  std::vector<Finding> findings;
  const auto add = [&](const char* kind, const std::string& message, const Tally& about) {
    findings.push_back({kind, Severity::Warning, message, about.locations});
  };
  for (const auto& [code, loads] : loads_) {
    if (loads.count >= kOften) {
      add("pipeline-rebuilt",
          fmt::format("the same pipeline of kernel '{}' was built {} times; keep the kernel or "
                      "pipeline state and use it again",
                      loads.kernel, loads.count),
          loads);
    }
  }
  if (queues_ >= kManyQueues) {
    add("queue-recreated",
        fmt::format("the program made {} queues; make one at the start and keep it", queues_), {});
  }
  const auto is_habit = [&](std::size_t count) {
    return count >= kManySubmissions && 2 * count >= encoded_;
  };
  if (is_habit(awaited_alone_.count)) {
    add("wait-per-dispatch",
        fmt::format("the host waited after {} of {} dispatches, last for kernel '{}', and the "
                    "device idles meanwhile; wait only when a result is needed",
                    awaited_alone_.count, encoded_, awaited_alone_.kernel),
        awaited_alone_);
  } else if (is_habit(committed_alone_.count) && is_habit(brief_dispatches_)) {
    add("tiny-command-buffers",
        fmt::format("{} command buffers held a single brief dispatch, last of kernel '{}'; encode "
                    "many dispatches before each commit",
                    committed_alone_.count, committed_alone_.kernel),
        committed_alone_);
  }
  if (repeated_uploads_ >= kOften) {
    add("needless-copy",
        fmt::format("{} copies to the device, of {} in all, carried bytes that had been there "
                    "before; keep such data in a buffer",
                    repeated_uploads_, format_bytes(repeated_bytes_)),
        {});
  }
  for (const auto& [kernel, dispatches] : over_bus_) {
    if (dispatches.count >= kOften) {
      add("storage-mode",
          fmt::format("{} dispatches of kernel '{}' reached large shared buffers across the bus; "
                      "on a discrete GPU, use private or managed storage",
                      dispatches.count, kernel),
          dispatches);
    }
  }
  const auto busiest =
      std::ranges::max_element(private_copies_, {}, [](const auto& entry) { return entry.second; });
  if (busiest != private_copies_.end() && busiest->second >= kOften) {
    add("storage-mode",
        fmt::format("the host read or wrote one private buffer {} times, each time through the "
                    "queue; with unified memory, shared storage needs no copy",
                    busiest->second),
        {});
  }
  return findings;
}

}  // namespace anymetal::cli
