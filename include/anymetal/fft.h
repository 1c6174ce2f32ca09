#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/array.h"

/// \file
/// The array API's `fft` extension, under its names and with its meanings. Transforms have any
/// length and are computed in float: a result is complex64 or float32, whatever the input's type.

namespace anymetal::fft {

/// Which direction is divided by the number of points. `Ortho` divides both by its root.
enum class Norm { Backward, Ortho, Forward };

struct AxisOptions {
  /// The number of points, to which the input is cut or padded with zeros. By default it is the
  /// axis's extent, or `2 (extent - 1)` where half a spectrum goes in.
  std::optional<std::int64_t> n;
  int axis = -1;
  Norm norm = Norm::Backward;
};

struct AxesOptions {
  std::optional<Shape> s;     ///< `n` for each axis; -1 stands for the extent.
  std::optional<Shape> axes;  ///< By default all, or as many of the last as `s` has numbers.
  Norm norm = Norm::Backward;
};

ANYMETAL_API Array fft(const Array& x, const AxisOptions& options = {});
ANYMETAL_API Array ifft(const Array& x, const AxisOptions& options = {});
ANYMETAL_API Array fftn(const Array& x, const AxesOptions& options = {});
ANYMETAL_API Array ifftn(const Array& x, const AxesOptions& options = {});

/// Between `n` real numbers and the first `n / 2 + 1` of their spectrum, along the last of the
/// axes. The inverses ignore the imaginary parts that a real signal's spectrum cannot have.
ANYMETAL_API Array rfft(const Array& x, const AxisOptions& options = {});
ANYMETAL_API Array irfft(const Array& x, const AxisOptions& options = {});
ANYMETAL_API Array rfftn(const Array& x, const AxesOptions& options = {});
ANYMETAL_API Array irfftn(const Array& x, const AxesOptions& options = {});

/// Between half of a Hermitian signal and its real spectrum.
ANYMETAL_API Array hfft(const Array& x, const AxisOptions& options = {});
ANYMETAL_API Array ihfft(const Array& x, const AxisOptions& options = {});

/// The frequencies of a transform of `n` samples that lie `d` apart.
ANYMETAL_API Array fftfreq(std::int64_t n, double d = 1, const ArrayOptions& options = {});
ANYMETAL_API Array rfftfreq(std::int64_t n, double d = 1, const ArrayOptions& options = {});

/// Moves the zero frequency to the middle, and back.
ANYMETAL_API Array fftshift(const Array& x, const Axes& axes = {});
ANYMETAL_API Array ifftshift(const Array& x, const Axes& axes = {});

}  // namespace anymetal::fft
