#include "binding/libraries/convolution.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "anymetal/nn/convolution.h"
#include "binding/array/array.h"

namespace anymetal::python {
namespace {

using OptionalArray = std::optional<Array>;
using Maxima = std::variant<Array, std::pair<Array, Array>>;
using OutputSize = std::variant<Shape, std::vector<std::optional<std::int64_t>>>;

/// One of the functions for a number of axes, such as `conv2d`.
struct Function {
  Function(std::string_view stem, int rank) : name(fmt::format("{}{}d", stem, rank)), rank(rank) {}

  /// A number for each axis, from that or from one for all.
  Shape each(std::string_view option, const Shape& given) const {
    if (given.size() != 1 && given.size() != rank) {
      fail<OperandError>("{}: {} is {}; give one number, or one for each of {} axes", name, option,
                         to_string(given), rank);
    }
    return given.size() == rank ? given : Shape(std::vector(rank, given[0]));
  }

  void check_weight(const Array& weight) const {
    if (weight.ndim() != rank + 2) {
      fail<OperandError>("{}: weight has shape {}; it must have {} axes", name,
                         to_string(weight.shape()), rank + 2);
    }
  }

  void pad_by_name(std::string_view padding, const Shape& weight,
                   nn::ConvolutionOptions& options) const {
    if (padding == "valid") {
      return;
    }
    if (padding != "same") {
      fail<OperandError>("{}: padding cannot be '{}'; use numbers, 'valid' or 'same'", name,
                         padding);
    }
    if (each("stride", options.stride) != each("stride", {1})) {
      fail<OperandError>("{}: padding 'same' needs a stride of 1, not {}", name,
                         to_string(options.stride));
    }
    Shape end = options.padding = each("dilation", options.dilation);
    for (int axis = 0; axis < rank; ++axis) {
      // The library refuses what lies outside.
      const auto within = [](std::int64_t n) { return std::clamp<std::int64_t>(n, 0, INT32_MAX); };
      const std::int64_t total = within(weight[axis + 2] - 1) * within(end[axis]);
      options.padding[axis] = total / 2;
      end[axis] = total - total / 2;
    }
    options.padding_end = end;
  }

  nn::PoolOptions windows(const Shape& size, const std::optional<Shape>& stride,
                          const Shape& padding, bool ceil_mode) const {
    return {.size = each("kernel_size", size),
            .stride = stride && !stride->empty() ? stride : std::nullopt,
            .padding = padding,
            .ceil_mode = ceil_mode};
  }

  /// None keeps an extent.
  Shape output_size(const Array& x, const OutputSize& given) const {
    if (const auto* numbers = std::get_if<Shape>(&given)) {
      return each("output_size", *numbers);
    }
    const auto& extents = std::get<1>(given);
    Shape size;
    for (const std::optional<std::int64_t>& extent : extents) {
      const int axis = x.ndim() - static_cast<int>(extents.size()) + size.size();
      size.push_back(extent.value_or(axis < 0 ? 0 : x.shape()[axis]));
    }
    if (size.size() != rank) {
      fail<OperandError>("{}: output_size has {} extents; it must have {}", name, size.size(),
                         rank);
    }
    return size;
  }

  std::string name;
  int rank;
};

void bind_convolutions(nb::module_& module, int rank) {
  const Function forward("conv", rank);
  module.def(
      forward.name.c_str(),
      [forward](const Array& x, const Array& weight, const OptionalArray& bias, const Shape& stride,
                const std::variant<std::string, Shape>& padding, const Shape& dilation,
                std::int64_t groups) {
        forward.check_weight(weight);
        nn::ConvolutionOptions options{.stride = stride, .dilation = dilation, .groups = groups};
        if (const auto* numbers = std::get_if<Shape>(&padding)) {
          options.padding = *numbers;
        } else {
          forward.pad_by_name(std::get<std::string>(padding), weight.shape(), options);
        }
        return nn::conv(x, weight, bias, options);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1, Unlocked());
  const Function transposed("conv_transpose", rank);
  module.def(
      transposed.name.c_str(),
      [transposed](const Array& x, const Array& weight, const OptionalArray& bias,
                   const Shape& stride, const Shape& padding, const Shape& output_padding,
                   std::int64_t groups, const Shape& dilation) {
        transposed.check_weight(weight);
        return nn::conv_transpose(x, weight, bias, {stride, padding, {}, dilation, groups},
                                  output_padding);
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0,
      "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1, Unlocked());
}

void bind_pools(nb::module_& module, int rank) {
  const Function max("max_pool", rank);
  module.def(
      max.name.c_str(),
      [max](const Array& x, const Shape& size, const std::optional<Shape>& stride,
            const Shape& padding, const Shape& dilation, bool ceil_mode, bool return_indices) {
        nn::PoolOptions options = max.windows(size, stride, padding, ceil_mode);
        options.dilation = dilation;
        return return_indices ? Maxima(nn::max_pool_with_indices(x, options))
                              : Maxima(nn::max_pool(x, options));
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, "return_indices"_a = false, Unlocked());
  const Function average("avg_pool", rank);
  module.def(
      average.name.c_str(),
      [average](const Array& x, const Shape& size, const std::optional<Shape>& stride,
                const Shape& padding, bool ceil_mode, bool count_include_pad,
                std::optional<std::int64_t> divisor) {
        nn::PoolOptions options = average.windows(size, stride, padding, ceil_mode);
        options.count_include_pad = count_include_pad;
        options.divisor = divisor;
        return nn::avg_pool(x, options);
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "divisor_override"_a = nb::none(), Unlocked());
}

void bind_adaptive_pools(nb::module_& module, int rank) {
  const Function max("adaptive_max_pool", rank);
  module.def(
      max.name.c_str(),
      [max](const Array& x, const OutputSize& given, bool return_indices) {
        const Shape size = max.output_size(x, given);
        return return_indices ? Maxima(nn::adaptive_max_pool_with_indices(x, size))
                              : Maxima(nn::adaptive_max_pool(x, size));
      },
      "input"_a, "output_size"_a, "return_indices"_a = false, Unlocked());
  const Function average("adaptive_avg_pool", rank);
  module.def(
      average.name.c_str(),
      [average](const Array& x, const OutputSize& given) {
        return nn::adaptive_avg_pool(x, average.output_size(x, given));
      },
      "input"_a, "output_size"_a, Unlocked());
}

}  // namespace

void bind_convolution(nb::module_& /*core*/) {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("anymetal.nn"));
  for (int rank = 1; rank <= 3; ++rank) {
    bind_convolutions(module, rank);
    bind_pools(module, rank);
    bind_adaptive_pools(module, rank);
  }
}

}  // namespace anymetal::python
