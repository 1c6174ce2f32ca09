#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/export.h"
#include "anymetal/signature.h"

namespace anymetal {

struct HostField {
  std::string name;  ///< Dots reach into nested structs, as in "light.position".
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// The layout of a struct on the host.
struct HostLayout {
  std::string name;
  std::size_t size = 0;
  std::size_t alignment = 0;  ///< 0 when it is not known, as for a NumPy record.
  std::vector<HostField> fields;
};

/// Describes a member of a C++ struct for `layout_of`.
#define ANYMETAL_FIELD(Struct, member) \
  (::anymetal::HostField{#member, offsetof(Struct, member), sizeof(std::declval<Struct>().member)})

/// The layout of `T`, whose members are listed with ANYMETAL_FIELD.
template <typename T>
HostLayout layout_of(std::vector<HostField> fields) {
  return {.size = sizeof(T), .alignment = alignof(T), .fields = std::move(fields)};
}

/// Throws BindingError, with every difference, unless the host's struct matches its MSL twin.
ANYMETAL_API void verify_layout(const HostLayout& host, const Type& msl);

/// C++ declarations with the same layout as the structs among these types and within them.
ANYMETAL_API std::string cpp_declarations(const std::vector<Type>& types);

}  // namespace anymetal
