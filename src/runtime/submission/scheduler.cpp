#include "runtime/submission/scheduler.h"

#include <algorithm>
#include <ranges>

#include "runtime/device.h"
#include "runtime/observing/activity.h"
#include "runtime/process.h"
#include "runtime/submission/outcome.h"

namespace anymetal::runtime {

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
  wait_for_room(lock);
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

}  // namespace anymetal::runtime
