#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "anymetal/array.h"

/// \file
/// Functions beyond the array API standard, with NumPy's names and meanings. Only those that say
/// so wait for the device.

namespace anymetal {

/// Sums of products, as in "bij,bjk->bik" or "...ii". The operands are multiplied in pairs, the
/// pair with the smallest result first.
ANYMETAL_API Array einsum(std::string_view subscripts, const ArrayList& operands);

/// Each element of `a` times each of `b`, as a matrix.
ANYMETAL_API Array outer(const Array& a, const Array& b);

/// A view without the two axes, and with their diagonal as its last. A positive `offset` is above
/// the main one.
ANYMETAL_API Array diagonal(const Array& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);

/// A view of diagonal `k` of a matrix, or a matrix that has a vector there.
ANYMETAL_API Array diag(const Array& x, std::int64_t k = 0);

/// A view with other strides, in elements. It must stay between the ends of `x`.
ANYMETAL_API Array as_strided(const Array& x, const Shape& shape, const Shape& strides);

/// Views of equal parts of the axis.
ANYMETAL_API ArrayList split(const Array& x, std::int64_t sections, int axis = 0);

/// Views of the parts before, between and after these indices.
ANYMETAL_API ArrayList split_at(const Array& x, const std::vector<std::int64_t>& indices,
                                int axis = 0);

/// What two elements before `abc` are: the value, `aa`, `cb`, `ba` or `bc`.
enum class PadMode { Constant, Edge, Reflect, Symmetric, Wrap };

/// Adds elements before and after each axis. One pair of widths serves all axes.
ANYMETAL_API Array pad(const Array& x,
                       const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                       PadMode mode = PadMode::Constant, const Operand& value = 0);

struct Tolerance {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Where `a` equals `b`, or is within `atol + rtol * abs(b)` of a finite `b`.
ANYMETAL_API Array isclose(const Operand& a, const Operand& b, const Tolerance& tolerance = {});

/// Waits.
ANYMETAL_API bool allclose(const Operand& a, const Operand& b, const Tolerance& tolerance = {});

struct TopK {
  Array values;
  Array indices;
};

/// The `k` largest or smallest along the axis, in order. NaN is largest, and of equal elements the
/// first comes first.
ANYMETAL_API TopK topk(const Array& x, std::int64_t k, int axis = -1, bool largest = true);

/// These give NaN where there is one among the elements, and float32 for integers.
ANYMETAL_API Array median(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// Interpolates linearly. The result has a first axis for the `fractions`, each from 0 to 1.
ANYMETAL_API Array quantile(const Array& x, const std::vector<double>& fractions,
                            const Axes& axis = {}, bool keepdims = false);

/// How often each number from 0 occurs, as int64, or the sum of its weights, as float32. Waits.
ANYMETAL_API Array bincount(const Array& x, const Array& weights = {}, std::int64_t minlength = 0);

struct Histogram {
  Array counts;
  Array edges;  ///< One more than the bins. A bin has its left edge, and the last has both.
};

struct HistogramOptions {
  std::optional<std::pair<double, double>> range;  ///< Of equal bins; by default that of `x`.
  Array weights;                                   ///< Of the shape of `x`.
  bool density = false;                            ///< Scales the counts to an integral of 1.
};

/// Elements outside the edges, and NaN, are left out. These wait.
ANYMETAL_API Histogram histogram(const Array& x, std::int64_t bins = 10,
                                 const HistogramOptions& options = {});
ANYMETAL_API Histogram histogram(const Array& x, const Array& edges,
                                 const HistogramOptions& options = {});

/// The running fold along the axis. The operator must be associative and leave any value as it is
/// beside `identity`, but need not commute: its first operand is the earlier one.
ANYMETAL_API Array scan(const Array& x, const Operator& combine, const Scalar& identity,
                        int axis = -1);

/// The same with a function of two arrays, which applies elementwise operators as in `map`.
ANYMETAL_API Array scan_arrays(const Array& x, const ArrayFunction& combine, const Scalar& identity,
                               int axis = -1);

template <std::invocable<Array, Array> Combine>
Array scan(const Array& x, Combine combine, const Scalar& identity, int axis = -1) {
  return scan_arrays(x, array::spread<2>(combine), identity, axis);
}

}  // namespace anymetal
