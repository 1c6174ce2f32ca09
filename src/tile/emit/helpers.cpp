#include "tile/emit/helpers.h"

#include <algorithm>

namespace anymetal::tile::ir {
namespace {

struct Helper {
  std::string_view name;
  std::string_view text;
};

// `pack` writes whole words. Given a store to part of one, LLVM keeps each part in a register of
// its own, and then waits for every prefetched packet at once, only to take it apart. The decoders
// place the bits in a half and rescale it, which also handles subnormal numbers.
constexpr Helper kHelpers[] = {
    {"vector_at", R"(
// Adjacent elements as one vector. MLX puts small inputs in the constant address space.
template <typename V, typename T>
inline V vector_at(const device T* p) { return *reinterpret_cast<const device V*>(p); }
template <typename V, typename T>
inline V vector_at(const constant T* p) { return *reinterpret_cast<const constant V*>(p); }
)"},
    {"unpack", R"(
// Element i of the narrow elements in a vector of words.
template <typename T, typename V>
inline T unpack(V words, int i) {
  constexpr int n = 4 / sizeof(T);
  return as_type<vec<T, n>>(uint(words[i / n]))[i % n];
}
)"},
    {"pack", R"(
// Sets element i of the narrow elements in a vector of words.
template <typename T, typename V>
inline void pack(thread V& words, int i, T value) {
  constexpr int n = 4 / sizeof(T);
  vec<T, n> alone = as_type<vec<T, n>>(0u);
  alone[i % n] = value;
  const uint mask = ((1u << (32 / n)) - 1) << (i % n * 32 / n);
  words[i / n] = (words[i / n] & ~mask) | as_type<uint>(alone);
}
)"},
    {"matrix_at", R"(
// Adds a product of any depth to a tile of Rows x Columns.
template <int Rows, int Columns, bool TransposeLeft, bool TransposeRight, int Simdgroups>
using matmul_of = mpp::tensor_ops::matmul2d<
    mpp::tensor_ops::matmul2d_descriptor(
        Rows, Columns, static_cast<int>(dynamic_extent), TransposeLeft, TransposeRight, false,
        mpp::tensor_ops::matmul2d_descriptor::mode::multiply_accumulate),
    execution_simdgroups<Simdgroups>>;

template <typename T>
using device_matrix = tensor<device T, dextents<int, 2>, tensor_inline>;

// A tensor's first dimension is its innermost, and the operands of matmul2d are not const.
template <typename T>
inline device_matrix<T> matrix_at(const device T* corner, int rows, int columns, int stride) {
  return device_matrix<T>(const_cast<device T*>(corner), dextents<int, 2>(columns, rows),
                          array<int, 2>{1, stride});
}
)"},
    {"holds_pairs", R"(
// Whether this thread's elements are pairs of neighbours in a row, each from an even column.
template <typename Cooperative>
inline bool holds_pairs(thread Cooperative& c) {
  bool all = c.get_capacity() % 2 == 0;
  #pragma unroll
  for (int i = 1; i < c.get_capacity(); i += 2) {
    const auto p = c.get_multidimensional_index(i - 1), q = c.get_multidimensional_index(i);
    all &= c.is_valid_element(i - 1) & c.is_valid_element(i);
    all &= (p[0] % 2 == 0) & (q[0] == p[0] + 1) & (q[1] == p[1]);
  }
  return all;
}
)"},
    {"holds_fours", R"(
// Whether the elements are rows of 16x16 blocks, a pair from each quarter, and the next lane or the
// one before has the pairs beside them. The two can then trade, so that each has four in a row.
template <typename Cooperative>
inline bool holds_fours(thread Cooperative& c, int blocks_in_row) {
  const auto first = c.get_multidimensional_index(0);
  bool all = c.get_capacity() % 4 == 0;
  #pragma unroll
  for (int i = 0; i < c.get_capacity(); ++i) {
    const auto p = c.get_multidimensional_index(i);
    all &= c.is_valid_element(i);
    all &= p[0] - first[0] == i / 8 % blocks_in_row * 16 + (i & 2) * 4 + (i & 1);
    all &= p[1] - first[1] == i / 8 / blocks_in_row * 16 + (i & 4) * 2;
  }
  const int2 own = int2(first[0], first[1]), other = simd_shuffle_xor(own, 1);
  return all && simd_all((own.x % 2 == 0) & (other.x == (own.x ^ 2)) & (other.y == own.y));
}
)"},
    {"start_of_four", R"(
// The column and row of the four that elements i to i + 3 are traded for.
template <typename Cooperative>
inline int2 start_of_four(thread Cooperative& c, int i) {
  const auto p = c.get_multidimensional_index(i);
  return int2(p[0] + (c.get_multidimensional_index(0)[0] & 2) * 3, p[1]);
}
)"},
    {"trade_for_four", R"(
template <typename Cooperative>
inline array<float, 4> trade_for_four(thread Cooperative& c, int i) {
  const bool is_right = c.get_multidimensional_index(0)[0] & 2;
  const float2 low = float2(c[i], c[i + 1]), high = float2(c[i + 2], c[i + 3]);
  const float2 other = simd_shuffle_xor(is_right ? low : high, 1);
  const float2 left = is_right ? other : low, right = is_right ? high : other;
  return {left.x, left.y, right.x, right.y};
}
)"},
    {"floor_div", R"(
// The quotient rounded down, as Python's `a // b`.
template <typename T>
inline T floor_div(T a, T b) { return a / b - T(a % b != 0 && (a ^ b) < 0); }
inline float floor_div(float a, float b) {
  const float rest = precise::fmod(a, b);
  return rint((a - rest) / b) - float(rest != 0 && (rest < 0) != (b < 0));
}
)"},
    {"modulo", R"(
// The remainder with the sign of the divisor, as Python's `a % b`.
template <typename T>
inline T modulo(T a, T b) { return a % b + (a % b != 0 && (a ^ b) < 0 ? b : T(0)); }
inline float modulo(float a, float b) {
  const float rest = precise::fmod(a, b);
  return rest == 0 ? copysign(0.0f, b) : ((rest < 0) != (b < 0) ? rest + b : rest);
}
)"},
    {"integer_power", R"(
template <typename T>
inline T integer_power(T base, T exponent) {
  T power = 1;
  for (; exponent > 0; exponent >>= 1) {
    power *= exponent & 1 ? base : T(1);
    base *= exponent > 1 ? base : T(1);
  }
  return power;
}
)"},
    {"compare_exchange", R"(
// Gives what the element held. Unlike Metal's weak exchange, it fails only if that differs.
template <typename Pointer, typename T>
inline T compare_exchange(Pointer element, T expected, T desired, memory_order) {
  T found = expected;
  while (!atomic_compare_exchange_weak_explicit(element, &found, desired, memory_order_relaxed,
                                                memory_order_relaxed) &&
         as_type<uint>(found) == as_type<uint>(expected)) {
  }
  return found;
}
)"},
    {"ballot_bits", R"(
inline uint ballot_bits(bool vote) { return uint(simd_vote::vote_t(simd_ballot(vote))); }
)"},
    {"decode_e4m3", R"(
inline float decode_e4m3(int bits) {
  const int magnitude = (bits & 0x7f) == 0x7f ? 0x7e00 : (bits & 0x7f) << 7;
  return float(as_type<half>(ushort((bits & 0x80) << 8 | magnitude))) * 256.0f;
}
)"},
    {"decode_e5m2", R"(
inline float decode_e5m2(int bits) { return float(as_type<half>(ushort(bits << 8))); }
)"},
    {"decode_e8m0", R"(
inline float decode_e8m0(int bits) {
  return as_type<float>(bits << 23 | (bits == 0 || bits == 0xff ? 0x400000 : 0));
}
)"},
    {"decode_e2m1", R"(
inline float decode_e2m1(int bits) {
  return float(as_type<half>(ushort((bits & 8) << 12 | (bits & 7) << 9))) * 16384.0f;
}
)"},
    {"decode_int4", R"(
inline float decode_int4(int bits) { return float(((bits & 15) ^ 8) - 8); }
)"},
    {"decode_uint4", R"(
inline float decode_uint4(int bits) { return float(bits & 15); }
)"},
};

}  // namespace

bool is_helper(std::string_view name) {
  return std::ranges::find(kHelpers, name, &Helper::name) != std::end(kHelpers);
}

std::string helper_definitions(const std::set<std::string>& functions) {
  std::string text;
  for (const Helper& helper : kHelpers) {
    if (functions.contains(std::string(helper.name))) {
      text += helper.text;
    }
  }
  return text;
}

}  // namespace anymetal::tile::ir
