#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "anymetal/render_state.h"

namespace anymetal {
namespace {

using enum FormatInfo::Numbers;

struct Row {
  std::string name;
  std::uint64_t value;
  VertexFormat format;
};

/// Formats of one to four equal components, with Metal's values for the first two.
struct Family {
  std::string_view scalar;
  FormatInfo::Numbers numbers;
  std::uint8_t bits;
  std::uint64_t of_one;
  std::uint64_t of_two;
};

constexpr Family kFamilies[] = {
    {"uchar", Uint, 8, 45, 1},     {"char", Sint, 8, 46, 4},     {"uchar", Unorm, 8, 47, 7},
    {"char", Snorm, 8, 48, 10},    {"ushort", Uint, 16, 49, 13}, {"short", Sint, 16, 50, 16},
    {"ushort", Unorm, 16, 51, 19}, {"short", Snorm, 16, 52, 22}, {"half", Float, 16, 53, 25},
    {"float", Float, 32, 28, 29},  {"int", Sint, 32, 32, 33},    {"uint", Uint, 32, 36, 37}};

std::vector<Row> list_formats() {
  std::vector<Row> rows = {{"int1010102Normalized", 40, {Snorm, {10, 10, 10, 2}}},
                           {"uint1010102Normalized", 41, {Unorm, {10, 10, 10, 2}}},
                           {"uchar4Normalized_bgra", 42, {Unorm, {8, 8, 8, 8}, true}},
                           {"floatRG11B10", 54, {Float, {11, 11, 10, 0}}},
                           {"floatRGB9E5", 55, {SharedExponent, {9, 9, 9, 5}}}};
  for (const Family& family : kFamilies) {
    VertexFormat format = {family.numbers, {}};
    for (unsigned count = 1; count <= 4; ++count) {
      format.bits[count - 1] = family.bits;
      rows.push_back({fmt::format("{}{}{}", family.scalar, count > 1 ? std::to_string(count) : "",
                                  family.numbers <= Snorm ? "Normalized" : ""),
                      count == 1 ? family.of_one : family.of_two + count - 2, format});
    }
  }
  return rows;
}

template <typename Key, typename Member>
std::optional<VertexFormat> find(const Key& key, Member member) {
  static const std::vector<Row> rows = list_formats();
  const auto found = std::ranges::find(rows, key, member);
  return found != rows.end() ? std::optional(found->format) : std::nullopt;
}

}  // namespace

std::optional<VertexFormat> vertex_format_named(std::string_view name) {
  return find(name, &Row::name);
}

std::optional<VertexFormat> vertex_format_numbered(std::uint64_t value) {
  return find(value, &Row::value);
}

}  // namespace anymetal
