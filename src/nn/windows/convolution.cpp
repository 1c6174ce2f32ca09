#include "array/matrices.h"
#include "nn/kernels.h"
#include "nn/windows/images.h"

namespace anymetal::nn {
namespace {

using kernels::Extents;

/// The checked options, for weights of this shape.
struct Setup {
  Setup(const Windows& check, const Shape& weight, const ConvolutionOptions& options)
      : window{.taps = check.extents_of(weight),
               .stride = check.option("stride", options.stride, 1),
               .padding = check.option("padding", options.padding, 0),
               .dilation = check.option("dilation", options.dilation, 1)},
        padding_end(check.option("padding_end", options.padding_end.value_or(options.padding), 0)),
        groups(options.groups) {
    array::check_shape("a convolution's weight", weight);
    check->within("groups", groups, 1, kMostExtent);
    check->within("the number of weights", weight.volume(), 0, kMostExtent);
    check->require(weight[0] % groups == 0,
                   "weight has shape {}, whose first extent does not divide into {} groups",
                   to_string(weight), groups);
  }

  kernels::Window window;
  Extents padding_end;
  std::int64_t groups;
};

void check_channels(const Windows& check, const Shape& x, const Shape& weight,
                    std::int64_t channels, std::int64_t groups) {
  const std::int64_t given = check.batched("the input", x)[1];
  check->require(given == channels,
                 "the input has shape {}, with {} channels; weight of shape {} in {} {} needs {}",
                 to_string(x), given, to_string(weight), groups, groups == 1 ? "group" : "groups",
                 channels);
}

Shape result_of(const Windows& check, const Shape& x, const Shape& weight, const Setup& setup) {
  check_channels(check, x, weight, weight[1] * setup.groups, setup.groups);
  return check.with(x, weight[0],
                    check.places(check.extents_of(x), setup.window, setup.padding_end));
}

Array convolve(const Windows& check, const Array& x, const Array& weight, const OptionalArray& bias,
               const Setup& setup, const Shape& shape, bool is_transposed) {
  const std::int64_t outputs = shape[-check.rank() - 1];
  check->typed("weight", weight, x.dtype());
  if (bias) {
    check->alike("bias", *bias, {outputs});
  }
  if (x.size() == 0 || shape.volume() == 0) {
    const Array y = zeros(shape, {.dtype = x.dtype(), .device = x.device()});
    return bias ? contiguous(
                      moveaxis(moveaxis(y, -check.rank() - 1, -1) + *bias, -1, -check.rank() - 1))
                : y;
  }
  array::Context& context = array::context_of(x);
  const auto lock = context.lock();
  Array y = empty_like(x, shape);
  encode(kernels::Convolution{.x = check.input(x),
                              .weights = weight.input(),
                              .bias = bias ? bias->input() : Buffer(),
                              .y = check.output(y),
                              .window = setup.window,
                              .groups = setup.groups,
                              .is_transposed = is_transposed},
         array::encoder_of(context));
  const std::int64_t depth = weight.size() / outputs;
  context.encoded(y.size() * std::min<std::int64_t>(depth, 128),
                  static_cast<double>(y.size()) * static_cast<double>(depth + 16));
  return y;
}

/// The elements that each tap meets, as a view of [images, channels, taps..., places...].
Array unfolded(const Windows& check, const Array& x, const Setup& setup, const Shape& places) {
  Shape shape = x.shape();
  std::vector<Index> inside = {Slice{}, Slice{}};
  for (int axis = -check.rank(); axis < 0; ++axis) {
    const std::int64_t before = setup.window.padding[3 + axis];
    inside.emplace_back(Slice{before, before + shape[axis]});
    shape[axis] += before + setup.padding_end[3 + axis];
  }
  const Array padded = zeros(shape, {.dtype = x.dtype(), .device = x.device()});
  assign(padded, inside, x);
  Shape strides = padded.strides();
  for (int axis = 2; axis < x.ndim(); ++axis) {
    const int place = axis - x.ndim() + 3;
    shape[axis] = setup.window.taps[place];
    shape.push_back(places[axis]);
    strides.push_back(strides[axis] * setup.window.stride[place]);
    strides[axis] *= setup.window.dilation[place];
  }
  return array::restride(padded, shape, strides, 0);
}

}  // namespace

Array conv(const Array& x, const Array& weight, const OptionalArray& bias,
           const ConvolutionOptions& options) {
  const Windows check("conv", weight.ndim() - 2, x);
  const Setup setup(check, weight.shape(), options);
  return convolve(check, x, weight, bias, setup, result_of(check, x.shape(), weight.shape(), setup),
                  false);
}

Array conv_transpose(const Array& x, const Array& weight, const OptionalArray& bias,
                     const ConvolutionOptions& options, const Shape& output_padding) {
  const Windows check("conv_transpose", weight.ndim() - 2, x);
  const Setup setup(check, weight.shape(), options);
  check_channels(check, x.shape(), weight.shape(), weight.shape()[0], setup.groups);
  const kernels::Window& window = setup.window;
  const Extents more = check.option("output_padding", output_padding, 0);
  Extents extents = check.extents_of(x.shape());
  for (int axis = 0; axis < 3; ++axis) {
    check->require(more[axis] < std::max(window.stride[axis], window.dilation[axis]),
                   "output_padding is {}; it must be less than the stride or the dilation",
                   more[axis]);
    check->within("an extent of the input", extents[axis], 1, kMostExtent);
    const std::int64_t whole =
        (extents[axis] - 1) * window.stride[axis] + check.span(window, axis) + more[axis];
    check->within("an extent of the result with its padding", whole, 1, kMostExtent);
    extents[axis] = whole - window.padding[axis] - setup.padding_end[axis];
    check->require(extents[axis] > 0, "along axis {} the padding cuts off all {} results", axis - 3,
                   whole);
  }
  return convolve(check, x, weight, bias, setup,
                  check.with(x.shape(), weight.shape()[1] * setup.groups, extents), true);
}

Array conv_input_gradient(const Shape& x_shape, const Array& weight, const Array& gradient,
                          const ConvolutionOptions& options) {
  const Windows check("the gradient of conv", weight.ndim() - 2, gradient);
  const Setup setup(check, weight.shape(), options);
  check->shaped("gradient", gradient, result_of(check, x_shape, weight.shape(), setup));
  return convolve(check, gradient, weight, {}, setup, x_shape, true);
}

Array conv_weight_gradient(const Array& x, const Shape& weight_shape, const Array& gradient,
                           const ConvolutionOptions& options) {
  const Windows check("the gradient of conv", weight_shape.size() - 2, x);
  const Setup setup(check, weight_shape, options);
  check->alike("gradient", gradient, result_of(check, x.shape(), weight_shape, setup));
  if (x.size() == 0 || gradient.size() == 0) {
    return zeros(weight_shape, {.dtype = x.dtype(), .device = x.device()});
  }
  const Shape places = check.batched("gradient", gradient.shape());
  const Array taps =
      unfolded(check, reshape(x, check.batched("the input", x.shape())), setup, places);
  // Both operands have a row for each channel or tap, along all images and places.
  const std::int64_t depth = gradient.size() / weight_shape[0];
  const auto rows = [&](const Array& a) {
    return reshape(moveaxis(a, 0, -check.rank() - 1), {setup.groups, -1, depth});
  };
  return reshape(matmul(rows(reshape(gradient, places)), matrix_transpose(rows(taps))),
                 weight_shape);
}

}  // namespace anymetal::nn
