#pragma once

#include <optional>

/// \file
/// Lets any thread call `fork` at any moment. The child has that thread alone, so the fork waits
/// until each of the others is at a point where all that it shares is whole and unlocked.

namespace anymetal {

/// Changes in the child of a `fork`.
unsigned fork_generation();

/// No other thread forks while one of these lives. They nest, and a held `Mutex` is one. The thread
/// must end it in bounded time, so it waits for kernels and for the user's code under `Idle`.
class Busy {
 public:
  Busy() { enter(); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  ~Busy() { leave(); }

  static void enter();
  static void leave();
};

/// Suspends every `Busy` of this thread, which must hold no `Mutex`.
class Idle {
 public:
  Idle();
  Idle(const Idle&) = delete;
  Idle& operator=(const Idle&) = delete;
  ~Idle();

 private:
  int depth_;
};

/// Returns once there was a moment at which no other thread was `Busy`.
void await_idle_threads();

/// Stands for work whose result a child should find in its memory, such as a kernel that was
/// committed. A fork holds new work back, and gives what has begun a moment to end.
class InheritedWork {
 public:
  /// Hold no `Mutex` to call it.
  static InheritedWork begin();

  InheritedWork() = default;
  InheritedWork(InheritedWork&& other) noexcept;
  InheritedWork& operator=(InheritedWork&& other) noexcept;
  ~InheritedWork();

 private:
  std::optional<unsigned> generation_;
};

}  // namespace anymetal
