// The second stage: waits for the work that was started, and ends each command buffer.

#include <algorithm>
#include <chrono>

#include "runtime/observing/sanitizer_session.h"
#include "runtime/observing/shader_log.h"
#include "runtime/submission/event.h"
#include "runtime/submission/outcome.h"
#include "runtime/submission/scheduler.h"

namespace anymetal::runtime {

bool Scheduler::retire_next(Lock& lock, std::uint64_t last_ticket) {
  if (is_retiring_ || started_.empty() || first_ticket_ > last_ticket) {
    return false;
  }
  Started started = std::move(started_.front());
  started_.pop_front();
  std::shared_ptr<Submission> ended;
  is_retiring_ = true;
  if (started.work != nullptr) {
    finish_work(lock, started);
  } else if (const Step* step = started.signal) {
    unlocked(lock, [&] { step->event->signal(step->value, started.clock); });
  } else {
    ended = end_first(lock, std::move(started.clock));
  }
  is_retiring_ = false;
  announce_progress();
  if (ended != nullptr) {
    // This may be the last hold on the queue, whose end takes the lock.
    unlocked(lock, [&] { ended.reset(); });
  }
  return true;
}

void Scheduler::finish_work(Lock& lock, Started& started) {
  Submission& submission = *started.submission;
  backend::Outcome outcome;
  keep_first(submission, unlocked(lock, [&] {
               {
                 // Only a device that a child cannot use takes long here.
                 const std::optional<Idle> idle =
                     is_asynchronous_ ? std::make_optional<Idle>() : std::nullopt;
                 outcome = std::exchange(started.work, nullptr)->wait();
               }
               if (started.timed != nullptr) {
                 // An asynchronous device begins work only when the work before it has ended.
                 const double start = std::max(started.start, device_busy_until_);
                 device_busy_until_ = start + outcome.seconds;
                 publish_work(submission, *started.timed, started.commands, start, outcome.seconds);
               }
             }));
  submission.report.seconds += outcome.seconds;
  was_work_short_ = std::chrono::duration<double>(outcome.seconds) < kSpin;
  add_findings(submission, std::move(outcome.findings));
}

std::shared_ptr<Submission> Scheduler::end_first(Lock& lock, Clock clock) {
  std::shared_ptr<Submission> submission = slots_.front().submission;
  if (submission != nullptr) {
    std::vector<Finding> assertions;
    std::vector<Finding> warnings;
    submission->is_ending = true;
    if (submission->flight != nullptr) {
      submission->flight->is_up = false;
    }
    // Buffers go back before anyone learns of the end, and their owners may be the user's code.
    unlocked(lock, [&] {
      assertions = report_logs(*submission->recording);
      std::erase_if(assertions, sanitizer_session::takes);
      spoil_if_failed(*submission, assertions);
      warnings = submission->recording->all_warnings();
      std::erase_if(warnings, sanitizer_session::takes);
      submission->recording->clear();
    });
    std::ranges::move(assertions, std::back_inserter(submission->report.findings));
    std::ranges::move(warnings, std::back_inserter(submission->report.findings));
    if (spares_.size() <= max_in_flight_) {
      spares_.push_back(std::move(submission->recording));
    }
    keep_first(*submission, fault_of(*submission));
    submission->clock = clock;
    conclude(*submission);
    submission->is_done = submission->handlers.empty();
    if (!submission->is_done) {
      notifying_.push_back(submission);
      handlers_due_.notify_all();
    }
  }
  ended_clock_ = std::move(clock);
  slots_.pop_front();
  ++first_ticket_;
  return submission;
}

}  // namespace anymetal::runtime
