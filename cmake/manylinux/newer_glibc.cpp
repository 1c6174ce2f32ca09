/// \file
/// What our code and LLVM use of glibc 2.36 and glibc 2.28 lacks. Each library and program of a
/// self-contained tree that needs these has its own hidden copy.

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>

#if __GLIBC_MINOR__ >= 36

namespace {

// Null on an old system. A look-up at first use would take the loader's lock under the caller's.
auto* const kClockWait =
    reinterpret_cast<decltype(pthread_cond_clockwait)*>(dlsym(RTLD_NEXT, "pthread_cond_clockwait"));
auto* const kClockLock = reinterpret_cast<decltype(pthread_rwlock_clockwrlock)*>(
    dlsym(RTLD_NEXT, "pthread_rwlock_clockwrlock"));

std::chrono::nanoseconds now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// An old system can wait only by the wall clock. libstdc++ converts deadlines likewise there.
timespec by_wall_clock(clockid_t clock, const timespec& time) {
  const std::chrono::nanoseconds ahead = now(CLOCK_REALTIME) - now(clock);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(ahead);
  const long nanoseconds = time.tv_nsec + (ahead - seconds).count();
  return {.tv_sec = time.tv_sec + seconds.count() + nanoseconds / std::nano::den,
          .tv_nsec = nanoseconds % std::nano::den};
}

}  // namespace

extern "C" {

/// False is always a right answer: libstdc++ then counts references atomically.
char __libc_single_threaded = 0;

pid_t gettid() noexcept { return static_cast<pid_t>(syscall(SYS_gettid)); }

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  if (kClockWait != nullptr) {
    return kClockWait(condition, mutex, clock, deadline);
  }
  const timespec end = by_wall_clock(clock, *deadline);
  return pthread_cond_timedwait(condition, mutex, &end);
}

int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                               const timespec* deadline) noexcept {
  if (kClockLock != nullptr) {
    return kClockLock(lock, clock, deadline);
  }
  const timespec end = by_wall_clock(clock, *deadline);
  return pthread_rwlock_timedwrlock(lock, &end);
}

/// LLVM's timers ask it for the memory in use, and leave out a zero.
struct mallinfo2 mallinfo2() noexcept { return {}; }

/// For the names of LLVM's temporary files. glibc's too asks the kernel, or else aborts.
std::uint32_t arc4random() noexcept {
  std::uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0) {
    std::abort();
  }
  return value;
}

}  // extern "C"

#endif
