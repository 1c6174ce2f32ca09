#pragma once

#include <cstdint>
#include <vector>

#include "anymetal/array/array.h"

namespace anymetal {

namespace array {
class Context;
}

/// While one lives, the arrays that this thread makes encode into the caller's command buffer,
/// after the commands that it has, in place of the device's batch. They mix with no other arrays,
/// and have no use once it has ended. Whatever would wait for them throws OperandError,
/// except that indices go unchecked: one outside its axis takes the nearer end.
class ANYMETAL_API Encoding {
 public:
  /// Leaves the command buffer's ordering serial.
  explicit Encoding(CommandBuffer& commands);
  ~Encoding();
  Encoding(const Encoding&) = delete;
  Encoding& operator=(const Encoding&) = delete;

  /// As `Array::wrap`, but operations on it fuse, and are not waited for. Its elements are those
  /// that the buffer has when the command buffer gets this far.
  Array wrap(const Buffer& buffer, DType dtype, const Shape& shape, const Shape& strides = {},
             std::int64_t offset = 0);

 private:
  Device device_;  ///< It keeps the context alive.
  array::Context& context_;
  std::vector<Array> wrapped_;
};

}  // namespace anymetal
