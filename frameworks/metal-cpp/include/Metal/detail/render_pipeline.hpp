#pragma once

#include "Metal/detail/descriptor_array.hpp"
#include "Metal/detail/pipeline.hpp"
#include "Metal/detail/texture.hpp"
#include "Metal/detail/vertex_descriptor.hpp"

namespace MTL {

enum BlendFactor : NS::UInteger {
  BlendFactorZero = 0,
  BlendFactorOne = 1,
  BlendFactorSourceColor = 2,
  BlendFactorOneMinusSourceColor = 3,
  BlendFactorSourceAlpha = 4,
  BlendFactorOneMinusSourceAlpha = 5,
  BlendFactorDestinationColor = 6,
  BlendFactorOneMinusDestinationColor = 7,
  BlendFactorDestinationAlpha = 8,
  BlendFactorOneMinusDestinationAlpha = 9,
  BlendFactorSourceAlphaSaturated = 10,
  BlendFactorBlendColor = 11,
  BlendFactorOneMinusBlendColor = 12,
  BlendFactorBlendAlpha = 13,
  BlendFactorOneMinusBlendAlpha = 14,
  BlendFactorSource1Color = 15,
  BlendFactorOneMinusSource1Color = 16,
  BlendFactorSource1Alpha = 17,
  BlendFactorOneMinusSource1Alpha = 18,
};

enum BlendOperation : NS::UInteger {
  BlendOperationAdd = 0,
  BlendOperationSubtract = 1,
  BlendOperationReverseSubtract = 2,
  BlendOperationMin = 3,
  BlendOperationMax = 4,
};

using ColorWriteMask = NS::UInteger;
enum : NS::UInteger {
  ColorWriteMaskNone = 0,
  ColorWriteMaskAlpha = 1,
  ColorWriteMaskBlue = 2,
  ColorWriteMaskGreen = 4,
  ColorWriteMaskRed = 8,
  ColorWriteMaskAll = 15,
};

enum PrimitiveTopologyClass : NS::UInteger {
  PrimitiveTopologyClassUnspecified = 0,
  PrimitiveTopologyClassPoint = 1,
  PrimitiveTopologyClassLine = 2,
  PrimitiveTopologyClassTriangle = 3,
};

class ANYMETAL_NS_API RenderPipelineColorAttachmentDescriptor
    : public NS::Copying<RenderPipelineColorAttachmentDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(PixelFormat, pixelFormat, setPixelFormat, PixelFormatInvalid)
  ANYMETAL_MTL_FLAG(blendingEnabled, BlendingEnabled, false)
  ANYMETAL_NS_PROPERTY(BlendFactor, sourceRGBBlendFactor, setSourceRGBBlendFactor, BlendFactorOne)
  ANYMETAL_NS_PROPERTY(BlendFactor, destinationRGBBlendFactor, setDestinationRGBBlendFactor,
                       BlendFactorZero)
  ANYMETAL_NS_PROPERTY(BlendOperation, rgbBlendOperation, setRgbBlendOperation, BlendOperationAdd)
  ANYMETAL_NS_PROPERTY(BlendFactor, sourceAlphaBlendFactor, setSourceAlphaBlendFactor,
                       BlendFactorOne)
  ANYMETAL_NS_PROPERTY(BlendFactor, destinationAlphaBlendFactor, setDestinationAlphaBlendFactor,
                       BlendFactorZero)
  ANYMETAL_NS_PROPERTY(BlendOperation, alphaBlendOperation, setAlphaBlendOperation,
                       BlendOperationAdd)
  ANYMETAL_NS_PROPERTY(ColorWriteMask, writeMask, setWriteMask, ColorWriteMaskAll)
};

class ANYMETAL_NS_API TileRenderPipelineColorAttachmentDescriptor
    : public NS::Copying<TileRenderPipelineColorAttachmentDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(PixelFormat, pixelFormat, setPixelFormat, PixelFormatInvalid)
};

ANYMETAL_MTL_DESCRIPTOR_ARRAY(RenderPipelineColorAttachmentDescriptor, detail::kColorAttachments)
ANYMETAL_MTL_DESCRIPTOR_ARRAY(TileRenderPipelineColorAttachmentDescriptor,
                              detail::kColorAttachments)

class ANYMETAL_NS_API RenderPipelineDescriptor : public NS::Copying<RenderPipelineDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_OBJECT_PROPERTY(Function, vertexFunction, setVertexFunction)
  ANYMETAL_NS_OBJECT_PROPERTY(Function, fragmentFunction, setFragmentFunction)
  ANYMETAL_NS_OBJECT_PROPERTY(LinkedFunctions, vertexLinkedFunctions, setVertexLinkedFunctions)
  ANYMETAL_NS_OBJECT_PROPERTY(LinkedFunctions, fragmentLinkedFunctions, setFragmentLinkedFunctions)
  ANYMETAL_MTL_COPIED_PART(VertexDescriptor, vertexDescriptor, setVertexDescriptor)
  ANYMETAL_MTL_PART(RenderPipelineColorAttachmentDescriptorArray, colorAttachments)
  ANYMETAL_NS_PROPERTY(PixelFormat, depthAttachmentPixelFormat, setDepthAttachmentPixelFormat,
                       PixelFormatInvalid)
  ANYMETAL_NS_PROPERTY(PixelFormat, stencilAttachmentPixelFormat, setStencilAttachmentPixelFormat,
                       PixelFormatInvalid)
  ANYMETAL_NS_PROPERTY(NS::UInteger, rasterSampleCount, setRasterSampleCount, 1)
  NS::UInteger sampleCount() const { return rasterSampleCount(); }
  void setSampleCount(NS::UInteger count) { setRasterSampleCount(count); }
  ANYMETAL_MTL_FLAG(alphaToCoverageEnabled, AlphaToCoverageEnabled, false)
  ANYMETAL_MTL_FLAG(alphaToOneEnabled, AlphaToOneEnabled, false)
  ANYMETAL_MTL_FLAG(rasterizationEnabled, RasterizationEnabled, true)
  /// More than 1 is refused.
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxVertexAmplificationCount, setMaxVertexAmplificationCount, 1)
  ANYMETAL_NS_PROPERTY(bool, supportIndirectCommandBuffers, setSupportIndirectCommandBuffers, false)

  /// The rest are hints, which the compiler here does without.
  ANYMETAL_NS_PROPERTY(PrimitiveTopologyClass, inputPrimitiveTopology, setInputPrimitiveTopology,
                       PrimitiveTopologyClassUnspecified)
  ANYMETAL_MTL_PART(PipelineBufferDescriptorArray, vertexBuffers)
  ANYMETAL_MTL_PART(PipelineBufferDescriptorArray, fragmentBuffers)
  ANYMETAL_NS_PROPERTY(ShaderValidation, shaderValidation, setShaderValidation,
                       ShaderValidationDefault)
  void reset();
};

class ANYMETAL_NS_API TileRenderPipelineDescriptor
    : public NS::Copying<TileRenderPipelineDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_OBJECT_PROPERTY(Function, tileFunction, setTileFunction)
  ANYMETAL_NS_OBJECT_PROPERTY(LinkedFunctions, linkedFunctions, setLinkedFunctions)
  ANYMETAL_MTL_PART(TileRenderPipelineColorAttachmentDescriptorArray, colorAttachments)
  ANYMETAL_NS_PROPERTY(NS::UInteger, rasterSampleCount, setRasterSampleCount, 1)
  ANYMETAL_NS_PROPERTY(bool, threadgroupSizeMatchesTileSize, setThreadgroupSizeMatchesTileSize,
                       false)
  ANYMETAL_NS_PROPERTY(NS::UInteger, maxTotalThreadsPerThreadgroup,
                       setMaxTotalThreadsPerThreadgroup, 0)
  ANYMETAL_MTL_PART(PipelineBufferDescriptorArray, tileBuffers)
  void reset();
};

class ANYMETAL_NS_API RenderPipelineState
    : public NS::Referencing<RenderPipelineState, detail::Labelled> {
 public:
  ANYMETAL_NS_READ_ONLY(NS::UInteger, maxTotalThreadsPerThreadgroup)
  ANYMETAL_NS_READ_ONLY(bool, threadgroupSizeMatchesTileSize)
  ANYMETAL_NS_READ_ONLY(bool, supportIndirectCommandBuffers)
  /// Null unless its options asked for it.
  ANYMETAL_NS_READ_ONLY_OBJECT(RenderPipelineReflection, reflection)
  ResourceID gpuResourceID() const;
  NS::UInteger imageblockSampleLength() const;
  NS::UInteger imageblockMemoryLength(Size dimensions);

 private:
  friend class Device;
  friend struct NS::detail::Builder;
};

}  // namespace MTL
