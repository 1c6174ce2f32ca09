#pragma once

#include "Metal/detail/counters.hpp"
#include "Metal/detail/pipeline.hpp"
#include "Metal/detail/resources.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum DispatchType : NS::UInteger { DispatchTypeSerial = 0, DispatchTypeConcurrent = 1 };

using BarrierScope = NS::UInteger;
enum : NS::UInteger {
  BarrierScopeBuffers = 1,
  BarrierScopeTextures = 2,
  BarrierScopeRenderTargets = 4
};

using Stages = NS::UInteger;
enum : NS::UInteger { StageDispatch = 1 << 27, StageBlit = 1 << 28, StageAll = NS::IntegerMax };

inline constexpr NS::UInteger AttributeStrideStatic = NS::UIntegerMax;

using IndirectCommandType = NS::UInteger;
enum : NS::UInteger {
  IndirectCommandTypeDraw = 1,
  IndirectCommandTypeDrawIndexed = 2,
  IndirectCommandTypeConcurrentDispatch = 32,
  IndirectCommandTypeConcurrentDispatchThreads = 64,
};

using BlitOption = NS::UInteger;
enum : NS::UInteger {
  BlitOptionNone = 0,
  BlitOptionDepthFromDepthStencil = 1,
  BlitOptionStencilFromDepthStencil = 2,
};

class IndirectRenderCommand;

class ANYMETAL_NS_API Fence : public NS::Referencing<Fence, detail::Labelled> {};

class ANYMETAL_NS_API IndirectCommandBufferDescriptor
    : public NS::Copying<IndirectCommandBufferDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(IndirectCommandType, commandTypes, setCommandTypes, 0)
  ANYMETAL_NS_PROPERTY(bool, inheritPipelineState, setInheritPipelineState, false)
  ANYMETAL_NS_PROPERTY(bool, inheritBuffers, setInheritBuffers, false)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxKernelBufferBindCount, setMaxKernelBufferBindCount, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxKernelThreadgroupMemoryBindCount,
                       setMaxKernelThreadgroupMemoryBindCount, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxVertexBufferBindCount, setMaxVertexBufferBindCount, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxFragmentBufferBindCount, setMaxFragmentBufferBindCount, 0)
};

class ANYMETAL_NS_API IndirectComputeCommand : public NS::Referencing<IndirectComputeCommand> {
 public:
  void setComputePipelineState(const ComputePipelineState* state);
  void setKernelBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index);
  void setKernelBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger /*stride*/,
                       NS::UInteger index) {
    setKernelBuffer(buffer, offset, index);
  }
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index);
  void concurrentDispatchThreadgroups(Size threadgroups, Size threadsPerThreadgroup);
  void concurrentDispatchThreads(Size threads, Size threadsPerThreadgroup);
  /// Makes this command wait for those before it.
  void setBarrier();
  void clearBarrier();
  void reset();
};

/// Commands that are recorded once. Dispatches that inherit no state replay as a plan.
class ANYMETAL_NS_API IndirectCommandBuffer
    : public NS::Referencing<IndirectCommandBuffer, Resource> {
 public:
  NS::UInteger size() const;
  /// For a kernel that encodes draws into it. The host may then encode none.
  ResourceID gpuResourceID() const;
  IndirectComputeCommand* indirectComputeCommand(NS::UInteger index);
  IndirectRenderCommand* indirectRenderCommand(NS::UInteger index);
  void reset(NS::Range range);
};

/// Every call is validated; docs/validation.md tells what comes of a mistake.
class ANYMETAL_NS_API CommandEncoder : public NS::Referencing<CommandEncoder, detail::Labelled> {
 public:
  void endEncoding();
  void updateFence(const Fence* fence);
  void waitForFence(const Fence* fence);
  /// Counts for all stages.
  void barrierAfterQueueStages(Stages after, Stages before);
  /// Stops the program, as on Apple silicon, which samples only at the ends of a pass.
  void sampleCountersInBuffer(const CounterSampleBuffer* samples, NS::UInteger index, bool barrier);

  void insertDebugSignpost(const NS::String* text);
  void pushDebugGroup(const NS::String* /*name*/) {}
  void popDebugGroup() {}
};

class ANYMETAL_NS_API ComputeCommandEncoder
    : public NS::Referencing<ComputeCommandEncoder, CommandEncoder> {
 public:
  DispatchType dispatchType() const;

  void setComputePipelineState(const ComputePipelineState* state);
  void setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index);
  void setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[], NS::Range range);
  void setBufferOffset(NS::UInteger offset, NS::UInteger index);
  void setBytes(const void* bytes, NS::UInteger length, NS::UInteger index);
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index);
  void setVisibleFunctionTable(const VisibleFunctionTable* table, NS::UInteger bufferIndex);
  void setVisibleFunctionTables(const VisibleFunctionTable* const tables[], NS::Range range);
  void setTexture(const Texture* texture, NS::UInteger index) { setTextures(&texture, {index, 1}); }
  void setTextures(const Texture* const textures[], NS::Range range);
  void setSamplerState(const SamplerState* sampler, NS::UInteger index) {
    setSamplerStates(&sampler, {index, 1});
  }
  void setSamplerState(const SamplerState* sampler, float lodMin, float lodMax,
                       NS::UInteger index) {
    setSamplerStates(&sampler, &lodMin, &lodMax, {index, 1});
  }
  void setSamplerStates(const SamplerState* const samplers[], NS::Range range) {
    setSamplerStates(samplers, nullptr, nullptr, range);
  }
  void setSamplerStates(const SamplerState* const samplers[], const float lodMins[],
                        const float lodMaxes[], NS::Range range);

  /// A stride is for `[[stage_in]]` parameters, which kernels here cannot have.
  void setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger /*stride*/,
                 NS::UInteger index) {
    setBuffer(buffer, offset, index);
  }
  void setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[],
                  const NS::UInteger /*strides*/[], NS::Range range) {
    setBuffers(buffers, offsets, range);
  }
  void setBufferOffset(NS::UInteger offset, NS::UInteger /*stride*/, NS::UInteger index) {
    setBufferOffset(offset, index);
  }
  void setBytes(const void* bytes, NS::UInteger length, NS::UInteger /*stride*/,
                NS::UInteger index) {
    setBytes(bytes, length, index);
  }

  void dispatchThreads(Size threads, Size threadsPerThreadgroup);
  void dispatchThreadgroups(Size threadgroups, Size threadsPerThreadgroup);
  void dispatchThreadgroups(const Buffer* counts, NS::UInteger offset, Size threadsPerThreadgroup);
  void executeCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range);
  /// The buffer holds an IndirectCommandBufferExecutionRange, which is read when this runs.
  void executeCommandsInBuffer(const IndirectCommandBuffer* commands, const Buffer* range,
                               NS::UInteger offset);

  void useResource(const Resource* resource, ResourceUsage usage) {
    useResources(&resource, 1, usage);
  }
  void useResources(const Resource* const resources[], NS::UInteger count, ResourceUsage usage);
  void useHeap(const Heap* heap) { useHeaps(&heap, 1); }
  void useHeaps(const Heap* const heaps[], NS::UInteger count);

  void memoryBarrier(BarrierScope scope);
  void memoryBarrier(const Resource* const /*resources*/[], NS::UInteger /*count*/) {
    memoryBarrier(BarrierScopeBuffers);
  }
};

class ANYMETAL_NS_API BlitCommandEncoder
    : public NS::Referencing<BlitCommandEncoder, CommandEncoder> {
 public:
  void copyFromBuffer(const Buffer* from, NS::UInteger fromOffset, const Buffer* to,
                      NS::UInteger toOffset, NS::UInteger length);
  void fillBuffer(const Buffer* buffer, NS::Range range, std::uint8_t value);
  void synchronizeResource(const Resource* resource);
  void resolveCounters(const CounterSampleBuffer* samples, NS::Range range, const Buffer* to,
                       NS::UInteger offset);

  void copyFromBuffer(const Buffer* from, NS::UInteger offset, NS::UInteger bytesPerRow,
                      NS::UInteger bytesPerImage, Size size, const Texture* to, NS::UInteger slice,
                      NS::UInteger level, Origin origin, BlitOption options = BlitOptionNone);
  void copyFromTexture(const Texture* from, NS::UInteger slice, NS::UInteger level, Origin origin,
                       Size size, const Buffer* to, NS::UInteger offset, NS::UInteger bytesPerRow,
                       NS::UInteger bytesPerImage, BlitOption options = BlitOptionNone);
  void copyFromTexture(const Texture* from, NS::UInteger fromSlice, NS::UInteger fromLevel,
                       Origin fromOrigin, Size size, const Texture* to, NS::UInteger toSlice,
                       NS::UInteger toLevel, Origin toOrigin);
  void copyFromTexture(const Texture* from, NS::UInteger fromSlice, NS::UInteger fromLevel,
                       const Texture* to, NS::UInteger toSlice, NS::UInteger toLevel,
                       NS::UInteger sliceCount, NS::UInteger levelCount);
  /// Each level that has the size of one of the other's, in the slices that both have.
  void copyFromTexture(const Texture* from, const Texture* to);
  void generateMipmaps(const Texture* texture);
  void synchronizeTexture(const Texture* texture, NS::UInteger slice, NS::UInteger level);
  /// Texels have one layout for the host and the device.
  void optimizeContentsForGPUAccess(const Texture* /*texture*/, NS::UInteger /*slice*/ = 0,
                                    NS::UInteger /*level*/ = 0) {}
  void optimizeContentsForCPUAccess(const Texture* /*texture*/, NS::UInteger /*slice*/ = 0,
                                    NS::UInteger /*level*/ = 0) {}

  /// On the host's commands these take effect as they are encoded, which is also when
  /// `executeCommandsInBuffer` reads those.
  void resetCommandsInBuffer(const IndirectCommandBuffer* commands, NS::Range range);
  void copyIndirectCommandBuffer(const IndirectCommandBuffer* from, NS::Range range,
                                 const IndirectCommandBuffer* to, NS::UInteger index);
  void optimizeIndirectCommandBuffer(const IndirectCommandBuffer* /*commands*/,
                                     NS::Range /*range*/) {}
};

}  // namespace MTL
