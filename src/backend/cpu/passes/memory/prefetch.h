#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backend/cpu/lower/widen.h"

namespace anymetal::backend::cpu {

enum class Cache { First, Second };

/// Asks for data, to be read, in the cache of that level.
void emit_prefetch(llvm::IRBuilderBase& builder, llvm::Value* address, Cache cache = Cache::Second);

// Each of these takes a read or write of a buffer to move on as it last did.

/// In a loop that stages tiles and multiplies them, spreads the prefetches for the next iteration
/// over the products. Needs a group whose barriers are still calls.
void prefetch_between_products(SimdGroup& group);

/// A loop that computes its way along a row prefetches the same place of the next row. The
/// processor would not: each SIMD group takes only every so many lines, and later passes over a row
/// leave memory idle. Needs a group whose barriers are still calls.
void prefetch_next_rows(SimdGroup& group, const Target& target);

/// Outside loops, prefetches what later SIMD groups will touch. Barriers make all groups read, then
/// all compute, then all write, so there it is done during the longest computation, if one is long.
/// Needs a group that has been made to suspend.
void prefetch_next_groups(SimdGroup& group, const Target& target);

}  // namespace anymetal::backend::cpu
