// Signatures as Metal's reflection objects.
#include <algorithm>
#include <bit>

#include "metal/objects.h"
#include "support/function_table.h"
#include "support/metal_types.h"

namespace anymetal::metal_cpp {

std::size_t size_of(MTL::DataType type) {
  using metal_types::kScalarTypes;
  for (std::size_t i = 0; i < kScalarTypes.size(); ++i) {
    if (type >= kScalarTypes[i] && type < kScalarTypes[i] + 4) {
      return anymetal::size_of(static_cast<DataType>(i)) *
             std::bit_ceil(type - kScalarTypes[i] + 1);
    }
  }
  return 0;
}

}  // namespace anymetal::metal_cpp

namespace NS::detail {

using anymetal::Type;
using anymetal::metal_cpp::array_of;
using anymetal::metal_cpp::string_of;
using anymetal::metal_types::data_type_of;

namespace {

using Kind = anymetal::Parameter::Kind;

MTL::BindingAccess access_of(const anymetal::Parameter& parameter) {
  return parameter.is_writable ? MTL::BindingAccessReadWrite : MTL::BindingAccessReadOnly;
}

MTL::BindingAccess access_of(const anymetal::TextureTraits& texture) {
  using Access = anymetal::TextureTraits::Access;
  return texture.access == Access::Write       ? MTL::BindingAccessWriteOnly
         : texture.access == Access::ReadWrite ? MTL::BindingAccessReadWrite
                                               : MTL::BindingAccessReadOnly;
}

/// Of a texture or sampler parameter.
std::size_t array_length(const anymetal::Parameter& parameter) {
  const bool is_array = parameter.type.kind == Type::Kind::Array;
  return is_array && (parameter.kind == Kind::Texture || parameter.kind == Kind::Sampler)
             ? parameter.type.length
             : 1;
}

bool holds_arguments(const Type& type) {
  return std::ranges::any_of(type.fields, [](const anymetal::Field& field) {
    return field.id || field.type.kind >= Type::Kind::Pointer || holds_arguments(field.type);
  });
}

}  // namespace

SharedPtr<MTL::PointerType> Builder::pointer_type(const anymetal::Parameter& parameter) {
  auto result = TransferPtr(new MTL::PointerType);
  result->elementType_ = data_type_of(parameter.type);
  result->access_ = access_of(parameter);
  result->alignment_ = parameter.type.alignment;
  result->dataSize_ = parameter.type.size;
  result->elementIsArgumentBuffer_ = holds_arguments(parameter.type);
  result->elementStructType_ = struct_type(parameter.type);
  result->elementArrayType_ = array_type(parameter.type);
  return result;
}

SharedPtr<MTL::TextureReferenceType> Builder::texture_type(const Type& type) {
  if (type.kind != Type::Kind::Texture) {
    return nullptr;
  }
  auto result = TransferPtr(new MTL::TextureReferenceType);
  result->textureType_ = static_cast<MTL::TextureType>(type.texture.type);
  result->textureDataType_ = data_type_of({.kind = Type::Kind::Scalar, .scalar = type.scalar});
  result->access_ = access_of(type.texture);
  result->isDepthTexture_ = type.texture.is_depth;
  return result;
}

SharedPtr<MTL::StructType> Builder::struct_type(const Type& type) {
  if (type.kind != Type::Kind::Struct) {
    return nullptr;
  }
  std::vector<SharedPtr<MTL::StructMember>> members;
  for (const anymetal::Field& field : type.fields) {
    const auto& member = members.emplace_back(TransferPtr(new MTL::StructMember));
    member->name_ = string_of(field.name);
    member->offset_ = field.offset;
    member->dataType_ = data_type_of(field.type);
    member->structType_ = struct_type(field.type);
    member->arrayType_ = array_type(field.type);
    member->textureReferenceType_ = texture_type(field.type);
  }
  auto result = TransferPtr(new MTL::StructType);
  result->members_ = array_of(members);
  return result;
}

SharedPtr<MTL::ArrayType> Builder::array_type(const Type& type) {
  if (type.kind != Type::Kind::Array) {
    return nullptr;
  }
  const Type& element = type.fields.at(0).type;
  auto result = TransferPtr(new MTL::ArrayType);
  result->elementType_ = data_type_of(element);
  result->arrayLength_ = type.length;
  result->stride_ = element.size;
  result->elementStructType_ = struct_type(element);
  result->elementArrayType_ = array_type(element);
  result->elementTextureReferenceType_ = texture_type(element);
  return result;
}

SharedPtr<MTL::Binding> Builder::binding(const anymetal::Parameter& parameter, bool used) {
  SharedPtr<MTL::Binding> result;
  MTL::BindingAccess access = access_of(parameter);
  if (parameter.kind == Kind::Texture) {
    const Type& given = parameter.type;
    const auto type =
        texture_type(given.kind == Type::Kind::Array ? given.fields.at(0).type : given);
    const auto texture = TransferPtr(new MTL::TextureBinding);
    texture->textureType_ = type->textureType();
    texture->textureDataType_ = type->textureDataType();
    texture->isDepthTexture_ = type->isDepthTexture();
    texture->arrayLength_ = array_length(parameter);
    access = type->access();
    result = texture;
    result->type_ = MTL::BindingTypeTexture;
  } else if (parameter.kind == Kind::Sampler) {
    result = TransferPtr(new MTL::Binding);
    result->type_ = MTL::BindingTypeSampler;
  } else if (parameter.space == anymetal::AddressSpace::Threadgroup) {
    const auto memory = TransferPtr(new MTL::ThreadgroupBinding);
    memory->threadgroupMemoryAlignment_ = parameter.type.alignment;
    memory->threadgroupMemoryDataSize_ = parameter.type.size;
    result = memory;
    result->type_ = MTL::BindingTypeThreadgroupMemory;
  } else if (parameter.type.kind == Type::Kind::Scalar &&
             anymetal::names_function_table(parameter.type.name)) {
    result = TransferPtr(new MTL::Binding);
    result->type_ = MTL::BindingTypeVisibleFunctionTable;
  } else {
    const auto buffer =
        TransferPtr(new anymetal::metal_cpp::Impl<MTL::BufferBinding>(parameter.type));
    buffer->bufferAlignment_ = parameter.type.alignment;
    buffer->bufferDataSize_ = parameter.type.size;
    buffer->bufferDataType_ = data_type_of(parameter.type);
    buffer->bufferPointerType_ = pointer_type(parameter);
    buffer->bufferStructType_ = buffer->bufferPointerType_->elementStructType_;
    result = buffer;
    result->type_ = MTL::BindingTypeBuffer;
  }
  result->name_ = string_of(parameter.name);
  result->access_ = access;
  result->index_ = parameter.index;
  result->used_ = used;
  return result;
}

SharedPtr<MTL::ComputePipelineReflection> Builder::reflect(const anymetal::Kernel& kernel) {
  std::vector<SharedPtr<MTL::Binding>> bindings;
  std::vector<SharedPtr<MTL::Argument>> arguments;
  for (const anymetal::Parameter& parameter : kernel.signature().parameters) {
    bindings.push_back(binding(parameter, kernel.uses(parameter.name)));
    arguments.emplace_back(TransferPtr(new MTL::Argument))->binding_ = bindings.back();
    arguments.back()->arrayLength_ = array_length(parameter);
  }
  auto result = TransferPtr(new MTL::ComputePipelineReflection);
  result->bindings_ = array_of(bindings);
  result->arguments_ = array_of(arguments);
  return result;
}

SharedPtr<MTL::RenderPipelineReflection> Builder::reflect(
    MTL::RenderPipelineState& state, const anymetal::RenderPipelineDescriptor& pipeline) {
  const auto stage = [](const anymetal::Kernel& function) {
    return function ? reflect(function) : nullptr;
  };
  state.reflection_ = TransferPtr(new MTL::RenderPipelineReflection);
  state.reflection_->vertex_ = stage(pipeline.vertex);
  state.reflection_->fragment_ = stage(pipeline.fragment);
  state.reflection_->tile_ = stage(pipeline.tile);
  return state.reflection_;
}

SharedPtr<MTL::VertexAttribute> Builder::reflect(const anymetal::StageVariable& attribute) {
  auto result = TransferPtr(new MTL::VertexAttribute);
  result->name_ = string_of(attribute.name);
  result->attributeIndex_ = attribute.index;
  result->attributeType_ = data_type_of(attribute.type);
  return result;
}

SharedPtr<MTL::FunctionConstant> Builder::reflect(const anymetal::FunctionConstant& constant) {
  auto result = TransferPtr(new MTL::FunctionConstant);
  result->name_ = string_of(constant.name);
  result->type_ = data_type_of(constant.type);
  result->index_ = constant.index;
  return result;
}

}  // namespace NS::detail

MTL::StructMember* MTL::StructType::memberByName(const NS::String* name) {
  for (NS::UInteger i = 0; i < members()->count(); ++i) {
    if (auto* member = members_->object<StructMember>(i); member->name()->isEqual(name)) {
      return member;
    }
  }
  return nullptr;
}
