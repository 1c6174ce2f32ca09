#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "anymetal/error.h"

namespace anymetal {

/// While it lives, the long waits of this thread ask a function whether to go on. An empty function
/// never ends them. The innermost of several holds.
class Interruption {
 public:
  /// How often a wait asks.
  static constexpr std::chrono::milliseconds kInterval{20};

  /// `interrupted` must not throw.
  explicit Interruption(std::function<bool()> interrupted);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool is_possible();

  /// Whether it is possible, and the thread has taken no lock since. The function may then call the
  /// library, whatever this thread is in the middle of.
  static bool is_possible_anywhere();

  /// Asks, unless the answer was yes before. Hold no `Mutex`.
  static bool has_come();

  /// When the answer was first yes.
  static std::chrono::steady_clock::time_point time();

 private:
  std::function<bool()> interrupted_;
  std::optional<std::chrono::steady_clock::time_point> time_;
  Interruption* outer_;
  int busy_depth_;
};

/// How many `Busy` objects and locks (fork.h) this thread has.
int busy_depth();

/// A KernelFault of kind "cancelled" that no kernel is to blame for: an interruption or a fork has
/// cut work short. The buffers that a command buffer was to write say so themselves when used.
class CutShort : public KernelFault {
 public:
  explicit CutShort(const std::string& message)
      : KernelFault("cancelled: " + message, {{.kind = "cancelled", .message = message}}) {}
};

/// Throws CutShort.
[[noreturn]] void fail_as_interrupted(std::string_view what);

/// Calls a function that waits for another thread of the user's, through the `Waiter` if one is
/// set. With that an interpreter lets go of its global lock, which the other thread may need.
void wait_for_other_thread(const std::function<void()>& wait);

using Waiter = void (*)(const std::function<void()>& wait);
void set_waiter(Waiter waiter);

}  // namespace anymetal
