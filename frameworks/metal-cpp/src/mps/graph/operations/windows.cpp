// Convolution and pooling, as those of `nn` on views with the channels first.
#include <numeric>

#include "anymetal/nn/convolution.h"
#include "mps/graph/call.h"
#include "support/rounding.h"

namespace anymetal::mps {
namespace {

using MPS::detail::WindowDescriptor;

/// An order of a tensor's axes.
struct Layout {
  Shape axes;

  Array planar(const Array& x) const {
    if (x.ndim() != axes.size()) {
      refuse("the shape {} does not have the {} axes of its layout", to_string(x.shape()),
             axes.size());
    }
    return permute_dims(x, axes);
  }

  Array restored(const Array& x) const {
    Shape places = axes;
    std::iota(places.begin(), places.end(), 0);
    return moveaxis(x, places, axes);
  }

  Shape planar(const Shape& shape) const { return planar(blank(shape, bool_)).shape(); }
};

Layout layout_of(MPS::GraphTensorNamedDataLayout layout) {
  switch (layout) {
    case MPS::GraphTensorNamedDataLayoutNCHW:
    case MPS::GraphTensorNamedDataLayoutOIHW:
      return {{0, 1, 2, 3}};
    case MPS::GraphTensorNamedDataLayoutNHWC:
      return {{0, 3, 1, 2}};
    case MPS::GraphTensorNamedDataLayoutHWIO:
      return {{3, 2, 0, 1}};
    case MPS::GraphTensorNamedDataLayoutNCDHW:
    case MPS::GraphTensorNamedDataLayoutOIDHW:
      return {{0, 1, 2, 3, 4}};
    case MPS::GraphTensorNamedDataLayoutNDHWC:
      return {{0, 4, 1, 2, 3}};
    case MPS::GraphTensorNamedDataLayoutDHWIO:
      return {{4, 3, 0, 1, 2}};
    default:
      refuse("the layout {} has no batch axis; use one such as NCHW",
             static_cast<NS::UInteger>(layout));
  }
}

/// How a window moves over the spatial axes, slowest first.
struct Sweep {
  Sweep() = default;

  Sweep(const WindowDescriptor& descriptor, int rank) : style(descriptor.paddingStyle()) {
    const WindowDescriptor::Form& form = descriptor.form();
    for (int axis = rank - 1; axis >= 0; --axis) {
      stride.push_back(extent_of(form.strides[axis], "a stride"));
      dilation.push_back(extent_of(form.dilations[axis], "a dilation rate"));
      before.push_back(extent_of(form.paddings[2 * axis], "a padding"));
      after.push_back(extent_of(form.paddings[2 * axis + 1], "a padding"));
    }
  }

  /// Settles the padding, and gives the input's shape with the result's spatial extents.
  Shape over(Shape shape, const Shape& window, bool rounds_up = false) {
    if (style == MPS::GraphPaddingStyleExplicitOffset ||
        style > MPS::GraphPaddingStyleONNX_SAME_LOWER) {
      refuse("the padding style {} is not supported; use Explicit",
             static_cast<NS::UInteger>(style));
    }
    for (int axis = -stride.size(); axis < 0; ++axis) {
      if (std::min({stride[axis], dilation[axis], window[axis]}) < 1) {
        refuse("strides, dilation rates and a window's extents must be at least 1");
      }
      const std::int64_t span = checked({window[axis] - 1, dilation[axis]}).volume() + 1;
      if (style != MPS::GraphPaddingStyleExplicit) {
        const std::int64_t reach = (ceil_div(shape[axis], stride[axis]) - 1) * stride[axis] + span;
        const std::int64_t total = style == MPS::GraphPaddingStyleTF_VALID
                                       ? 0
                                       : std::max<std::int64_t>(reach - shape[axis], 0);
        before[axis] = (total + (style == MPS::GraphPaddingStyleONNX_SAME_LOWER ? 1 : 0)) / 2;
        after[axis] = total - before[axis];
      }
      const std::int64_t room = before[axis] + shape[axis] + after[axis] - span;
      if (room < 0) {
        refuse("a window that spans {} does not fit in {} elements and their padding", span,
               shape[axis]);
      }
      const std::int64_t steps = rounds_up ? ceil_div(room, stride[axis]) : room / stride[axis];
      const bool starts_past = rounds_up && steps * stride[axis] >= before[axis] + shape[axis];
      shape[axis] = steps + (starts_past ? 0 : 1);
    }
    return shape;
  }

  MPS::GraphPaddingStyle style = MPS::GraphPaddingStyleExplicit;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;
};

/// Any of the convolutions, between a source and weights of these shapes.
class Convolution {
 public:
  Convolution(const Call& c, const Shape& source, const Shape& weights)
      : c_(c), source_(source), weights_(weights) {
    require_one_type(c.operands);
    const auto* deep = c.find_descriptor<MPS::GraphDepthwiseConvolution3DOpDescriptor>();
    Sweep sweep = deep != nullptr ? describe(*deep) : describe(c.descriptor<WindowDescriptor>());
    const Shape x = data_.planar(source);
    const int channel = -1 - sweep.stride.size();
    taps_ = filter_.planar(weights);
    if (deep != nullptr) {
      taps_.insert(1, 1);
      options_.groups = x[channel];
    } else if (c.find_descriptor<MPS::GraphDepthwiseConvolution2DOpDescriptor>() != nullptr) {
      options_.groups = taps_[0];
      taps_[0] *= std::exchange(taps_[1], 1);
    }
    if (options_.groups < 1 || taps_.size() != 1 - channel || x.size() < -channel ||
        x[channel] / options_.groups != taps_[1] || x[channel] % options_.groups != 0 ||
        taps_[0] % options_.groups != 0) {
      refuse("weights of shape {} do not fit a source of shape {} in {} groups", to_string(weights),
             to_string(source), options_.groups);
    }
    result_ = sweep.over(x, taps_);
    result_[channel] = taps_[0];
    options_ = {sweep.stride, sweep.before, sweep.after, sweep.dilation, options_.groups};
  }

  Array forward(const Array& x, const Array& weights) const {
    return data_.restored(c_.encoding != nullptr
                              ? nn::conv(data_.planar(x), taps(weights), {}, options_)
                              : blank(result_, x.dtype()));
  }

  Array source_gradient(const Array& weights, const Array& dy) const {
    const Array gradient = incoming(dy);
    return c_.encoding != nullptr ? data_.restored(nn::conv_input_gradient(
                                        data_.planar(source_), taps(weights), gradient, options_))
                                  : blank(source_, dy.dtype());
  }

  Array weights_gradient(const Array& x, const Array& dy) const {
    const Array gradient = incoming(dy);
    return c_.encoding != nullptr
               ? filter_.restored(
                     reshape(nn::conv_weight_gradient(data_.planar(x), taps_, gradient, options_),
                             filter_.planar(weights_)))
               : blank(weights_, dy.dtype());
  }

 private:
  Sweep describe(const WindowDescriptor& descriptor) {
    data_ = layout_of(descriptor.dataLayout());
    filter_ = layout_of(descriptor.weightsLayout());
    options_.groups = extent_of(descriptor.groups(), "groups");
    if (c_.find_descriptor<MPS::GraphDepthwiseConvolution2DOpDescriptor>() != nullptr) {
      std::swap(filter_.axes[0], filter_.axes[1]);
    }
    return {descriptor,
            c_.find_descriptor<MPS::GraphConvolution3DOpDescriptor>() != nullptr ? 3 : 2};
  }

  /// The channel is one of the last four axes of both tensors.
  Sweep describe(const MPS::GraphDepthwiseConvolution3DOpDescriptor& descriptor) {
    const int channel = axis_among(descriptor.channelDimensionIndex(), 4);
    filter_.axes = {0, 1, 2, 3};
    filter_.axes.erase(channel);
    filter_.axes.insert(0, channel);
    data_ = filter_;
    if (source_.size() > 4) {
      std::ranges::for_each(data_.axes, [](std::int64_t& axis) { ++axis; });
      data_.axes.insert(0, 0);
    }
    const auto list = [](const NS::Array* given, std::size_t count, std::int64_t usual) {
      Integers numbers = given != nullptr ? integers_in(given) : Integers(count, usual);
      if (numbers.size() != count) {
        refuse("a list of the descriptor has {} numbers; it needs {}", numbers.size(), count);
      }
      std::ranges::for_each(
          numbers, [](std::int64_t number) { extent_of(number, "a number of the descriptor"); });
      return numbers;
    };
    const Integers paddings = list(descriptor.paddingValues(), 6, 0);
    Sweep sweep;
    sweep.style = descriptor.paddingStyle();
    sweep.stride = list(descriptor.strides(), 3, 1);
    sweep.dilation = list(descriptor.dilationRates(), 3, 1);
    sweep.before = {paddings[0], paddings[2], paddings[4]};
    sweep.after = {paddings[1], paddings[3], paddings[5]};
    return sweep;
  }

  Array taps(const Array& weights) const { return reshape(filter_.planar(weights), taps_); }

  Array incoming(const Array& dy) const { return broadcast_to(data_.planar(dy), result_); }

  const Call& c_;
  Shape source_;
  Shape weights_;
  Layout data_;
  Layout filter_;
  Shape taps_;    ///< The weights' shape for `nn`.
  Shape result_;  ///< With the channels first.
  nn::ConvolutionOptions options_;
};

Array convolution_gradient(const Call& c) {
  const Convolution convolution(c, c[0].shape(), c[1].shape());
  return c.operand == 0 ? convolution.source_gradient(c[1], c.dy)
                        : convolution.weights_gradient(c[0], c.dy);
}

Array transposed_gradient(const Call& c) {
  const Convolution convolution(c, c.dy.shape(), c[1].shape());
  return c.operand == 0 ? convolution.forward(c.dy, c[1])
                        : convolution.weights_gradient(c.dy, c[0]);
}

/// A pooling of a source of this shape.
struct Pooling {
  Pooling(const Call& c, const Shape& shape)
      : form(c.descriptor<MPS::GraphPooling2DOpDescriptor>()),
        layout(layout_of(form.dataLayout())),
        source(layout.planar(shape)) {
    const Shape window = {extent_of(form.kernelHeight(), "kernelHeight"),
                          extent_of(form.kernelWidth(), "kernelWidth")};
    Sweep sweep(form, 2);
    result = sweep.over(source, window, form.ceilMode());
    options = {window,
               sweep.stride,
               sweep.before,
               sweep.after,
               sweep.dilation,
               form.ceilMode(),
               form.includeZeroPadToAverage()};
  }

  Array outline(DType type) const { return layout.restored(blank(result, type)); }
  Array incoming(const Array& dy) const { return broadcast_to(layout.planar(dy), result); }

  /// Indices count the places of one channel's plane.
  DType index_type() const {
    if (form.returnIndicesMode() != MPS::GraphPoolingReturnIndicesNone &&
        form.returnIndicesMode() != MPS::GraphPoolingReturnIndicesGlobalFlatten2D) {
      refuse("the returnIndicesMode {} is not supported; GlobalFlatten2D is",
             static_cast<NS::UInteger>(form.returnIndicesMode()));
    }
    return dtype_for(form.returnIndicesDataType());
  }

  const MPS::GraphPooling2DOpDescriptor& form;
  Layout layout;
  Shape source;  ///< These two have the channels first.
  Shape result;
  nn::PoolOptions options;
};

template <auto kPool>
Array pooled_by(const Call& c) {
  const Pooling pooling(c, c[0].shape());
  return c.encoding != nullptr
             ? pooling.layout.restored(kPool(pooling.layout.planar(c[0]), pooling.options))
             : pooling.outline(c[0].dtype());
}

ArrayList maxima_and_places(const Call& c) {
  const Pooling pooling(c, c[0].shape());
  if (c.encoding == nullptr) {
    return {pooling.outline(c[0].dtype()), pooling.outline(pooling.index_type())};
  }
  const auto [maxima, places] =
      nn::max_pool_with_indices(pooling.layout.planar(c[0]), pooling.options);
  return {pooling.layout.restored(maxima),
          pooling.layout.restored(astype(places, pooling.index_type()))};
}

Array pooling_gradient(const Call& c, const Array& x, const Array& dy) {
  const Pooling pooling(c, x.shape());
  return pooling.layout.restored(
      c.node.definition->name.starts_with("max")
          ? nn::max_pool_gradient(pooling.layout.planar(x), pooling.incoming(dy), pooling.options)
          : nn::avg_pool_gradient(pooling.source, pooling.incoming(dy), pooling.options));
}

Array gradient_at_places(const Call& c) {
  const Pooling pooling(c, checked(c.integers("shape")));
  pooling.index_type();
  const auto planes = [](const Array& x) {
    return reshape(x, {x.shape()[0], x.shape()[1], x.shape()[2] * x.shape()[3]});
  };
  Array dx = blank(pooling.source, c[0].dtype());
  if (c.encoding != nullptr) {
    dx = scattered(planes(dx), planes(pooling.incoming(c[1])), planes(pooling.incoming(c[0])), 2);
  }
  return pooling.layout.restored(reshape(dx, pooling.source));
}

}  // namespace

Definitions window_operations() {
  const Step own_gradient = [](const Call& c) { return pooling_gradient(c, c[0], c.dy); };
  const Step given_gradient = [](const Call& c) { return pooling_gradient(c, c[1], c[0]); };
  return {
      {"convolution",
       [](const Call& c) { return Convolution(c, c[0].shape(), c[1].shape()).forward(c[0], c[1]); },
       {},
       convolution_gradient},
      {"convolutionDataGradient",
       [](const Call& c) {
         return Convolution(c, c.integers("shape"), c[1].shape()).source_gradient(c[1], c[0]);
       },
       {},
       transposed_gradient},
      {"convolutionWeightsGradient",
       [](const Call& c) {
         return Convolution(c, c[1].shape(), c.integers("shape")).weights_gradient(c[1], c[0]);
       }},
      {"convolutionTranspose2DWeightsGradient",
       [](const Call& c) {
         return Convolution(c, c[0].shape(), c.integers("shape")).weights_gradient(c[0], c[1]);
       }},
      {"maxPooling2D", pooled_by<nn::max_pool>, {}, own_gradient},
      {"avgPooling2D", pooled_by<nn::avg_pool>, {}, own_gradient},
      {"maxPooling2DReturnIndices", maxima_and_places, {}, own_gradient},
      {"maxPooling2DGradient", given_gradient, like<1>},
      {"avgPooling2DGradient", given_gradient, like<1>},
      {"maxPooling2DGradientWithIndices", gradient_at_places},
  };
}

}  // namespace anymetal::mps
