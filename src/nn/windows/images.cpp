#include "nn/windows/images.h"

#include <algorithm>

#include "array/store.h"

namespace anymetal::nn {

using kernels::Extents;

Windows::Windows(std::string_view stem, int rank, const Array& first)
    : name_(rank >= 1 && rank <= 3 ? fmt::format("{}{}d", stem, rank) : std::string(stem)),
      rank_(rank),
      check_(name_, first.device(), first.dtype()) {
  check_.require(rank >= 1 && rank <= 3, "a window has {} axes; it must have one to three",
                 std::max(rank, 0));
  check_.floating("the input", first);
}

Shape Windows::batched(std::string_view name, Shape shape) const {
  check_.require(shape.size() == rank_ + 1 || shape.size() == rank_ + 2,
                 "{} has shape {}; it must have channels and {} more {}, after an optional batch",
                 name, to_string(shape), rank_, rank_ == 1 ? "axis" : "axes");
  array::check_shape(name_, shape);
  if (shape.size() == rank_ + 1) {
    shape.insert(0, 1);
  }
  Shape image = shape;
  image.erase(0);
  check_.within(fmt::format("the number of elements in one image of {}", name), image.volume(), 0,
                kMostExtent);
  return shape;
}

Extents Windows::option(std::string_view name, const Shape& given, std::int64_t least) const {
  check_.require(given.size() == 1 || given.size() == rank_,
                 "{} is {}; give one number, or one for each of {} axes", name, to_string(given),
                 rank_);
  Extents result = {least, least, least};
  for (int axis = 0; axis < rank_; ++axis) {
    result[3 - rank_ + axis] = given[given.size() == 1 ? 0 : axis];
    check_.within(name, result[3 - rank_ + axis], least, kMostExtent);
  }
  return result;
}

Extents Windows::extents_of(const Shape& shape) const {
  Extents result = {1, 1, 1};
  std::copy(shape.end() - rank_, shape.end(), result.end() - rank_);
  return result;
}

Shape Windows::with(Shape shape, std::int64_t channels, const Extents& extents) const {
  shape[-rank_ - 1] = channels;
  std::copy(extents.end() - rank_, extents.end(), shape.end() - rank_);
  batched("the result", shape);
  return shape;
}

std::int64_t Windows::span(const kernels::Window& window, int axis) const {
  check_.within("the number of taps along an axis", window.taps[axis], 1, kMostExtent);
  const std::int64_t span = (window.taps[axis] - 1) * window.dilation[axis] + 1;
  check_.within("the span of a window", span, 1, kMostExtent);
  return span;
}

Extents Windows::places(const Extents& extents, const kernels::Window& window,
                        const Extents& padding_end, bool ceil_mode) const {
  Extents result{};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t stride = window.stride[axis];
    const std::int64_t padded = window.padding[axis] + extents[axis] + padding_end[axis];
    check_.within("an extent with its padding", padded, 0, kMostExtent);
    const std::int64_t room = padded - span(window, axis) + (ceil_mode ? stride - 1 : 0);
    check_.require(room >= 0,
                   "along axis {} a window spans {}, and the input with its padding only {}",
                   axis - 3, span(window, axis), padded);
    result[axis] = room / stride + 1;
    if (ceil_mode && (result[axis] - 1) * stride >= window.padding[axis] + extents[axis]) {
      --result[axis];
    }
  }
  return result;
}

kernels::Images Windows::view(const Array& x, Buffer buffer) const {
  const bool has_batch = x.ndim() == rank_ + 2;
  kernels::Images images{.buffer = std::move(buffer),
                         .type = x.dtype().scalar,
                         .count = has_batch ? x.shape()[0] : 1,
                         .channels = x.shape()[-rank_ - 1],
                         .extents = extents_of(x.shape())};
  if (!x.is_contiguous()) {
    images.strides = extents_of(x.strides());
    images.channel_stride = x.strides()[-rank_ - 1];
    images.image_stride = has_batch ? x.strides()[0] : 0;
  }
  return images;
}

kernels::Images Windows::input(const Array& x) const {
  std::int64_t reach = 0;
  for (int axis = -rank_; axis < 0; ++axis) {
    reach += x.shape()[axis] * x.strides()[axis];
  }
  const Array suited = std::ranges::min(x.strides()) < 0 || reach > kMostExtent ? contiguous(x) : x;
  return view(suited, suited.strided(false));
}

kernels::Images Windows::output(const Array& y) const { return view(y, y.output()); }

}  // namespace anymetal::nn
