#include "backend/host/workers.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "anymetal/error.h"
#include "support/process/fork.h"
#include "support/process/processors.h"
#include "support/process/thread.h"

namespace anymetal::backend::host {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using namespace std::chrono_literals;

constexpr Seconds kWorthSharing = 4us;  // Shorter jobs stay on the caller's thread.
constexpr Seconds kHandOver = 2us;      // What sharing adds to a job.
constexpr auto kSpin = 100us;           // Dispatches tend to come in runs.
constexpr auto kSpinAlone = 50us;
constexpr auto kWatchInterval = 10ms;
constexpr Thread::Options kWatchdog = {.stack_bytes = 1 << 20};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// As `spin_until`, but at first it keeps the processor: a thread that it yields to may keep that
/// for milliseconds.
template <typename Predicate>
bool await(Predicate condition) {
  const Clock::time_point deadline = Clock::now() + kSpinAlone;
  while (!condition()) {
    if (Clock::now() > deadline) {
      return spin_until(kSpin, condition);
    }
    relax();
  }
  return true;
}

/// For a mutex that others hold only for a moment, which is less than it takes to sleep.
void acquire(std::unique_lock<std::mutex>& lock) {
  if (!lock.try_lock() && !await([&] { return lock.try_lock(); })) {
    lock.lock();
  }
}

struct alignas(64) Share {
  std::atomic<std::uint64_t> next = 0;
  std::uint64_t end = 0;
};

// None for a single thread, so that a short job allocates nothing.
std::vector<Share> divide(std::uint64_t count, unsigned threads) {
  std::vector<Share> shares(threads > 1 ? threads : 0);
  std::uint64_t begin = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    shares[i].next = begin;
    shares[i].end = begin += count / threads + (i < count % threads ? 1 : 0);
  }
  return shares;
}

// A job while it runs. The pool's mutex guards `stop` and `exception`.
struct Run {
  const Job& job;
  unsigned threads = 1;
  pthread_t caller = pthread_self();
  int processor = threads > 1 ? current_processor() : -1;  ///< The caller's.
  Clock::time_point start = Clock::now();
  std::vector<Share> shares = divide(job.count, threads);
  std::atomic<bool> stopped = false;
  std::atomic<unsigned> helpers = 0;
  std::optional<Stop> stop;
  std::exception_ptr exception;

  bool has_work() const {
    return !stopped && std::ranges::any_of(shares, [](const Share& share) {
      return share.next.load(std::memory_order_relaxed) < share.end;
    });
  }

  // A thread starts on its own share, whose data its cache may hold from the last job, and then
  // helps with the others from the lowest up.
  void take_ranges(unsigned thread) {
    if (shares.empty()) {
      job.body(0, job.count);
      return;
    }
    take_ranges(shares[thread]);
    for (Share& share : shares) {
      take_ranges(share);
    }
  }

  // Ranges shrink as the share nears its end, so that threads finish together.
  void take_ranges(Share& share) {
    std::uint64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end && !stopped.load(std::memory_order_relaxed)) {
      const std::uint64_t end = begin + std::max<std::uint64_t>(1, (share.end - begin) / 4);
      if (share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
        job.body(begin, end);
        begin = share.next.load(std::memory_order_relaxed);
      }
    }
  }

  void end_with(const Stop& reason) {
    if (!stopped.exchange(true)) {
      stop = reason;
    }
  }
};

}  // namespace

class Workers::State {
 public:
  explicit State(unsigned threads) : threads_(threads) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    {
      const std::scoped_lock lock(mutex_);
      closing_ = true;
    }
    work_offered_.notify_all();
    watch_needed_.notify_all();
    for (Thread& thread : pool_) {
      thread.join();
    }
  }

  bool is_inherited() const { return generation_ != fork_generation(); }

  std::optional<Stop> run(const Job& job) {
    if (job.cancelled) {
      return Stop{.reason = Stop::Reason::Cancelled};
    }
    if (job.count == 0) {
      return std::nullopt;
    }
    const float pace = job.pace != nullptr ? job.pace->load(std::memory_order_relaxed) : 0;
    const bool is_short = pace > 0 && Seconds(pace * job.count) < kWorthSharing;
    Run run{.job = job, .threads = is_short || job.count == 1 ? 1 : threads_};
    begin(run);
    work_on(run, 0);
    finish(run);
    if (run.exception) {
      std::rethrow_exception(run.exception);
    }
    if (job.pace != nullptr) {
      const Seconds took = Clock::now() - run.start;
      const double busy =
          (run.threads > 1 ? std::max(took - kHandOver, took / 8) : took).count() * run.threads;
      job.pace->store(static_cast<float>(busy / job.count), std::memory_order_relaxed);
    }
    return run.stop;
  }

 private:
  struct Helper {
    pthread_t thread;
    const Run* run;
  };

  // Threads start when first needed: many programs never run a job that is worth sharing.
  void begin(Run& run) {
    std::unique_lock lock(mutex_, std::defer_lock);
    acquire(lock);
    if (pool_.empty()) {
      pool_.emplace_back([this] { watch(); }, kWatchdog);
    }
    try {
      while (pool_.size() < run.threads) {
        pool_.emplace_back([this, thread = pool_.size()] { help(thread); }, Thread::Options());
      }
    } catch (const LimitError&) {
      // Ignored: the threads that there are take the shares of the others.
    }
    runs_.push_back(&run);
    if (!std::exchange(watching_, true)) {
      watch_needed_.notify_one();
    }
    if (run.threads > 1) {
      ++offers_;
      work_offered_.notify_all();
    }
  }

  void work_on(Run& run, unsigned thread) {
    try {
      if (const auto stop =
              run_guarded(run.job.code, [&] { run.take_ranges(thread); }, &run.stopped)) {
        const std::scoped_lock lock(mutex_);
        run.end_with(*stop);
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      run.stopped = true;
      run.exception = std::current_exception();
    }
  }

  void finish(Run& run) {
    const auto is_alone = [&] { return run.helpers == 0; };
    if (run.threads > 1) {
      await(is_alone);
    }
    std::unique_lock lock(mutex_, std::defer_lock);
    acquire(lock);
    helper_left_.wait(lock, is_alone);
    std::erase(runs_, &run);
  }

  void help(unsigned thread) {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      const auto found =
          std::ranges::find_if(runs_, [](Run* run) { return run->threads > 1 && run->has_work(); });
      if (found == runs_.end()) {
        const auto is_offered = [this, seen = offers_.load()] { return offers_ != seen; };
        lock.unlock();
        await(is_offered);
        acquire(lock);
        work_offered_.wait(lock, [&] { return closing_ || is_offered(); });
        continue;
      }
      Run& run = **found;
      ++run.helpers;
      helpers_.push_back({pthread_self(), &run});
      lock.unlock();
      leave_processor(run.processor, run.threads);
      work_on(run, thread);
      acquire(lock);
      std::erase_if(helpers_, [](const Helper& helper) { return helper.thread == pthread_self(); });
      --run.helpers;
      helper_left_.notify_all();
    }
  }

  // Wakes on a timer while there are jobs, so that starting one is usually free.
  void watch() {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      watch_needed_.wait(lock, [this] { return closing_ || watching_; });
      watch_needed_.wait_for(lock, kWatchInterval, [this] { return closing_; });
      for (Run* run : runs_) {
        police(*run);
      }
      watching_ = !runs_.empty();
    }
  }

  void police(Run& run) {
    if (run.job.cancelled) {
      run.end_with({.reason = Stop::Reason::Cancelled});
    } else if (run.job.time_limit > 0 && Clock::now() - run.start > Seconds(run.job.time_limit)) {
      run.end_with({.reason = Stop::Reason::TimeLimit});
    }
    if (!run.stopped) {
      return;
    }
    interrupt(run.caller);
    for (const Helper& helper : helpers_) {
      if (helper.run == &run) {
        interrupt(helper.thread);
      }
    }
  }

  const unsigned threads_;
  const unsigned generation_ = fork_generation();
  std::mutex mutex_;
  std::condition_variable work_offered_;
  std::condition_variable helper_left_;
  std::condition_variable watch_needed_;
  std::vector<Thread> pool_;  // The watchdog, then the helpers.
  std::vector<Run*> runs_;
  std::vector<Helper> helpers_;  // Those at work.
  std::atomic<std::uint64_t> offers_ = 0;
  bool watching_ = false;
  bool closing_ = false;
};

Workers::Workers(unsigned threads)
    : threads_(threads != 0 ? threads : usable_processors()), state_(new State(threads_)) {}

Workers::~Workers() {
  if (!state_.load()->is_inherited()) {
    delete state_.load();
  }
}

Workers::State& Workers::state() {
  if (State* known = state_; known->is_inherited()) {
    auto fresh = std::make_unique<State>(threads_);
    if (state_.compare_exchange_strong(known, fresh.get())) {
      return *fresh.release();
    }
  }
  return *state_;
}

std::optional<Stop> Workers::run(const Job& job) { return state().run(job); }

Finding describe(const Stop& stop, std::string_view kernel, double time_limit) {
  constexpr std::string_view kAdvice = "run it on the 'sanitize' device to find the line";
  switch (stop.reason) {
    case Stop::Reason::BadAccess:
      return {
          .kind = "fault",
          .message = fmt::format("kernel '{}' accessed memory outside its buffers, at {:#x}; {}",
                                 kernel, stop.address, kAdvice)};
    case Stop::Reason::ReadOnly:
      return {.kind = "fault",
              .message = fmt::format("kernel '{}' tried to write to read-only memory, at {:#x}; {}",
                                     kernel, stop.address, kAdvice)};
    case Stop::Reason::Trap:
      return {.kind = "fault",
              .message = fmt::format("kernel '{}' did something undefined; {}", kernel, kAdvice)};
    case Stop::Reason::Cancelled:
      return {.kind = "cancelled", .message = fmt::format("kernel '{}' was cancelled", kernel)};
    case Stop::Reason::TimeLimit:
      break;
  }
  return {
      .kind = "timeout",
      .message = fmt::format("kernel '{}' ran past the time limit of {} s", kernel, time_limit)};
}

}  // namespace anymetal::backend::host
