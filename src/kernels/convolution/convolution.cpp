#include <algorithm>

#include "kernels/convolution/methods.h"
#include "support/rounding.h"

namespace anymetal::kernels {
namespace convolution {

Buffer arranged_weights(const Problem& problem, const Arrangement& arrangement,
                        const Encoder& encoder) {
  const auto& [type, is_by_channel, record, records] = arrangement;
  Buffer rows = encoder.allocate(problem.y.channels * records * record * size_of(type));
  const std::int64_t threads = encoder.device.vector_lanes || record <= 64 ? kLanes : 128;
  const Divisor channels = problem.filter.channels;
  Variant("weights", "arrange_weights", {.type = problem.x.type}, {.taps = problem.window.taps})
      .set_type("U", type)
      .set("kIsByChannel", is_by_channel)
      .set("kRecords", records)
      .dispatch(
          encoder,
          {.groups = size_3d(ceil_div(record, threads), problem.filter.outputs, problem.groups),
           .threadgroup = size_3d(threads)},
          {{"weights", problem.weights},
           {"rows", rows},
           {"filter", bytes_of(problem.filter)},
           {"channels", bytes_of(channels)},
           {"record", record},
           {"matrix", problem.y.channels * record}});
  return rows;
}

namespace {

/// A GPU computes a group with no more outputs than this directly.
constexpr int kFewOutputs = 8;

/// Dispatches a kernel that has a thread for each place of the lattice and reads the weights.
void dispatch_each(Variant variant, const Problem& problem, const Lattice& lattice,
                   const Encoder& encoder) {
  const Divisor outputs = problem.filter.outputs;
  variant.set("kHasBias", static_cast<bool>(problem.bias));
  const std::int64_t share = share_of(problem.y.count, problem.y.image_stride, kMostElements / 2);
  for (std::int64_t first = 0; first < problem.y.count; first += share) {
    const Images x = problem.x.share(first, share);
    const Geometry geometry(x, problem.y.extents, problem.window);
    Variant(variant).dispatch(encoder, lattice, x.count,
                              {{"x", x.buffer},
                               {"weights", problem.weights},
                               {"bias", or_null(problem.bias)},
                               {"y", problem.y.share(first, share).buffer},
                               {"g", bytes_of(geometry)},
                               {"filter", bytes_of(problem.filter)},
                               {"outputs", bytes_of(outputs)}});
  }
}

void encode_directly(const Problem& problem, const Encoder& encoder) {
  int outputs = kFewOutputs;
  while (problem.filter.outputs % outputs != 0) {
    --outputs;
  }
  Extents places = problem.y.extents;
  const std::int64_t high = places[1] < 4 ? 1 : outputs > 4 ? 2 : 4;
  places[1] = ceil_div(places[1], high);
  dispatch_each(Variant("direct", "convolve_directly", problem.x, problem.window)
                    .set("kOutputs", outputs)
                    .set("kHigh", high)
                    .set("kTapStep", problem.filter.tap_step),
                problem, Lattice(places, problem.y.channels / outputs), encoder);
}

/// Drops what cannot matter, so that more problems share a kernel and rows are longer.
Problem simplified(Problem p) {
  Window& window = p.window;
  for (int axis = 0; axis < 3; ++axis) {
    window.stride[axis] = p.y.extents[axis] == 1 ? 1 : window.stride[axis];
    window.dilation[axis] = window.taps[axis] == 1 ? 1 : window.dilation[axis];
  }
  const auto is_pointwise = [&](int axis) {
    return window.taps[axis] == 1 && window.stride[axis] == 1 && window.padding[axis] == 0 &&
           p.x.extents[axis] == p.y.extents[axis];
  };
  for (int axis = 1; axis >= 0 && is_pointwise(2) && is_pointwise(axis); --axis) {
    if (p.x.extents[axis] > 1 && p.x.strides[axis] != p.x.extents[2] * p.x.strides[2]) {
      break;
    }
    p.y.extents[2] = p.x.extents[2] *= p.x.extents[axis];
    p.y.extents[axis] = p.x.extents[axis] = 1;
  }
  return p;
}

void encode_forward(const Problem& given, const Encoder& encoder) {
  const Problem problem = simplified(given);
  const bool is_done = encoder.device.vector_lanes ? encode_in_lanes(problem, encoder)
                                                   : problem.filter.outputs > kFewOutputs &&
                                                         encoder.device.simd_width == kLanes &&
                                                         encode_as_product(problem, encoder);
  if (!is_done) {
    encode_directly(problem, encoder);
  }
}

/// See transposed.metal.
void collect_taps(const Problem& problem, bool is_multiplied, const Encoder& encoder) {
  const Window& window = problem.window;
  const std::int64_t phases = window.stride[2] <= 16 ? window.stride[2] : 1;
  Extents places = problem.y.extents;
  places[2] = ceil_div(places[2] + window.padding[2] % phases, phases);
  dispatch_each(Variant("transposed", "collect_taps", problem.x, window)
                    .set("kPhases", phases)
                    .set("kIsMultiplied", is_multiplied),
                problem, Lattice(places, problem.y.channels), encoder);
}

void encode_transposed(Problem problem, const Encoder& encoder) {
  Window& window = problem.window;
  Filter& filter = problem.filter;
  const auto taps = static_cast<std::int32_t>(volume(window.taps));
  filter.output_step = taps;
  filter.channel_step = filter.outputs * taps;
  if (volume(window.stride) == 1) {
    for (int axis = 0; axis < 3; ++axis) {
      window.padding[axis] = (window.taps[axis] - 1) * window.dilation[axis] - window.padding[axis];
    }
    filter.first_tap = taps - 1;
    filter.tap_step = -1;
    encode_forward(problem, encoder);
    return;
  }
  Problem products = problem;
  products.y = {
      .type = problem.x.type, .channels = problem.y.channels * taps, .extents = problem.x.extents};
  if (filter.channels <= 2 || products.y.channels > kMostElements / products.y.channel_stride) {
    collect_taps(problem, false, encoder);
    return;
  }
  // Each input times each tap is a pointwise convolution, which multiplies no zeros.
  products.window = {};
  products.bias = {};
  products.filter.outputs *= taps;
  products.filter.output_step = 1;
  const std::int64_t share =
      share_of(problem.x.count, products.y.image_stride, 4 * temporary_budget(encoder.device));
  products.y.buffer = encoder.allocate(share * products.y.image_stride * size_of(problem.x.type));
  for (std::int64_t first = 0; first < problem.x.count; first += share) {
    products.x = problem.x.share(first, share);
    products.y.count = products.x.count;
    encode_forward(products, encoder);
    Problem rest = problem;
    rest.x = products.y;
    rest.y = problem.y.share(first, share);
    collect_taps(rest, true, encoder);
  }
}

}  // namespace
}  // namespace convolution

void encode(const Convolution& given, const Encoder& encoder) {
  const auto channels = static_cast<std::int32_t>(given.x.channels / given.groups);
  const auto outputs = static_cast<std::int32_t>(given.y.channels / given.groups);
  const auto taps = static_cast<std::int32_t>(volume(given.window.taps));
  const convolution::Problem problem{given,
                                     {.channels = channels,
                                      .outputs = outputs,
                                      .group_step = outputs * channels * taps,
                                      .output_step = channels * taps,
                                      .channel_step = taps}};
  (given.is_transposed ? convolution::encode_transposed(problem, encoder)
                       : convolution::encode_forward(problem, encoder));
}

}  // namespace anymetal::kernels
