#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "anymetal/error.h"

namespace anymetal {

/// Throws `E` with a formatted message. Never call it from a frame that LLVM or Clang called: they
/// are built without exceptions.
template <typename E = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws InternalError unless the invariant holds.
inline void ensure(bool invariant, std::string_view what) {
  if (!invariant) {
    fail<InternalError>("internal error: {}", what);
  }
}

}  // namespace anymetal
