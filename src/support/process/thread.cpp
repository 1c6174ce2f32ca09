#include "support/process/thread.h"

#include <signal.h>

#include <memory>
#include <system_error>
#include <utility>

#include "support/fail.h"
#include "support/process/fork.h"

namespace anymetal {
namespace {

using Body = std::function<void()>;

void* run(void* argument) {
  const std::unique_ptr<Body> body(static_cast<Body*>(argument));
  (*body)();
  return nullptr;
}

sigset_t signals_for_the_process() {
  sigset_t signals;
  sigfillset(&signals);
  // A thread's own faults, and the timer of a profiler.
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) {
    sigdelset(&signals, signal);
  }
  return signals;
}

}  // namespace

Thread::Thread(Body body, const Options& options) : generation_(fork_generation()) {
  auto owned = std::make_unique<Body>(std::move(body));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, options.stack_bytes);
  const sigset_t blocked = signals_for_the_process();
  sigset_t own;
  pthread_sigmask(SIG_BLOCK, options.takes_signals ? nullptr : &blocked, &own);
  pthread_t handle{};
  Body* const argument = owned.release();
  const int error = pthread_create(&handle, &attributes, run, argument);
  pthread_sigmask(SIG_SETMASK, &own, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    owned.reset(argument);
    fail<LimitError>(
        "cannot start a thread with a stack of {} KiB: {}; raise the limit on threads or on "
        "address space (ulimit -u, ulimit -v)",
        options.stack_bytes >> 10, std::generic_category().message(error));
  }
  handle_ = handle;
}

Thread::Thread(Thread&& other) noexcept
    : handle_(std::exchange(other.handle_, std::nullopt)), generation_(other.generation_) {}

Thread& Thread::operator=(Thread&& other) noexcept {
  std::swap(handle_, other.handle_);
  std::swap(generation_, other.generation_);
  return *this;
}

Thread::~Thread() {
  if (handle_ && is_running()) {
    pthread_detach(*handle_);
  }
}

bool Thread::is_running() const { return handle_ && generation_ == fork_generation(); }

bool Thread::is_current() const {
  return handle_ && is_running() && pthread_equal(*handle_, pthread_self()) != 0;
}

void Thread::join() {
  if (handle_ && is_running() && !is_current()) {
    pthread_join(*handle_, nullptr);
    handle_.reset();
  }
}

}  // namespace anymetal
