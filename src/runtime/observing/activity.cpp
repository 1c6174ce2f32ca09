#include "runtime/observing/activity.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>

#include "support/process/mutex.h"

namespace anymetal {
namespace {

using Observer = std::function<void(const Activity&)>;

constexpr std::array kCounters = {
    &Counters::parses,     &Counters::compilations, &Counters::cache_hits,
    &Counters::pipelines,  &Counters::allocations,  &Counters::command_buffers,
    &Counters::dispatches, &Counters::commits,      &Counters::waits};
static_assert(sizeof(Counters) == kCounters.size() * sizeof(std::uint64_t));

std::array<std::atomic<std::uint64_t>, kCounters.size()> totals;
std::atomic<int> observer_count;

struct Observers {
  Mutex mutex;
  std::list<Observer> all;
};

// Never destroyed: queues may still publish while the process exits.
Observers& observers() {
  static auto* const instance = new Observers;
  return *instance;
}

}  // namespace

Counters counters() {
  Counters result;
  for (std::size_t i = 0; i < kCounters.size(); ++i) {
    result.*kCounters[i] = totals[i].load(std::memory_order_relaxed);
  }
  return result;
}

std::shared_ptr<void> observe(std::function<void(const Activity&)> observer) {
  const std::lock_guard lock(observers().mutex);
  const auto entry = observers().all.insert(observers().all.end(), std::move(observer));
  ++observer_count;
  return {&*entry, [entry](void*) {
            const std::lock_guard removing(observers().mutex);
            observers().all.erase(entry);
            --observer_count;
          }};
}

namespace runtime {

void count(std::uint64_t Counters::* counter, std::uint64_t amount) {
  const auto index = std::ranges::find(kCounters, counter) - kCounters.begin();
  totals[index].fetch_add(amount, std::memory_order_relaxed);
}

bool observed() { return observer_count.load(std::memory_order_relaxed) != 0; }

void publish(const Activity& activity) {
  const std::lock_guard lock(observers().mutex);
  for (const Observer& observer : observers().all) {
    try {
      observer(activity);
    } catch (...) {
      // Ignored: watching work must not change how it ends.
    }
  }
}

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::chrono::steady_clock::time_point deadline_after(double seconds) {
  constexpr double kDecades = 1e9;
  const std::chrono::duration<double> span(seconds > 0 ? std::min(seconds, kDecades) : 0);
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::steady_clock::duration>(span);
}

}  // namespace runtime
}  // namespace anymetal
