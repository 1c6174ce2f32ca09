#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <pthread.h>

#include <cstdint>
#include <optional>

#include "backend/host/loaded_code.h"

namespace anymetal::backend::host {

/// Why generated code did not run to its end.
struct Stop {
  enum class Reason { BadAccess, Trap, Cancelled, TimeLimit };

  Reason reason = Reason::BadAccess;
  std::uintptr_t address = 0;      ///< What a bad access touched.
  std::uintptr_t instruction = 0;  ///< Where the thread was.
};

/// Calls `body` with float denormals flushed, as on Apple GPUs. If it faults, or is interrupted
/// while inside `code`, its frames are abandoned without unwinding, so they must own nothing.
std::optional<Stop> run_guarded(const LoadedCode& code, llvm::function_ref<void()> body);

/// Makes the thread's `run_guarded` return Cancelled if the thread is inside the generated code
/// just now, and does nothing otherwise: repeat it until it takes.
void interrupt(pthread_t thread);

}  // namespace anymetal::backend::host
