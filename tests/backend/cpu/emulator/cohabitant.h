#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace anymetal::emulator {

/// Starts a position-independent program as a process that shares this one's memory, and has its
/// own signal handlers, files and C library. `execve` would give it new memory, so this does the
/// kernel's loading instead. It dies with this process; if it ends first, this process aborts.
pid_t start_cohabitant(const std::vector<std::string>& command);

}  // namespace anymetal::emulator
