#include "cli/check/crew.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace anymetal::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// How many threads may parse a source before it is known to be worth it. Each takes memory.
constexpr unsigned kEagerWorkers = 4;

struct Job {
  SourceCheck* check = nullptr;
  std::size_t size = 0;
  std::size_t kernels = 0;  ///< Known once it is parsed.
  std::size_t taken = 0;
  std::size_t done = 0;
  unsigned workers = 0;
  bool is_parsing = false;
  Clock::duration parsing{};
  Clock::duration compiling{};

  /// The time that one more worker would save.
  Clock::duration gain_of_help() const {
    if (is_parsing) {
      return workers < kEagerWorkers ? 1ns : 0ns;
    }
    const auto left =
        done == 0 ? 0s : compiling * static_cast<long>(kernels - taken) / static_cast<long>(done);
    return left / std::max(workers, 1u) - parsing;
  }
};

class Crew {
 public:
  explicit Crew(std::span<SourceCheck> checks) {
    for (SourceCheck& check : checks) {
      jobs_.push_back({&check, check.source().text.text().size()});
    }
    std::ranges::sort(jobs_, std::greater(), &Job::size);
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (finished_ < jobs_.size()) {
      if (started_ < jobs_.size()) {
        work_on(jobs_[started_++], true, lock);
      } else if (Job& job = *std::ranges::max_element(jobs_, {}, &Job::gain_of_help);
                 job.gain_of_help() > 0s) {
        work_on(job, false, lock);
      } else {
        changed_.wait_for(lock, 10ms);
      }
    }
  }

  /// One line that is rewritten on a terminal, and a line now and then in a log.
  void show_progress() {
    winsize terminal = {};
    const bool is_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0;
    std::unique_lock lock(mutex_);
    bool has_shown = false;
    while (!changed_.wait_for(lock, is_terminal ? 200ms : 10s,
                              [&] { return finished_ == jobs_.size(); })) {
      const auto busy =
          std::ranges::find_if(jobs_, [](const Job& job) { return job.workers != 0; });
      const std::string line =
          fmt::format("[{}/{}] {} so far{}", finished_, jobs_.size(), count_of(kernels_, "kernel"),
                      busy == jobs_.end() ? "" : ", at " + busy->check->source().name);
      const std::size_t width = terminal.ws_col > 1 ? terminal.ws_col - 1 : line.size();
      fmt::print(stderr, fmt::runtime(is_terminal ? "\r{}\33[K" : "{}\n"), line.substr(0, width));
      has_shown = true;
    }
    fmt::print(stderr, "{}", is_terminal && has_shown ? "\r\33[K" : "");
  }

 private:
  template <typename Task>
  static Clock::duration unlocked(std::unique_lock<std::mutex>& lock, Task task) {
    lock.unlock();
    const Clock::time_point start = Clock::now();
    task();
    const Clock::duration time = Clock::now() - start;
    lock.lock();
    return time;
  }

  void work_on(Job& job, bool is_first, std::unique_lock<std::mutex>& lock) {
    SourceCheck::Parse parse;
    ++job.workers;
    bool is_recalled = false;
    if (!is_first && job.is_parsing) {
      unlocked(lock, [&] { job.check->prepare(parse); });
      changed_.wait(lock, [&] { return !job.is_parsing; });
    } else if (is_first) {
      unlocked(lock, [&] { is_recalled = job.check->recall(); });
    }
    if (is_first && !is_recalled) {
      job.is_parsing = true;
      changed_.notify_all();
      std::size_t kernels = 0;
      job.parsing = unlocked(lock, [&] { kernels = job.check->begin(parse); });
      job.kernels = kernels;
      job.is_parsing = false;
      changed_.notify_all();
    }
    while (job.taken < job.kernels) {
      const std::size_t index = job.taken++;
      const Clock::duration time = unlocked(lock, [&] { job.check->check_kernel(index, parse); });
      job.compiling += time;
      ++job.done;
      ++kernels_;
    }
    const bool is_last = --job.workers == 0;
    unlocked(lock, [&] {
      parse = {};
      if (is_last) {
        job.check->finish();
      }
    });
    if (is_last && ++finished_ == jobs_.size()) {
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job> jobs_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::size_t kernels_ = 0;
};

}  // namespace

void run_checks(std::span<SourceCheck> checks, unsigned threads, bool shows_progress) {
  Crew crew(checks);
  // An exception that ends a thread ends the program, so none waits for it for ever.
  std::vector<std::jthread> helpers;
  if (shows_progress) {
    helpers.emplace_back([&] { crew.show_progress(); });
  }
  for (unsigned i = 0; i < threads; ++i) {
    helpers.emplace_back([&] { crew.work(); });
  }
}

}  // namespace anymetal::cli
