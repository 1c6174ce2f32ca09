#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/sanitize/frame.h"

/// \file
/// Under `anymetal debug`, one thread runs a *twin* of the step function. The twin alone has debug
/// information, and where the step function returns to the executor, it calls. So breakpoints hit
/// in that thread only, and to a debugger a barrier is one more call to step over.

namespace anymetal::backend::sanitize::debug {

/// Where a debugger finds a variable, since the kernel's own pointers are not addresses.
struct Home {
  std::byte* data = nullptr;
  std::byte* target = nullptr;  ///< If it is a pointer or a reference: its value as an address.
  bool is_pointer = false;      ///< The twin sets it.
};

/// What the twin shares with the host. The debug information leads through it.
struct Window {
  void (*pause)(Frame*, std::uint32_t point) = nullptr;  ///< Returns once the site is performed.
  bool has_finding = false;
  std::array<Home, kFirstBuffer> homes;  ///< By object.
};

using Twin = void (*)(Frame*, Window*);

inline constexpr const char* kTwinName = "am_twin";

}  // namespace anymetal::backend::sanitize::debug
