#include "array/matrices.h"

namespace anymetal::array {
namespace {

kernels::Matrices dense(const Array& x, Buffer buffer) {
  return {.buffer = std::move(buffer),
          .type = x.dtype().scalar,
          .rows = x.shape()[-2],
          .columns = x.shape()[-1],
          .count = batch_of(x.shape()).volume(),
          .is_complex = x.dtype().is_complex};
}

}  // namespace

kernels::Encoder encoder_of(Context& context) {
  return {.device = context.info(),
          .kernels = context.kernels(),
          .allocate = [&](std::size_t bytes) { return context.allocate(bytes, Storage::Private); },
          .commands = [&]() -> CommandBuffer& { return context.commands(); }};
}

Shape batch_of(const Shape& shape) { return Shape(std::span(shape.begin(), shape.size() - 2)); }

kernels::Matrices matrices_of(const Array& x, Shape batch) {
  const bool is_alone = batch_of(x.shape()).volume() == 1;
  batch.push_back(x.shape()[-2]);
  batch.push_back(x.shape()[-1]);
  const Array whole = is_alone ? x : broadcast_to(x, batch);
  if (const Array turned = matrix_transpose(whole);
      !whole.is_contiguous() && turned.is_contiguous()) {
    return dense(turned, turned.input()).transposed();
  }
  return dense(whole, whole.input());
}

kernels::Matrices matrices_within(const Array& x, const Shape& batch) {
  const std::int64_t count = batch_of(x.shape()).volume();
  // Of a pending array, only the view's own elements should be computed.
  const bool is_whole = store_of(x).buffer && (count == 1 || count == batch.volume());
  const auto view = is_whole ? matrices_at(x, false) : std::nullopt;
  return view ? *view : matrices_of(x, batch);
}

std::optional<kernels::Matrices> matrices_at(const Array& x, bool is_written) {
  kernels::Matrices view = dense(x, {});
  view.is_transposed = view.columns > 1 && x.strides()[-1] != 1;
  const std::int64_t along = x.strides()[view.is_transposed ? -2 : -1];
  view.stride = view.lines() > 1 ? x.strides()[view.is_transposed ? -1 : -2] : view.length();
  view.batch_stride = view.lines() * view.stride;
  bool suits = x.size() > 0 && (along == 1 || view.length() == 1) && view.stride >= view.length();
  std::int64_t matrices = 1;
  for (int axis = x.ndim() - 3; axis >= 0; --axis) {
    if (x.shape()[axis] > 1) {
      view.batch_stride = matrices == 1 ? x.strides()[axis] : view.batch_stride;
      suits = suits && view.batch_stride > 0 && x.strides()[axis] == view.batch_stride * matrices;
      matrices *= x.shape()[axis];
    }
  }
  if (!suits || (is_written && view.batch_stride < view.batch(0, 1).span())) {
    return std::nullopt;
  }
  view.buffer = x.strided(is_written);
  return view;
}

kernels::Matrices matrices_in(const Array& x) { return dense(x, x.output()); }

}  // namespace anymetal::array
