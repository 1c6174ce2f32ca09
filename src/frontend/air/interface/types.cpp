#include "frontend/air/interface/types.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <map>

#include "frontend/lower/texture_names.h"

namespace anymetal::frontend::air {
namespace {

// Each scalar's `MTLDataType`. Its vectors of 2, 3 and 4 have the next numbers.
constexpr std::array<std::pair<DataType, unsigned>, 12> kScalars = {{{DataType::Float32, 3},
                                                                     {DataType::Float16, 16},
                                                                     {DataType::Int32, 29},
                                                                     {DataType::UInt32, 33},
                                                                     {DataType::Int16, 37},
                                                                     {DataType::UInt16, 41},
                                                                     {DataType::Int8, 45},
                                                                     {DataType::UInt8, 49},
                                                                     {DataType::Bool, 53},
                                                                     {DataType::Int64, 81},
                                                                     {DataType::UInt64, 85},
                                                                     {DataType::BFloat16, 121}}};

Type vector_of(DataType scalar, std::size_t length) {
  const std::size_t size = size_of(scalar) * std::bit_ceil(length);
  const std::string name(msl_name_of(scalar));
  return {.kind = length == 1 ? Type::Kind::Scalar : Type::Kind::Vector,
          .name = length == 1 ? name : name + std::to_string(length),
          .size = size,
          .alignment = size,
          .scalar = scalar,
          .length = length};
}

std::map<std::string, Type, std::less<>> all_types() {
  std::map<std::string, Type, std::less<>> types;
  const auto add = [&](const Type& type) { types[type.name] = type; };
  for (const auto& [scalar, number] : kScalars) {
    add(vector_of(scalar, 1));
    for (std::size_t length = 2; length <= 4; ++length) {
      const Type vector = vector_of(scalar, length);
      add(vector);
      Type packed = vector;
      packed.name.insert(0, "packed_");
      packed.alignment = size_of(scalar);
      packed.size = length * packed.alignment;
      add(packed);
      for (std::size_t columns = 2; columns <= 4 && is_floating_point(scalar); ++columns) {
        Type matrix = vector;
        matrix.kind = Type::Kind::Matrix;
        matrix.name = fmt::format("{}{}x{}", msl_name_of(scalar), columns, length);
        matrix.size *= columns;
        matrix.columns = columns;
        add(matrix);
      }
    }
  }
  return types;
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  // Never destroyed, since other threads may compile while the process exits.
  static const auto* const types = new auto(all_types());
  const auto found = types->find(name);
  return found != types->end() ? std::optional(found->second) : std::nullopt;
}

Type array_of(Type element, std::size_t length) {
  Type array = {.kind = Type::Kind::Array,
                .name = fmt::format("{}[{}]", element.name, length),
                .size = element.size * length,
                .alignment = element.alignment,
                .length = length};
  array.fields.push_back({.type = std::move(element)});
  return array;
}

std::optional<Type> resource_named(std::string_view name) {
  constexpr std::array<llvm::StringRef, 4> kAccesses = {"sample", "read", "write", "read_write"};
  auto [head, arguments] = llvm::StringRef(name).split('<');
  arguments.consume_back(">");
  if (std::uint32_t length = 0; head == "array") {
    const auto [inner, count] = arguments.rsplit(", ");
    const auto element = inner.starts_with("array") ? std::nullopt : resource_named(inner);
    return element && !count.getAsInteger(10, length) && length != 0
               ? std::optional(array_of(*element, length))
               : std::nullopt;
  }
  Type type = {.kind = Type::Kind::Sampler,
               .name = std::string(name),
               .size = sizeof(std::uint64_t),
               .alignment = sizeof(std::uint64_t)};
  if (name == "sampler") {
    return type;
  }
  const auto [component, rest] = arguments.split(", ");
  const std::optional<TextureTraits> traits = texture_named(head);
  const std::optional<Type> scalar = type_named(component);
  const auto* access = llvm::find(kAccesses, rest.split(',').first);
  if (!traits || !scalar || access == kAccesses.end()) {
    return std::nullopt;
  }
  type.kind = Type::Kind::Texture;
  type.scalar = scalar->scalar;
  type.texture = *traits;
  type.texture.access = static_cast<TextureTraits::Access>(access - kAccesses.begin());
  return type;
}

std::optional<Type> type_numbered(unsigned number) {
  for (const auto& [scalar, first] : kScalars) {
    if (number - first < 4) {
      return vector_of(scalar, number - first + 1);
    }
  }
  return std::nullopt;
}

}  // namespace anymetal::frontend::air
