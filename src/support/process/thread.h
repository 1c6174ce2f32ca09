#pragma once

#include <pthread.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <thread>

namespace anymetal {

/// A thread of the library's own. It runs on if this is destroyed without `join`.
class Thread {
 public:
  struct Options {
    std::size_t stack_bytes = std::size_t{16} << 20;
    /// Without this it blocks the signals that are sent to the process, which are the program's
    /// business. A thread that runs the user's code needs it: child processes inherit the mask.
    bool takes_signals = false;
  };

  Thread() = default;
  /// Throws LimitError if the process may have no more threads or address space.
  Thread(std::function<void()> body, const Options& options);
  Thread(Thread&& other) noexcept;
  Thread& operator=(Thread&& other) noexcept;
  ~Thread();

  /// False in the child of a fork.
  bool is_running() const;
  bool is_current() const;

  /// Waits for its end, unless it is the calling thread.
  void join();

 private:
  std::optional<pthread_t> handle_;
  unsigned generation_ = 0;
};

/// Stays on the processor for a short while, since to sleep and be woken takes tens of
/// microseconds. Returns whether the condition came true.
template <typename Predicate>
bool spin_until(std::chrono::microseconds longest, Predicate condition) {
  const auto deadline = std::chrono::steady_clock::now() + longest;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

}  // namespace anymetal
