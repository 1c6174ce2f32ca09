// The first stage: hands each step of a command buffer to the stream.

#include <algorithm>

#include "runtime/capture/capture.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/submission/event.h"
#include "runtime/submission/outcome.h"
#include "runtime/submission/scheduler.h"

namespace anymetal::runtime {

bool Scheduler::start_next(Lock& lock, std::uint64_t last_ticket) {
  if (is_starting_ || starting_ticket_ > last_ticket ||
      starting_ticket_ == first_ticket_ + slots_.size()) {
    return false;
  }
  const Slot& slot = slots_[starting_ticket_ - first_ticket_];
  Submission* const submission = slot.submission.get();
  if (submission == nullptr && !slot.is_abandoned) {
    return false;
  }
  if (submission == nullptr || next_step_ == submission->recording->steps.size()) {
    started_.push_back({.submission = submission, .clock = clock_});
    ++starting_ticket_;
    next_step_ = 0;
    return true;
  }
  Step& step = submission->recording->steps[next_step_];
  if (step.kind == Step::Kind::Signal) {
    started_.push_back({.submission = submission, .signal = &step, .clock = clock_});
    ++next_step_;
  } else if (step.kind == Step::Kind::Wait) {
    if (!has_failed(*submission) && !step.event->reached_or_wake(step.value, shared_from_this())) {
      return false;
    }
    if (Clock signalled = step.event->clock(); !signalled.empty()) {
      merge(clock_, signalled);
      passes_.learn(signalled[timeline_.id]);
    }
    ++next_step_;
  } else if (step.make_plan != nullptr && step.plan == nullptr && !has_failed(*submission)) {
    if (!started_.empty() || is_retiring_) {
      return false;
    }
    make_plan(lock, *submission, step);
  } else {
    start_work(lock, *submission, step);
  }
  return true;
}

void Scheduler::make_plan(Lock& lock, Submission& submission, Step& step) {
  std::shared_ptr<PlanState> plan;
  is_starting_ = true;
  std::exception_ptr error = unlocked(lock, [&] { plan = step.make_plan(); });
  is_starting_ = false;
  keep_first(submission, std::move(error));
  step.plan = std::move(plan);
  announce_progress();
}

void Scheduler::start_work(Lock& lock, Submission& submission, const Step& step) {
  pass_on_spoilage(submission, step);
  if (step.epoch != nullptr) {
    if (std::optional<Finding> hazard = hazards::start(step, clock_)) {
      add_findings(submission, {std::move(*hazard)});
    }
    add_findings(submission, passes_.start(step.pass, clock_[timeline_.id]));
  }
  // A trace shows the dispatches of a plan, at the price of its graph.
  const bool is_whole_plan = step.plan != nullptr && !trace::is_on() && !capture::is_on();
  const std::size_t first = std::max(step.plan != nullptr ? 0 : step.first_command, next_command_);
  std::span<const backend::Command> commands =
      step.plan != nullptr
          ? std::span(step.plan->recording->commands).subspan(first)
          : std::span(submission.recording->commands).subspan(first, step.end_command - first);
  const bool is_timed = observed();
  next_command_ = 0;
  // On `sanitize`, separate submissions would hide a missing barrier.
  if (is_timed && !finds_hazards_ && !is_whole_plan && commands.size() > 1) {
    next_command_ = first + (std::holds_alternative<backend::Barrier>(commands[1]) ? 2 : 1);
    commands = commands.first(1);
  } else {
    ++next_step_;
  }
  if (commands.empty() || has_failed(submission)) {
    return;
  }
  Started started = {.submission = &submission, .commands = commands};
  if (is_timed) {
    started.timed = &step;
    started.start = now();
  }
  const auto submit = [&] {
    const Idle idle;
    if (capture::is_on()) {
      const Recording& recording = *(step.plan ? step.plan->recording : submission.recording);
      started.work = capture::submit(*stream_, submission, recording, commands);
      return;
    }
    started.work = is_whole_plan && step.plan->graph != nullptr
                       ? stream_->replay(*step.plan->graph)
                       : stream_->submit(commands, submission.cancelled);
  };
  std::vector<Finding> findings;
  is_starting_ = true;
  std::exception_ptr error = unlocked(lock, [&] {
    if (step.pass != nullptr) {
      findings = passes_.check(step.pass, *stream_, submit, submission.recording->uses_of(step));
    } else {
      submit();
    }
  });
  is_starting_ = false;
  add_findings(submission, std::move(findings));
  keep_first(submission, std::move(error));
  if (started.work != nullptr) {
    started_.push_back(std::move(started));
  }
  announce_progress();
}

}  // namespace anymetal::runtime
