#include "tile/helpers.h"

#include <algorithm>

namespace anymetal::tile::ir {
namespace {

struct Helper {
  std::string_view name;
  std::string_view text;
};

// The decoders place the bits in a half and rescale it, which also handles subnormal numbers.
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
  vec<T, n> word = as_type<vec<T, n>>(uint(words[i / n]));
  word[i % n] = value;
  words[i / n] = as_type<uint>(word);
}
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
