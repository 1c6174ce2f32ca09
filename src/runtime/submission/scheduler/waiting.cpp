// What a thread does while it waits for the queue, and when that wait is interrupted.

#include <algorithm>
#include <chrono>

#include "runtime/observing/activity.h"
#include "runtime/submission/outcome.h"
#include "runtime/submission/scheduler.h"
#include "support/process/interruption.h"

namespace anymetal::runtime {
namespace {

using namespace std::chrono_literals;

// An interruption should not cost the user results that are nearly there.
constexpr auto kGrace = 1s;

}  // namespace

/// Until `done`, this thread does the work of slots up to `last_ticket`.
template <typename Done>
void Scheduler::work_until(Lock& lock, std::uint64_t last_ticket, Done done) {
  while (!done()) {
    if (!advance(lock, last_ticket)) {
      progressed_.wait(lock);
    }
  }
  if (!slots_.empty()) {
    rouse(false);
  }
}

/// Leaves the work to the runner, and returns whether it was `done` in time.
template <typename Done>
bool Scheduler::watch_until(Lock& lock, Condition::Deadline deadline, Done done) {
  if (done()) {
    return true;
  }
  ++watches_;
  rouse(true);
  const auto spin_end = std::min(deadline, std::chrono::steady_clock::now() + kSpin);
  while (was_work_short_ && !done() && std::chrono::steady_clock::now() < spin_end) {
    const auto has_progressed = [this, seen = progress_.load()] { return progress_ != seen; };
    unlocked(lock, [&] { spin_until(kSpin, has_progressed); });
  }
  return progressed_.wait_until(lock, deadline, done);
}

/// Waits until `done`; false if the thread is interrupted first.
template <typename Done>
bool Scheduler::block(Lock& lock, std::uint64_t last_ticket, Done done) {
  if (done()) {
    return true;
  }
  const Submission* first = !slots_.empty() ? slots_.front().submission.get() : nullptr;
  if (!Interruption::is_possible() ||
      (last_ticket == first_ticket_ && first != nullptr && first->is_brief)) {
    work_until(lock, last_ticket, done);
    return true;
  }
  return watch_until(lock, std::chrono::steady_clock::now() + kSpin, done) ||
         progressed_.wait_interruptibly(lock, done);
}

void Scheduler::announce_progress() {
  ++progress_;
  progressed_.notify_all();
}

void Scheduler::wait_for_room(Lock& lock) {
  if (!block(lock, kAnyTicket, [&] { return slots_.size() < max_in_flight_; })) {
    fail_as_interrupted("the wait for room in the queue");
  }
}

bool Scheduler::has_ended(const Submission& submission) const {
  // A handler would wait for itself, or for those queued behind it.
  return submission.is_done || (submission.status != Status::Committed && notifier_.is_current());
}

void Scheduler::give_up_on(Lock& lock, Submission& submission, OnInterrupt on_interrupt) {
  const auto done = [&] { return has_ended(submission); };
  if (on_interrupt == OnInterrupt::Spoil &&
      progressed_.wait_until(lock, Interruption::time() + kGrace, done)) {
    return;
  }
  if (submission.status == Status::Committed && !submission.is_ending) {
    if (on_interrupt == OnInterrupt::Spoil) {
      spoil_results(submission, "the work that writes it was interrupted");
    }
    cancel(lock, submission);
  }
  if (on_interrupt != OnInterrupt::Stop) {
    fail_as_interrupted("the wait for a command buffer");
  }
  progressed_.wait_until(lock, Condition::Deadline::max(), done);
}

Report Scheduler::wait(Submission& submission, OnInterrupt on_interrupt) {
  Lock lock(mutex_);
  if (!block(lock, *submission.ticket, [&] { return has_ended(submission); })) {
    give_up_on(lock, submission, on_interrupt);
  }
  hazards::host_saw(submission.clock);
  if (submission.error != nullptr) {
    submission.unheard.heard();
    std::rethrow_exception(submission.error);
  }
  return submission.report;
}

bool Scheduler::wait_for(const Submission& submission, double seconds) {
  Lock lock(mutex_);
  const bool ended =
      watch_until(lock, deadline_after(seconds), [&] { return has_ended(submission); });
  hazards::host_saw(submission.clock);
  return ended;
}

bool Scheduler::drain(std::optional<double> seconds) {
  Lock lock(mutex_);
  const std::uint64_t end = committed_end_;
  const bool in_handler = notifier_.is_current();
  const auto done = [&] {
    return first_ticket_ >= end &&
           (in_handler || notifying_.empty() || *notifying_.front()->ticket >= end);
  };
  const bool ended =
      seconds ? watch_until(lock, deadline_after(*seconds), done) : block(lock, end - 1, done);
  if (!ended && !seconds) {
    fail_as_interrupted("the wait for a queue");
  }
  if (ended) {
    hazards::host_saw(ended_clock_);
  }
  return ended;
}

}  // namespace anymetal::runtime
