#include "system/dispatch/pool.h"

#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "Foundation/detail/object.hpp"
#include "support/files/files.h"
#include "support/process/processors.h"
#include "system/clocks.h"

namespace anymetal::objc {
namespace {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;
using namespace std::chrono_literals;

// Tasks that spin until another has run must find the cores of the smallest Apple silicon.
constexpr std::size_t kLeastWidth = 8;
constexpr std::size_t kMostThreads = 512;

constexpr auto kIdleLife = 5s;
constexpr auto kFirstLook = 1ms;  // For blocked threads, after tasks have begun to wait.
constexpr auto kNextLook = 20ms;  // After a look that found none.

/// Whether the thread is on a processor or waits for one. Its state follows its name in brackets.
bool is_runnable(pid_t thread) {
  const std::string line =
      try_read_file(fmt::format("/proc/self/task/{}/stat", thread)).value_or("");
  const std::size_t end_of_name = line.rfind(')');
  return end_of_name != std::string::npos && line.compare(end_of_name, 3, ") R") == 0;
}

/// Keeps `width_` threads running while tasks wait. A task may block in any system call, so one
/// more thread, the watcher, asks the system about the workers. It also serves the timers.
class Pool {
 public:
  void add(Task task) {
    const Lock lock(mutex_);
    ready_.push_back(std::move(task));
    if (ready_.size() <= idle_) {
      has_work_.notify_one();
    } else if (threads() < width_) {
      start_worker();
    } else if (ready_.size() == idle_ + 1) {
      next_look_ = Clock::now() + kFirstLook;
      alert_watcher();
    }
  }

  void add_timer(Clock::time_point moment, Task task) {
    const Lock lock(mutex_);
    timers_.emplace(moment, std::move(task));
    alert_watcher();
  }

 private:
  std::size_t threads() const { return idle_ + busy_.size(); }
  bool is_short_of_threads() const { return ready_.size() > idle_ && threads() < kMostThreads; }

  void start_worker() {
    try {
      std::thread([this] { work(); }).detach();
      ++idle_;
    } catch (const std::system_error&) {
      // At the system's limit, the tasks wait for the threads that there are.
      if (threads() == 0) {
        throw;
      }
    }
  }

  void work() {
    const unsigned generation = process_generation();
    const pid_t self = gettid();
    Lock lock(mutex_);
    while (has_work_.wait_for(lock, kIdleLife, [&] { return !ready_.empty(); })) {
      Task task = std::move(ready_.front());
      ready_.pop_front();
      --idle_;
      busy_.insert(self);
      lock.unlock();
      consume(task);
      if (generation != process_generation()) {
        return;
      }
      lock.lock();
      busy_.erase(self);
      ++idle_;
    }
    --idle_;
  }

  void alert_watcher() {
    if (!has_watcher_) {
      std::thread([this] { watch(); }).detach();
      has_watcher_ = true;
    }
    has_news_.notify_one();
  }

  void watch() {
    for (Lock lock(mutex_);;) {
      const Clock::time_point never = Clock::time_point::max();
      const Clock::time_point timer = timers_.empty() ? never : timers_.begin()->first;
      const Clock::time_point next = std::min(timer, is_short_of_threads() ? next_look_ : never);
      if (Clock::now() < next) {
        has_news_.wait_until(lock, next);
      } else if (next == timer) {
        Task task = std::move(timers_.extract(timers_.begin()).mapped());
        lock.unlock();
        consume(task);
        lock.lock();
      } else {
        replace_blocked_workers(lock);
      }
    }
  }

  void replace_blocked_workers(Lock& lock) {
    const std::vector<pid_t> busy(busy_.begin(), busy_.end());
    lock.unlock();
    std::size_t running = std::ranges::count_if(busy, is_runnable);
    lock.lock();
    running += idle_;
    next_look_ = Clock::now() + (running < width_ ? kFirstLook : kNextLook);
    for (; running < width_ && is_short_of_threads(); ++running) {
      start_worker();
    }
  }

  const std::size_t width_ = std::max<std::size_t>(processors(), kLeastWidth);
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_news_;
  std::deque<Task> ready_;
  std::multimap<Clock::time_point, Task> timers_;
  std::set<pid_t> busy_;
  std::size_t idle_ = 0;  ///< With those that are starting.
  bool has_watcher_ = false;
  Clock::time_point next_look_;
};

/// A child gets a new one, since its parent's may have been locked or half changed.
struct Process {
  const Process* parent = nullptr;
  unsigned generation = parent != nullptr ? parent->generation + 1 : 0;
  std::mutex dispatch_mutex;
  Pool pool;
};

Process*& process() {
  static Process* current = [] {
    pthread_atfork(nullptr, nullptr, [] { process() = new Process{process()}; });
    return new Process;
  }();
  return current;
}

// At load, so that no fork finds it half made.
[[maybe_unused]] const Process* const kFirstProcess = process();

}  // namespace

void consume(Task& task) noexcept {
  NS::AutoreleasePool* pool = NS::AutoreleasePool::alloc()->init();
  task();
  task = nullptr;
  pool->release();
}

void run_on_pool(Task task) { process()->pool.add(std::move(task)); }

void run_at(dispatch_time_t moment, Task task) {
  const std::uint64_t nanoseconds = std::min<std::uint64_t>(absolute_time(moment), INT64_MAX);
  process()->pool.add_timer(Clock::time_point(std::chrono::nanoseconds(nanoseconds)),
                            std::move(task));
}

std::mutex& dispatch_mutex() { return process()->dispatch_mutex; }

unsigned process_generation() { return process()->generation; }

unsigned processors() {
  static const unsigned count = usable_processors();
  return count;
}

}  // namespace anymetal::objc
