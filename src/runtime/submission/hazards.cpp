#include "runtime/submission/hazards.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "runtime/memory/allocation.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/programs/kernel.h"
#include "runtime/rules/pass.h"
#include "runtime/submission/event.h"
#include "runtime/submission/recording.h"
#include "support/fail.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

struct Epoch {
  struct Rival {
    std::shared_ptr<Epoch> epoch;
    std::string message;
  };

  std::uint64_t queue = 0;
  std::uint64_t tick = 0;  ///< Its place on the queue's clock; 0 until it starts.
  Gates gates;
  /// Conflicting steps of other queues. Whichever of two starts second must follow the other.
  std::vector<Rival> rivals;
};

namespace {

/// The mutex also guards every Epoch and History.
struct Host {
  Mutex mutex;
  Clock clock;
};

Host& host() {
  static auto* const instance = new Host;
  return *instance;
}

bool follows(const Clock& clock, const Epoch& epoch) {
  const auto known = clock.find(epoch.queue);
  return epoch.tick != 0 && known != clock.end() && known->second >= epoch.tick;
}

// A part of a heap outlives its work, so whoever gets its bytes next follows that too.
bool host_follows(const History::Entry& entry) {
  return follows(host().clock, *entry.epoch) || entry.owner.expired();
}

std::string_view verb(Effect effect) { return effect == Effect::Write ? "write" : "read"; }

std::string user_of(const Use& use) {
  if (use.parameter == nullptr) {
    return "a blit or an indirect access";
  }
  return fmt::format("kernel '{}' through '{}'", use.kernel->signature().name, use.parameter->name);
}

void enter(const Use& use, const std::shared_ptr<Epoch>& epoch) {
  History& history = use.allocation->history();
  const std::string user = user_of(use);
  history.for_each_conflict(
      epoch->queue, use.view, use.effect, host_follows, [&](const History::Entry& entry) {
        const std::string message = fmt::format(
            "{} may {} a buffer that {} may {} on another queue, with nothing to order them; "
            "signal "
            "an event on one queue and wait for it on the other, or bind views that do not overlap",
            user, verb(use.effect), entry.user, verb(entry.effect));
        epoch->rivals.push_back({entry.epoch, message});
        if (entry.epoch->tick == 0) {
          entry.epoch->rivals.push_back({epoch, message});
        }
      });
  history.add(epoch->queue, use.view, {epoch, use.effect, user, use.allocation}, host_follows);
  if (use.allocation->storage() == Storage::Managed && use.effect != Effect::Read) {
    history.unsynchronized = use.effect == Effect::Write ? user : "";
  }
}

void report_hazard(const std::string& message) {
  const Finding finding = {.kind = "hazard", .message = message};
  if (!sanitizer_session::takes(finding)) {
    throw KernelFault("hazard: " + message, {finding});
  }
}

}  // namespace

void merge(Clock& into, const Clock& other) {
  for (const auto& [queue, tick] : other) {
    into[queue] = std::max(into[queue], tick);
  }
}

bool is_open(const Gate& gate) { return gate.first->value() >= gate.second; }

Timeline::Timeline()
    : id([] {
        static std::atomic<std::uint64_t> next;
        return next++;
      }()) {}

namespace hazards {

void commit(Timeline& timeline, Recording& recording, Flight* flight) {
  const std::lock_guard lock(host().mutex);
  if (const auto known = host().clock.find(timeline.id);
      recording.passes != nullptr && known != host().clock.end()) {
    recording.passes->scope->known = known->second;
  }
  std::erase_if(timeline.gates, is_open);
  for (Step& step : recording.steps) {
    if (step.is_fence) {
      continue;
    }
    if (step.kind == Step::Kind::Wait) {
      timeline.gates.emplace_back(step.event, step.value);
    } else if (step.kind != Step::Kind::Signal) {
      step.epoch = std::make_shared<Epoch>(Epoch{.queue = timeline.id, .gates = timeline.gates});
      for (const Use& use : recording.uses_of(step)) {
        enter(use, step.epoch);
      }
      if (flight != nullptr) {
        flight->last = step.epoch;
      }
    }
  }
}

std::optional<Finding> start(const Step& step, Clock& clock) {
  const std::lock_guard lock(host().mutex);
  Epoch& epoch = *step.epoch;
  epoch.tick = ++clock[epoch.queue];
  epoch.gates.clear();
  for (const Epoch::Rival& rival : std::exchange(epoch.rivals, {})) {
    if (rival.epoch->tick != 0 && !follows(clock, *rival.epoch)) {
      return Finding{.kind = "hazard", .message = rival.message};
    }
  }
  return std::nullopt;
}

void check_host(History& history, const backend::View& view, Effect effect) {
  const std::lock_guard lock(host().mutex);
  history.for_each_conflict(
      History::kHost, view, effect, host_follows, [&](const History::Entry& entry) {
        if (std::ranges::all_of(entry.epoch->gates, is_open)) {
          report_hazard(fmt::format(
              "the host {}s a buffer that {} may still {}; wait for that command buffer first",
              verb(effect), entry.user, verb(entry.effect)));
        }
      });
  if (effect == Effect::Read && !history.unsynchronized.empty()) {
    report_hazard(fmt::format(
        "the host reads its copy of a managed buffer that {} may have written on the device; "
        "encode a synchronize after the write",
        history.unsynchronized));
  }
}

bool is_in_flight(const Flight& flight) {
  const std::lock_guard lock(host().mutex);
  return flight.last != nullptr ? !follows(host().clock, *flight.last) : flight.is_up.load();
}

void host_saw(const Clock& clock) {
  if (!clock.empty()) {
    const std::lock_guard lock(host().mutex);
    merge(host().clock, clock);
  }
}

Clock host_clock() {
  const std::lock_guard lock(host().mutex);
  return host().clock;
}

}  // namespace hazards
}  // namespace anymetal::runtime
