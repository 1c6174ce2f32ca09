#pragma once

#include <cstdint>

namespace anymetal {

/// The extent of a grid or a threadgroup.
struct Size {
  std::uint64_t x = 1;
  std::uint64_t y = 1;
  std::uint64_t z = 1;

  constexpr std::uint64_t operator[](int axis) const { return axis == 0 ? x : (axis == 1 ? y : z); }
  constexpr std::uint64_t volume() const { return x * y * z; }

  friend constexpr bool operator==(const Size&, const Size&) = default;
};

}  // namespace anymetal
