#include "backend/host/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/ucontext.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>
#include <vector>

#include "support/process/mutex.h"
#include "support/process/per_thread.h"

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
  const std::atomic<bool>* is_stopping = nullptr;
  Stop stop;
};

// The initial-exec model needs no allocation when a signal handler first reads it.
[[gnu::tls_model("initial-exec")]] thread_local Frame* current_frame = nullptr;

// Whoever sets a handler over ours calls or restores ours in its turn. Our next one must then be
// another function, with its own predecessor, or a signal would go round the two for ever.
constexpr std::size_t kLayers = 8;
std::array<std::array<struct sigaction, kLayers>, NSIG> previous_actions;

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

void pass_on(int signal, siginfo_t* info, void* context, const struct sigaction& previous) {
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
    previous.sa_handler(signal);
  } else if (signal != kInterrupt) {
    sigaction(signal, &previous, nullptr);
    raise(signal);
  }
}

void on_signal(int signal, siginfo_t* info, void* context, std::size_t layer) {
  Frame* frame = current_frame;
  const bool is_ours =
      frame != nullptr && (signal == kInterrupt ? is_stopping() : info->si_code > 0);
  if (!is_ours) {
    pass_on(signal, info, context, previous_actions[signal][layer]);
    return;
  }
  const std::uintptr_t instruction = instruction_of(context);
  if (signal == kInterrupt && !frame->code->contains(instruction)) {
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

constexpr auto kHandlers = []<std::size_t... kLayer>(std::index_sequence<kLayer...>) {
  return std::array{+[](int signal, siginfo_t* info, void* context) {
    on_signal(signal, info, context, kLayer);
  }...};
}(std::make_index_sequence<kLayers>());

bool is_claimed(const struct sigaction& action) {
  return std::ranges::find(kHandlers, action.sa_sigaction) != kHandlers.end();
}

struct sigaction action_for(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action;
}

void claim(int signal) {
  static Mutex mutex;
  static std::array<std::size_t, NSIG> layers_used;
  const std::scoped_lock lock(mutex);
  const struct sigaction present = action_for(signal);
  if (is_claimed(present)) {
    return;
  }
  auto& previous = previous_actions[signal];
  std::size_t layer = 0;
  while (layer < std::min(layers_used[signal], kLayers - 1) &&
         previous[layer].sa_handler != present.sa_handler) {
    ++layer;
  }
  layers_used[signal] = std::max(layers_used[signal], layer + 1);
  previous[layer] = present;
  struct sigaction action{};
  action.sa_sigaction = kHandlers[layer];
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  sigaction(signal, &action, nullptr);
}

// A handler cannot run on a stack that has overflowed, nor while its signal is blocked.
class SignalStack {
 public:
  SignalStack() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : kSignals) {
      sigaddset(&signals, signal);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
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

}  // namespace

// Each look is a system call. Whoever handles faults handles SIGSEGV, so that one is watched.
void claim_signals() {
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> next_round;
  const Clock::time_point now = Clock::now();
  if (now >= next_round.load() || !is_claimed(action_for(kSignals.front()))) {
    std::for_each(kSignals.rbegin(), kSignals.rend(), claim);
    next_round = now + std::chrono::milliseconds(10);
  }
}

std::optional<Stop> run_guarded(const LoadedCode& code, llvm::function_ref<void()> body,
                                const std::atomic<bool>* is_stopping) {
  per_thread<SignalStack>();
  Frame frame;
  frame.code = &code;
  frame.is_stopping = is_stopping;
  const GuardScope scope(frame);
  if (completes(frame, body)) {
    return std::nullopt;
  }
  return frame.stop;
}

void interrupt(pthread_t thread) {
  claim(kInterrupt);
  pthread_kill(thread, kInterrupt);
}

bool is_stopping() { return current_frame->is_stopping != nullptr && *current_frame->is_stopping; }

void stop_here(const Stop& stop) {
  current_frame->stop = stop;
  siglongjmp(current_frame->exit, 1);
}

}  // namespace anymetal::backend::host
