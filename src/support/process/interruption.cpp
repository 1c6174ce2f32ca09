#include "support/process/interruption.h"

#include <atomic>
#include <utility>

#include "support/fail.h"
#include "support/process/fork.h"

namespace anymetal {
namespace {

thread_local Interruption* innermost = nullptr;

std::atomic<Waiter> chosen_waiter = +[](const std::function<void()>& wait) { wait(); };

}  // namespace

Interruption::Interruption(std::function<bool()> interrupted)
    : interrupted_(std::move(interrupted)),
      outer_(std::exchange(innermost, this)),
      busy_depth_(busy_depth()) {}

Interruption::~Interruption() { innermost = outer_; }

bool Interruption::is_possible() { return innermost != nullptr && innermost->interrupted_; }

bool Interruption::is_possible_anywhere() {
  return is_possible() && innermost->busy_depth_ == busy_depth();
}

bool Interruption::has_come() {
  if (!is_possible()) {
    return false;
  }
  Interruption& self = *innermost;
  if (!self.time_) {
    const Idle idle;
    const Interruption none({});
    if (self.interrupted_()) {
      self.time_ = std::chrono::steady_clock::now();
    }
  }
  return self.time_.has_value();
}

std::chrono::steady_clock::time_point Interruption::time() {
  return innermost->time_.value_or(std::chrono::steady_clock::now());
}

void fail_as_interrupted(std::string_view what) { fail<CutShort>("{} was interrupted", what); }

void wait_for_other_thread(const std::function<void()>& wait) { chosen_waiter.load()(wait); }

void set_waiter(Waiter waiter) { chosen_waiter = waiter; }

}  // namespace anymetal
