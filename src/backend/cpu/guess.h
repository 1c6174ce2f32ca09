#pragma once

#include <optional>

#include "backend/cpu/analysis.h"

namespace anymetal::backend::cpu {

/// The shape that an index or address has in most SIMD groups, if that is better than the one it is
/// known to have. `x[min(i + 1, n)]` and `x[i / w * s + i % w]` are contiguous except at an edge.
/// A stride that is known only at run time is taken to be `stride`. A guess must be checked.
std::optional<Shape> guess_shape(const llvm::Value* value, const Analysis& analysis,
                                 std::int64_t stride);

}  // namespace anymetal::backend::cpu
