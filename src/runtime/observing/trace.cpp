#include "runtime/observing/trace.h"

#include <pthread.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "anymetal/advice.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace_file.h"
#include "runtime/programs/kernel.h"
#include "runtime/submission/recording.h"
#include "support/process/mutex.h"
#include "support/rounding.h"

namespace anymetal::runtime::trace {
namespace {

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_of(const SourceLocation& at) {
  return fmt::format("[{},{},{}]", quote(at.file), at.line, at.column);
}

struct Span {
  std::string_view category;
  std::string_view name;
  std::string_view device;
  double start = 0;
  double end = now();
  std::string details;  ///< Members of a JSON object, each after a comma.
  bool is_on_device = false;
};

class Recorder {
 public:
  explicit Recorder(const std::string& path) : file_(path) {}

  /// Advice costs analyses and checksums, so only `anymetal profile` asks for it.
  const bool advises = std::getenv("ANYMETAL_TRACE_ADVICE") != nullptr;

  void add(const Span& span) {
    constexpr std::size_t kMostPending = 64 << 10;
    const std::int64_t start = std::llround(span.start * 1e9);
    const std::int64_t end = std::llround(span.end * 1e9);
    const std::scoped_lock lock(mutex_);
    const int track = span.is_on_device ? device_track(span.device, start, end) : thread_track();
    pending_ += fmt::format(
        ",\n"
        R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03},)"
        R"("args":{{"device":"{}"{}}}}})",
        span.category, quote(span.name.empty() ? span.category : span.name), process_, track,
        start / 1000, start % 1000, (end - start) / 1000, (end - start) % 1000, span.device,
        span.details);
    // A process may end without running exit handlers, but hardly without waiting for its work.
    if (span.category == "wait" || pending_.size() > kMostPending || is_exiting_) {
      flush();
    }
  }

  void add_memory(std::string_view device, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    pending_ += fmt::format(
        ",\n"
        R"({{"ph":"C","cat":"memory","name":"{}","pid":{},"ts":{:.3f},"args":{{"bytes":{}}}}})",
        device, process_, now() * 1e6, bytes);
  }

  bool is_first_advice_on(std::string subject) {
    const std::scoped_lock lock(mutex_);
    return advised_.insert(std::move(subject)).second;
  }

  void before_exit() {
    const std::scoped_lock lock(mutex_);
    is_exiting_ = true;
    flush();
  }

  void start_in_child() {
    process_ = getpid();
    pending_.clear();
    tracks_.clear();
    file_.join();
  }

 private:
  struct Track {
    std::string device;
    std::int64_t busy_until = 0;
  };

  /// Spans on one track must not overlap, and the work of several queues does.
  int device_track(std::string_view device, std::int64_t start, std::int64_t end) {
    auto track = std::ranges::find_if(tracks_, [&](const Track& candidate) {
      return candidate.device == device && candidate.busy_until <= start;
    });
    if (track == tracks_.end()) {
      track = tracks_.insert(track, {std::string(device)});
      pending_ += fmt::format(
          ",\n"
          R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},)"
          R"("args":{{"name":"times of device {}"}}}})",
          process_, tracks_.size(), device);
    }
    track->busy_until = end;
    return static_cast<int>(track - tracks_.begin()) + 1;
  }

  void flush() {
    if (!pending_.empty() && !file_.append(std::exchange(pending_, {})) &&
        !std::exchange(has_lost_events_, true)) {
      std::fputs("anymetal: warning: cannot write to the trace, which will lack events\n", stderr);
    }
  }

  TraceFile file_;
  Mutex mutex_;
  std::string pending_;
  std::vector<Track> tracks_;
  std::set<std::string> advised_;
  pid_t process_ = getpid();
  bool is_exiting_ = false;
  bool has_lost_events_ = false;
};

// Never destroyed: queues may still be at work while the process exits.
std::atomic<Recorder*> current;

Recorder& recorder() { return *current; }

void record(const Activity& activity) {
  using enum Activity::Kind;
  constexpr auto kCategories = std::to_array(
      {"parse", "compile", "allocate", "commit", "dispatch", "blit", "replay", "wait"});
  const Activity::Kind kind = activity.kind;
  Span span = {.category = kCategories.at(static_cast<std::size_t>(kind)),
               .name = activity.name,
               .device = activity.device,
               .start = activity.start,
               .end = activity.start + activity.seconds,
               .is_on_device = kind == Dispatch || kind == Blit || kind == Replay};
  if (span.is_on_device || kind == Allocate) {
    span.details = fmt::format(R"(,"bytes":{})", activity.bytes);
  }
  if (kind == Dispatch) {
    const auto& [grid, group] = std::pair(activity.grid, activity.threadgroup);
    span.details += fmt::format(R"(,"grid":[{},{},{}],"threadgroup":[{},{},{}])", grid.x, grid.y,
                                grid.z, group.x, group.y, group.z);
  }
  recorder().add(span);
}

std::size_t checksum(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

void record_advice(const Kernel& kernel, const Launch& launch, Arguments arguments) {
  const std::string subject = fmt::format("{}{}", state_of(kernel).specialization().key.bytes(),
                                          launch.threadgroup.volume());
  if (!recorder().advises || !recorder().is_first_advice_on(subject)) {
    return;
  }
  const double start = now();
  std::string findings;
  for (const Finding& finding : advise(kernel, launch, arguments)) {
    findings +=
        fmt::format(R"({}{{"kind":"{}","message":{},"location":{}}})", findings.empty() ? "" : ",",
                    finding.kind, quote(finding.message), json_of(finding.locations.front()));
  }
  recorder().add({.category = "advice",
                  .start = start,
                  .details = fmt::format(R"(,"findings":[{}])", findings)});
}

}  // namespace

int& thread_track() {
  static std::atomic<int> next = 1000;
  thread_local int track = next++;
  return track;
}

void begin() {
  static const auto* const observer = []() -> std::shared_ptr<void>* {
    const char* path = std::getenv("ANYMETAL_TRACE");
    if (path == nullptr || *path == '\0') {
      return nullptr;
    }
    current = new Recorder(path);
    pthread_atfork(nullptr, nullptr, [] { recorder().start_in_child(); });
    std::atexit([] { recorder().before_exit(); });
    return new std::shared_ptr<void>(observe(record));
  }();
  has_begun = observer != nullptr;
}

void encoded(double start, const Kernel& kernel, const Launch& launch, Arguments arguments,
             const PipelineInfo& pipeline, std::span<const Use> uses) {
  const double end = now();
  const DeviceInfo& device = state_of(kernel).device()->info;
  std::size_t over_bus = 0;
  for (const Use& use : uses) {
    if (!device.unified_memory && use.allocation->storage() == Storage::Shared &&
        use.view.memory->is_across_bus()) {
      over_bus += use.view.length;
    }
  }
  const std::size_t threads = round_up(launch.threadgroup.volume(), device.simd_width);
  recorder().add({.category = "encode",
                  .name = kernel.name(),
                  .device = device.name,
                  .start = start,
                  .end = end,
                  .details = fmt::format(
                      R"(,"registers":{},"resident_threads":{},"bytes_over_bus":{},"location":{})",
                      pipeline.registers, pipeline.threadgroups * threads, over_bus,
                      json_of(kernel.signature().location))});
  record_advice(kernel, launch, arguments);
}

void loaded(double start, const KernelState& kernel, std::uint64_t variant) {
  recorder().add({.category = "pipeline",
                  .name = kernel.signature().name,
                  .device = kernel.device()->info.name,
                  .start = start,
                  .details = fmt::format(R"(,"code":"{:x}-{:x}","location":{})",
                                         checksum(kernel.specialization().key.bytes()), variant,
                                         json_of(kernel.signature().location))});
}

void ran_pass(double start, std::string_view pass, std::string_view device) {
  recorder().add({.category = "pass", .name = pass, .device = device, .start = start});
}

void rendered(double start, std::string_view category, std::string_view name,
              std::string_view device, std::string_view details) {
  recorder().add({.category = category,
                  .name = name,
                  .device = device,
                  .start = start,
                  .details = fmt::format(",{}", details.substr(1, details.size() - 2))});
}

void made_queue(std::string_view device) {
  recorder().add({.category = "queue", .name = "new queue", .device = device, .start = now()});
}

void copied(double start, std::span<const std::byte> bytes, const Buffer& buffer, bool to_host) {
  const DeviceInfo& device = state_of(buffer).device()->info;
  Span span = {.category = "copy",
               .name = to_host ? "read" : "write",
               .device = device.name,
               .start = start};
  span.details =
      fmt::format(R"(,"bytes":{},"buffer":"{:x}","private_in_unified_memory":{})", bytes.size(),
                  buffer.address(), device.unified_memory && buffer.storage() == Storage::Private);
  if (recorder().advises) {
    span.details +=
        fmt::format(R"(,"checksum":"{:x}")",
                    checksum({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  }
  recorder().add(span);
}

void allocated(std::string_view device, std::size_t bytes) { recorder().add_memory(device, bytes); }

}  // namespace anymetal::runtime::trace
