#pragma once

#include "Metal/detail/descriptor_array.hpp"
#include "Metal/detail/function_tables.hpp"
#include "Metal/detail/library.hpp"
#include "Metal/detail/reflection.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

using PipelineOption = NS::UInteger;
enum : NS::UInteger {
  PipelineOptionNone = 0,
  PipelineOptionArgumentInfo = 1,
  PipelineOptionBindingInfo = 1,
  PipelineOptionBufferTypeInfo = 2,
  PipelineOptionFailOnBinaryArchiveMiss = 4,
};

enum Mutability : NS::UInteger {
  MutabilityDefault = 0,
  MutabilityMutable = 1,
  MutabilityImmutable = 2
};

enum ShaderValidation : NS::Integer {
  ShaderValidationDefault = 0,
  ShaderValidationEnabled = 1,
  ShaderValidationDisabled = 2
};

enum BinaryArchiveError : NS::UInteger {
  BinaryArchiveErrorNone = 0,
  BinaryArchiveErrorInvalidFile = 1,
  BinaryArchiveErrorUnexpectedElement = 2,
  BinaryArchiveErrorCompilationFailure = 3,
  BinaryArchiveErrorInternalError = 4,
};

inline NS::String* const BinaryArchiveDomain = MTLSTR("MTLBinaryArchiveDomain");

/// A hint, which the compiler here does without.
class ANYMETAL_NS_API PipelineBufferDescriptor : public NS::Copying<PipelineBufferDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(Mutability, mutability, setMutability, MutabilityDefault)
};

class ANYMETAL_NS_API PipelineBufferDescriptorArray
    : public NS::Copying<PipelineBufferDescriptorArray,
                         detail::DescriptorArray<PipelineBufferDescriptor, 31>> {};

/// All are compiled with the kernel. The private ones have no handles.
class ANYMETAL_NS_API LinkedFunctions : public NS::Copying<LinkedFunctions> {
 public:
  static LinkedFunctions* linkedFunctions() { return alloc()->autorelease(); }

  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, functions, setFunctions)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, privateFunctions, setPrivateFunctions)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, binaryFunctions, setBinaryFunctions)
  /// A hint, which the compiler here does without.
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Dictionary, groups, setGroups)
};

class ANYMETAL_NS_API ComputePipelineDescriptor : public NS::Copying<ComputePipelineDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_OBJECT_PROPERTY(Function, computeFunction, setComputeFunction)
  ANYMETAL_NS_OBJECT_PROPERTY(LinkedFunctions, linkedFunctions, setLinkedFunctions)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxTotalThreadsPerThreadgroup,
                       setMaxTotalThreadsPerThreadgroup, 0)
  ANYMETAL_NS_PROPERTY(bool, threadGroupSizeIsMultipleOfThreadExecutionWidth,
                       setThreadGroupSizeIsMultipleOfThreadExecutionWidth, false)
  ANYMETAL_NS_PROPERTY(bool, supportIndirectCommandBuffers, setSupportIndirectCommandBuffers, false)
  /// Zeros allow any.
  ANYMETAL_NS_PROPERTY(Size, requiredThreadsPerThreadgroup, setRequiredThreadsPerThreadgroup, 0, 0,
                       0)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, binaryArchives, setBinaryArchives)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxCallStackDepth, setMaxCallStackDepth, 1)
  ANYMETAL_NS_PROPERTY(bool, supportAddingBinaryFunctions, setSupportAddingBinaryFunctions, false)
  /// The device decides instead: `sanitize` checks every kernel, and the others check none.
  ANYMETAL_NS_PROPERTY(ShaderValidation, shaderValidation, setShaderValidation,
                       ShaderValidationDefault)

  PipelineBufferDescriptorArray* buffers() const {
    return NS::detail::send(this, [](auto& self) { return self.buffers_.get(); });
  }
  void reset();

 private:
  detail::Part<PipelineBufferDescriptorArray> buffers_;
};

class ANYMETAL_NS_API ComputePipelineState
    : public NS::Referencing<ComputePipelineState, detail::Labelled> {
 public:
  NS::UInteger maxTotalThreadsPerThreadgroup() const;
  ANYMETAL_NS_READ_ONLY(Size, requiredThreadsPerThreadgroup)
  NS::UInteger threadExecutionWidth() const;
  NS::UInteger staticThreadgroupMemoryLength() const;
  bool supportIndirectCommandBuffers() const;
  ShaderValidation shaderValidation() const;
  ResourceID gpuResourceID() const { return {reinterpret_cast<std::uintptr_t>(this)}; }
  /// Null unless its options asked for it.
  ANYMETAL_NS_READ_ONLY_OBJECT(ComputePipelineReflection, reflection)

  /// Null unless the function is linked.
  FunctionHandle* functionHandle(const Function* function);
  VisibleFunctionTable* newVisibleFunctionTable(const VisibleFunctionTableDescriptor* descriptor);
  /// One with these functions too, if this one's descriptor had `supportAddingBinaryFunctions`.
  ComputePipelineState* newComputePipelineState(const NS::Array* functions, NS::Error** error);

 private:
  friend class Device;
};

class ANYMETAL_NS_API BinaryArchiveDescriptor : public NS::Copying<BinaryArchiveDescriptor> {
 public:
  /// Null for an empty archive.
  ANYMETAL_NS_OBJECT_PROPERTY(NS::URL, url, setUrl)
};

/// Its file has the machine code that its kernels' dispatches had built when it was written.
class ANYMETAL_NS_API BinaryArchive : public NS::Referencing<BinaryArchive, detail::Labelled> {
 public:
  bool addComputePipelineFunctions(const ComputePipelineDescriptor* descriptor, NS::Error** error);
  bool addFunction(const FunctionDescriptor* descriptor, const Library* library, NS::Error** error);
  bool serializeToURL(const NS::URL* url, NS::Error** error);
};

}  // namespace MTL
