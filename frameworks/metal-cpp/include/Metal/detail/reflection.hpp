#pragma once

#include "Metal/detail/texture.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum BindingType : NS::Integer {
  BindingTypeBuffer = 0,
  BindingTypeThreadgroupMemory = 1,
  BindingTypeTexture = 2,
  BindingTypeSampler = 3,
  BindingTypeVisibleFunctionTable = 24
};

enum ArgumentType : NS::UInteger {
  ArgumentTypeBuffer = 0,
  ArgumentTypeThreadgroupMemory = 1,
  ArgumentTypeTexture = 2,
  ArgumentTypeSampler = 3,
  ArgumentTypeVisibleFunctionTable = 24
};

enum BindingAccess : NS::UInteger {
  BindingAccessReadOnly = 0,
  BindingAccessReadWrite = 1,
  BindingAccessWriteOnly = 2,
  ArgumentAccessReadOnly = 0,
  ArgumentAccessReadWrite = 1,
  ArgumentAccessWriteOnly = 2,
};

/// A member of an argument buffer that no kernel describes: a resource, a scalar or a vector.
class ANYMETAL_NS_API ArgumentDescriptor : public NS::Copying<ArgumentDescriptor> {
 public:
  static ArgumentDescriptor* argumentDescriptor() { return alloc()->autorelease(); }

  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeNone)
  ANYMETAL_NS_PROPERTY(NS::UInteger, index, setIndex, 0)
  /// 0 unless it is an array.
  ANYMETAL_NS_PROPERTY(NS::UInteger, arrayLength, setArrayLength, 0)
  ANYMETAL_NS_PROPERTY(BindingAccess, access, setAccess, BindingAccessReadOnly)
  ANYMETAL_NS_PROPERTY(NS::UInteger, constantBlockAlignment, setConstantBlockAlignment, 0)
  ANYMETAL_NS_PROPERTY(TextureType, textureType, setTextureType, TextureType2D)
};

class ANYMETAL_NS_API TextureReferenceType : public NS::Referencing<TextureReferenceType> {
 public:
  ANYMETAL_NS_READ_ONLY(TextureType, textureType)
  ANYMETAL_NS_READ_ONLY(DataType, textureDataType)
  ANYMETAL_NS_READ_ONLY(BindingAccess, access)
  ANYMETAL_NS_READ_ONLY(bool, isDepthTexture)
  DataType dataType() const { return NS::detail::answer(this, DataTypeTexture); }

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API StructType : public NS::Referencing<StructType> {
 public:
  /// Of StructMember objects.
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::Array, members)
  DataType dataType() const { return NS::detail::answer(this, DataTypeStruct); }
  class StructMember* memberByName(const NS::String* name);

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API ArrayType : public NS::Referencing<ArrayType> {
 public:
  ANYMETAL_NS_READ_ONLY(DataType, elementType)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, arrayLength)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, stride)
  ANYMETAL_NS_READ_ONLY_OBJECT(StructType, elementStructType)
  ANYMETAL_NS_READ_ONLY_OBJECT(ArrayType, elementArrayType)
  ANYMETAL_NS_READ_ONLY_OBJECT(TextureReferenceType, elementTextureReferenceType)
  DataType dataType() const { return NS::detail::answer(this, DataTypeArray); }

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API StructMember : public NS::Referencing<StructMember> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::String, name)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, offset)
  ANYMETAL_NS_READ_ONLY(DataType, dataType)
  ANYMETAL_NS_READ_ONLY_OBJECT(StructType, structType)
  ANYMETAL_NS_READ_ONLY_OBJECT(ArrayType, arrayType)
  ANYMETAL_NS_READ_ONLY_OBJECT(TextureReferenceType, textureReferenceType)

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API PointerType : public NS::Referencing<PointerType> {
 public:
  ANYMETAL_NS_READ_ONLY(DataType, elementType)
  ANYMETAL_NS_READ_ONLY(BindingAccess, access)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, alignment)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, dataSize)
  /// Whether what it points to has pointers or ids in it.
  ANYMETAL_NS_READ_ONLY(bool, elementIsArgumentBuffer)
  ANYMETAL_NS_READ_ONLY_OBJECT(StructType, elementStructType)
  ANYMETAL_NS_READ_ONLY_OBJECT(ArrayType, elementArrayType)
  DataType dataType() const { return NS::detail::answer(this, DataTypePointer); }

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API Binding : public NS::Referencing<Binding> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::String, name)
  ANYMETAL_NS_READ_ONLY(BindingType, type)
  ANYMETAL_NS_READ_ONLY(BindingAccess, access)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, index)
  ANYMETAL_NS_READ_ONLY(bool, used)
  bool isUsed() const { return used(); }
  bool argument() const { return NS::detail::answer(this, true); }
  bool isArgument() const { return NS::detail::answer(this, true); }

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API BufferBinding : public NS::Referencing<BufferBinding, Binding> {
 public:
  ANYMETAL_NS_READ_ONLY(NS::UInteger, bufferAlignment)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, bufferDataSize)
  ANYMETAL_NS_READ_ONLY(DataType, bufferDataType)
  ANYMETAL_NS_READ_ONLY_OBJECT(StructType, bufferStructType)
  ANYMETAL_NS_READ_ONLY_OBJECT(PointerType, bufferPointerType)

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API ThreadgroupBinding : public NS::Referencing<ThreadgroupBinding, Binding> {
 public:
  ANYMETAL_NS_READ_ONLY(NS::UInteger, threadgroupMemoryAlignment)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, threadgroupMemoryDataSize)

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API TextureBinding : public NS::Referencing<TextureBinding, Binding> {
 public:
  ANYMETAL_NS_READ_ONLY(TextureType, textureType)
  ANYMETAL_NS_READ_ONLY(DataType, textureDataType)
  ANYMETAL_NS_READ_ONLY(bool, isDepthTexture)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, arrayLength)
  bool depthTexture() const { return isDepthTexture(); }

 private:
  friend struct NS::detail::Builder;
};

/// A binding as older programs ask for it.
class ANYMETAL_NS_API Argument : public NS::Referencing<Argument> {
 public:
  NS::String* name() const { return binding()->name(); }
  ArgumentType type() const { return ArgumentType(binding()->type()); }
  BindingAccess access() const { return binding()->access(); }
  NS::UInteger index() const { return binding()->index(); }
  bool active() const { return binding()->used(); }
  bool isActive() const { return active(); }
  TextureType textureType() const { return texture()->textureType(); }
  DataType textureDataType() const { return texture()->textureDataType(); }
  bool isDepthTexture() const { return texture()->isDepthTexture(); }
  NS::UInteger bufferAlignment() const { return buffer()->bufferAlignment(); }
  NS::UInteger bufferDataSize() const { return buffer()->bufferDataSize(); }
  DataType bufferDataType() const { return buffer()->bufferDataType(); }
  StructType* bufferStructType() const { return buffer()->bufferStructType(); }
  PointerType* bufferPointerType() const { return buffer()->bufferPointerType(); }
  NS::UInteger threadgroupMemoryAlignment() const { return memory()->threadgroupMemoryAlignment(); }
  NS::UInteger threadgroupMemoryDataSize() const { return memory()->threadgroupMemoryDataSize(); }

 private:
  friend struct NS::detail::Builder;

  Binding* binding() const {
    return NS::detail::send(this, [](auto& self) { return self.binding_.get(); });
  }
  BufferBinding* buffer() const {
    return NS::detail::maybe_nil(
        type() == ArgumentTypeBuffer ? static_cast<BufferBinding*>(binding()) : nullptr);
  }
  TextureBinding* texture() const {
    return NS::detail::maybe_nil(
        type() == ArgumentTypeTexture ? static_cast<TextureBinding*>(binding()) : nullptr);
  }
  ThreadgroupBinding* memory() const {
    return NS::detail::maybe_nil(type() == ArgumentTypeThreadgroupMemory
                                     ? static_cast<ThreadgroupBinding*>(binding())
                                     : nullptr);
  }

  NS::SharedPtr<Binding> binding_;

  ANYMETAL_NS_READ_ONLY(NS::UInteger, arrayLength)
};

class ANYMETAL_NS_API ComputePipelineReflection
    : public NS::Referencing<ComputePipelineReflection> {
 public:
  /// Of Binding objects, in the order of the kernel's parameters.
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::Array, bindings)
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::Array, arguments)

 private:
  friend struct NS::detail::Builder;
};

/// The arrays of a stage that the pipeline lacks are null.
class ANYMETAL_NS_API RenderPipelineReflection : public NS::Referencing<RenderPipelineReflection> {
 public:
  NS::Array* vertexBindings() const { return vertex()->bindings(); }
  NS::Array* fragmentBindings() const { return fragment()->bindings(); }
  NS::Array* tileBindings() const { return tile()->bindings(); }
  NS::Array* vertexArguments() const { return vertex()->arguments(); }
  NS::Array* fragmentArguments() const { return fragment()->arguments(); }
  NS::Array* tileArguments() const { return tile()->arguments(); }

  ANYMETAL_NS_READ_ONLY_OBJECT(ComputePipelineReflection, vertex)
  ANYMETAL_NS_READ_ONLY_OBJECT(ComputePipelineReflection, fragment)
  ANYMETAL_NS_READ_ONLY_OBJECT(ComputePipelineReflection, tile)

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API VertexAttribute : public NS::Referencing<VertexAttribute> {
 public:
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::String, name)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, attributeIndex)
  ANYMETAL_NS_READ_ONLY(DataType, attributeType)
  bool active() const { return NS::detail::answer(this, true); }
  bool isActive() const { return active(); }

 private:
  friend struct NS::detail::Builder;
};

using AutoreleasedComputePipelineReflection = ComputePipelineReflection*;
using AutoreleasedRenderPipelineReflection = RenderPipelineReflection*;

}  // namespace MTL
