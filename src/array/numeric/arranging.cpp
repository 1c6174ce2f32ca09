#include <algorithm>

#include "anymetal/array/numeric.h"
#include "array/operator.h"

/// \file
/// Diagonals, parts and borders.

namespace anymetal {
namespace {

using namespace array;

/// The index that each of these places, which may be outside the axis, takes its element from.
Array folded_inside(const Array& places, std::int64_t extent, PadMode mode) {
  if (mode == PadMode::Edge || extent == 1) {
    return clip(places, 0, extent - 1);
  }
  if (mode == PadMode::Wrap) {
    return places % extent;
  }
  const bool repeats_ends = mode == PadMode::Symmetric;
  const std::int64_t period = 2 * (repeats_ends ? extent : extent - 1);
  const Array phase = places % period;
  return minimum(phase, period - (repeats_ends ? 1 : 0) - phase);
}

}  // namespace

Array diagonal(const Array& x, std::int64_t offset, int axis1, int axis2) {
  const AxisSet axes = axes_in("diagonal", {axis1, axis2}, x.ndim());
  // An offset past the corner leaves nothing, however far past it is.
  offset = std::max(offset, -x.shape()[axis1]);
  const Array corner = x.slice(offset < 0 ? axis1 : axis2, {.start = std::abs(offset)});
  Shape shape = reduced_shape(x.shape(), axes, false);
  Shape strides = reduced_shape(x.strides(), axes, false);
  shape.push_back(std::min(corner.shape()[axis1], corner.shape()[axis2]));
  strides.push_back(x.strides()[axis1] + x.strides()[axis2]);
  return restride(x, shape, strides, corner.offset());
}

Array diag(const Array& x, std::int64_t k) {
  if (x.ndim() == 2) {
    return diagonal(x, k);
  }
  if (x.ndim() != 1) {
    fail<OperandError>("diag: {} is neither a vector nor a matrix", describe(x));
  }
  const std::int64_t side = x.size() + std::abs(std::clamp<std::int64_t>(k, -INT32_MAX, INT32_MAX));
  Array result = zeros({side, side}, {x.dtype(), x.device()});
  assign(diagonal(result, k), x);
  return result;
}

Array as_strided(const Array& x, const Shape& shape, const Shape& strides) {
  check_shape("as_strided", shape);
  const auto [first, last] = reach(x.shape(), x.strides(), x.offset());
  __int128_t low = x.offset();
  __int128_t high = low;
  for (int axis = 0; axis < std::min(shape.size(), strides.size()); ++axis) {
    (strides[axis] < 0 ? low : high) += __int128_t{strides[axis]} * (shape[axis] - 1);
  }
  if (shape.size() != strides.size() ||
      (shape.volume() > 0 && (x.size() == 0 || low < first || high > last))) {
    fail<OutOfRangeError>(
        "as_strided: the shape {} with strides {} does not stay inside {}; strides count elements, "
        "not bytes",
        to_string(shape), to_string(strides), describe(x));
  }
  return restride(x.eval(), shape, strides, x.offset());
}

ArrayList split(const Array& x, std::int64_t sections, int axis) {
  const std::int64_t extent = x.shape()[axis_in("split", axis, x.ndim())];
  if (sections <= 0 || extent % sections != 0 ||
      sections > std::max<std::int64_t>(extent, 1 << 20)) {
    fail<OperandError>("split: axis {} of {} does not have {} equal parts; name the places to cut",
                       axis, describe(x), sections);
  }
  std::vector<std::int64_t> indices(sections - 1);
  for (std::int64_t i = 1; i < sections; ++i) {
    indices[i - 1] = extent / sections * i;
  }
  return split_at(x, indices, axis);
}

ArrayList split_at(const Array& x, const std::vector<std::int64_t>& indices, int axis) {
  axis = axis_in("split", axis, x.ndim());
  ArrayList parts;
  std::int64_t start = 0;
  for (const std::int64_t stop : indices) {
    parts.push_back(x.slice(axis, {start, stop}));
    start = stop;
  }
  parts.push_back(x.slice(axis, {.start = start}));
  return parts;
}

Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
          PadMode mode, const Operand& value) {
  if (widths.size() != 1 && std::ssize(widths) != x.ndim()) {
    fail<OperandError>("pad: {} pairs of widths do not fit {}; give one, or one for each axis",
                       widths.size(), describe(x));
  }
  Shape shape = x.shape();
  Shape starts = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (std::min(before, after) < 0 || std::max(before, after) > INT64_MAX / 4) {
      fail<OperandError>("pad: the widths of an axis cannot be {} and {}", before, after);
    }
    if (mode != PadMode::Constant && shape[axis] == 0 && before + after > 0) {
      fail<OperandError>("pad: axis {} of {} has no elements to continue; pad with a constant",
                         axis, describe(x));
    }
    starts[axis] = before;
    shape[axis] += before + after;
  }
  check_shape("pad", shape);
  Context& context = context_of(x);
  if (mode == PadMode::Constant || x.size() == 0) {
    Array result = converted(source_for("pad", x, shape, value), x.dtype());
    Array inside = result;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      inside = inside.slice(axis, {starts[axis], starts[axis] + x.shape()[axis]});
    }
    assign(inside, x);
    return result;
  }
  Array offsets = constant("pad", context, x.offset(), int64);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    Array along = indices_along(context, reduced_shape(shape, ~(AxisSet{1} << axis), true), axis);
    if (shape[axis] != x.shape()[axis]) {
      // Stored, so that no element pays for a remainder.
      along = folded_inside(along - starts[axis], x.shape()[axis], mode).eval();
    }
    offsets = offsets + along * x.strides()[axis];
  }
  return defer(make_recipe(Store::Recipe::Gather, x.dtype(), shape, {offsets, x.eval()}));
}

}  // namespace anymetal
