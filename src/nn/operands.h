#pragma once

#include <cstdint>
#include <string_view>

#include "anymetal/nn.h"
#include "support/fail.h"

namespace anymetal::nn {

/// In an expected shape, an extent that may be anything.
inline constexpr std::int64_t kAny = -1;

inline bool is_floating(DType type) {
  return type == float32 || type == float16 || type == bfloat16;
}

/// Checks the operands of one function, whose name starts each message.
class Operands {
 public:
  Operands(std::string_view function, Device device, DType dtype = {})
      : function_(function), device_(std::move(device)), dtype_(dtype) {}

  /// The first operand must be floating point, with an axis, and decides the device.
  Operands(std::string_view function, std::string_view name, const Array& first);

  /// Requires a floating-point array on the device.
  void floating(std::string_view name, const Array& x) const;

  /// Requires an array of this type on the device.
  void typed(std::string_view name, const Array& x, DType dtype) const;

  /// An int32 or int64 array on the device, as int32. What does not fit becomes its nearest.
  Array indices(std::string_view name, const Array& x) const;

  /// Requires these axes, as in "batch, heads", of any extents.
  void axes(std::string_view name, const Array& x, std::string_view names) const;

  /// Requires a shape, in which `kAny` matches any extent.
  void shaped(std::string_view name, const Shape& given, const Shape& shape) const;
  void shaped(std::string_view name, const Array& x, const Shape& shape) const {
    shaped(name, x.shape(), shape);
  }

  /// Requires a shape, and the operands' type and device.
  void alike(std::string_view name, const Array& x, const Shape& shape) const;

  /// Requires `least <= value <= most`. Above that, it is a LimitError.
  void within(std::string_view name, std::int64_t value, std::int64_t least,
              std::int64_t most = INT32_MAX) const;

  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> format, Args&&... args) const {
    if (!holds) {
      fail<OperandError>("{}: {}", function_, fmt::format(format, std::forward<Args>(args)...));
    }
  }

 private:
  std::string_view function_;
  Device device_;
  DType dtype_;
};

/// The shape with another last extent.
Shape with_last(Shape shape, std::int64_t extent);

}  // namespace anymetal::nn
