#include "anymetal/array/functions.h"
#include "array/kernels.h"
#include "array/operator.h"

/// \file
/// Functions that copy elements into a new arrangement.

namespace anymetal {
namespace {

using namespace array;

Array joined(std::string_view what, const ArrayList& arrays, int axis) {
  const Array& first = arrays[0];
  axis = axis_in(what, axis, first.ndim());
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Array& part : arrays) {
    check_same_device(what, first, part);
    if (reduced_shape(part.shape(), 1U << axis, true) != reduced_shape(shape, 1U << axis, true)) {
      fail<OperandError>("{}: {} and {} differ in another axis than {}", what, describe(first),
                         describe(part), axis);
    }
    shape[axis] += part.shape()[axis];
    check_shape(what, shape);
  }
  const DType type = common_type(what, std::vector<Operand>(arrays.begin(), arrays.end()));
  Array result = allocate(context_of(first), shape, type);
  std::int64_t start = 0;
  for (const Array& part : arrays) {
    const std::int64_t stop = start + part.shape()[axis];
    write_array(what, result.slice(axis, {start, stop}), part);
    start = stop;
  }
  return result;
}

/// A copy with the axis `count` times as long: each element in turn, or the whole axis each time.
Array repeated(std::string_view what, const Array& x, int axis, std::int64_t count, bool is_whole) {
  const int added = is_whole ? axis : axis + 1;
  Shape stretched = x.shape();
  stretched.insert(added, count);
  check_shape(what, stretched);
  Shape shape = x.shape();
  shape[axis] *= count;
  return reshape(broadcast_to(expand_dims(x, added), stretched), shape, true);
}

}  // namespace

Array concat(const ArrayList& arrays, std::optional<int> axis) {
  if (arrays.empty()) {
    fail<OperandError>("concat needs at least one array");
  }
  ArrayList parts = arrays;
  for (Array& part : parts) {
    part = axis ? part : reshape(part, {-1});
  }
  return joined("concat", parts, axis.value_or(0));
}

Array stack(const ArrayList& arrays, int axis) {
  if (arrays.empty()) {
    fail<OperandError>("stack needs at least one array");
  }
  ArrayList parts = arrays;
  for (Array& part : parts) {
    if (part.shape() != arrays[0].shape()) {
      fail<OperandError>("stack: {} and {} differ in shape", describe(arrays[0]), describe(part));
    }
    part = expand_dims(part, axis_in("stack", axis, part.ndim() + 1));
  }
  return joined("stack", parts, axis);
}

Array roll(const Array& x, const Shape& shift, const Axes& axis) {
  if (!axis.chosen) {
    return reshape(roll(reshape(x, {-1}), shift, 0), x.shape());
  }
  if (shift.size() != 1 && shift.size() != axis.chosen->size()) {
    fail<OperandError>("roll: the shifts {} do not match the axes {}", to_string(shift),
                       to_string(*axis.chosen));
  }
  Array result = copy(x);
  for (int i = 0; i < axis.chosen->size(); ++i) {
    const int along = axis_in("roll", (*axis.chosen)[i], x.ndim());
    const std::int64_t cut =
        -(shift[shift.size() == 1 ? 0 : i] % std::max<std::int64_t>(x.shape()[along], 1));
    result =
        concat({result.slice(along, {.start = cut}), result.slice(along, {.stop = cut})}, along);
  }
  return result;
}

Array repeat(const Array& x, const Operand& repeats, std::optional<int> axis) {
  if (!axis) {
    return repeat(reshape(x, {-1}), repeats, 0);
  }
  const int along = axis_in("repeat", *axis, x.ndim());
  if (repeats.array == nullptr && kind_of(repeats.number) == Kind::Integer) {
    return repeated("repeat", x, along, repeats.number.as<std::int64_t>(), false);
  }
  const Shape each = {x.shape()[along]};
  if (repeats.array == nullptr || kind_of(repeats.array->dtype()) != Kind::Integer ||
      broadcast(repeats.array->shape(), each) != each ||
      any(*repeats.array < 0).item().as<bool>()) {
    fail<OperandError>("repeat: {} is not a count for each of {} elements", describe(repeats),
                       each[0]);
  }
  const Array ends = cumulative_sum(broadcast_to(*repeats.array, each), 0, int64);
  const Scalar total = each[0] == 0 ? Scalar(0) : ends[-1].item();
  return take(x, searchsorted(ends, arange(0, total, 1, {.device = x.device()}), "right"), along);
}

Array tile_array(const Array& x, const Shape& repetitions) {
  Array result = copy(x);
  while (result.ndim() < repetitions.size()) {
    result = expand_dims(result);
  }
  for (int axis = -repetitions.size(); axis < 0; ++axis) {
    if (repetitions[axis] != 1) {
      result = repeated("tile", result, result.ndim() + axis, repetitions[axis], true);
    }
  }
  return result;
}

Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  Array result = x;
  for (const auto* bound : {&min, &max}) {
    const DType type = *bound ? common_type("clip", std::array<Operand, 2>{x, **bound}) : x.dtype();
    if (kind_of(type) > kind_of(x.dtype())) {
      return clip(astype(x, type), min, max);
    }
    // A number beyond the far end of an integer type clips nothing.
    const bool is_idle = *bound && (*bound)->array == nullptr &&
                         !holds(x.dtype(), (*bound)->number) &&
                         ((*bound)->number.as<double>() < 0) == (bound == &min);
    if (*bound && !is_idle) {
      result = bound == &min ? maximum(result, **bound) : minimum(result, **bound);
    }
  }
  return converted(result, x.dtype());
}

Array diff(const Array& x, int axis, int n, const Array& prepend, const Array& append) {
  axis = axis_in("diff", axis, x.ndim());
  if (n < 0) {
    fail<OperandError>("diff: the order cannot be {}", n);
  }
  ArrayList parts = {prepend, x, append};
  std::erase_if(parts, [](const Array& part) { return part.is_null(); });
  Array result = parts.size() > 1 ? joined("diff", parts, axis) : x;
  for (; n > 0 && result.shape()[axis] > 0; --n) {
    const Array later = result.slice(axis, {.start = 1});
    const Array earlier = result.slice(axis, {.stop = -1});
    result = result.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace anymetal
