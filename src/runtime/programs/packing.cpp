#include "runtime/programs/packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "runtime/textures/usage.h"
#include "support/near_names.h"

namespace anymetal {
namespace runtime {
namespace {

using Kind = Type::Kind;

struct FloatFormat {
  int exponent_bits = 0;
  int fraction_bits = 0;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  std::uint64_t infinity() const { return ((1ULL << exponent_bits) - 1) << fraction_bits; }
  double largest() const { return std::ldexp(2 - std::ldexp(1.0, -fraction_bits), bias()); }
};

FloatFormat format_of(DataType type) {
  if (type == DataType::Float32) {
    return {8, 23};
  }
  return type == DataType::Float16 ? FloatFormat{5, 10} : FloatFormat{8, 7};
}

/// Rounds to nearest even in one step. Nothing if a finite number would become infinite.
std::optional<std::uint64_t> float_bits(double number, FloatFormat format) {
  const std::uint64_t sign = (std::signbit(number) ? 1ULL : 0ULL)
                             << (format.exponent_bits + format.fraction_bits);
  if (!std::isfinite(number)) {
    return sign | format.infinity() | (std::isnan(number) ? 1ULL << (format.fraction_bits - 1) : 0);
  }
  const int exponent = std::max(std::ilogb(number), 1 - format.bias());
  const auto significand = static_cast<std::uint64_t>(
      std::nearbyint(std::ldexp(std::abs(number), format.fraction_bits - exponent)));
  // The significand's leading 1, and a carry out of it, each add one to the exponent field.
  const std::uint64_t bits =
      (static_cast<std::uint64_t>(exponent + format.bias() - 1) << format.fraction_bits) +
      significand;
  return bits < format.infinity() ? std::optional(sign | bits) : std::nullopt;
}

template <typename Number>
std::uint64_t integer_bits(Number number, DataType type, const Place& place) {
  const int width = type == DataType::Bool ? 1 : static_cast<int>(8 * size_of(type));
  const std::uint64_t highest = UINT64_MAX >> (64 - width + (is_signed(type) ? 1 : 0));
  const std::int64_t lowest = is_signed(type) ? -static_cast<std::int64_t>(highest) - 1 : 0;
  bool fits = false;
  if constexpr (std::is_floating_point_v<Number>) {
    if (number != std::trunc(number)) {
      place.refuse("{} is not a whole number, and the type is {}", number, msl_name_of(type));
    }
    fits =
        number >= static_cast<double>(lowest) && number < std::ldexp(1.0, std::bit_width(highest));
  } else {
    fits = std::cmp_greater_equal(number, lowest) && std::cmp_less_equal(number, highest);
  }
  if (!fits) {
    place.refuse("{} does not fit in {}, which holds {} to {}", number, msl_name_of(type), lowest,
                 highest);
  }
  return is_signed(type) ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number))
                         : static_cast<std::uint64_t>(number);
}

template <typename Number>
std::uint64_t bits_of(Number number, DataType type, const Place& place) {
  if (!is_floating_point(type)) {
    return integer_bits(number, type, place);
  }
  const std::optional<std::uint64_t> bits =
      float_bits(static_cast<double>(number), format_of(type));
  if (!bits) {
    place.refuse("{} does not fit in {}, whose largest number is {:g}", number, msl_name_of(type),
                 format_of(type).largest());
  }
  return *bits;
}

bool is_compound(const Type& type) {
  return type.kind == Kind::Vector || type.kind == Kind::Matrix || type.kind == Kind::Array ||
         type.kind == Kind::Struct;
}

std::size_t part_count(const Type& type) {
  if (type.kind == Kind::Struct) {
    return type.fields.size();
  }
  return type.kind == Kind::Matrix ? type.columns : type.length;
}

/// How many numbers a flat list needs to fill the type; 0 if one cannot.
std::size_t number_count(const Type& type) {
  if (type.kind == Kind::Array) {
    return type.length * number_count(type.fields[0].type);
  }
  return type.kind == Kind::Struct || type.kind == Kind::Void ? 0 : type.length * type.columns;
}

bool is_flat(std::span<const Value> items) {
  return std::ranges::all_of(items, [](const Value& item) {
    return std::visit([]<typename T>(const T&) { return std::is_arithmetic_v<T>; }, item.held);
  });
}

template <typename T>
std::vector<Value> numbers_in(const HostArray& array) {
  std::vector<Value> numbers;
  for (std::size_t offset = 0; offset + sizeof(T) <= array.length; offset += sizeof(T)) {
    T number{};
    std::memcpy(&number, static_cast<const std::byte*>(array.data) + offset, sizeof(T));
    numbers.emplace_back(number);
  }
  return numbers;
}

/// The elements of an array of a type that C++ has too.
std::optional<std::vector<Value>> numbers_in(const HostArray& array) {
  if (array.foreign_type == "float64") {
    return numbers_in<double>(array);
  }
  std::optional<std::vector<Value>> numbers;
  const auto try_types = [&]<typename... T>() {
    ((array.type == data_type_of<T>() ? void(numbers = numbers_in<T>(array)) : void()), ...);
  };
  try_types.operator()<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                       std::uint32_t, std::int64_t, std::uint64_t, float>();
  return numbers;
}

/// Visits a Value to write it at one place.
struct Packer {
  const Type& type;
  const Place& place;
  std::byte* out;
  const Sink& sink;

  [[noreturn]] void mismatch(std::string_view given) const {
    std::string wanted = "a number";
    if (type.kind == Kind::Struct) {
      wanted = "its fields by name";
    } else if (is_compound(type)) {
      wanted = fmt::format("a list of {}", part_count(type));
    } else if (type.kind == Kind::Texture || type.kind == Kind::Sampler) {
      wanted = type.kind == Kind::Texture ? "a texture" : "a sampler";
    } else if (type.kind != Kind::Scalar) {
      wanted = "a buffer";
    }
    place.refuse("the type is {}, which takes {}, not {}", type.name, wanted, given);
  }

  void store(std::uint64_t bits) const {
    std::memcpy(out, &bits, std::min(type.size, sizeof bits));
  }

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void operator()(Number number) const {
    if (type.kind != Kind::Scalar && type.kind != Kind::Pointer) {
      mismatch("a number");
    }
    store(bits_of(+number, type.kind == Kind::Pointer ? DataType::UInt64 : type.scalar, place));
  }

  void operator()(std::nullptr_t) const {
    if (type.kind != Kind::Pointer && type.kind != Kind::Texture && type.kind != Kind::Sampler) {
      mismatch("null");
    }
  }

  /// An address or an id also goes into a plain 64-bit word.
  void require(Kind kind, std::string_view given) const {
    if (type.kind != kind && (type.kind != Kind::Scalar || type.scalar != DataType::UInt64)) {
      mismatch(given);
    }
  }

  void operator()(const Texture& texture) const {
    require(Kind::Texture, "a texture");
    if (!texture) {
      return;
    }
    if (type.kind == Kind::Texture) {
      check_usage(texture, type, place);
    }
    if (sink.texture) {
      sink.texture(texture, type, place);
    }
    store(texture.id());
  }

  void operator()(const Sampler& sampler) const {
    require(Kind::Sampler, "a sampler");
    try {
      store(sink.device != nullptr ? id_on(*sink.device, sampler) : sampler.id());
    } catch (const BindingError& error) {
      place.refuse("{}", error.what());
    }
  }

  void operator()(const Buffer& buffer) const {
    require(Kind::Pointer, "a buffer");
    if (sink.buffer) {
      sink.buffer(buffer, place);
    }
    store(buffer.address());
  }

  void operator()(const Bytes& given) const {
    if (given.bytes.size() != type.size) {
      place.refuse("{} takes {} bytes, and {} were given", type.name, type.size,
                   given.bytes.size());
    }
    std::ranges::copy(given.bytes, out);
  }

  void operator()(const HostArray& array) const {
    if (const Kind kind = element_of(type).kind;
        type.kind == Kind::Pointer || kind == Kind::Texture || kind == Kind::Sampler) {
      mismatch("a host array");
    }
    if (const auto numbers = numbers_in(array); numbers && number_count(type) != 0) {
      items(*numbers);
    } else if (array.foreign_type.empty() && (!array.type || type.kind == Kind::Struct ||
                                              array.type == element_of(type).scalar)) {
      (*this)(Bytes{{static_cast<const std::byte*>(array.data), array.length}});
    } else {
      mismatch(
          fmt::format("an array of {}", array.type ? name_of(*array.type) : array.foreign_type));
    }
  }

  void operator()(ThreadgroupMemory /*length*/) const { mismatch("a threadgroup length"); }

  void operator()(const List& list) const { items(list.items); }

  /// Calls `write` with a packer for one element, column or field.
  template <typename Write>
  void part(std::size_t index, Write write) const {
    if (type.kind == Kind::Struct) {
      const Field& field = type.fields[index];
      write(Packer{field.type, {.name = field.name, .parent = &place}, out + field.offset, sink});
      return;
    }
    const auto write_as = [&](const Type& element) {
      write(Packer{element, {.index = index, .parent = &place}, out + index * element.size, sink});
    };
    const std::string scalar(msl_name_of(type.scalar));
    if (type.kind == Kind::Array) {
      write_as(type.fields[0].type);
    } else if (type.kind == Kind::Matrix) {
      write_as({.kind = Kind::Vector,
                .name = scalar + std::to_string(type.length),
                .size = type.size / type.columns,
                .scalar = type.scalar,
                .length = type.length});
    } else {
      write_as({.kind = Kind::Scalar,
                .name = scalar,
                .size = size_of(type.scalar),
                .scalar = type.scalar});
    }
  }

  void items(std::span<const Value> values) const {
    const std::size_t parts = part_count(type);
    if (is_flat(values) && !values.empty() && values.size() == number_count(type)) {
      if (!is_compound(type)) {
        std::visit(*this, values[0].held);
        return;
      }
      const std::size_t each = values.size() / parts;
      for (std::size_t i = 0; i < parts; ++i) {
        part(i, [&](const Packer& packer) { packer.items(values.subspan(i * each, each)); });
      }
    } else if (is_compound(type) && values.size() == parts) {
      for (std::size_t i = 0; i < parts; ++i) {
        part(i, [&](const Packer& packer) { std::visit(packer, values[i].held); });
      }
    } else {
      mismatch(fmt::format("a list of {}", values.size()));
    }
  }

  std::size_t field_index(const Key& key) const {
    const std::string_view name = std::string_view(key.name).substr(0, key.name.find('.'));
    const auto field = std::ranges::find(type.fields, name, &Field::name);
    if (field == type.fields.end()) {
      std::vector<std::string> names;
      std::ranges::transform(type.fields, std::back_inserter(names), &Field::name);
      place.refuse("{} has no field '{}'{}", type.name, name, suggest_names(name, names, "fields"));
    }
    return field - type.fields.begin();
  }

  void operator()(const Fields& given) const {
    if (type.kind != Kind::Struct) {
      mismatch("fields");
    }
    std::vector<bool> is_set(type.fields.size());
    std::map<std::size_t, Fields> dotted;
    for (const auto& [key, value] : given.items) {
      const std::size_t index = field_index(key);
      const std::size_t dot = key.name.find('.');
      if (is_set[index] && (dot == std::string::npos || !dotted.contains(index))) {
        place.refuse("field '{}' is set twice", type.fields[index].name);
      }
      is_set[index] = true;
      if (dot != std::string::npos) {
        dotted[index].items.push_back({key.name.substr(dot + 1), value});
      } else {
        part(index, [&](const Packer& packer) { std::visit(packer, value.held); });
      }
    }
    for (const auto& [index, fields] : dotted) {
      part(index, [&](const Packer& packer) { packer(fields); });
    }
    require_all(is_set);
  }

  /// One member of a union stands for those that begin where it does.
  void require_all(const std::vector<bool>& is_set) const {
    for (const Field& field : type.fields) {
      if (std::ranges::none_of(type.fields, [&](const Field& other) {
            return other.offset == field.offset && is_set[&other - type.fields.data()];
          })) {
        place.refuse("field '{}' ({}) of {} is not set", field.name, field.type.name, type.name);
      }
    }
  }
};

}  // namespace

std::string describe_function(std::string_view name, Stage stage) {
  constexpr std::array kNouns = {"kernel", "vertex function", "fragment function"};
  return fmt::format("{} '{}'", kNouns.at(static_cast<std::size_t>(stage)), name);
}

std::string Place::describe() const {
  std::string path;
  const Place* root = this;
  for (; root->parent != nullptr; root = root->parent) {
    path.insert(
        0, root->name.empty() ? fmt::format("[{}]", root->index) : fmt::format(".{}", root->name));
  }
  return fmt::format(
      "{} '{}{}'{}", root->what, root->name, path,
      root->kernel.empty() ? "" : " of " + describe_function(root->kernel, root->stage));
}

void pack(const Value& value, const Type& type, const Place& place, std::span<std::byte> out,
          const Sink& sink) {
  std::visit(Packer{type, place, out.data(), sink}, value.held);
}

Type array_for(const List& list, const Type& element) {
  const std::size_t each =
      is_flat(list.items) ? std::max<std::size_t>(number_count(element), 1) : 1;
  const std::size_t length = (list.items.size() + each - 1) / each;
  return {.kind = Kind::Array,
          .name = fmt::format("{}[{}]", element.name, length),
          .size = length * element.size,
          .length = length,
          .fields = {{.type = element}}};
}

const Type& element_of(const Type& type) {
  const Type* element = &type;
  while (element->kind == Kind::Array) {
    element = &element->fields[0].type;
  }
  return *element;
}

}  // namespace runtime

std::vector<std::byte> pack(const Value& value, const Type& type) {
  std::vector<std::byte> bytes(type.size);
  runtime::pack(value, type, {.what = "value", .name = type.name}, bytes);
  return bytes;
}

}  // namespace anymetal
