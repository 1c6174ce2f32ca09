#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "anymetal/export.h"

namespace anymetal {

/// The scalar types of MSL.
enum class DataType {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  BFloat16,
  Float32,
};

ANYMETAL_API std::size_t size_of(DataType type);

/// NumPy's name for the type, such as "float16".
ANYMETAL_API std::string_view name_of(DataType type);

/// MSL's name for the type, such as "half".
ANYMETAL_API std::string_view msl_name_of(DataType type);

/// The type with this NumPy or MSL name.
ANYMETAL_API std::optional<DataType> data_type_named(std::string_view name);

ANYMETAL_API bool is_floating_point(DataType type);

/// Whether the type has negative values.
ANYMETAL_API bool is_signed(DataType type);

}  // namespace anymetal
