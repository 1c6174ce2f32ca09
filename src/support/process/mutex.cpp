#include "support/process/mutex.h"

#include <memory>
#include <optional>
#include <utility>

#include "support/process/interruption.h"

namespace anymetal {
namespace {

/// Whoever has released this is idle until taking it again.
class Sleeper {
 public:
  explicit Sleeper(Condition::Lock& lock) : lock_(lock) {}

  void unlock() {
    lock_.unlock();
    idle_.emplace();
  }

  void lock() {
    idle_.reset();
    lock_.lock();
  }

 private:
  Condition::Lock& lock_;
  std::optional<Idle> idle_;
};

}  // namespace

// To signal or destroy the variable would wait for threads that the child does not have.
void Condition::forget_parents_waiters() {
  if (generation_ != fork_generation()) {
    generation_ = fork_generation();
    if (std::exchange(waiters_, 0) != 0) {
      std::construct_at(&variable_);
    }
  }
}

bool Condition::wait(Lock& lock, Deadline deadline) {
  forget_parents_waiters();
  Sleeper sleeper(lock);
  bool in_time = true;
  ++waiters_;
  if (deadline == Deadline::max()) {
    variable_.wait(sleeper);
  } else {
    in_time = variable_.wait_until(sleeper, deadline) == std::cv_status::no_timeout;
  }
  --waiters_;
  return in_time;
}

bool Condition::wait_interruptibly(Lock& lock, const std::function<bool()>& done) {
  if (!Interruption::is_possible()) {
    return wait_until(lock, Deadline::max(), done);
  }
  while (!wait_until(lock, Deadline::clock::now() + Interruption::kInterval, done)) {
    lock.unlock();
    const bool has_come = Interruption::has_come();
    lock.lock();
    if (has_come) {
      return done();
    }
  }
  return true;
}

void Condition::notify_all() {
  forget_parents_waiters();
  if (waiters_ != 0) {
    variable_.notify_all();
  }
}

bool LongMutex::is_free() {
  if (generation_ != fork_generation() && owner_ != std::this_thread::get_id()) {
    depth_ = 0;
  }
  generation_ = fork_generation();
  return depth_ == 0 || owner_ == std::this_thread::get_id();
}

void LongMutex::lock() {
  Condition::Lock lock(mutex_);
  while (!is_free()) {
    lock.unlock();
    wait_for_other_thread([this] {
      Condition::Lock waiting(mutex_);
      if (!released_.wait_interruptibly(waiting, [this] { return is_free(); })) {
        fail_as_interrupted("the wait for another thread");
      }
    });
    lock.lock();
  }
  owner_ = std::this_thread::get_id();
  ++depth_;
  Busy::enter();
}

void LongMutex::unlock() {
  const Condition::Lock lock(mutex_);
  Busy::leave();
  if (--depth_ == 0) {
    released_.notify_all();
  }
}

}  // namespace anymetal
