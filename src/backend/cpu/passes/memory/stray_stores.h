#pragma once

#include "ir/compilation.h"

namespace anymetal::backend::cpu {

/// Globals that stand for the two ends of a SIMD group's variables, until `widen` places those.
inline constexpr const char* kVariablesBegin = "cpu.variables.begin";
inline constexpr const char* kVariablesEnd = "cpu.variables.end";

/// Skips a store through a thread pointer if it lies outside all variables, where it would reach
/// the host's memory. This is for pointers whose array `ir::guard_private_stores` cannot see, such
/// as arguments. Comes after `widen_private_arrays`, and returns whether it guarded any.
bool confine_private_stores(ir::Compilation& compilation);

}  // namespace anymetal::backend::cpu
