#pragma once

#include <Metal/Metal.hpp>
#include <array>

#include "anymetal/signature.h"

/// \file
/// Metal's numbers for MSL's types. The `apple` device and our metal-cpp each compile this with
/// their own <Metal/Metal.hpp>.

namespace anymetal::metal_types {

/// In the order of DataType. Vectors of 2, 3 and 4 follow each, and then any matrices.
inline constexpr std::array kScalarTypes = {
    MTL::DataTypeBool,   MTL::DataTypeChar, MTL::DataTypeUChar,  MTL::DataTypeShort,
    MTL::DataTypeUShort, MTL::DataTypeInt,  MTL::DataTypeUInt,   MTL::DataTypeLong,
    MTL::DataTypeULong,  MTL::DataTypeHalf, MTL::DataTypeBFloat, MTL::DataTypeFloat};

inline MTL::DataType data_type_of(const Type& type) {
  const NS::UInteger scalar = kScalarTypes.at(static_cast<std::size_t>(type.scalar));
  switch (type.kind) {
    case Type::Kind::Scalar:
    case Type::Kind::Vector:
      return type.length <= 4 ? MTL::DataType(scalar + type.length - 1) : MTL::DataTypeNone;
    case Type::Kind::Matrix:
      return type.scalar != DataType::BFloat16
                 ? MTL::DataType(scalar + 4 + 3 * (type.columns - 2) + (type.length - 2))
                 : MTL::DataTypeNone;
    case Type::Kind::Array:
      return MTL::DataTypeArray;
    case Type::Kind::Struct:
      return MTL::DataTypeStruct;
    case Type::Kind::Pointer:
      return MTL::DataTypePointer;
    case Type::Kind::Texture:
      return MTL::DataTypeTexture;
    case Type::Kind::Sampler:
      return MTL::DataTypeSampler;
    case Type::Kind::Void:
      break;
  }
  return MTL::DataTypeNone;
}

}  // namespace anymetal::metal_types
