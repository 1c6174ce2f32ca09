#include <cmath>
#include <functional>
#include <numeric>

#include "anymetal/fft.h"
#include "array/matrices.h"
#include "kernels/fft/fft.h"

namespace anymetal::fft {
namespace {

using namespace array;
using kernels::Fourier;

constexpr std::int64_t kMostElements = std::int64_t{1} << 29;

/// One of the standard's functions. `kind` is that of the transform along the last of the axes.
struct Function {
  std::string_view name;
  Fourier::Kind kind;
  bool is_inverse;
};

/// The array cut, or padded with zeros, to this extent.
Array resized(const Array& x, int axis, std::int64_t extent) {
  if (extent <= x.shape()[axis]) {
    return x.slice(axis, {.stop = extent});
  }
  Shape shape = x.shape();
  shape[axis] = extent - shape[axis];
  return concat({x, zeros(shape, {.dtype = x.dtype(), .device = x.device()})}, axis);
}

/// `x` has the type and the extent that the transform takes, and is not empty.
Array along(const Array& x, int axis, Fourier fourier) {
  Shape shape = x.shape();
  fourier.inner = Shape(std::span(shape.begin() + axis + 1, shape.end())).volume();
  fourier.outer = x.size() / shape[axis] / fourier.inner;
  Context& context = context_of(x);
  if (fourier.inner > 1 && (fourier.inner < kernels::fewest_fourier_columns(context.info()) ||
                            fourier.inner > kMostElements / fourier.n)) {
    return contiguous(moveaxis(along(moveaxis(x, axis, -1), x.ndim() - 1, fourier), -1, axis));
  }
  shape[axis] = fourier.kind == Fourier::Kind::FromReal ? fourier.n / 2 + 1 : fourier.n;
  const auto lock = context.lock();
  Array y = allocate(context, shape, fourier.kind == Fourier::Kind::ToReal ? float32 : complex64);
  fourier.input = x.input();
  fourier.output = y.output();
  encode(fourier, encoder_of(context));
  context.encoded(y.size(), 256 * static_cast<double>(y.size()));
  return y;
}

/// The number of points along each axis.
Shape points_of(const Function& f, const Array& x, const Shape& axes,
                const std::optional<Shape>& s) {
  if (s && s->size() != axes.size()) {
    fail<OperandError>("{}: s is {} and axes is {}; they must be equally long", f.name,
                       to_string(*s), to_string(axes));
  }
  Shape points;
  for (int i = 0; i < axes.size(); ++i) {
    const std::int64_t extent = x.shape()[static_cast<int>(axes[i])];
    const bool is_half = f.kind == Fourier::Kind::ToReal && i + 1 == axes.size();
    const std::int64_t n = !s              ? (is_half ? 2 * (extent - 1) : extent)
                           : (*s)[i] == -1 ? extent
                                           : (*s)[i];
    if (n < 1) {
      fail<OperandError>("{}: along axis {} of {} there would be {} points; ask for at least 1",
                         f.name, axes[i], describe(x), n);
    }
    if (n > kernels::kMostFourierPoints) {
      fail<LimitError>("{}: along axis {} there would be {} points; there can be at most {}",
                       f.name, axes[i], n, kernels::kMostFourierPoints);
    }
    points.push_back(n);
  }
  return points;
}

/// Refuses a result that could never fit, before any of its axes is transformed.
void check_size(const Function& f, const Array& x, const Shape& axes, const Shape& points) {
  Shape shape = x.shape();
  for (int i = 0; i < axes.size(); ++i) {
    shape[static_cast<int>(axes[i])] = points[i];
  }
  const double elements = std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  if (const std::size_t most = x.device().info().memory;
      elements * sizeof(float) > static_cast<double>(most)) {
    fail<LimitError>("{}: a transform of shape {} does not fit in the device's {} bytes", f.name,
                     to_string(shape), most);
  }
}

Shape axes_of(const Function& f, const Array& x, const AxesOptions& options) {
  Shape axes = options.axes.value_or(Shape());
  for (int axis = options.s ? -options.s->size() : -x.ndim(); !options.axes && axis < 0; ++axis) {
    axes.push_back(axis);
  }
  for (std::int64_t& axis : axes) {
    axis = axis_in(f.name, axis, x.ndim());
  }
  if (axes.empty() && f.kind != Fourier::Kind::Complex) {
    fail<OperandError>("{}: a real transform of {} needs at least one axis", f.name, describe(x));
  }
  return axes;
}

Array transform(const Function& f, const Array& x, const AxesOptions& options) {
  if (f.kind == Fourier::Kind::FromReal && x.dtype().is_complex) {
    fail<OperandError>("{}: the input is {}; it must be real, so take its real part or use fft",
                       f.name, describe(x));
  }
  const Shape axes = axes_of(f, x, options);
  const Shape points = points_of(f, x, axes, options.s);
  check_size(f, x, axes, points);
  Array y = astype(x, f.kind == Fourier::Kind::FromReal ? float32 : complex64);
  if (axes.empty()) {
    return copy(y);
  }
  // As in NumPy: from the last axis to the first, except that the real result comes last.
  for (int step = 0; step < axes.size(); ++step) {
    const int i = f.kind == Fourier::Kind::ToReal ? step : axes.size() - 1 - step;
    const int axis = static_cast<int>(axes[i]);
    const auto n = static_cast<double>(points[i]);
    const bool is_divided = f.is_inverse == (options.norm == Norm::Backward);
    const Fourier fourier{.kind = i + 1 == axes.size() ? f.kind : Fourier::Kind::Complex,
                          .n = points[i],
                          .is_inverse = f.is_inverse,
                          .scale = static_cast<float>(options.norm == Norm::Ortho ? 1 / std::sqrt(n)
                                                      : is_divided                ? 1 / n
                                                                                  : 1)};
    const std::int64_t half = fourier.n / 2 + 1;
    if (y.size() == 0) {
      Shape shape = y.shape();
      shape[axis] = fourier.kind == Fourier::Kind::FromReal ? half : fourier.n;
      y = zeros(shape, {.dtype = fourier.kind == Fourier::Kind::ToReal ? float32 : complex64,
                        .device = y.device()});
    } else {
      y = along(resized(y, axis, fourier.kind == Fourier::Kind::ToReal ? half : fourier.n), axis,
                fourier);
    }
  }
  return y;
}

Array transform(const Function& f, const Array& x, const AxisOptions& options) {
  if (options.n && *options.n < 1) {
    fail<OperandError>("{}: n is {}; it must be at least 1", f.name, *options.n);
  }
  return transform(f, x,
                   AxesOptions{.s = options.n ? std::optional(Shape{*options.n}) : std::nullopt,
                               .axes = Shape{options.axis},
                               .norm = options.norm});
}

constexpr auto kToComplex = Fourier::Kind::Complex;
constexpr auto kFromReal = Fourier::Kind::FromReal;
constexpr auto kToReal = Fourier::Kind::ToReal;

}  // namespace

Array fft(const Array& x, const AxisOptions& options) {
  return transform({"fft", kToComplex, false}, x, options);
}

Array ifft(const Array& x, const AxisOptions& options) {
  return transform({"ifft", kToComplex, true}, x, options);
}

Array fftn(const Array& x, const AxesOptions& options) {
  return transform({"fftn", kToComplex, false}, x, options);
}

Array ifftn(const Array& x, const AxesOptions& options) {
  return transform({"ifftn", kToComplex, true}, x, options);
}

Array rfft(const Array& x, const AxisOptions& options) {
  return transform({"rfft", kFromReal, false}, x, options);
}

Array irfft(const Array& x, const AxisOptions& options) {
  return transform({"irfft", kToReal, true}, x, options);
}

Array rfftn(const Array& x, const AxesOptions& options) {
  return transform({"rfftn", kFromReal, false}, x, options);
}

Array irfftn(const Array& x, const AxesOptions& options) {
  return transform({"irfftn", kToReal, true}, x, options);
}

Array hfft(const Array& x, const AxisOptions& options) {
  return transform({"hfft", kToReal, false}, x, options);
}

Array ihfft(const Array& x, const AxisOptions& options) {
  return transform({"ihfft", kFromReal, true}, x, options);
}

}  // namespace anymetal::fft
