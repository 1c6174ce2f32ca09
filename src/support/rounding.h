#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace anymetal {

/// For `a` of 0 or more and a positive `b`. Both functions compute in 64 bits.
template <std::integral A, std::integral B>
constexpr auto ceil_div(A a, B b) {
  using Wide =
      std::conditional_t<std::is_signed_v<std::common_type_t<A, B>>, std::int64_t, std::uint64_t>;
  return (static_cast<Wide>(a) + static_cast<Wide>(b) - 1) / static_cast<Wide>(b);
}

template <std::integral A, std::integral B>
constexpr auto round_up(A value, B multiple) {
  const auto count = ceil_div(value, multiple);
  return count * static_cast<decltype(count)>(multiple);
}

}  // namespace anymetal
