#include "array/matrices.h"
#include "nn/kernels.h"
#include "nn/windows/images.h"

namespace anymetal::nn {
namespace {

using kernels::Extents;
using kernels::Pooling;

/// A pooling that lacks only its arrays.
struct Setup {
  Pooling pooling;
  Shape result;
};

Extents input_extents(const Windows& check, const Shape& x) {
  check.batched("the input", x);
  const Extents extents = check.extents_of(x);
  check->require(kernels::volume(extents) > 0,
                 "the input has shape {}; the pooled axes must not be empty", to_string(x));
  return extents;
}

Setup with_windows(const Windows& check, Pooling::Kind kind, const Shape& x,
                   const PoolOptions& options) {
  const kernels::Window window{
      .taps = check.option("kernel_size", options.size, 1),
      .stride = check.option("stride", options.stride.value_or(options.size), 1),
      .padding = check.option("padding", options.padding, 0),
      .dilation = check.option("dilation", options.dilation, 1)};
  const Extents end = check.option("padding_end", options.padding_end.value_or(options.padding), 0);
  std::int64_t taps = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t padding = std::max(window.padding[axis], end[axis]);
    check->require(padding < check.span(window, axis),
                   "padding is {}; it must be less than the {} that a window spans", padding,
                   check.span(window, axis));
    check->within("the size of a window", taps *= window.taps[axis], 1, kMostExtent);
  }
  check->require(options.divisor != 0, "the divisor is 0");
  const Extents places = check.places(input_extents(check, x), window, end, options.ceil_mode);
  return {{.kind = kind,
           .window = window,
           .counted_before = options.count_include_pad ? window.padding : Extents{},
           .counted_after = options.count_include_pad ? end : Extents{},
           .divisor = options.divisor.value_or(0)},
          check.with(x, x[-check.rank() - 1], places)};
}

Setup adaptive(const Windows& check, Pooling::Kind kind, const Shape& x, const Shape& size) {
  const Extents extents = input_extents(check, x);
  check.option("output_size", size, 0);
  const Extents places = check.extents_of(size);
  Setup setup{{.kind = kind}, check.with(x, x[-check.rank() - 1], places)};
  kernels::Window even;
  for (int axis = 0; axis < 3; ++axis) {
    if (places[axis] == 0 || extents[axis] % places[axis] != 0) {
      return setup;
    }
    even.taps[axis] = even.stride[axis] = extents[axis] / places[axis];
  }
  if (even.taps[2] < kernels::kWideWindow || kernels::volume(places) == 1) {
    setup.pooling.window = even;
  }
  return setup;
}

/// Whether there is one window, which is the whole of a channel.
bool is_global(const Windows& check, const Setup& setup, const Array& x) {
  const std::optional<kernels::Window>& window = setup.pooling.window;
  return window && window->taps == check.extents_of(x.shape()) && window->padding == Extents{} &&
         kernels::volume(window->dilation) == 1 && setup.pooling.divisor == 0 &&
         kernels::volume(check.extents_of(setup.result)) == 1;
}

void run(const Windows& check, Pooling pooling, const Array& x, const Array& y,
         const OptionalArray& indices) {
  if (y.size() == 0) {
    return;
  }
  array::Context& context = array::context_of(x);
  const auto lock = context.lock();
  pooling.x = pooling.is_gradient ? check.output(x) : check.input(x);
  pooling.y = pooling.is_gradient ? check.input(contiguous(y)) : check.output(y);
  if (indices) {
    pooling.indices = pooling.is_gradient ? indices->input() : indices->output();
  }
  encode(pooling, array::encoder_of(context));
  const std::int64_t taps = pooling.window ? kernels::volume(pooling.window->taps) : 1;
  context.encoded(x.size(), 16 * (static_cast<double>(y.size()) * static_cast<double>(taps) +
                                  static_cast<double>(x.size())));
}

Array pool(const Windows& check, const Setup& setup, const Array& x) {
  if (is_global(check, setup, x)) {
    Shape axes;
    for (int axis = -check.rank(); axis < 0; ++axis) {
      axes.push_back(axis);
    }
    return setup.pooling.kind == Pooling::Kind::Max ? max(x, axes, true) : mean(x, axes, true);
  }
  Array y = empty_like(x, setup.result);
  run(check, setup.pooling, x, y, {});
  return y;
}

std::pair<Array, Array> pool_with_indices(const Windows& check, const Setup& setup,
                                          const Array& x) {
  const Array y = empty_like(x, setup.result);
  const Array indices = empty_like(x, setup.result, int64);
  run(check, setup.pooling, x, y, indices);
  return {y, indices};
}

Array gradient_of(const Windows& check, Setup setup, const Shape& x_shape, const Array& gradient,
                  const OptionalArray& indices) {
  check->alike("gradient", gradient, setup.result);
  Array x = empty_like(gradient, x_shape);
  setup.pooling.is_gradient = true;
  run(check, setup.pooling, x, gradient, indices);
  return x;
}

constexpr auto kMax = Pooling::Kind::Max;
constexpr auto kAverage = Pooling::Kind::Average;

}  // namespace

Array max_pool(const Array& x, const PoolOptions& options) {
  const Windows check("max_pool", options.size.size(), x);
  return pool(check, with_windows(check, kMax, x.shape(), options), x);
}

Array avg_pool(const Array& x, const PoolOptions& options) {
  const Windows check("avg_pool", options.size.size(), x);
  return pool(check, with_windows(check, kAverage, x.shape(), options), x);
}

std::pair<Array, Array> max_pool_with_indices(const Array& x, const PoolOptions& options) {
  const Windows check("max_pool", options.size.size(), x);
  return pool_with_indices(check, with_windows(check, kMax, x.shape(), options), x);
}

Array max_pool_gradient(const Array& x, const Array& gradient, const PoolOptions& options) {
  const Windows check("the gradient of max_pool", options.size.size(), x);
  const Setup setup = with_windows(check, kMax, x.shape(), options);
  return gradient_of(check, setup, x.shape(), gradient, pool_with_indices(check, setup, x).second);
}

Array avg_pool_gradient(const Shape& x_shape, const Array& gradient, const PoolOptions& options) {
  const Windows check("the gradient of avg_pool", options.size.size(), gradient);
  return gradient_of(check, with_windows(check, kAverage, x_shape, options), x_shape, gradient, {});
}

Array adaptive_avg_pool(const Array& x, const Shape& size) {
  const Windows check("adaptive_avg_pool", size.size(), x);
  return pool(check, adaptive(check, kAverage, x.shape(), size), x);
}

Array adaptive_max_pool(const Array& x, const Shape& size) {
  const Windows check("adaptive_max_pool", size.size(), x);
  return pool(check, adaptive(check, kMax, x.shape(), size), x);
}

std::pair<Array, Array> adaptive_max_pool_with_indices(const Array& x, const Shape& size) {
  const Windows check("adaptive_max_pool", size.size(), x);
  return pool_with_indices(check, adaptive(check, kMax, x.shape(), size), x);
}

}  // namespace anymetal::nn
