#pragma once

/// \file
/// Metadata with which the front end tells the sanitizer what only the source shows. No other
/// device reads it, and any pass may drop it.

namespace anymetal::ir {

/// On the address that a vector's `operator[]` computes.
inline constexpr const char* kComponentMark = "am.component";

/// On a division of the standard library whose divisor `define_arithmetic` has already replaced.
inline constexpr const char* kGuardedMark = "am.guarded";

/// Named metadata with the names of the parameters that are declared `coherent`. If it is absent,
/// any may be.
inline constexpr const char* kCoherentMark = "am.coherent";

}  // namespace anymetal::ir
