#include "support/process/fork.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "support/process/interruption.h"

namespace anymetal {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Work may be endless, or wait for something that the program does after its fork.
constexpr auto kPatienceWithWork = 2s;

// Threads count themselves on different cache lines.
struct alignas(64) Counter {
  std::atomic<int> busy;
};

// Those who wait for these poll them, since a condition variable does not survive a fork.
std::array<Counter, 32> counters;
std::atomic<bool> is_forking;
std::atomic<bool> is_closed;
std::atomic<std::uint64_t> work_in_flight;
std::atomic<bool> is_work_stuck;  // A fork ran out of patience, and no work has ended since.
std::atomic<unsigned> generation;

struct ThisThread {
  Counter* counter = nullptr;
  int depth = 0;
  int depth_before_fork = 0;
};

thread_local ThisThread self;

template <typename Condition>
bool poll_until(Condition condition, Clock::time_point deadline = Clock::time_point::max()) {
  while (!condition()) {
    if (Clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(100us);
  }
  return true;
}

std::atomic<int>& own_count() {
  static std::atomic<unsigned> threads;
  if (self.counter == nullptr) {
    self.counter = &counters[threads++ % counters.size()];
  }
  return self.counter->busy;
}

void pass_gate() {
  for (++own_count(); is_closed; ++own_count()) {
    --own_count();
    poll_until([] { return !is_closed; });
  }
}

int suspend() {
  if (self.depth != 0) {
    --own_count();
  }
  return std::exchange(self.depth, 0);
}

bool all_are_idle() {
  return std::ranges::all_of(counters, [](const Counter& counter) { return counter.busy == 0; });
}

/// A busy thread may depend on one that the gate holds back. So the gate opens between attempts,
/// which grow until one outlasts the longest compilation.
void close_gate() {
  for (Clock::duration turn = 2ms;; turn *= 2) {
    is_closed = true;
    if (poll_until(all_are_idle, Clock::now() + turn)) {
      return;
    }
    is_closed = false;
    std::this_thread::sleep_for(1ms);
  }
}

void before_fork() {
  self.depth_before_fork = suspend();
  poll_until([] { return !is_forking.exchange(true); });
  if (!is_work_stuck) {
    is_work_stuck =
        !poll_until([] { return work_in_flight == 0; }, Clock::now() + kPatienceWithWork);
  }
  close_gate();
  // Other handlers of the fork may call the library.
  ++own_count();
  self.depth = self.depth_before_fork + 1;
}

void after_fork() {
  is_closed = false;
  is_forking = false;
  Busy::leave();
}

void after_fork_in_child() {
  for (Counter& counter : counters) {
    counter.busy = 0;
  }
  ++own_count();
  work_in_flight = 0;
  is_work_stuck = false;
  ++generation;
  after_fork();
}

// At load, so that in a child this comes before every other handler of ours.
[[maybe_unused]] const int kRegistered =
    pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

unsigned fork_generation() { return generation.load(std::memory_order_relaxed); }

int busy_depth() { return self.depth; }

void Busy::enter() {
  if (self.depth++ == 0) {
    pass_gate();
  }
}

void Busy::leave() {
  if (--self.depth == 0) {
    --own_count();
  }
}

Idle::Idle() : depth_(suspend()) {}

Idle::~Idle() {
  if (depth_ != 0) {
    pass_gate();
    self.depth = depth_;
  }
}

void await_idle_threads() {
  const Idle idle;
  poll_until(all_are_idle);
}

InheritedWork InheritedWork::begin() {
  for (++work_in_flight; is_forking; ++work_in_flight) {
    --work_in_flight;
    const Idle idle;
    poll_until([] { return !is_forking; });
  }
  InheritedWork work;
  work.generation_ = fork_generation();
  return work;
}

InheritedWork::InheritedWork(InheritedWork&& other) noexcept
    : generation_(std::exchange(other.generation_, std::nullopt)) {}

InheritedWork& InheritedWork::operator=(InheritedWork&& other) noexcept {
  std::swap(generation_, other.generation_);
  return *this;
}

InheritedWork::~InheritedWork() {
  if (generation_ != fork_generation()) {
    return;
  }
  --work_in_flight;
  if (is_work_stuck.load(std::memory_order_relaxed)) {
    is_work_stuck = false;
  }
}

}  // namespace anymetal
