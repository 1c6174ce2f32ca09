// The queue's own threads: the runner, and the one that calls handlers.

#include <algorithm>
#include <chrono>

#include "runtime/access.h"
#include "runtime/process.h"
#include "runtime/submission/outcome.h"
#include "runtime/submission/scheduler.h"

namespace anymetal::runtime {
namespace {

using namespace std::chrono_literals;

// Waking a thread costs more than a dispatch does. So a runner that has just had work looks for
// more now and then, and a commit need not wake it.
constexpr auto kLingerPeriod = 100us;
constexpr int kLingerRounds = 8;

// Each look takes a core from somebody. They become rarer while waiting threads do all the work.
constexpr auto kLongestLingerPeriod = 800us;

}  // namespace

void Scheduler::wake() {
  const Lock lock(mutex_);
  rouse(true);
}

void Scheduler::rouse(bool at_once) {
  if (std::exchange(runner_sleeps_, false) || at_once) {
    roused_.notify_all();
  }
}

void Scheduler::stop() {
  {
    const Lock lock(mutex_);
    is_stopping_ = true;
    rouse(true);
    handlers_due_.notify_all();
  }
  const Idle idle;
  runner_.join();
  notifier_.join();
}

/// Does one piece of work, if there is one that no other thread is at. An asynchronous device is
/// kept fed first; on another, starting is running, and what has run should be reported first.
bool Scheduler::advance(Lock& lock, std::uint64_t last_ticket) {
  if (is_asynchronous_) {
    return start_next(lock, last_ticket) || retire_next(lock, last_ticket);
  }
  return retire_next(lock, last_ticket) || (!is_retiring_ && start_next(lock, last_ticket));
}

void Scheduler::run() {
  Lock lock(mutex_);
  std::uint64_t watches = 0;
  auto period = kLingerPeriod;
  for (int idle_rounds = 0; !is_stopping_;) {
    if (runner_sleeps_) {
      roused_.wait(lock);
      continue;
    }
    const std::uint64_t seen = committed_end_;
    for (const AtWork at_work; advance(lock, kAnyTicket);) {
      idle_rounds = 0;
      period = kLingerPeriod;
    }
    if (is_stopping_) {
      break;
    }
    // Whoever has just waited for this thread is likely to do so again.
    if (std::exchange(watches, watches_.load()) != watches_ && was_work_short_) {
      unlocked(lock, [&] { spin_until(kSpin, [&] { return watches_ != watches; }); });
      continue;
    }
    if (++idle_rounds > kLingerRounds) {
      idle_rounds = 0;
      period = kLingerPeriod;
      runner_sleeps_ = true;
    } else if (roused_.wait(lock, std::chrono::steady_clock::now() + period);
               committed_end_ != seen) {
      idle_rounds = 0;
      period = is_asynchronous_ ? period : std::min(2 * period, kLongestLingerPeriod);
    }
  }
}

void Scheduler::notify() {
  Lock lock(mutex_);
  while (!is_stopping_) {
    if (notifying_.empty()) {
      handlers_due_.wait(lock);
      continue;
    }
    const AtWork at_work;
    auto commands = Access::make<CommandBuffer>(notifying_.front());
    Submission& submission = state_of(commands);
    hazards::host_saw(submission.clock);
    auto handlers = std::exchange(submission.handlers, {});
    for (auto& handler : handlers) {
      keep_first(submission, unlocked(lock, [&] {
                   const Idle idle;
                   std::exchange(handler, nullptr)(commands);
                 }));
    }
    if (!notifier_.is_current()) {
      return;  // A handler has forked, and this is the child.
    }
    conclude(submission);
    submission.is_done = true;
    notifying_.pop_front();
    announce_progress();
    unlocked(lock, [&] { commands = {}; });
  }
}

}  // namespace anymetal::runtime
