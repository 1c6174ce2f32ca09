#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "support/process/fork.h"

/// \file
/// Locks that the child of a `fork` finds in working order.

namespace anymetal {

/// A fork waits until it is released, so hold it for bounded work only.
class Mutex {
 public:
  void lock() {
    Busy::enter();
    mutex_.lock();
  }

  void unlock() {
    mutex_.unlock();
    Busy::leave();
  }

 private:
  std::mutex mutex_;
};

/// A condition variable whose waiters are `Idle`. Hold the mutex for every call.
class Condition {
 public:
  using Lock = std::unique_lock<Mutex>;
  using Deadline = std::chrono::steady_clock::time_point;

  Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition() { forget_parents_waiters(); }

  /// False once the deadline has passed. It may return early.
  bool wait(Lock& lock, Deadline deadline = Deadline::max());

  template <typename Done>
  bool wait_until(Lock& lock, Deadline deadline, const Done& done) {
    while (!done()) {
      if (!wait(lock, deadline)) {
        return done();
      }
    }
    return true;
  }

  /// False if the thread's `Interruption` came first.
  bool wait_interruptibly(Lock& lock, const std::function<bool()>& done);

  void notify_all();

 private:
  void forget_parents_waiters();

  std::condition_variable_any variable_;
  int waiters_ = 0;
  unsigned generation_ = fork_generation();
};

/// A recursive lock that may be held while waiting for a kernel or calling the user's code. What it
/// guards must be whole at those points: a child that is forked then finds the lock free.
class LongMutex {
 public:
  /// Throws KernelFault if the thread is interrupted while another holds it.
  void lock();
  void unlock();

 private:
  bool is_free();

  Mutex mutex_;
  Condition released_;
  std::thread::id owner_;
  int depth_ = 0;
  unsigned generation_ = 0;  ///< In which it was taken.
};

}  // namespace anymetal
