#pragma once

#include <string_view>

#include "anymetal/tile/builder.h"

/// \file
/// The steps of a chunked gated delta rule that are not products. They are made of the builder's
/// own operations.

namespace anymetal::tile {

/// A new float threadgroup tile with the running sums of a tile of one axis.
ANYMETAL_API Tensor cumulative_sum(Builder& builder, std::string_view name, const Tensor& tile,
                                   const Where& where = Where::current());

/// The view `exp(gates(i) - gates(j))` where `j <= i`, and zero above the diagonal. For running
/// sums of logarithms, that is how much of token j is left at token i.
ANYMETAL_API Tensor causal_decay(const Tensor& gates, const Where& where = Where::current());

/// Replaces `x` with the solution of `(I + L) y = x`, where L is the part of the square `a` that is
/// below its diagonal. Both are in memory. Each thread solves whole columns, in float.
ANYMETAL_API void solve_unit_lower(Builder& builder, const Tensor& a, const Tensor& x,
                                   const Where& where = Where::current());

}  // namespace anymetal::tile
