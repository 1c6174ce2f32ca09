#pragma once

#include <array>
#include <cstdint>

namespace anymetal::simulator {

/// What the driver's opaque map holds here: rows of 16-bit elements, boxes of 128-byte swizzled
/// lines.
struct TensorMap {
  std::uint64_t address;
  std::array<std::uint64_t, 2> extents;
  std::uint64_t row_bytes;
  std::uint32_t box_rows;
};

}  // namespace anymetal::simulator
