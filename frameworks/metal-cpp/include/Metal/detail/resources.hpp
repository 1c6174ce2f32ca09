#pragma once

#include "Metal/detail/types.hpp"

namespace MTL {

enum StorageMode : NS::UInteger {
  StorageModeShared = 0,
  StorageModeManaged = 1,
  StorageModePrivate = 2,
  StorageModeMemoryless = 3,
};

enum CPUCacheMode : NS::UInteger { CPUCacheModeDefaultCache = 0, CPUCacheModeWriteCombined = 1 };

enum HazardTrackingMode : NS::UInteger {
  HazardTrackingModeDefault = 0,
  HazardTrackingModeUntracked = 1,
  HazardTrackingModeTracked = 2,
};

enum PurgeableState : NS::UInteger {
  PurgeableStateKeepCurrent = 1,
  PurgeableStateNonVolatile = 2,
  PurgeableStateVolatile = 3,
  PurgeableStateEmpty = 4,
};

/// The cache, storage and tracking modes, in four bits each.
using ResourceOptions = NS::UInteger;
enum : NS::UInteger {
  ResourceCPUCacheModeDefaultCache = 0,
  ResourceCPUCacheModeWriteCombined = 1,
  ResourceOptionCPUCacheModeDefault = 0,
  ResourceOptionCPUCacheModeWriteCombined = 1,
  ResourceStorageModeShared = 0,
  ResourceStorageModeManaged = 16,
  ResourceStorageModePrivate = 32,
  ResourceStorageModeMemoryless = 48,
  ResourceHazardTrackingModeDefault = 0,
  ResourceHazardTrackingModeUntracked = 256,
  ResourceHazardTrackingModeTracked = 512,
};

using ResourceUsage = NS::UInteger;
enum : NS::UInteger { ResourceUsageRead = 1, ResourceUsageWrite = 2, ResourceUsageSample = 4 };

enum HeapType : NS::Integer { HeapTypeAutomatic = 0, HeapTypePlacement = 1 };

class Heap;
class IndirectCommandBuffer;
class RenderPipelineState;
class SamplerState;
class Texture;
class TextureDescriptor;
class VisibleFunctionTable;

/// Memory that a residency set can hold.
class ANYMETAL_NS_API Allocation : public NS::Referencing<Allocation, detail::Labelled> {
 public:
  ANYMETAL_NS_READ_ONLY(NS::UInteger, allocatedSize)
  ANYMETAL_NS_READ_ONLY(ResourceOptions, resourceOptions)

  CPUCacheMode cpuCacheMode() const { return CPUCacheMode(resourceOptions() & 15); }
  StorageMode storageMode() const { return StorageMode(resourceOptions() >> 4 & 15); }
  HazardTrackingMode hazardTrackingMode() const {
    return HazardTrackingMode(resourceOptions() >> 8 & 15);
  }
  /// Gives the state before. The contents stay, whatever it is.
  PurgeableState setPurgeableState(PurgeableState state);

 private:
  friend struct NS::detail::Builder;
};

class ANYMETAL_NS_API Resource : public NS::Referencing<Resource, Allocation> {
 public:
  Heap* heap() const;
  NS::UInteger heapOffset() const;
  void makeAliasable();
  bool isAliasable();
};

class ANYMETAL_NS_API Buffer : public NS::Referencing<Buffer, Resource> {
 public:
  NS::UInteger length() const;
  /// Null for private storage.
  void* contents();
  void didModifyRange(NS::Range range);
  std::uint64_t gpuAddress() const;
  Texture* newTexture(const TextureDescriptor* descriptor, NS::UInteger offset,
                      NS::UInteger bytesPerRow);

  void addDebugMarker(const NS::String* /*marker*/, NS::Range /*range*/) {}
  void removeAllDebugMarkers() {}
};

// The three modes of a descriptor, alone and as ResourceOptions.
#define ANYMETAL_MTL_RESOURCE_MODES(storage)                                                  \
  ANYMETAL_NS_PROPERTY(StorageMode, storageMode, setStorageMode, storage)                     \
  ANYMETAL_NS_PROPERTY(CPUCacheMode, cpuCacheMode, setCpuCacheMode, CPUCacheModeDefaultCache) \
  ANYMETAL_NS_PROPERTY(HazardTrackingMode, hazardTrackingMode, setHazardTrackingMode,         \
                       HazardTrackingModeDefault)                                             \
  ResourceOptions resourceOptions() const {                                                   \
    return cpuCacheMode() | storageMode() << 4 | hazardTrackingMode() << 8;                   \
  }                                                                                           \
  void setResourceOptions(ResourceOptions options) {                                          \
    setCpuCacheMode(CPUCacheMode(options & 15));                                              \
    setStorageMode(StorageMode(options >> 4 & 15));                                           \
    setHazardTrackingMode(HazardTrackingMode(options >> 8 & 15));                             \
  }

class ANYMETAL_NS_API HeapDescriptor : public NS::Copying<HeapDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(NS::UInteger, size, setSize, 0)
  ANYMETAL_NS_PROPERTY(HeapType, type, setType, HeapTypeAutomatic)
  ANYMETAL_MTL_RESOURCE_MODES(StorageModePrivate)
};

class ANYMETAL_NS_API Heap : public NS::Referencing<Heap, Allocation> {
 public:
  HeapType type() const;
  NS::UInteger size() const { return allocatedSize(); }
  NS::UInteger currentAllocatedSize() const { return allocatedSize(); }
  NS::UInteger usedSize() const;
  NS::UInteger maxAvailableSize(NS::UInteger alignment);

  /// Null when the heap has no room.
  Buffer* newBuffer(NS::UInteger length, ResourceOptions options);
  Buffer* newBuffer(NS::UInteger length, ResourceOptions options, NS::UInteger offset);
  Texture* newTexture(const TextureDescriptor* descriptor);
  Texture* newTexture(const TextureDescriptor* descriptor, NS::UInteger offset);
};

class ANYMETAL_NS_API ResidencySetDescriptor : public NS::Copying<ResidencySetDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_PROPERTY(NS::UInteger, initialCapacity, setInitialCapacity, 0)
};

/// Keeps its allocations alive.
class ANYMETAL_NS_API ResidencySet : public NS::Referencing<ResidencySet, detail::Labelled> {
 public:
  void addAllocation(const Allocation* allocation) { addAllocations(&allocation, 1); }
  void addAllocations(const Allocation* const allocations[], NS::UInteger count);
  void removeAllocation(const Allocation* allocation) { removeAllocations(&allocation, 1); }
  void removeAllocations(const Allocation* const allocations[], NS::UInteger count);
  void removeAllAllocations();
  bool containsAllocation(const Allocation* allocation);
  NS::UInteger allocationCount() const;
  NS::Array* allAllocations() const;
  std::uint64_t allocatedSize() const;

  void commit();
  void requestResidency();
  void endResidency();
};

/// Writes a struct of resources and values into a buffer. A member has the index in its
/// `[[id(n)]]`, or else the one after the last member's.
class ANYMETAL_NS_API ArgumentEncoder : public NS::Referencing<ArgumentEncoder, detail::Labelled> {
 public:
  NS::UInteger encodedLength() const;
  NS::UInteger alignment() const;
  void setArgumentBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger arrayElement = 0);
  void setBuffer(const Buffer* buffer, NS::UInteger offset, NS::UInteger index);
  void setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[], NS::Range range);
  void setVisibleFunctionTable(const VisibleFunctionTable* table, NS::UInteger index);
  void setVisibleFunctionTables(const VisibleFunctionTable* const tables[], NS::Range range);
  void setTexture(const Texture* texture, NS::UInteger index) { setTextures(&texture, {index, 1}); }
  void setTextures(const Texture* const textures[], NS::Range range);
  void setSamplerState(const SamplerState* sampler, NS::UInteger index) {
    setSamplerStates(&sampler, {index, 1});
  }
  void setSamplerStates(const SamplerState* const samplers[], NS::Range range);
  void setIndirectCommandBuffer(const IndirectCommandBuffer* commands, NS::UInteger index) {
    setIndirectCommandBuffers(&commands, {index, 1});
  }
  void setIndirectCommandBuffers(const IndirectCommandBuffer* const buffers[], NS::Range range);
  void setRenderPipelineState(const RenderPipelineState* state, NS::UInteger index) {
    setRenderPipelineStates(&state, {index, 1});
  }
  void setRenderPipelineStates(const RenderPipelineState* const states[], NS::Range range);
  void* constantData(NS::UInteger index);
};

}  // namespace MTL
