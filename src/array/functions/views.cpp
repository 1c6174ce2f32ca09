#include "anymetal/array/functions.h"
#include "array/store.h"
#include "support/rounding.h"

namespace anymetal {
namespace {

using namespace array;

/// Strides that give the elements of `x` this shape in the same order, if there are any.
std::optional<Shape> reshaped_strides(const Array& x, const Shape& shape) {
  Shape strides = row_major_strides(shape);
  if (x.is_contiguous()) {
    return strides;
  }
  // Old axes are merged into runs of even stride, and each new axis has to lie within one run.
  int old = x.ndim() - 1;
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (; run % shape[axis] != 0; --old) {
      if (run == 1) {
        stride = x.strides()[old];
      } else if (x.shape()[old] != 1 && x.strides()[old] != stride * run) {
        return std::nullopt;
      }
      run *= x.shape()[old];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

Shape with_unknown_extent(const Array& x, Shape shape) {
  const Shape given = shape;
  auto* const unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) {
    *unknown = 1;
  }
  check_shape("reshape", shape);
  const std::int64_t known = shape.volume();
  if (unknown != shape.end() && known != 0) {
    *unknown = x.size() / known;
  }
  if (shape.volume() != x.size() || (unknown != shape.end() && known == 0)) {
    fail<OperandError>("reshape: the {} elements of {} cannot have the shape {}", x.size(),
                       describe(x), to_string(given));
  }
  return shape;
}

}  // namespace

bool Array::is_contiguous() const {
  std::int64_t stride = 1;
  for (int axis = ndim() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != stride) {
      return size() == 0;
    }
    stride *= shape_[axis];
  }
  return true;
}

Array Array::select(int axis, std::int64_t index) const {
  axis = axis_in("select", axis, ndim());
  const std::int64_t extent = shape_[axis];
  if (index < -extent || index >= extent) {
    fail<OutOfRangeError>("index {} is outside an axis of {} elements", index, extent);
  }
  Array result = *this;
  result.offset_ += size() == 0 ? 0 : (index < 0 ? index + extent : index) * strides_[axis];
  result.shape_.erase(axis);
  result.strides_.erase(axis);
  return result;
}

Array Array::slice(int axis, const Slice& part) const {
  axis = axis_in("slice", axis, ndim());
  if (part.step == 0) {
    fail<OperandError>("slice: the step cannot be 0");
  }
  const std::int64_t extent = shape_[axis];
  const std::int64_t step = std::clamp(part.step, -extent - 1, extent + 1);
  const std::int64_t low = step < 0 ? -1 : 0;
  const auto bound = [&](std::optional<std::int64_t> given, bool is_low) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, extent + low)
                 : (is_low ? low : extent + low);
  };
  const std::int64_t start = bound(part.start, step > 0);
  const std::int64_t distance = (bound(part.stop, step < 0) - start) * (step < 0 ? -1 : 1);
  Shape shape = shape_;
  Shape strides = strides_;
  shape[axis] = ceil_div(std::max<std::int64_t>(distance, 0), std::abs(step));
  strides[axis] *= shape[axis] > 1 ? step : 1;
  return restride(*this, shape, strides, offset_ + start * strides_[axis]);
}

Array Array::view(DType dtype) const {
  const auto from = static_cast<std::int64_t>(size_of(dtype_));
  const auto to = static_cast<std::int64_t>(size_of(dtype));
  Shape shape = shape_;
  Shape strides = strides_;
  eval();
  if (from != to) {
    bool fits = ndim() > 0 && (strides[-1] == 1 || shape[-1] <= 1) && shape[-1] * from % to == 0 &&
                (store_->buffer.address() + offset_ * from) % to == 0 && offset_ * from % to == 0;
    for (int axis = 0; axis + 1 < ndim(); ++axis) {
      fits &= strides[axis] * from % to == 0 || shape[axis] == 1;
      strides[axis] = strides[axis] * from / to;
    }
    if (!fits) {
      fail<OperandError>("view: the last axis of {} is not whole, aligned and contiguous {}s",
                         describe(*this), name_of(dtype));
    }
    shape[-1] = shape[-1] * from / to;
    strides[-1] = 1;
  }
  return Access::make(store_, dtype, shape, strides, offset_ * from / to);
}

Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy) {
  const Shape full = with_unknown_extent(x, shape);
  if (const auto strides = reshaped_strides(x, full); strides && copy != true) {
    return restride(x, full, *strides, x.offset());
  }
  if (copy == false) {
    fail<OperandError>("reshape: {} with strides {} cannot have the shape {} without a copy",
                       describe(x), to_string(x.strides()), to_string(full));
  }
  return reshape(converted(x, x.dtype()), full);
}

Array permute_dims(const Array& x, const Shape& axes) {
  axes_in("permute_dims", axes, x.ndim());
  if (axes.size() != x.ndim()) {
    fail<OperandError>("permute_dims: {} does not name each axis of {}", to_string(axes),
                       describe(x));
  }
  Shape shape = axes;
  Shape strides = axes;
  for (int axis = 0; axis < axes.size(); ++axis) {
    shape[axis] = x.shape()[static_cast<int>(axes[axis])];
    strides[axis] = x.strides()[static_cast<int>(axes[axis])];
  }
  return restride(x, shape, strides, x.offset());
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2) {
    fail<OperandError>("matrix_transpose: {} has fewer than two axes", describe(x));
  }
  return moveaxis(x, -1, -2);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const AxisSet moved = axes_in("moveaxis", source, x.ndim());
  const AxisSet filled = axes_in("moveaxis", destination, x.ndim());
  if (!source.chosen || !destination.chosen ||
      source.chosen->size() != destination.chosen->size()) {
    fail<OperandError>("moveaxis: give as many destinations as sources");
  }
  Shape axes = x.shape();
  for (int i = 0; i < source.chosen->size(); ++i) {
    axes[static_cast<int>((*destination.chosen)[i])] = (*source.chosen)[i];
  }
  for (int to = 0, from = 0; to < x.ndim(); ++to) {
    if (!has(filled, to)) {
      while (has(moved, from)) {
        ++from;
      }
      axes[to] = from++;
    }
  }
  return permute_dims(x, axes);
}

Array broadcast_to(const Array& x, const Shape& shape) {
  check_shape("broadcast_to", shape);
  if (broadcast(x.shape(), shape) != shape) {
    fail<OperandError>("broadcast_to: {} does not broadcast to {}", describe(x), to_string(shape));
  }
  Shape strides = shape;
  for (int axis = -shape.size(); axis < 0; ++axis) {
    strides[axis] = axis >= -x.ndim() && x.shape()[axis] == shape[axis] ? x.strides()[axis] : 0;
  }
  return restride(x, shape, strides, x.offset());
}

ArrayList broadcast_arrays(const ArrayList& arrays) {
  Shape shape;
  for (const Array& x : arrays) {
    const std::optional<Shape> both = broadcast(shape, x.shape());
    if (!both) {
      fail<OperandError>("the shapes {} and {} do not broadcast", to_string(shape),
                         to_string(x.shape()));
    }
    shape = *both;
  }
  ArrayList views = arrays;
  for (Array& view : views) {
    view = broadcast_to(view, shape);
  }
  return views;
}

Array expand_dims(const Array& x, int axis) {
  axis = axis_in("expand_dims", axis, x.ndim() + 1);
  Shape shape = x.shape();
  Shape strides = x.strides();
  shape.insert(axis, 1);
  strides.insert(axis, 1);
  return restride(x, shape, strides, x.offset());
}

Array squeeze(const Array& x, const Axes& axis) {
  const AxisSet axes = axes_in("squeeze", axis, x.ndim());
  if (reduced_volume(x.shape(), axes) != 1) {
    fail<OperandError>("squeeze: not all of the chosen axes of {} have one element", describe(x));
  }
  return restride(x, reduced_shape(x.shape(), axes, false), reduced_shape(x.strides(), axes, false),
                  x.offset());
}

Array flip(const Array& x, const Axes& axis) {
  const AxisSet axes = axes_in("flip", axis, x.ndim());
  Array result = x;
  for (int each = 0; each < x.ndim(); ++each) {
    result = result.slice(each, {.step = has(axes, each) ? -1 : 1});
  }
  return result;
}

ArrayList unstack(const Array& x, int axis) {
  ArrayList parts(x.shape()[axis_in("unstack", axis, x.ndim())]);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = x.select(axis, static_cast<std::int64_t>(i));
  }
  return parts;
}

}  // namespace anymetal
