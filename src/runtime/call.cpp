#include "anymetal/call.h"

#include <pthread.h>

#include <atomic>
#include <memory>
#include <new>
#include <thread>

#include "runtime/observing/activity.h"
#include "support/process/fork.h"
#include "support/process/interruption.h"

namespace anymetal::runtime {
namespace {

// A call that waits for longer than this is unlikely to wake during the exit.
constexpr double kExitSeconds = 0.2;

std::atomic<int> calls;

[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { calls = 0; });

struct CallState {
  explicit CallState(bool (*interrupted)()) : interruption(interrupted) {}

  Busy busy;
  Interruption interruption;
};

}  // namespace

Call::Call(bool (*interrupted)()) {
  static_assert(sizeof(CallState) <= sizeof(state_));
  new (state_) CallState(interrupted);
  calls.fetch_add(1, std::memory_order_relaxed);
}

Call::~Call() {
  calls.fetch_sub(1, std::memory_order_relaxed);
  std::destroy_at(std::launder(reinterpret_cast<CallState*>(state_)));
}

void Call::step_out(const std::function<void()>& function) {
  const Idle idle;
  const Interruption none({});
  function();
}

void Call::set_waiter(Waiter waiter) { anymetal::set_waiter(waiter); }

void Call::finish_all() {
  const auto deadline = deadline_after(kExitSeconds);
  while (calls > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  // A compilation that an interruption has left behind is awaited by `exit`, which Ctrl-C skips.
  if (calls > 0) {
    await_idle_threads();
  }
}

}  // namespace anymetal::runtime
