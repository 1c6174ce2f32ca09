#include "backend/host/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/ucontext.h>

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "support/per_thread.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace anymetal::backend::host {
namespace {

// Ignored by default, so one that arrives late does no harm.
constexpr int kInterrupt = SIGURG;
constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, kInterrupt};

struct Frame {
  sigjmp_buf exit;
  const LoadedCode* code = nullptr;
  Stop stop;
};

// The initial-exec model needs no allocation when a signal handler first reads it.
[[gnu::tls_model("initial-exec")]] thread_local Frame* current_frame = nullptr;

std::array<struct sigaction, NSIG> previous_actions;

std::uintptr_t instruction_of(void* context) {
  const auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__APPLE__) && defined(__x86_64__)
  return registers->__ss.__rip;
#elif defined(__APPLE__)
  return registers->__ss.__pc;
#elif defined(__x86_64__)
  return registers.gregs[REG_RIP];
#else
  return registers.pc;
#endif
}

void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = previous_actions[signal];
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
    previous.sa_handler(signal);
  } else if (signal != kInterrupt) {
    sigaction(signal, &previous, nullptr);
    raise(signal);
  }
}

void on_signal(int signal, siginfo_t* info, void* context) {
  Frame* frame = current_frame;
  const std::uintptr_t instruction = instruction_of(context);
  const bool is_ours = signal == kInterrupt ? frame != nullptr && frame->code->contains(instruction)
                                            : frame != nullptr && info->si_code > 0;
  if (!is_ours) {
    pass_on(signal, info, context);
    return;
  }
  const bool is_access = signal == SIGSEGV || signal == SIGBUS;
  frame->stop = {.reason = signal == kInterrupt ? Stop::Reason::Cancelled
                           : is_access          ? Stop::Reason::BadAccess
                                                : Stop::Reason::Trap,
                 .address = is_access ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0,
                 .instruction = instruction};
  // Whoever wraps our handler, as ThreadSanitizer does, may have blocked signals for its duration.
  pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
  siglongjmp(frame->exit, 1);
}

// A handler cannot run on a stack that has overflowed.
class SignalStack {
 public:
  SignalStack() {
    constexpr std::size_t kSize = 65536;
    stack_t existing{};
    if (sigaltstack(nullptr, &existing) == 0 && (existing.ss_flags & SS_DISABLE) != 0) {
      memory_.resize(kSize);
      stack_t stack{};
      stack.ss_sp = memory_.data();
      stack.ss_size = kSize;
      sigaltstack(&stack, nullptr);
    }
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() {
    if (!memory_.empty()) {
      stack_t none{};
      none.ss_flags = SS_DISABLE;
      sigaltstack(&none, nullptr);
    }
  }

 private:
  std::vector<char> memory_;
};

// Flushes denormals and publishes the frame while it lives.
class GuardScope {
 public:
  explicit GuardScope(Frame& frame) : mode_(read_mode()) {
    write_mode(mode_ | kFlushDenormals);
    current_frame = &frame;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  GuardScope(const GuardScope&) = delete;
  GuardScope& operator=(const GuardScope&) = delete;
  ~GuardScope() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    current_frame = nullptr;
    write_mode(mode_);
  }

 private:
#ifdef __x86_64__
  static constexpr std::uint64_t kFlushDenormals = 0x8040;  // FTZ and DAZ.
  static std::uint64_t read_mode() { return _mm_getcsr(); }
  static void write_mode(std::uint64_t mode) { _mm_setcsr(mode); }
#else
  static constexpr std::uint64_t kFlushDenormals = 1 << 24;  // FZ, which leaves half alone.
  static std::uint64_t read_mode() {
    std::uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write_mode(std::uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  std::uint64_t mode_;
};

// Apart from `run_guarded`, whose variables would be indeterminate after the jump.
[[gnu::noinline]] bool completes(Frame& frame, llvm::function_ref<void()> body) {
  // The mask is not saved, which would be a system call; SA_NODEFER leaves it unchanged.
  if (sigsetjmp(frame.exit, 0) != 0) {
    return false;
  }
  body();
  return true;
}

void install_handlers() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (const int signal : kSignals) {
    sigaction(signal, &action, &previous_actions[signal]);
  }
}

}  // namespace

std::optional<Stop> run_guarded(const LoadedCode& code, llvm::function_ref<void()> body) {
  static std::once_flag once;
  std::call_once(once, install_handlers);
  per_thread<SignalStack>();
  Frame frame;
  frame.code = &code;
  const GuardScope scope(frame);
  if (completes(frame, body)) {
    return std::nullopt;
  }
  return frame.stop;
}

void interrupt(pthread_t thread) { pthread_kill(thread, kInterrupt); }

}  // namespace anymetal::backend::host
