#pragma once

#include "ir/compilation.h"

namespace anymetal::backend::cpu {

/// Replaces each variable that is still in memory with one for the whole SIMD group.
///
/// One into which all lanes always store the same stays as it is, and they share it. Otherwise, if
/// every use of its address is known, it is laid out as [index][lane], so that an index which the
/// lanes agree on is one contiguous vector. Failing that, each lane has a whole copy of its own.
/// Variables that one function is lent are laid out alike. Needs canonical, scalarised functions,
/// and returns whether it changed any.
bool widen_private_arrays(ir::Compilation& compilation);

}  // namespace anymetal::backend::cpu
