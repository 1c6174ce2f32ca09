#include "runtime/programs/compile_apart.h"

#include <atomic>
#include <exception>
#include <vector>

#include "runtime/observing/trace.h"
#include "support/process/interruption.h"
#include "support/process/mutex.h"
#include "support/process/thread.h"

namespace anymetal::runtime {
namespace {

struct Job {
  void run() {
    const Busy busy;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    work = nullptr;
    const Condition::Lock lock(mutex);
    has_ended = true;
    ended.notify_all();
  }

  std::function<void()> work;
  std::exception_ptr error;
  Mutex mutex;
  Condition ended;
  std::atomic<bool> has_ended = false;
};

/// `exit` destroys the calling thread's objects before any static one, such as LLVM's.
class LeftBehind {
 public:
  LeftBehind() = default;
  LeftBehind(const LeftBehind&) = delete;
  LeftBehind& operator=(const LeftBehind&) = delete;
  ~LeftBehind() {
    for (auto& [job, thread] : jobs_) {
      thread.join();
    }
  }

  void add(std::shared_ptr<Job> job, Thread thread) {
    std::erase_if(jobs_, [](const auto& entry) { return entry.first->has_ended.load(); });
    jobs_.emplace_back(std::move(job), std::move(thread));
  }

 private:
  std::vector<std::pair<std::shared_ptr<Job>, Thread>> jobs_;
};

}  // namespace

void run_apart(std::function<void()> work) {
  // Under a lock, such as that of a half-encoded batch of arrays, no signal handler may run.
  if (!Interruption::is_possible_anywhere()) {
    work();
    return;
  }
  const auto job = std::make_shared<Job>();
  job->work = std::move(work);
  Thread thread;
  try {
    thread = Thread(
        [job, track = trace::thread_track()] {
          trace::thread_track() = track;
          job->run();
        },
        {});
  } catch (const LimitError&) {
    job->work();
    return;
  }
  {
    Condition::Lock lock(job->mutex);
    // The child of a signal handler that forks has no such thread.
    job->ended.wait_interruptibly(lock, [&] { return job->has_ended || !thread.is_running(); });
  }
  if (!job->has_ended) {
    thread_local LeftBehind left_behind;
    left_behind.add(job, std::move(thread));
    fail_as_interrupted("the compilation");
  }
  thread.join();
  if (job->error != nullptr) {
    std::rethrow_exception(job->error);
  }
}

}  // namespace anymetal::runtime
