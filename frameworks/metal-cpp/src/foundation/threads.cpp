// Locks and threads.
#include "Foundation/detail/threads.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <ctime>
#include <mutex>
#include <thread>
#include <utility>

#include "foundation/helpers.h"
#include "support/process/per_thread.h"

namespace NS {

using namespace anymetal::metal_cpp;

namespace {

timespec timespec_of(TimeInterval seconds) {
  const double bounded = std::fmin(std::fmax(seconds, 0), 1e12);
  const double whole = std::floor(bounded);
  return {static_cast<std::time_t>(whole), static_cast<long>((bounded - whole) * 1e9)};
}

}  // namespace

void detail::BasicLock::lock() {
  if (!is_nil(this)) {
    pthread_mutex_lock(&mutex_);
  }
}

void detail::BasicLock::unlock() {
  if (!is_nil(this)) {
    pthread_mutex_unlock(&mutex_);
  }
}

bool detail::BasicLock::tryLock() { return !is_nil(this) && pthread_mutex_trylock(&mutex_) == 0; }

bool detail::BasicLock::lockBeforeDate(const Date* limit) {
  const timespec time = timespec_of(limit->timeIntervalSince1970());
  return !is_nil(this) && pthread_mutex_timedlock(&mutex_, &time) == 0;
}

Lock::~Lock() { pthread_mutex_destroy(&mutex_); }

RecursiveLock::RecursiveLock() { mutex_ = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

RecursiveLock::~RecursiveLock() { pthread_mutex_destroy(&mutex_); }

Condition::~Condition() {
  pthread_cond_destroy(&condition_);
  pthread_mutex_destroy(&mutex_);
}

void Condition::wait() {
  if (!is_nil(this)) {
    pthread_cond_wait(&condition_, &mutex_);
  }
}

bool Condition::waitUntilDate(const Date* limit) {
  const timespec time = timespec_of(limit->timeIntervalSince1970());
  return !is_nil(this) && pthread_cond_timedwait(&condition_, &mutex_, &time) == 0;
}

void Condition::signal() {
  if (!is_nil(this)) {
    pthread_cond_signal(&condition_);
  }
}

void Condition::broadcast() {
  if (!is_nil(this)) {
    pthread_cond_broadcast(&condition_);
  }
}

ConditionLock* ConditionLock::initWithCondition(Integer condition) {
  return initialize(this, [&] { condition_ = condition; });
}

Integer ConditionLock::condition() const { return is_nil(this) ? 0 : condition_.load(); }

bool ConditionLock::lock(std::optional<Integer> condition, const Date* limit) {
  if (is_nil(this)) {
    return false;
  }
  const std::scoped_lock guard(*guard_.get());
  while (is_held_ || (condition && *condition != condition_)) {
    if (!guard_->waitUntilDate(limit)) {
      return false;
    }
  }
  is_held_ = true;
  return true;
}

void ConditionLock::unlock(std::optional<Integer> condition) {
  if (!is_nil(this)) {
    const std::scoped_lock guard(*guard_.get());
    condition_ = condition.value_or(condition_);
    is_held_ = false;
    guard_->broadcast();
  }
}

Thread::Thread() { threadDictionary_ = TransferPtr(MutableDictionary::alloc()); }

Thread::~Thread() = default;

Thread* Thread::mainThread() {
  static Thread* const main = [] {
    Thread* thread = for_ever(new Thread);
    thread->stage_ = Stage::kExecuting;
    return thread;
  }();
  return main;
}

Thread* Thread::currentThread() {
  if (isOnMainThread()) {
    return mainThread();
  }
  auto& own = anymetal::per_thread<SharedPtr<Thread>>();
  if (!own) {
    own = TransferPtr(new Thread);
    own->stage_ = Stage::kExecuting;
  }
  return own.get();
}

bool Thread::isOnMainThread() { return gettid() == getpid(); }

Thread* Thread::initWithBlock(const std::function<void()>& work) {
  return initialize(this, [&] {
    if (!work) {
      throw std::invalid_argument("the block for a thread is nil");
    }
    work_ = work;
  });
}

void Thread::start() {
  if (is_nil(this)) {
    return;
  }
  if (Stage expected = Stage::kNew; !stage_.compare_exchange_strong(expected, Stage::kExecuting)) {
    throw std::invalid_argument("the thread has been started before");
  }
  std::thread([self = keep(this)] {
    anymetal::per_thread<SharedPtr<Thread>>() = self;
    {
      const auto pool = TransferPtr(AutoreleasePool::alloc()->init());
      if (const auto work = std::exchange(self->work_, {})) {
        work();
      }
    }
    self->stage_ = Stage::kFinished;
  }).detach();
}

bool Thread::is(Stage stage) const { return !is_nil(this) && stage_ == stage; }

void Thread::cancel() {
  if (!is_nil(this)) {
    is_cancelled_ = true;
  }
}

bool Thread::isCancelled() const { return !is_nil(this) && is_cancelled_; }

void Thread::detachNewThread(const std::function<void()>& work) {
  TransferPtr(alloc()->initWithBlock(work))->start();
}

void Thread::sleepForTimeInterval(TimeInterval seconds) {
  for (timespec left = timespec_of(seconds); nanosleep(&left, &left) != 0 && errno == EINTR;) {
  }
}

void Thread::sleepUntilDate(const Date* limit) {
  sleepForTimeInterval(limit->timeIntervalSinceNow());
}

Array* Thread::callStackSymbols() {
  void* frames[256];
  const int count = backtrace(frames, std::size(frames));
  char** names = backtrace_symbols(frames, count);
  std::vector<SharedPtr<String>> lines;
  for (int i = 1; names != nullptr && i < count; ++i) {
    lines.push_back(string_of(names[i]));
  }
  std::free(static_cast<void*>(names));
  return pooled(array_of(lines));
}

}  // namespace NS
