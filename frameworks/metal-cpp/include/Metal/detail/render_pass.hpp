#pragma once

#include <vector>

#include "Metal/detail/counters.hpp"
#include "Metal/detail/descriptor_array.hpp"
#include "Metal/detail/passes.hpp"
#include "Metal/detail/texture.hpp"

namespace MTL {

enum LoadAction : NS::UInteger { LoadActionDontCare = 0, LoadActionLoad = 1, LoadActionClear = 2 };

enum StoreAction : NS::UInteger {
  StoreActionDontCare = 0,
  StoreActionStore = 1,
  StoreActionMultisampleResolve = 2,
  StoreActionStoreAndMultisampleResolve = 3,
  StoreActionUnknown = 4,
  StoreActionCustomSampleDepthStore = 5,
};

using StoreActionOptions = NS::UInteger;
enum : NS::UInteger { StoreActionOptionNone = 0, StoreActionOptionCustomSamplePositions = 1 };

enum MultisampleDepthResolveFilter : NS::UInteger {
  MultisampleDepthResolveFilterSample0 = 0,
  MultisampleDepthResolveFilterMin = 1,
  MultisampleDepthResolveFilterMax = 2,
};

enum MultisampleStencilResolveFilter : NS::UInteger {
  MultisampleStencilResolveFilterSample0 = 0,
  MultisampleStencilResolveFilterDepthResolvedSample = 1,
};

struct ClearColor {
  ClearColor() = default;
  ClearColor(double red, double green, double blue, double alpha)
      : red(red), green(green), blue(blue), alpha(alpha) {}
  static ClearColor Make(double red, double green, double blue, double alpha) {
    return {red, green, blue, alpha};
  }

  double red;
  double green;
  double blue;
  double alpha;
};

class ANYMETAL_NS_API RenderPassAttachmentDescriptor
    : public NS::Copying<RenderPassAttachmentDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(Texture, texture, setTexture)
  ANYMETAL_NS_PROPERTY(NS::UInteger, level, setLevel, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, slice, setSlice, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, depthPlane, setDepthPlane, 0)
  ANYMETAL_NS_OBJECT_PROPERTY(Texture, resolveTexture, setResolveTexture)
  ANYMETAL_NS_PROPERTY(NS::UInteger, resolveLevel, setResolveLevel, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, resolveSlice, setResolveSlice, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, resolveDepthPlane, setResolveDepthPlane, 0)
  ANYMETAL_NS_PROPERTY(LoadAction, loadAction, setLoadAction, LoadActionClear)
  ANYMETAL_NS_PROPERTY(StoreAction, storeAction, setStoreAction, StoreActionDontCare)
  /// A hint: samples are always stored as they are.
  ANYMETAL_NS_PROPERTY(StoreActionOptions, storeActionOptions, setStoreActionOptions, 0)
};

class ANYMETAL_NS_API RenderPassColorAttachmentDescriptor
    : public NS::Copying<RenderPassColorAttachmentDescriptor, RenderPassAttachmentDescriptor> {
 public:
  RenderPassColorAttachmentDescriptor() {
    setLoadAction(LoadActionDontCare);
    setStoreAction(StoreActionStore);
  }

  ANYMETAL_NS_PROPERTY(ClearColor, clearColor, setClearColor, 0, 0, 0, 1)
};

class ANYMETAL_NS_API RenderPassDepthAttachmentDescriptor
    : public NS::Copying<RenderPassDepthAttachmentDescriptor, RenderPassAttachmentDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(double, clearDepth, setClearDepth, 1)
  ANYMETAL_NS_PROPERTY(MultisampleDepthResolveFilter, depthResolveFilter, setDepthResolveFilter,
                       MultisampleDepthResolveFilterSample0)
};

class ANYMETAL_NS_API RenderPassStencilAttachmentDescriptor
    : public NS::Copying<RenderPassStencilAttachmentDescriptor, RenderPassAttachmentDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(std::uint32_t, clearStencil, setClearStencil, 0)
  ANYMETAL_NS_PROPERTY(MultisampleStencilResolveFilter, stencilResolveFilter,
                       setStencilResolveFilter, MultisampleStencilResolveFilterSample0)
};

/// Both stages are taken to start and end with the pass.
class ANYMETAL_NS_API RenderPassSampleBufferAttachmentDescriptor
    : public NS::Copying<RenderPassSampleBufferAttachmentDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(CounterSampleBuffer, sampleBuffer, setSampleBuffer)
  ANYMETAL_NS_PROPERTY(NS::UInteger, startOfVertexSampleIndex, setStartOfVertexSampleIndex,
                       CounterDontSample)
  ANYMETAL_NS_PROPERTY(NS::UInteger, endOfVertexSampleIndex, setEndOfVertexSampleIndex,
                       CounterDontSample)
  ANYMETAL_NS_PROPERTY(NS::UInteger, startOfFragmentSampleIndex, setStartOfFragmentSampleIndex,
                       CounterDontSample)
  ANYMETAL_NS_PROPERTY(NS::UInteger, endOfFragmentSampleIndex, setEndOfFragmentSampleIndex,
                       CounterDontSample)
};

ANYMETAL_MTL_DESCRIPTOR_ARRAY(RenderPassColorAttachmentDescriptor, detail::kColorAttachments)
ANYMETAL_MTL_DESCRIPTOR_ARRAY(RenderPassSampleBufferAttachmentDescriptor,
                              detail::kSampleAttachments)

class ANYMETAL_NS_API RenderPassDescriptor : public NS::Copying<RenderPassDescriptor> {
 public:
  static RenderPassDescriptor* renderPassDescriptor() { return alloc()->autorelease(); }

  ANYMETAL_MTL_PART(RenderPassColorAttachmentDescriptorArray, colorAttachments)
  ANYMETAL_MTL_COPIED_PART(RenderPassDepthAttachmentDescriptor, depthAttachment, setDepthAttachment)
  ANYMETAL_MTL_COPIED_PART(RenderPassStencilAttachmentDescriptor, stencilAttachment,
                           setStencilAttachment)
  ANYMETAL_MTL_PART(RenderPassSampleBufferAttachmentDescriptorArray, sampleBufferAttachments)
  ANYMETAL_NS_OBJECT_PROPERTY(Buffer, visibilityResultBuffer, setVisibilityResultBuffer)
  ANYMETAL_NS_PROPERTY(NS::UInteger, renderTargetWidth, setRenderTargetWidth, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, renderTargetHeight, setRenderTargetHeight, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, renderTargetArrayLength, setRenderTargetArrayLength, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, defaultRasterSampleCount, setDefaultRasterSampleCount, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, tileWidth, setTileWidth, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, tileHeight, setTileHeight, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, imageblockSampleLength, setImageblockSampleLength, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, threadgroupMemoryLength, setThreadgroupMemoryLength, 0)

  void setSamplePositions(const SamplePosition* positions, NS::UInteger count);
  /// Copies up to `count` of them, and gives how many there are.
  NS::UInteger getSamplePositions(SamplePosition* positions, NS::UInteger count) const;

 private:
  std::vector<SamplePosition> positions_;
};

}  // namespace MTL
