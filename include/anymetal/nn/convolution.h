#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "anymetal/array.h"

/// \file
/// Convolution and pooling over one to three axes, with PyTorch's meanings. An input is [batch,
/// channels, extents...], with any strides, and its batch axis may be missing. It is float32,
/// float16 or bfloat16, and sums are in float. An option of type Shape has a number for each of
/// those extents, or one for all.

namespace anymetal::nn {

struct ConvolutionOptions {
  Shape stride = {1};
  Shape padding = {0};               ///< Zeros before the input.
  std::optional<Shape> padding_end;  ///< Zeros after it; by default as many.
  Shape dilation = {1};
  std::int64_t groups = 1;
};

/// `weight` is [outputs, channels / groups, taps...], and `bias` is [outputs].
ANYMETAL_API Array conv(const Array& x, const Array& weight, const std::optional<Array>& bias = {},
                        const ConvolutionOptions& options = {});

/// `weight` is [channels, outputs / groups, taps...]. The padding is cut from the result, whose
/// ends then grow by `output_padding`.
ANYMETAL_API Array conv_transpose(const Array& x, const Array& weight,
                                  const std::optional<Array>& bias = {},
                                  const ConvolutionOptions& options = {},
                                  const Shape& output_padding = {0});

/// The gradients of `conv`'s operands, from that of its result.
ANYMETAL_API Array conv_input_gradient(const Shape& x_shape, const Array& weight,
                                       const Array& gradient,
                                       const ConvolutionOptions& options = {});
ANYMETAL_API Array conv_weight_gradient(const Array& x, const Shape& weight_shape,
                                        const Array& gradient,
                                        const ConvolutionOptions& options = {});

struct PoolOptions {
  Shape size;                        ///< Of a window. It has a number for each pooled axis.
  std::optional<Shape> stride;       ///< By default `size`.
  Shape padding = {0};               ///< Before the input; less than a window spans.
  std::optional<Shape> padding_end;  ///< After it; by default as much.
  Shape dilation = {1};
  bool ceil_mode = false;               ///< Keeps a last window that runs past the padding.
  bool count_include_pad = true;        ///< Whether an average counts the padding.
  std::optional<std::int64_t> divisor;  ///< What an average divides by, in place of a count.
};

/// A window with a NaN gives NaN. Padding counts as minus infinity.
ANYMETAL_API Array max_pool(const Array& x, const PoolOptions& options);
ANYMETAL_API Array avg_pool(const Array& x, const PoolOptions& options);

/// The maxima, and the int64 place of the first of each among its channel's elements.
ANYMETAL_API std::pair<Array, Array> max_pool_with_indices(const Array& x,
                                                           const PoolOptions& options);

/// The gradient of the input, from that of the result. A maximum's goes to its first place.
ANYMETAL_API Array max_pool_gradient(const Array& x, const Array& gradient,
                                     const PoolOptions& options);
ANYMETAL_API Array avg_pool_gradient(const Shape& x_shape, const Array& gradient,
                                     const PoolOptions& options);

/// `size` has the result's extent along each pooled axis. Of `m` results from `n` elements, number
/// `i` takes those from `floor(i n / m)` up to `ceil((i + 1) n / m)`.
ANYMETAL_API Array adaptive_avg_pool(const Array& x, const Shape& size);
ANYMETAL_API Array adaptive_max_pool(const Array& x, const Shape& size);
ANYMETAL_API std::pair<Array, Array> adaptive_max_pool_with_indices(const Array& x,
                                                                    const Shape& size);

}  // namespace anymetal::nn
