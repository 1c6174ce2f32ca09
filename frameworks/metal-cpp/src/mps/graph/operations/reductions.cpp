// Reductions, which keep their axes with an extent of 1, and scans, sorts and transforms.
#include "anymetal/array/numeric.h"
#include "anymetal/fft.h"
#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

Shape axes_of(const Call& c) { return c.axes(c[0].ndim()); }

Array reduced(const Call& c) {
  Shape shape = c[0].shape();
  for (const std::int64_t axis : axes_of(c)) {
    shape[static_cast<int>(axis)] = 1;
  }
  return blank(shape, c[0].dtype());
}

Array reduced_places(const Call& c) { return blank(reduced(c).shape(), int32); }

double count_of(const Call& c) {
  return static_cast<double>(c[0].size()) / static_cast<double>(reduced(c).size());
}

Scalar identity_of(const Array& x, bool is_max) {
  return is_max ? lowest(x.dtype()) : highest(x.dtype());
}

Array without_nan(const Array& x, bool is_max) {
  return is_float(x.dtype()) ? where(isnan(x), identity_of(x, is_max), x) : x;
}

template <bool kIsMax, bool kKeepsNan>
Array extreme(const Call& c) {
  return reduce(kKeepsNan ? c[0] : without_nan(c[0], kIsMax),
                Operator::named(kIsMax ? "maximum" : "minimum"), identity_of(c[0], kIsMax),
                axes_of(c), true);
}

/// Equal extremes share it.
Array extreme_gradient(const Call& c) {
  const Array is_extreme = c[0] == c.y;
  return where(is_extreme, wide(c.dy) / sum(is_extreme, axes_of(c), true, float32), 0);
}

/// The product of the others, without a division by zero.
Array product_gradient(const Call& c) {
  const Array is_zero = c[0] == 0;
  const Array factors = where(is_zero, 1, wide(c[0]));
  const Array others = sum(is_zero, axes_of(c), true) - astype(is_zero, int64);
  return where(others == 0, prod(factors, axes_of(c), true) / factors * wide(c.dy), 0);
}

Array deviation(const Call& c) {
  return wide(c[0]) - (c.has("mean") ? wide(c[1]) : mean(wide(c[0]), axes_of(c), true));
}

Array variance_gradient(const Call& c) {
  return deviation(c) * wide(c.dy) * ((c.operand == 0 ? 2 : -2) / count_of(c));
}

enum class Fold { Sum, Product, Maximum, Minimum };

Array scanned(const Call& c, const Array& operand, Fold fold, bool is_reversed) {
  Array x = operand.ndim() == 0 ? expand_dims(operand) : operand;
  const int axis = c.axis(x.ndim());
  const bool is_extreme = fold == Fold::Maximum || fold == Fold::Minimum;
  const Scalar identity = is_extreme ? identity_of(x, fold == Fold::Maximum)
                                     : saturated(fold == Fold::Sum ? 0 : 1, x.dtype());
  constexpr const char* kOperators[] = {"add", "multiply", "maximum", "minimum"};
  x = is_reversed ? flip(x, axis) : x;
  x = scan(is_extreme ? without_nan(x, fold == Fold::Maximum) : x,
           Operator::named(kOperators[static_cast<int>(fold)]), identity, axis);
  if (c.flag("exclusive") && x.size() != 0) {
    x = concat({full_like(x.slice(axis, {0, 1}), identity), x.slice(axis, {.stop = -1})}, axis);
  }
  return reshape(is_reversed ? flip(x, axis) : x, operand.shape());
}

template <Fold kFold>
Array cumulative(const Call& c) {
  return scanned(c, c[0], kFold, c.flag("reverse"));
}

/// The outline of a result that is like the operand, whose axis must be there.
Array along_axis(const Call& c) {
  c.axis(std::max(c[0].ndim(), 1));
  return c[0];
}

Array order(const Call& c) { return argsort(c[0], c.axis(c[0].ndim()), c.flag("descending")); }

Array gradient_at(const Call& c, const Array& places) {
  return scattered(blank_like(c[0]), places, c.dy, c.axis(c[0].ndim()));
}

ArrayList best(const Call& c) {
  const int axis = c.axis(c[0].ndim());
  Shape shape = c[0].shape();
  shape[axis] = c.integer("k");
  if (shape[axis] < 0 || shape[axis] > c[0].shape()[axis]) {
    refuse("k is {}, and the axis has {} elements", shape[axis], c[0].shape()[axis]);
  }
  if (c.encoding == nullptr) {
    return {blank(shape, c[0].dtype()), blank(shape, int32)};
  }
  const TopK top = topk(c[0], shape[axis], axis, c.node.definition->name == "topK");
  return {top.values, astype(top.indices, int32)};
}

enum class Side { Complex, FromReal, ToReal };

template <Side kSide>
Array transformed(const Call& c) {
  const auto& form = c.descriptor<MPS::GraphFFTDescriptor>();
  const Array& x = c[0];
  const Shape axes = axes_of(c);
  const DType part = x.dtype().scalar;
  if (axes.empty() || (part != float32 && part != float16) ||
      (kSide != Side::Complex && x.dtype().is_complex != (kSide == Side::ToReal))) {
    refuse("it cannot transform {} {} along the axes {}", name_of(x.dtype()), to_string(x.shape()),
           to_string(axes));
  }
  Shape shape = x.shape();
  std::int64_t& last = shape[static_cast<int>(axes[-1])];
  if (kSide != Side::Complex) {
    last = kSide == Side::FromReal ? last / 2 + 1
                                   : 2 * (last - 1) + (form.roundToOddHermitean() ? 1 : 0);
  }
  const DType type(part.scalar, kSide != Side::ToReal);
  if (c.encoding == nullptr) {
    return blank(shape, type);
  }
  // A real transform has one direction only. The other is its conjugate.
  const bool is_inverse = kSide == Side::Complex ? form.inverse() : kSide == Side::ToReal;
  const bool divides = form.scalingMode() == MPS::GraphFFTScalingModeSize;
  fft::AxesOptions options{
      .axes = axes, .norm = divides == is_inverse ? fft::Norm::Backward : fft::Norm::Forward};
  if (form.scalingMode() == MPS::GraphFFTScalingModeUnitary) {
    options.norm = fft::Norm::Ortho;
  }
  const auto turned = [&](const Array& z) { return form.inverse() == is_inverse ? z : conj(z); };
  if (kSide == Side::FromReal) {
    return astype(turned(fft::rfftn(x, options)), type);
  }
  if (kSide == Side::Complex) {
    return astype(is_inverse ? fft::ifftn(x, options) : fft::fftn(x, options), type);
  }
  for (std::int64_t& extent : options.s.emplace(axes)) {
    extent = shape[static_cast<int>(extent)];
  }
  return astype(fft::irfftn(turned(x), options), type);
}

}  // namespace

Definitions reduction_operations() {
  const Step best_gradient = [](const Call& c) { return gradient_at(c, best(c)[1]); };
  return {
      {"reductionSum", [](const Call& c) { return sum(c[0], axes_of(c), true, c[0].dtype()); },
       reduced, [](const Call& c) { return c.dy; }},
      {"reductionProduct", [](const Call& c) { return prod(c[0], axes_of(c), true, c[0].dtype()); },
       reduced, product_gradient},
      {"reductionMaximum", extreme<true, false>, reduced, extreme_gradient},
      {"reductionMinimum", extreme<false, false>, reduced, extreme_gradient},
      {"reductionMaximumPropagateNaN", extreme<true, true>, reduced, extreme_gradient},
      {"reductionMinimumPropagateNaN", extreme<false, true>, reduced, extreme_gradient},
      {"reductionAnd",
       [](const Call& c) { return astype(all(c[0], axes_of(c), true), c[0].dtype()); }, reduced},
      {"reductionOr",
       [](const Call& c) { return astype(any(c[0], axes_of(c), true), c[0].dtype()); }, reduced},
      {"reductionArgMaximum",
       [](const Call& c) {
         return astype(argmax(without_nan(c[0], true), axes_of(c), true), int32);
       },
       reduced_places},
      {"reductionArgMinimum",
       [](const Call& c) {
         return astype(argmin(without_nan(c[0], false), axes_of(c), true), int32);
       },
       reduced_places},
      {"mean", [](const Call& c) { return astype(mean(c[0], axes_of(c), true), c[0].dtype()); },
       reduced, [](const Call& c) { return wide(c.dy) / count_of(c); }},
      {"variance",
       [](const Call& c) {
         return astype(mean(square(deviation(c)), axes_of(c), true), c[0].dtype());
       },
       reduced, variance_gradient},
      {"cumulativeSum", cumulative<Fold::Sum>, along_axis,
       [](const Call& c) { return scanned(c, c.dy, Fold::Sum, !c.flag("reverse")); }},
      {"cumulativeProduct", cumulative<Fold::Product>, along_axis},
      {"cumulativeMaximum", cumulative<Fold::Maximum>, along_axis},
      {"cumulativeMinimum", cumulative<Fold::Minimum>, along_axis},
      {"sort", [](const Call& c) { return sort(c[0], c.axis(c[0].ndim()), c.flag("descending")); },
       along_axis, [](const Call& c) { return gradient_at(c, order(c)); }},
      {"argSort", [](const Call& c) { return astype(order(c), int32); },
       [](const Call& c) { return blank(along_axis(c).shape(), int32); }},
      {"topK", best, {}, best_gradient},
      {"bottomK", best, {}, best_gradient},
      {"fastFourierTransform", transformed<Side::Complex>},
      {"realToHermiteanFFT", transformed<Side::FromReal>},
      {"HermiteanToRealFFT", transformed<Side::ToReal>},
  };
}

}  // namespace anymetal::mps
