#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/data_type.h"
#include "anymetal/export.h"
#include "anymetal/signature.h"
#include "anymetal/size.h"
#include "anymetal/texture.h"

namespace anymetal {

struct HostLayout;
struct Value;

/// The MSL scalar type that `T` is, if it is one.
template <typename T>
constexpr std::optional<DataType> data_type_of() {
  using Plain = std::remove_cv_t<T>;
  static_assert(!std::is_same_v<Plain, double>, "MSL has no double: use float");
  if constexpr (std::is_same_v<Plain, bool>) {
    return DataType::Bool;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DataType::Float32;
  } else if constexpr (std::is_integral_v<Plain>) {
    constexpr bool kSigned = std::is_signed_v<Plain>;
    switch (sizeof(Plain)) {
      case 1:
        return kSigned ? DataType::Int8 : DataType::UInt8;
      case 2:
        return kSigned ? DataType::Int16 : DataType::UInt16;
      case 4:
        return kSigned ? DataType::Int32 : DataType::UInt32;
      default:
        return kSigned ? DataType::Int64 : DataType::UInt64;
    }
  } else {
    return std::nullopt;
  }
}

/// Contiguous memory that the caller owns. `Kernel::run` updates it in place; a command buffer
/// takes a copy of a small one for a parameter that is only read.
struct HostArray {
  void* data = nullptr;
  std::size_t length = 0;        ///< In bytes.
  std::optional<DataType> type;  ///< None: it binds to any pointer.
  bool is_writable = true;
  /// An element type that MSL lacks, such as "float64". It binds only to bytes and structs.
  std::string_view foreign_type;
  /// The layout of an element that is a record, to be verified against the parameter's struct.
  const HostLayout* layout = nullptr;

  template <typename T, std::size_t N>
  static HostArray of(std::span<T, N> values) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {.data = const_cast<std::remove_cv_t<T>*>(values.data()),
            .length = values.size_bytes(),
            .type = data_type_of<T>(),
            .is_writable = !std::is_const_v<T>};
  }
};

/// Bytes that pass as they are, like Metal's `setBytes`. The call that is given them copies them.
struct Bytes {
  std::span<const std::byte> bytes;
};

template <typename T>
Bytes bytes_of(const T& object) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {std::as_bytes(std::span(&object, 1))};
}

/// The length of a `threadgroup` parameter.
struct ThreadgroupMemory {
  std::size_t bytes = 0;
  std::size_t offset = 0;  ///< In a render pass, into the memory that each tile keeps.
};

/// A name, or else an index: `[[buffer(n)]]`, `[[function_constant(n)]]` or, for a
/// ThreadgroupMemory, a Texture or a Sampler, one of their own. "params.rows" sets one field of the
/// parameter `params`.
struct Key {
  std::string name;
  std::int64_t index = 0;

  Key(const char* text) : name(text) {}
  Key(std::string_view text) : name(text) {}
  Key(std::string text) : name(std::move(text)) {}
  template <std::integral T>
  Key(T number) : index(static_cast<std::int64_t>(number)) {}
};

/// A template only so that Value, which it holds, can hold it in turn.
template <typename T>
struct Keyed {
  Key key;
  T value;
};

using Argument = Keyed<Value>;

/// The elements of a vector or an array, the columns of a matrix, or a struct's fields in order.
struct List {
  std::vector<Value> items;
};

/// A struct's fields by name. Dots reach into nested structs, as in "light.position".
struct Fields {
  std::vector<Argument> items;
};

/// What a parameter, a field or a function constant is set to. A number takes the type that it is
/// given to, and must fit in it. A Buffer in a pointer field gives its address. `nullptr` is a null
/// pointer, and is ignored where the kernel has no such parameter.
struct Value {
  std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, Buffer, HostArray, Bytes,
               ThreadgroupMemory, List, Fields, Texture, Sampler>
      held;

  Value() = default;
  Value(std::nullptr_t) {}
  template <std::same_as<bool> T>
  Value(T value) : held(value) {}
  template <std::signed_integral T>
  Value(T value) : held(std::int64_t{value}) {}
  template <std::unsigned_integral T>
    requires(!std::same_as<T, bool>)
  Value(T value) : held(std::uint64_t{value}) {}
  template <std::floating_point T>
  Value(T value) : held(static_cast<double>(value)) {}
  template <typename T, std::size_t N>
  Value(std::span<T, N> values) : held(HostArray::of(values)) {}
  Value(Buffer buffer) : held(std::move(buffer)) {}
  Value(const HostArray& array) : held(array) {}
  Value(Bytes bytes) : held(bytes) {}
  Value(ThreadgroupMemory length) : held(length) {}
  Value(List list) : held(std::move(list)) {}
  Value(Fields fields) : held(std::move(fields)) {}
  Value(Texture texture) : held(std::move(texture)) {}
  Value(const Sampler& sampler) : held(sampler) {}
};

/// Arguments borrowed for one call, from a braced list, a vector or a span.
class Arguments : public std::span<const Argument> {
 public:
  Arguments() = default;
  Arguments(std::initializer_list<Argument> list) : span(list.begin(), list.size()) {}
  Arguments(const std::vector<Argument>& list) : span(list) {}
  Arguments(std::span<const Argument> list) : span(list) {}
};

/// Values of function constants.
using Constants = std::vector<Argument>;

/// The threads of a dispatch. Set one of `grid`, `groups` and `indirect`. An extent of 0 in the
/// first two runs nothing.
struct Launch {
  static constexpr Size kUnset = {UINT64_MAX, UINT64_MAX, UINT64_MAX};

  Size grid = kUnset;    ///< Threads, as for `dispatchThreads`.
  Size groups = kUnset;  ///< Threadgroups, as for `dispatchThreadgroups`.
  Buffer indirect;       ///< Three uint32 threadgroup counts, read when the dispatch starts.
  Size threadgroup;
};

/// The value in the memory layout of the type, as for an argument buffer. Throws BindingError.
ANYMETAL_API std::vector<std::byte> pack(const Value& value, const Type& type);

}  // namespace anymetal
