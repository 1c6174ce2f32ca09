#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "runtime/rules/pass_order.h"
#include "runtime/submission/fence_order.h"
#include "runtime/submission/queue.h"
#include "support/process/mutex.h"
#include "support/process/thread.h"

namespace anymetal::runtime {

/// Takes a queue's command buffers through two stages, each in order and on one thread at a time:
/// starting hands their steps to the stream, and retiring waits for those and ends the buffer.
///
/// The queue's own runner thread does both, but so does any thread that would otherwise block, and
/// a commit starts work on an asynchronous device itself. Short work thus needs no thread switch.
/// A thread that may be interrupted leaves kernels to the runner, since it could not stop them.
/// Handlers have a thread of their own, so that they may wait for the queue.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  enum class Caller { GoesOn, WaitsNext };

  Scheduler(const DeviceState& device, std::size_t max_in_flight);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  std::unique_ptr<Recording> spare_recording();

  void enqueue(Submission& submission);
  /// Gives up the place of a command buffer that was dropped without a commit.
  void abandon(std::uint64_t ticket);
  void commit(const std::shared_ptr<Submission>& submission, Caller caller);
  void cancel(Submission& submission);

  Report wait(Submission& submission, OnInterrupt on_interrupt);
  bool wait_for(const Submission& submission, double seconds);
  /// Waits for everything that is committed.
  bool drain(std::optional<double> seconds);

  Status status(const Submission& submission);
  std::exception_ptr error(const Submission& submission);

  /// An event that held the queue was signalled.
  void wake();

  /// Ends the threads. There must be no work left.
  void stop();

 private:
  using Lock = Condition::Lock;

  /// A place in the queue. It holds nothing until its command buffer is committed.
  struct Slot {
    std::shared_ptr<Submission> submission;
    InheritedWork work;
    bool is_abandoned = false;
  };

  /// What starting leaves for retiring: work, a signal or, with neither, the end of the first slot.
  struct Started {
    Submission* submission = nullptr;
    std::unique_ptr<backend::Work> work;
    const Step* signal = nullptr;
    Clock clock;
    std::span<const backend::Command> commands;
    const Step* timed = nullptr;  ///< The step of the work, if an observer wants to hear of it.
    double start = 0;
  };

  static constexpr std::uint64_t kAnyTicket = UINT64_MAX;

  /// For as long, the runner and a thread that has left it work look for each other without
  /// sleeping. They do so only after work that took less: longer work wants every core.
  static constexpr std::chrono::microseconds kSpin{50};

  /// Calls the function without the lock, and returns what it threw. No fork comes between, unless
  /// the function makes the thread `Idle`.
  template <typename Function>
  static std::exception_ptr unlocked(Lock& lock, Function function) {
    const Busy busy;
    std::exception_ptr error;
    lock.unlock();
    try {
      function();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    return error;
  }

  bool has_slot(const Submission& submission) const;
  void take_slot(Lock& lock, Submission& submission);
  bool follows_uncommitted(std::uint64_t ticket) const;
  void cancel(Lock& lock, Submission& submission);

  // In scheduler/starting.cpp.
  bool start_next(Lock& lock, std::uint64_t last_ticket);
  void make_plan(Lock& lock, Submission& submission, Step& step);
  void start_work(Lock& lock, Submission& submission, const Step& step);

  // In scheduler/retiring.cpp.
  bool retire_next(Lock& lock, std::uint64_t last_ticket);
  void finish_work(Lock& lock, Started& started);
  std::shared_ptr<Submission> end_first(Lock& lock, Clock clock);

  // In scheduler/waiting.cpp.
  template <typename Done>
  void work_until(Lock& lock, std::uint64_t last_ticket, Done done);
  template <typename Done>
  bool watch_until(Lock& lock, Condition::Deadline deadline, Done done);
  template <typename Done>
  bool block(Lock& lock, std::uint64_t last_ticket, Done done);
  void announce_progress();
  void wait_for_room(Lock& lock);
  bool has_ended(const Submission& submission) const;
  void give_up_on(Lock& lock, Submission& submission, OnInterrupt on_interrupt);

  // In scheduler/threads.cpp.
  void rouse(bool at_once);
  bool advance(Lock& lock, std::uint64_t last_ticket);
  void run();
  void notify();

  // In scheduler/fork.cpp.
  void enrol();
  void withdraw();
  static void start_all_in_child();
  void start_in_child();

  const std::shared_ptr<backend::Device> device_;
  const bool is_asynchronous_;
  const bool finds_hazards_;
  const std::size_t max_in_flight_;
  std::unique_ptr<backend::Stream> stream_;

  Mutex mutex_;
  Condition progressed_;  ///< For threads that wait.
  Condition roused_;      ///< For the runner.
  Condition handlers_due_;
  std::deque<Slot> slots_;
  std::deque<Started> started_;
  std::deque<std::shared_ptr<Submission>> notifying_;
  std::vector<std::unique_ptr<Recording>> spares_;
  std::uint64_t first_ticket_ = 0;     ///< Of the first slot.
  std::uint64_t starting_ticket_ = 0;  ///< Of the first slot that is not wholly started.
  std::uint64_t committed_end_ = 0;    ///< One past the last ticket that was committed.
  std::size_t next_step_ = 0;
  std::size_t next_command_ = 0;  ///< Within that step, when commands start one at a time.
  std::atomic<std::uint64_t> progress_ = 0;  ///< Counts what `progressed_` announces.
  std::atomic<std::uint64_t> watches_ = 0;   ///< Counts the waits that left work to the runner.
  bool was_work_short_ = true;
  bool is_starting_ = false;
  bool is_retiring_ = false;
  bool runner_sleeps_ = true;
  bool is_stopping_ = false;
  double device_busy_until_ = 0;  ///< The retiring thread's alone.
  Timeline timeline_;
  FenceOrder fences_{timeline_.id};
  rules::PassOrder passes_{timeline_.id};
  Clock clock_;
  Clock ended_clock_;
  Thread runner_;
  Thread notifier_;
};

}  // namespace anymetal::runtime
