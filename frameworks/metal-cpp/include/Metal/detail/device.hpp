#pragma once

#include "Metal/detail/commands.hpp"
#include "Metal/detail/counters.hpp"
#include "Metal/detail/io.hpp"
#include "Metal/detail/library.hpp"
#include "Metal/detail/pipeline.hpp"
#include "Metal/detail/reflection.hpp"
#include "Metal/detail/resources.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum GPUFamily : NS::Integer {
  GPUFamilyApple1 = 1001,
  GPUFamilyApple2,
  GPUFamilyApple3,
  GPUFamilyApple4,
  GPUFamilyApple5,
  GPUFamilyApple6,
  GPUFamilyApple7,
  GPUFamilyApple8,
  GPUFamilyApple9,
  GPUFamilyApple10,
  GPUFamilyMac1 = 2001,
  GPUFamilyMac2,
  GPUFamilyCommon1 = 3001,
  GPUFamilyCommon2,
  GPUFamilyCommon3,
  GPUFamilyMacCatalyst1 = 4001,
  GPUFamilyMacCatalyst2,
  GPUFamilyMetal3 = 5001,
  GPUFamilyMetal4,
};

enum DeviceLocation : NS::UInteger {
  DeviceLocationBuiltIn = 0,
  DeviceLocationSlot = 1,
  DeviceLocationExternal = 2,
  DeviceLocationUnspecified = NS::UIntegerMax,
};

enum ArgumentBuffersTier : NS::UInteger { ArgumentBuffersTier1 = 0, ArgumentBuffersTier2 = 1 };

enum ReadWriteTextureTier : NS::UInteger {
  ReadWriteTextureTierNone = 0,
  ReadWriteTextureTier1 = 1,
  ReadWriteTextureTier2 = 2,
};

enum FeatureSet : NS::UInteger {
  FeatureSet_macOS_GPUFamily1_v1 = 10000,
  FeatureSet_macOS_GPUFamily1_v2 = 10001,
  FeatureSet_macOS_ReadWriteTextureTier2 = 10002,
  FeatureSet_macOS_GPUFamily1_v3 = 10003,
  FeatureSet_macOS_GPUFamily1_v4 = 10004,
  FeatureSet_macOS_GPUFamily2_v1 = 10005,
  FeatureSet_OSX_GPUFamily1_v1 = FeatureSet_macOS_GPUFamily1_v1,
  FeatureSet_OSX_GPUFamily1_v2 = FeatureSet_macOS_GPUFamily1_v2,
};

using DeviceNotificationName = NS::String*;
inline NS::String* const DeviceWasAddedNotification = MTLSTR("MTLDeviceWasAdded");
inline NS::String* const DeviceRemovalRequestedNotification = MTLSTR("MTLDeviceRemovalRequested");
inline NS::String* const DeviceWasRemovedNotification = MTLSTR("MTLDeviceWasRemoved");

using DeviceNotificationHandlerFunction = std::function<void(Device*, DeviceNotificationName)>;
using NewLibraryCompletionHandlerFunction = std::function<void(Library*, NS::Error*)>;
using NewComputePipelineStateCompletionHandlerFunction =
    std::function<void(ComputePipelineState*, NS::Error*)>;
using NewComputePipelineStateWithReflectionCompletionHandlerFunction =
    std::function<void(ComputePipelineState*, ComputePipelineReflection*, NS::Error*)>;
using NewRenderPipelineStateCompletionHandlerFunction =
    std::function<void(RenderPipelineState*, NS::Error*)>;
using NewRenderPipelineStateWithReflectionCompletionHandlerFunction =
    std::function<void(RenderPipelineState*, RenderPipelineReflection*, NS::Error*)>;

class ANYMETAL_NS_API Architecture : public NS::Referencing<Architecture> {
 public:
  /// Programs choose kernels by its ending, so it ends as the posed chip's does.
  ANYMETAL_NS_READ_ONLY_OBJECT(NS::String, name)

 private:
  friend struct NS::detail::Builder;
};

/// It poses as the chip that `$ANYMETAL_GPU` names.
class ANYMETAL_NS_API Device : public NS::Referencing<Device> {
 public:
  NS::String* name() const;
  Architecture* architecture() const;
  std::uint64_t registryID() const { return NS::detail::answer(this, 1); }
  bool supportsFamily(GPUFamily family);
  bool supportsFeatureSet(FeatureSet set);
  bool supportsDynamicLibraries() const { return false; }
  bool supportsRenderDynamicLibraries() const { return false; }
  bool supportsFunctionPointers() const { return false; }
  bool supportsFunctionPointersFromRender() const { return false; }
  bool supportsRaytracing() const { return false; }
  bool supportsRaytracingFromRender() const { return false; }
  bool supportsPrimitiveMotionBlur() const { return false; }
  bool supports32BitFloatFiltering() const { return NS::detail::answer(this, true); }
  bool supports32BitMSAA() const { return NS::detail::answer(this, true); }
  bool supportsBCTextureCompression() const { return NS::detail::answer(this, true); }
  bool supportsPullModelInterpolation() const { return false; }
  bool supportsQueryTextureLOD() const { return NS::detail::answer(this, true); }
  bool supportsShaderBarycentricCoordinates() const { return NS::detail::answer(this, true); }
  bool areBarycentricCoordsSupported() const { return supportsShaderBarycentricCoordinates(); }
  bool barycentricCoordsSupported() const { return supportsShaderBarycentricCoordinates(); }
  bool isDepth24Stencil8PixelFormatSupported() const { return false; }
  bool depth24Stencil8PixelFormatSupported() const { return false; }
  bool areProgrammableSamplePositionsSupported() const { return NS::detail::answer(this, true); }
  bool programmableSamplePositionsSupported() const { return NS::detail::answer(this, true); }
  bool areRasterOrderGroupsSupported() const { return NS::detail::answer(this, true); }
  bool rasterOrderGroupsSupported() const { return NS::detail::answer(this, true); }
  bool supportsRasterizationRateMap(NS::UInteger /*layers*/) { return false; }
  bool supportsVertexAmplificationCount(NS::UInteger count) {
    return NS::detail::answer(this, count == 1);
  }
  bool supportsTextureSampleCount(NS::UInteger count);
  ReadWriteTextureTier readWriteTextureSupport() const {
    return NS::detail::answer(this, ReadWriteTextureTier2);
  }
  NS::UInteger maxArgumentBufferSamplerCount() const { return NS::detail::answer(this, 1024); }
  ArgumentBuffersTier argumentBuffersSupport() const {
    return NS::detail::answer(this, ArgumentBuffersTier2);
  }
  bool hasUnifiedMemory() const;
  DeviceLocation location() const {
    return NS::detail::answer(this,
                              hasUnifiedMemory() ? DeviceLocationBuiltIn : DeviceLocationSlot);
  }
  NS::UInteger locationNumber() const { return 0; }
  bool lowPower() const { return false; }
  bool isLowPower() const { return false; }
  bool headless() const { return NS::detail::answer(this, true); }
  bool isHeadless() const { return NS::detail::answer(this, true); }
  bool removable() const { return false; }
  bool isRemovable() const { return false; }
  std::uint64_t maxTransferRate() const { return 0; }
  std::uint64_t peerGroupID() const { return 0; }
  std::uint32_t peerIndex() const { return 0; }
  std::uint32_t peerCount() const { return 0; }

  Size maxThreadsPerThreadgroup() const;
  NS::UInteger maxThreadgroupMemoryLength() const;
  NS::UInteger maxBufferLength() const { return recommendedMaxWorkingSetSize(); }
  std::uint64_t recommendedMaxWorkingSetSize() const;
  /// The lengths of the heaps, and of the resources outside them, that are not yet released.
  NS::UInteger currentAllocatedSize() const;

  /// These give null when the memory cannot be had, and for a length of 0.
  Buffer* newBuffer(NS::UInteger length, ResourceOptions options);
  Buffer* newBuffer(const void* bytes, NS::UInteger length, ResourceOptions options);
  /// Without a copy. Metal documents that the memory must start on a page, but programs pass any.
  Buffer* newBuffer(const void* memory, NS::UInteger length, ResourceOptions options,
                    const std::function<void(void*, NS::UInteger)>& deallocator);
#ifdef __BLOCKS__
  template <class Length>
  Buffer* newBuffer(const void* memory, NS::UInteger length, ResourceOptions options,
                    void (^deallocator)(void*, Length)) {
    return newBuffer(memory, length, options, detail::hold(deallocator));
  }
#endif
  Heap* newHeap(const HeapDescriptor* descriptor);
  SizeAndAlign heapBufferSizeAndAlign(NS::UInteger length, ResourceOptions options);
  ResidencySet* newResidencySet(const ResidencySetDescriptor* descriptor, NS::Error** error);
  /// From ArgumentDescriptor objects, in the order of their indices.
  ArgumentEncoder* newArgumentEncoder(const NS::Array* arguments);
  ArgumentEncoder* newArgumentEncoder(const BufferBinding* binding);

  /// These give null, with the reason printed, for a descriptor that Metal refuses.
  Texture* newTexture(const TextureDescriptor* descriptor);
  SamplerState* newSamplerState(const SamplerDescriptor* descriptor);
  DepthStencilState* newDepthStencilState(const DepthStencilDescriptor* descriptor);
  SizeAndAlign heapTextureSizeAndAlign(const TextureDescriptor* descriptor);
  NS::UInteger minimumLinearTextureAlignmentForPixelFormat(PixelFormat format);
  NS::UInteger minimumTextureBufferAlignmentForPixelFormat(PixelFormat format) {
    return minimumLinearTextureAlignmentForPixelFormat(format);
  }

  /// `default.metallib` in the program's folder, or else in the working directory.
  Library* newDefaultLibrary();
  Library* newDefaultLibrary(const NS::Bundle* bundle, NS::Error** error);
  Library* newLibrary(const NS::String* path, NS::Error** error);
  Library* newLibrary(const NS::URL* url, NS::Error** error);
  /// From the bytes of a `.metallib`.
  Library* newLibrary(const NS::Data* data, NS::Error** error);
  Library* newLibrary(const dispatch_data_s* data, NS::Error** error) {
    return newLibrary(reinterpret_cast<const NS::Data*>(data), error);
  }
  Library* newLibrary(const NS::String* source, const CompileOptions* options, NS::Error** error);

  ComputePipelineState* newComputePipelineState(const Function* function, NS::Error** error) {
    return newComputePipelineState(function, PipelineOptionNone, nullptr, error);
  }
  ComputePipelineState* newComputePipelineState(
      const Function* function, PipelineOption options,
      const AutoreleasedComputePipelineReflection* reflection, NS::Error** error);
  ComputePipelineState* newComputePipelineState(
      const ComputePipelineDescriptor* descriptor, PipelineOption options,
      const AutoreleasedComputePipelineReflection* reflection, NS::Error** error);

  RenderPipelineState* newRenderPipelineState(const RenderPipelineDescriptor* descriptor,
                                              NS::Error** error) {
    return newRenderPipelineState(descriptor, PipelineOptionNone, nullptr, error);
  }
  RenderPipelineState* newRenderPipelineState(
      const RenderPipelineDescriptor* descriptor, PipelineOption options,
      const AutoreleasedRenderPipelineReflection* reflection, NS::Error** error);
  RenderPipelineState* newRenderPipelineState(
      const TileRenderPipelineDescriptor* descriptor, PipelineOption options,
      const AutoreleasedRenderPipelineReflection* reflection, NS::Error** error);

  BinaryArchive* newBinaryArchive(const BinaryArchiveDescriptor* descriptor, NS::Error** error);

  /// These return at once, and call the handler on another thread. It must retain what it keeps.
  void newLibrary(const NS::String* source, const CompileOptions* options,
                  const detail::Handler<Library*, NS::Error*>& handler);
  void newComputePipelineState(const Function* function,
                               const detail::Handler<ComputePipelineState*, NS::Error*>& handler);
  void newComputePipelineState(
      const Function* function, PipelineOption options,
      const detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>&
          handler);
  void newComputePipelineState(
      const ComputePipelineDescriptor* descriptor, PipelineOption options,
      const detail::Handler<ComputePipelineState*, ComputePipelineReflection*, NS::Error*>&
          handler);
  void newRenderPipelineState(const RenderPipelineDescriptor* descriptor,
                              const detail::Handler<RenderPipelineState*, NS::Error*>& handler);
  void newRenderPipelineState(
      const RenderPipelineDescriptor* descriptor, PipelineOption options,
      const detail::Handler<RenderPipelineState*, RenderPipelineReflection*, NS::Error*>& handler);
  void newRenderPipelineState(
      const TileRenderPipelineDescriptor* descriptor, PipelineOption options,
      const detail::Handler<RenderPipelineState*, RenderPipelineReflection*, NS::Error*>& handler);
  NS::UInteger maximumConcurrentCompilationTaskCount() const;
  /// They use every processor either way.
  ANYMETAL_NS_PROPERTY(bool, shouldMaximizeConcurrentCompilation,
                       setShouldMaximizeConcurrentCompilation, false)

  CommandQueue* newCommandQueue(NS::UInteger maxCommandBufferCount = 64);
  CommandQueue* newCommandQueue(const CommandQueueDescriptor* descriptor);
  LogState* newLogState(const LogStateDescriptor* descriptor, NS::Error** error);
  IndirectCommandBuffer* newIndirectCommandBuffer(const IndirectCommandBufferDescriptor* descriptor,
                                                  NS::UInteger count, ResourceOptions options);
  Fence* newFence();
  Event* newEvent() { return newSharedEvent(); }
  SharedEvent* newSharedEvent();
  SharedEvent* newSharedEvent(const SharedEventHandle* handle);

  NS::Array* counterSets() const;
  bool supportsCounterSampling(CounterSamplingPoint point) {
    return NS::detail::answer(this, point == CounterSamplingPointAtStageBoundary);
  }
  CounterSampleBuffer* newCounterSampleBuffer(const CounterSampleBufferDescriptor* descriptor,
                                              NS::Error** error);
  void sampleTimestamps(Timestamp* cpu, Timestamp* gpu);
  std::uint64_t queryTimestampFrequency() { return NS::detail::answer(this, std::nano::den); }

  IOCommandQueue* newIOCommandQueue(const IOCommandQueueDescriptor* descriptor, NS::Error** error);
  IOFileHandle* newIOFileHandle(const NS::URL* url, NS::Error** error);
  /// Refused: Apple does not publish the format of these files.
  IOFileHandle* newIOFileHandle(const NS::URL* url, IOCompressionMethod method, NS::Error** error);
  IOFileHandle* newIOHandle(const NS::URL* url, NS::Error** error) {
    return newIOFileHandle(url, error);
  }
  IOFileHandle* newIOHandle(const NS::URL* url, IOCompressionMethod method, NS::Error** error) {
    return newIOFileHandle(url, method, error);
  }
};

// Apple's metal-cpp defines functions of these names in the program, which would replace ours.
inline namespace implementation {

/// The device that `$ANYMETAL_DEVICE` names, else the fastest. Null, with the reason printed, if it
/// cannot be opened.
ANYMETAL_NS_API Device* CreateSystemDefaultDevice();

/// An array of that one device.
ANYMETAL_NS_API NS::Array* CopyAllDevices();

/// No device comes or goes, so the handler is never called. The caller owns the observer.
ANYMETAL_NS_API NS::Array* CopyAllDevicesWithObserver(
    NS::Object** observer, const detail::Handler<Device*, NS::String*>& handler);
ANYMETAL_NS_API void RemoveDeviceObserver(const NS::Object* observer);

}  // namespace implementation
}  // namespace MTL
