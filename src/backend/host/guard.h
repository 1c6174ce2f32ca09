#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "backend/host/loaded_code.h"

namespace anymetal::backend::host {

/// Why generated code did not run to its end.
struct Stop {
  enum class Reason { BadAccess, ReadOnly, Trap, Cancelled, TimeLimit };

  Reason reason = Reason::BadAccess;
  std::uintptr_t address = 0;      ///< What a bad access touched.
  std::uintptr_t instruction = 0;  ///< Where the thread was.
};

/// Makes the guard the first to hear of faults, also if the program has since set or removed a
/// handler of its own. Other faults go on to that handler. Call it before each batch of kernels.
void claim_signals();

/// Calls `body` with float denormals flushed, as on Apple GPUs. If it faults, or is interrupted
/// while inside `code`, its frames are abandoned without unwinding, so they must own nothing.
std::optional<Stop> run_guarded(const LoadedCode& code, llvm::function_ref<void()> body,
                                const std::atomic<bool>* is_stopping = nullptr);

/// Makes the thread's `run_guarded` return Cancelled if it `is_stopping` and the thread is inside
/// the generated code just now, and does nothing otherwise: repeat it until it takes.
void interrupt(pthread_t thread);

/// The `is_stopping` of this thread's `run_guarded`, for a body that waits outside the code.
bool is_stopping();

/// Makes this thread's `run_guarded` return the stop, as a fault does.
[[noreturn]] void stop_here(const Stop& stop);

}  // namespace anymetal::backend::host
