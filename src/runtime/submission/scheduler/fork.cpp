#include <pthread.h>

#include <set>
#include <tuple>
#include <utility>

#include "runtime/submission/event.h"
#include "runtime/submission/outcome.h"
#include "runtime/submission/scheduler.h"
#include "support/fail.h"
#include "support/process/interruption.h"

/// \file
/// Puts every scheduler in order in the child of a fork, which has none of their threads.

namespace anymetal::runtime {
namespace {

struct Schedulers {
  Mutex mutex;
  std::set<Scheduler*> all;
};

Schedulers& schedulers() {
  static auto* const instance = new Schedulers;  // Queues may outlive static objects.
  return *instance;
}

}  // namespace

void Scheduler::enrol() {
  const Lock lock(schedulers().mutex);
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, start_all_in_child);
  schedulers().all.insert(this);
}

void Scheduler::withdraw() {
  const Lock lock(schedulers().mutex);
  schedulers().all.erase(this);
}

void Scheduler::start_all_in_child() {
  for (Scheduler* scheduler : schedulers().all) {
    scheduler->start_in_child();
  }
}

/// Fails the work that the fork could not wait for: it is the parent's to finish, as are handlers.
void Scheduler::start_in_child() {
  constexpr const char* kCause = "its work was still in flight when this process was forked";
  for (const Slot& slot : slots_) {
    if (Submission* submission = slot.submission.get()) {
      spoil_results(*submission, kCause);
      submission->error = std::make_exception_ptr(CutShort(
          fmt::format("a command buffer has no result, since {}; wait for it first", kCause)));
      submission->status = Status::Failed;
      submission->is_done = true;
      for (const Step& step : submission->recording->steps) {
        if (step.kind == Step::Kind::Signal) {
          step.event->signal(step.value, {});
        }
      }
    }
  }
  for (const std::shared_ptr<Submission>& submission : notifying_) {
    submission->is_done = true;
  }
  starting_ticket_ = committed_end_ = first_ticket_ += slots_.size();
  if (!slots_.empty() || !notifying_.empty()) {
    // To release these could run the user's code, or a driver's, in the middle of the fork.
    static auto& abandoned =
        *new std::deque<std::tuple<decltype(slots_), decltype(started_), decltype(notifying_)>>;
    abandoned.emplace_back(std::exchange(slots_, {}), std::exchange(started_, decltype(started_)()),
                           std::exchange(notifying_, {}));
  }
  next_step_ = next_command_ = 0;
  is_starting_ = is_retiring_ = false;
  runner_sleeps_ = true;
}

}  // namespace anymetal::runtime
