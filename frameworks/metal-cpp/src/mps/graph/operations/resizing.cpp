#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

/// That of the height. The width's follows it.
int first_spatial_axis(const Call& c, int rank) {
  const std::int64_t layout = c.integer("layout");
  const bool ends_in_channels =
      layout == MPS::GraphTensorNamedDataLayoutNHWC || layout == MPS::GraphTensorNamedDataLayoutHWC;
  return axis_among(ends_in_channels ? -3 : -2, rank);
}

/// How `resize` fills one axis from another extent.
class Resampling {
 public:
  Resampling(const Call& c, int rank, int axis, std::int64_t from, std::int64_t to)
      : rank_(rank), axis_(axis), from_(from) {
    const bool is_nearest =
        c.has("nearestRoundingMode") || c.integer("mode", -1) == MPS::GraphResizeNearest;
    const double half = c.flag("centerResult") && !c.flag("alignCorners") ? 0.5 : 0;
    const double fewer = c.flag("alignCorners") && to > 1 ? 1 : 0;
    const std::int64_t rounding = c.integer("nearestRoundingMode", 0);
    const auto last = static_cast<double>(from - 1);
    double shift = half;
    double source = static_cast<double>(from) - fewer;
    double result = static_cast<double>(to) - fewer;
    if (c.has("scaleOffset")) {
      const int which = axis - first_spatial_axis(c, rank);
      const std::span<const float> given = c.floats("scaleOffset", 4);
      shift = -given[2 + which];
      source = 1;
      result = given[which];
      if (!(result > 0) || !std::isfinite(shift)) {
        refuse("the scale is {} and the offset {}; they must be positive and finite", result,
               -shift);
      }
    }
    for (std::int64_t i = 0; i < to; ++i) {
      const double exact = (static_cast<double>(i) + shift) * source / result;
      const double place = std::clamp(exact - half, 0.0, last);
      const double first = is_nearest ? rounded(place, rounding) : std::floor(place);
      firsts_.push_back(static_cast<std::int64_t>(first));
      if (!is_nearest) {
        shares_.push_back(static_cast<float>(place - first));
      }
    }
  }

  Array forward(const Array& x) const {
    const Array first = table(firsts_);
    const Array near = take_along_axis(x, first, axis_);
    return shares_.empty()
               ? near
               : lerp(wide(near), wide(take_along_axis(x, next(first), axis_)), table(shares_));
  }

  Array backward(const Array& dy) const {
    Shape shape = dy.shape();
    shape[axis_] = from_;
    const Array first = table(firsts_);
    const Array none = blank(shape, float32);
    if (shares_.empty()) {
      return scattered(none, first, wide(dy), axis_);
    }
    const Array far = wide(dy) * table(shares_);
    return scattered(scattered(none, first, wide(dy) - far, axis_), next(first), far, axis_);
  }

 private:
  static double rounded(double place, std::int64_t mode) {
    const double even = std::nearbyint(place);
    const double choices[] = {std::floor(place + 0.5),
                              std::ceil(place - 0.5),
                              std::ceil(place),
                              std::floor(place),
                              even,
                              std::abs(even - place) == 0.5 ? 2 * place - even : even};
    if (mode < 0 || mode >= std::ssize(choices)) {
      refuse("there is no rounding mode {}", mode);
    }
    return choices[mode];
  }

  template <class Number>
  Array table(const std::vector<Number>& numbers) const {
    Integers shape(rank_, 1);
    shape[axis_] = std::ssize(numbers);
    return reshape(asarray(numbers, {.device = graph_device()}), shape);
  }

  Array next(const Array& first) const { return minimum(first + 1, from_ - 1); }

  int rank_;
  int axis_;
  std::int64_t from_;
  Integers firsts_;
  std::vector<float> shares_;  ///< Of the element after the first. Nearest neighbours have none.
};

Array resize(const Call& c) {
  const int first = first_spatial_axis(c, c[0].ndim());
  const Shape sizes = checked(c.integers("sizes"));
  if (sizes.size() != 2 || c[0].size() == 0) {
    refuse("the shape {} cannot take the size {}; that is a height and a width",
           to_string(c[0].shape()), to_string(sizes));
  }
  Array x = c[0];
  Shape shape = x.shape();
  for (const int axis : {first + 1, first}) {
    const std::int64_t from = std::exchange(shape[axis], sizes[axis - first]);
    x = c.encoding != nullptr ? Resampling(c, x.ndim(), axis, from, shape[axis]).forward(x)
                              : blank(shape, x.dtype());
  }
  return astype(x, c[0].dtype());
}

Array resize_gradient(const Call& c, const Array& x, Array dy) {
  const int first = first_spatial_axis(c, x.ndim());
  if (dy.ndim() != x.ndim() || x.size() == 0) {
    refuse("a gradient of shape {} does not fit the input's {}", to_string(dy.shape()),
           to_string(x.shape()));
  }
  for (const int axis : {first, first + 1}) {
    dy = Resampling(c, x.ndim(), axis, x.shape()[axis], dy.shape()[axis]).backward(dy);
  }
  return astype(dy, x.dtype());
}

}  // namespace

Definitions resize_operations() {
  return {
      {"resize", resize, {}, [](const Call& c) { return resize_gradient(c, c[0], c.dy); }},
      {"resizeGradient", [](const Call& c) { return resize_gradient(c, c[1], c[0]); }, like<1>},
  };
}

}  // namespace anymetal::mps
