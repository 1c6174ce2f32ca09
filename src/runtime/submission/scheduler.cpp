#include "runtime/submission/scheduler.h"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "runtime/access.h"
#include "runtime/capture/capture.h"
#include "runtime/device.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/observing/shader_log.h"
#include "runtime/observing/trace.h"
#include "runtime/process.h"
#include "runtime/submission/event.h"
#include "runtime/submission/outcome.h"
#include "support/process/interruption.h"

namespace anymetal::runtime {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kAnyTicket = UINT64_MAX;

// Waking a thread costs more than a dispatch does. So a runner that has just had work looks for
// more now and then, and a commit need not wake it.
constexpr auto kLingerPeriod = 100us;
constexpr int kLingerRounds = 8;

// Each look takes a core from somebody. They become rarer while waiting threads do all the work.
constexpr auto kLongestLingerPeriod = 800us;

// For as long, the runner and a thread that has left it work look for each other without sleeping.
// They do so only after work that took less: longer work wants every core.
constexpr auto kSpin = 50us;

// An interruption should not cost the user results that are nearly there.
constexpr auto kGrace = 1s;

/// Calls the function without the lock, and returns what it threw. No fork comes between, unless
/// the function makes the thread `Idle`.
template <typename Function>
std::exception_ptr unlocked(Condition::Lock& lock, Function function) {
  const Busy busy;
  std::exception_ptr error;
  lock.unlock();
  try {
    function();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  return error;
}

void keep_first(Submission& submission, std::exception_ptr error) {
  if (submission.error == nullptr) {
    submission.error = std::move(error);
  }
}

void add_findings(Submission& submission, std::vector<Finding> findings) {
  std::erase_if(findings, sanitizer_session::takes);
  std::ranges::move(findings, std::back_inserter(submission.report.findings));
}

void conclude(Submission& submission) {
  submission.status = submission.error != nullptr ? Status::Failed : Status::Completed;
  // Whoever cancels expects no results.
  if (!submission.cancelled) {
    submission.unheard.keep(submission.error);
  }
}

}  // namespace

Scheduler::Scheduler(const DeviceState& device, std::size_t max_in_flight)
    : device_(device.backend),
      is_asynchronous_(device_->is_asynchronous()),
      finds_hazards_(device.finds_hazards),
      max_in_flight_(max_in_flight) {
  enrol();
}

Scheduler::~Scheduler() { withdraw(); }

std::unique_ptr<Recording> Scheduler::spare_recording() {
  const Lock lock(mutex_);
  if (spares_.empty()) {
    count(&Counters::command_buffers);
    return std::make_unique<Recording>();
  }
  std::unique_ptr<Recording> recording = std::move(spares_.back());
  spares_.pop_back();
  return recording;
}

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

/// Only a fork takes a slot from a command buffer that is not yet committed.
bool Scheduler::has_slot(const Submission& submission) const {
  return submission.ticket && *submission.ticket >= first_ticket_;
}

void Scheduler::take_slot(Lock& lock, Submission& submission) {
  if (has_slot(submission)) {
    return;
  }
  if (stream_ == nullptr) {
    stream_ = device_->stream();
  }
  if (!runner_.is_running()) {
    AtWork::await_at_exit();
    runner_ = Thread([self = shared_from_this()] { self->run(); }, {});
  }
  if (!block(lock, kAnyTicket, [&] { return slots_.size() < max_in_flight_; })) {
    fail_as_interrupted("the wait for room in the queue");
  }
  slots_.emplace_back();
  submission.ticket = first_ticket_ + slots_.size() - 1;
}

void Scheduler::enqueue(Submission& submission) {
  Lock lock(mutex_);
  take_slot(lock, submission);
}

void Scheduler::abandon(std::uint64_t ticket) {
  const Lock lock(mutex_);
  if (ticket >= first_ticket_) {
    slots_[ticket - first_ticket_].is_abandoned = true;
    rouse(true);
  }
}

void Scheduler::commit(const std::shared_ptr<Submission>& submission, Caller caller) {
  InheritedWork work = is_asynchronous_ ? InheritedWork() : InheritedWork::begin();
  Lock lock(mutex_);
  if (!submission->handlers.empty() && !notifier_.is_running()) {
    notifier_ = Thread([self = shared_from_this()] { self->notify(); }, {.takes_signals = true});
  }
  take_slot(lock, *submission);
  fences_.commit(*submission->recording, [&] { return follows_uncommitted(*submission->ticket); });
  if (finds_hazards_) {
    hazards::commit(timeline_, *submission->recording, submission->flight.get());
  }
  if (submission->flight != nullptr) {
    submission->flight->is_up = true;
  }
  const std::uint64_t ticket = *submission->ticket;
  // Somebody whom we cannot see may be waiting for a handler or an event, or for an earlier ticket.
  const bool is_awaited = !submission->handlers.empty() || ticket < committed_end_ ||
                          std::ranges::any_of(
                              submission->recording->steps,
                              [](const Step& step) { return step.kind == Step::Kind::Signal; });
  submission->is_brief = (submission->is_brief || submission->recording->dispatches == 0) &&
                         submission->handlers.empty() &&
                         std::ranges::find(submission->recording->steps, Step::Kind::Wait,
                                           &Step::kind) == submission->recording->steps.end();
  submission->status = Status::Committed;
  slots_[ticket - first_ticket_] = {.submission = submission, .work = std::move(work)};
  committed_end_ = std::max(committed_end_, ticket + 1);
  while (is_asynchronous_ && start_next(lock, ticket)) {
  }
  if (caller == Caller::GoesOn || is_awaited) {
    rouse(is_awaited);
  }
}

bool Scheduler::follows_uncommitted(std::uint64_t ticket) const {
  return std::ranges::any_of(
      slots_ | std::views::take(ticket - first_ticket_),
      [](const Slot& slot) { return slot.submission == nullptr && !slot.is_abandoned; });
}

void Scheduler::cancel(Submission& submission) {
  Lock lock(mutex_);
  cancel(lock, submission);
}

void Scheduler::cancel(Lock& /*lock*/, Submission& submission) {
  submission.cancelled = true;
  // One that has not begun need not wait for its turn, which an endless kernel may never give it.
  if (submission.status == Status::Committed && *submission.ticket > starting_ticket_) {
    keep_first(submission, fault_of(submission));
    submission.status = Status::Failed;
    submission.is_done = submission.handlers.empty();
    announce_progress();
  }
  rouse(true);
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

Status Scheduler::status(const Submission& submission) {
  const Lock lock(mutex_);
  hazards::host_saw(submission.clock);
  return submission.status;
}

std::exception_ptr Scheduler::error(const Submission& submission) {
  const Lock lock(mutex_);
  if (submission.status != Status::Failed) {
    return nullptr;
  }
  submission.unheard.heard();
  return submission.error;
}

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
