#pragma once

#include "array/fusion.h"

/// \file
/// The three kinds of fused kernel, each of which picks a schedule for its operands' layout.

namespace anymetal::array {

/// Computes the fusion into `buffer`, where `out` says that its elements are. The lock is held.
void write_elements(const Fusion& fusion, const Array& out, const Buffer& buffer);

/// `assign`, for a source that already has the shape of `to`.
void write_array(std::string_view what, const Array& to, const Array& source);

/// Folds the axes in the widened `type`, and rounds the result to it.
Array fold_axes(std::string_view what, const Array& x, const OperatorDefinition& op,
                const Scalar& identity, DType type, AxisSet axes, bool keepdims);

/// The running fold along the axis, likewise. Unless `op` commutes, its operands keep their order.
Array scan_axis(std::string_view what, const Array& x, const OperatorDefinition& op,
                const Scalar& identity, DType type, int axis, bool commutes = true);

}  // namespace anymetal::array
