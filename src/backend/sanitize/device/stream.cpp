#include "backend/sanitize/device/stream.h"

#include <fmt/format.h>

#include <chrono>
#include <cstring>
#include <deque>

#include "backend/host/commands.h"
#include "backend/host/guard.h"
#include "backend/sanitize/device/executor.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

bool is_barrier(const Command& command) { return std::holds_alternative<Barrier>(command); }

class Run {
 public:
  Run(const DeviceOptions& options, const std::atomic<bool>& cancelled, Touches* touches)
      : touches_(touches),
        reporter_(options.sanitize.simd_width),
        races_(reporter_, options.sanitize.simd_width),
        submission_{options, cancelled, reporter_, races_} {}

  std::vector<Finding> run(std::span<const Command> commands) && {
    for (auto next = commands.begin(); next != commands.end() && goes_on_;) {
      const auto end = std::find_if(next + 1, commands.end(), is_barrier);
      is_alone_ = std::count_if(next, end, std::not_fn(is_barrier)) == 1;
      for (; next != end && goes_on_ && !submission_.cancelled; ++next) {
        std::visit([this](const auto& command) { perform(command); }, *next);
      }
      goes_on_ &= !submission_.cancelled;
    }
    std::vector<Finding> findings = reporter_.finish();
    if (fault_) {
      findings.push_back(std::move(*fault_));
    }
    return findings;
  }

 private:
  const Launch& begin(Launch launch) {
    launches_.push_back(std::move(launch));
    reporter_.enter(launches_.back());
    races_.begin_command(launches_.back());
    return launches_.back();
  }

  /// Notes what a command other than a kernel does to a buffer.
  void touch(const View& view, bool writes) {
    if (writes) {
      static_cast<const SanitizeMemory*>(view.memory)->note_write(data_of(view), view.length);
    }
    if (Touch* touched =
            touches_ != nullptr ? touches_->open({view.memory, launches_.back().name}) : nullptr) {
      touched->note(view.offset, view.length, writes, false);
    }
    if (is_alone_) {
      return;
    }
    const Object object{.data = data_of(view), .name = "the range that it works on"};
    const Site site{.op = Op::Copy};
    const Access access{object, site, object.data, view.length, 0};
    writes ? races_.write(access, false) : races_.read(access);
  }

  void perform(const Barrier& /*barrier*/) {
    races_.order_all();
    launches_.clear();
  }

  void perform(const Synchronize& /*synchronize*/) {}
  void perform(const GraphicsCommand& /*command*/) {}

  void perform(const Copy& copy) {
    begin({.name = "a copy"});
    touch(copy.from, false);
    touch(copy.to, true);
    std::memmove(data_of(copy.to), data_of(copy.from), copy.from.length);
  }

  void perform(const Fill& fill) {
    if (const auto& [kind, cause] = fill.loss; cause != nullptr) {
      static_cast<const SanitizeMemory*>(fill.to.memory)
          ->lose({data_of(fill.to), data_of(fill.to) + fill.to.length, cause, kind});
      return;
    }
    begin({.name = "a fill"});
    touch(fill.to, true);
    std::memset(data_of(fill.to), fill.value, fill.to.length);
  }

  std::optional<Grid> grid_of(Dispatch dispatch) {
    if (dispatch.indirect.memory == nullptr) {
      return dispatch.grid;
    }
    constexpr std::size_t kCounts = 3 * sizeof(std::uint32_t);
    begin({.name = "the indirect arguments of a dispatch"});
    touch({dispatch.indirect.memory, dispatch.indirect.offset, kCounts}, false);
    host::HostMemory counts(data_of(dispatch.indirect));
    dispatch.indirect = {&counts, 0, kCounts};
    return host::grid_of(dispatch);
  }

  void perform(const Dispatch& dispatch) {
    const std::optional<Grid> grid = grid_of(dispatch);
    if (!grid) {
      return;
    }
    const auto& pipeline = *static_cast<const SanitizePipeline*>(dispatch.pipeline);
    const std::string& name = pipeline.signature.name;
    const Launch& launch = begin({&pipeline, fmt::format("kernel '{}'", name), *grid});
    Objects objects(pipeline, dispatch.arguments, grid->threadgroup.volume(), is_alone_);
    objects.trace(touches_, launch.name);
    // Only memory that the caller lent and then protected or released can still fault.
    const std::optional<host::Stop> stop = host::run_guarded(
        *pipeline.code, [&] { goes_on_ = execute(submission_, launch, objects); });
    if (stop) {
      fault_ = {.kind = "fault",
                .message = fmt::format("kernel '{}' accessed borrowed memory at {:#x} that the "
                                       "process may not write, or no longer owns",
                                       name, stop->address)};
      goes_on_ = false;
    }
  }

  Touches* touches_;
  Reporter reporter_;
  Races races_;
  Submission submission_;
  std::deque<Launch> launches_;  ///< Since the last barrier.
  bool is_alone_ = true;         ///< Whether there is only one command between the barriers.
  bool goes_on_ = true;
  std::optional<Finding> fault_;
};

}  // namespace

std::unique_ptr<Work> SanitizeStream::submit(std::span<const Command> commands,
                                             const std::atomic<bool>& cancelled) {
  const auto start = std::chrono::steady_clock::now();
  host::claim_signals();
  Outcome outcome;
  try {
    outcome.findings = Run(options_, cancelled, touches).run(commands);
  } catch (const std::bad_alloc&) {
    fail<LimitError>("the sanitize device has no memory left for its shadow: use smaller buffers");
  }
  outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return std::make_unique<host::FinishedWork>(std::move(outcome));
}

}  // namespace anymetal::backend::sanitize
