#pragma once

#include <cstddef>

/// \file
/// What keeps any source text from exhausting the stack, the memory or the user's patience.
/// docs/compatibility.md states the same figures.

namespace anymetal::frontend {

inline constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;
/// Tokens that the preprocessor handles, those inside macro arguments included.
inline constexpr std::size_t kMaxTokens = 10'000'000;
inline constexpr unsigned kMaxIncludeDepth = 64;
inline constexpr unsigned kMaxBracketDepth = 256;
inline constexpr unsigned kMaxTemplateDepth = 1024;
/// Tokens of one statement, or branches of one `else if` chain. Clang recurses on both.
inline constexpr unsigned kMaxStatementLength = 16384;
/// Templates instantiated while parsing, or for one kernel.
inline constexpr unsigned kMaxInstantiations = 100'000;
/// Members of a parameter's type, counted through nested structs.
inline constexpr unsigned kMaxReflectedFields = 65536;
/// Instructions run to fold one program-scope initialiser.
inline constexpr unsigned kMaxInitializerSteps = 1'000'000;
/// Nested recursive calls in a running kernel, other than a function's tail calls to itself.
inline constexpr unsigned kMaxRecursionDepth = 4;
/// Metal's slots for one function.
inline constexpr unsigned kMaxTextures = 128;
inline constexpr unsigned kMaxSamplers = 16;
inline constexpr unsigned kMaxErrors = 20;
/// The bitcode of one function in a `.metallib`, or of an `.air` file.
inline constexpr std::size_t kMaxModuleBytes = std::size_t{256} << 20;

/// Enough for Clang's recursion within the limits above. Only the pages touched cost anything.
inline constexpr std::size_t kStackBytes = std::size_t{512} << 20;

}  // namespace anymetal::frontend
