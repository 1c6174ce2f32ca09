#include "tile/emit/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tile/emit/helpers.h"

namespace anymetal::tile::ir {
namespace {

constexpr std::size_t kLongestName = 64;

// Each word has a space on both sides.
constexpr std::string_view kWords =
    // C++
    " alignas alignof and and_eq asm auto bitand bitor break case catch class co_await co_return"
    " co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default defined delete do dynamic_cast else enum explicit export extern false for friend goto"
    " if inline main mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef"
    " typeid typename typeof union unsigned using virtual void volatile while xor xor_eq"
    // MSL
    " kernel vertex fragment device constant thread threadgroup threadgroup_imageblock ray_data"
    " object_data coherent metal fast precise vec matrix array atomic as_type assert mem_flags"
    " is_function_constant_defined memory_order_relaxed threadgroup_barrier NULL NAN INFINITY"
    " MAXFLOAT MAXHALF MAXBFLOAT size_t ptrdiff_t intptr_t uintptr_t wchar_t"
    // Thread inputs
    " dispatch_quadgroups_per_threadgroup dispatch_simdgroups_per_threadgroup"
    " dispatch_threads_per_threadgroup grid_origin grid_size quadgroup_index_in_threadgroup"
    " quadgroups_per_threadgroup simdgroups_per_threadgroup thread_execution_width"
    " thread_index_in_quadgroup thread_index_in_simdgroup thread_index_in_threadgroup"
    " thread_position_in_grid thread_position_in_threadgroup threadgroup_position_in_grid"
    " threadgroups_per_grid threads_per_grid threads_per_simdgroup threads_per_threadgroup"
    // What the generated code calls
    " abs cos exp exp2 floor fma log log2 max min pow rint rsqrt sin sqrt tanh"
    " make_filled_simdgroup_matrix simd_max simd_min simd_sum simd_shuffle simd_shuffle_xor"
    " simd_prefix_exclusive_sum device_matrix matmul_of mpp os_log_default ";

// Families of types, functions and macros.
constexpr std::array<std::string_view, 21> kPrefixes = {
    "atomic_", "packed_", "simdgroup_", "BFLT_", "CHAR_",  "DBL_",   "FLT_",
    "FP_",     "HALF_",   "HUGE_VAL",   "INT_",  "LONG_",  "METAL_", "MLX_",
    "SCHAR_",  "SHRT_",   "UCHAR_",     "UINT_", "ULONG_", "USHRT_", "TARGET_OS_"};

constexpr std::array<std::string_view, 13> kScalars = {
    "bool", "char",  "uchar", "short",  "ushort", "int",   "uint",
    "long", "ulong", "half",  "bfloat", "float",  "double"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_alphanumeric(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// As in `half`, `half4`, `half4x4` and `uint8_t`.
bool is_type(std::string_view name) {
  return std::ranges::any_of(kScalars, [&](std::string_view scalar) {
    return name.starts_with(scalar) &&
           (name.size() == scalar.size() ||
            (is_digit(name[scalar.size()]) &&
             name.find_first_not_of("0123456789x_t", scalar.size()) == std::string_view::npos));
  });
}

bool is_reserved(const std::string& name) {
  const bool is_math_constant =
      name.starts_with("M_") &&
      (name.ends_with("_F") || name.ends_with("_H") || name.ends_with("_BF"));
  return kWords.find(' ' + name + ' ') != std::string_view::npos || is_type(name) ||
         is_math_constant || is_helper(name) ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::string identifier(std::string_view name) {
  // C++ keeps leading and doubled underscores for the implementation.
  std::string result;
  for (const char c : name.substr(0, kLongestName)) {
    if (is_alphanumeric(c)) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.empty() || is_digit(result[0])) {
    result.insert(0, "v");
  }
  return result.back() != '_' && is_reserved(result) ? result + '_' : result;
}

bool is_function_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, [](char c) {
    return is_alphanumeric(c) || c == '_' || c == ':';
  });
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      literal += fmt::format("\\{:03o}", static_cast<int>(c));
      continue;
    }
    // Two question marks could start a trigraph.
    if (c == '"' || c == '\\' || (c == '?' && literal.back() == '?')) {
      literal += '\\';
    }
    literal += c;
  }
  return literal + '"';
}

}  // namespace anymetal::tile::ir
