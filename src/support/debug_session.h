#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace anymetal {

/// `anymetal debug` sets it to "X Y Z KERNEL" for the process that it starts under a debugger.
inline constexpr const char* kDebugSessionVariable = "ANYMETAL_DEBUG_SESSION";

struct DebugSession {
  std::array<std::uint32_t, 3> thread{};  ///< Its position in the grid.
  std::string kernel;
};

/// Null in any other process.
const DebugSession* debug_session();

}  // namespace anymetal
