#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/error.h"
#include "anymetal/program.h"

namespace anymetal {

/// Floats agree within `absolute + relative * |expected|`, or within `ulps`. Integers and
/// infinities agree only when equal.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  std::uint64_t ulps = 0;  ///< Steps between neighbouring values of the element's own type.
  bool equal_nan = true;   ///< Whether a NaN agrees with any other.
};

/// One number that does not agree.
struct Difference {
  std::size_t index = 0;  ///< Of the array's element.
  std::string field;      ///< The place within the element, such as ".position[2]".
  std::string actual;
  std::string expected;
  double error = 0;        ///< Infinite if either is a NaN.
  std::uint64_t ulps = 0;  ///< For integers, their distance.
};

/// How one array compares with what was expected of it.
struct ANYMETAL_API Comparison {
  std::string name;
  std::string device;  ///< That gave the actual values.
  std::size_t compared = 0;
  std::size_t mismatches = 0;
  std::optional<Difference> first;
  std::optional<Difference> worst;  ///< With the largest error.

  /// The count and the two differences, in words.
  std::string report() const;
};

/// Compares by the arrays' type, or else as bytes. Throws BindingError if they are not alike.
ANYMETAL_API Comparison compare(const HostArray& actual, const HostArray& expected,
                                const Tolerance& tolerance = {});

struct ParityOptions {
  /// By default all that are present. Without a reference, the first gives the expected values.
  std::vector<std::string> devices;
  Constants constants;
  Tolerance tolerance;
  /// Does the kernel's work on the host, in copies of the arguments, which keep their order.
  std::function<void(Arguments)> reference;
};

struct ANYMETAL_API Parity {
  std::string baseline;  ///< A device, or "the reference".
  std::vector<Comparison> comparisons;

  /// Whether everything agrees.
  explicit operator bool() const;

  /// Every comparison, in words.
  std::string report() const;
};

/// Runs the kernel on each device, on copies of the host arrays among the arguments, and compares
/// those that it may write. Throws BindingError for a Buffer, or if there is nothing to compare.
ANYMETAL_API Parity check_parity(const Program& program, std::string_view kernel,
                                 const Launch& launch, Arguments arguments,
                                 const ParityOptions& options = {});

}  // namespace anymetal
