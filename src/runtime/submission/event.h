#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/submission/hazards.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

class Scheduler;

/// Within a command buffer a fence is only an identity: an update and then a wait make a barrier.
/// Between queues it stands for its last committed update; see FenceOrder.
struct FenceState {
  struct Update {
    std::uint64_t queue = 0;
    std::shared_ptr<EventState> passed;  ///< Reaches 1 after the update.
    Gates gates;                         ///< What the queue waits for before the update.
  };

  Mutex mutex;
  Update last;
};

class EventState {
 public:
  std::uint64_t value() const { return value_.load(std::memory_order_acquire); }

  /// `after` is what the signal is ordered after.
  void signal(std::uint64_t value, const Clock& after);

  bool wait_until(std::uint64_t value, std::chrono::steady_clock::time_point deadline);

  /// Whether the value has been reached. If not, the scheduler is woken when it is.
  bool reached_or_wake(std::uint64_t value, const std::shared_ptr<Scheduler>& scheduler);

  /// Calls `then`, without the lock, once the value has been reached.
  void when_reached(std::uint64_t value, std::function<void()> then);

  /// What the signals so far are ordered after.
  Clock clock() const;

 private:
  mutable Mutex mutex_;
  Condition raised_;
  std::atomic<std::uint64_t> value_ = 0;
  std::vector<std::pair<std::uint64_t, std::weak_ptr<Scheduler>>> blocked_;
  std::multimap<std::uint64_t, std::function<void()>> listeners_;
  Clock clock_;
};

}  // namespace anymetal::runtime
