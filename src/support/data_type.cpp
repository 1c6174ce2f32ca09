#include "anymetal/data_type.h"

#include <array>

namespace anymetal {
namespace {

struct Traits {
  std::string_view name;
  std::string_view msl_name;
  std::size_t size;
  bool is_signed;
  bool is_floating_point;
};

// In the order of the enumeration.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", "bool", 1, false, false},
    {"int8", "char", 1, true, false},
    {"uint8", "uchar", 1, false, false},
    {"int16", "short", 2, true, false},
    {"uint16", "ushort", 2, false, false},
    {"int32", "int", 4, true, false},
    {"uint32", "uint", 4, false, false},
    {"int64", "long", 8, true, false},
    {"uint64", "ulong", 8, false, false},
    {"float16", "half", 2, true, true},
    {"bfloat16", "bfloat", 2, true, true},
    {"float32", "float", 4, true, true},
});

const Traits& traits_of(DataType type) { return kTraits.at(static_cast<std::size_t>(type)); }

}  // namespace

std::size_t size_of(DataType type) { return traits_of(type).size; }

std::string_view name_of(DataType type) { return traits_of(type).name; }

std::string_view msl_name_of(DataType type) { return traits_of(type).msl_name; }

bool is_floating_point(DataType type) { return traits_of(type).is_floating_point; }

bool is_signed(DataType type) { return traits_of(type).is_signed; }

std::optional<DataType> data_type_named(std::string_view name) {
  for (std::size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name || kTraits[i].msl_name == name) {
      return static_cast<DataType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace anymetal
