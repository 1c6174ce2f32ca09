#pragma once

#include "Metal/detail/descriptor_array.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum VertexFormat : NS::UInteger {
  VertexFormatInvalid = 0,
  VertexFormatUChar2 = 1,
  VertexFormatUChar3 = 2,
  VertexFormatUChar4 = 3,
  VertexFormatChar2 = 4,
  VertexFormatChar3 = 5,
  VertexFormatChar4 = 6,
  VertexFormatUChar2Normalized = 7,
  VertexFormatUChar3Normalized = 8,
  VertexFormatUChar4Normalized = 9,
  VertexFormatChar2Normalized = 10,
  VertexFormatChar3Normalized = 11,
  VertexFormatChar4Normalized = 12,
  VertexFormatUShort2 = 13,
  VertexFormatUShort3 = 14,
  VertexFormatUShort4 = 15,
  VertexFormatShort2 = 16,
  VertexFormatShort3 = 17,
  VertexFormatShort4 = 18,
  VertexFormatUShort2Normalized = 19,
  VertexFormatUShort3Normalized = 20,
  VertexFormatUShort4Normalized = 21,
  VertexFormatShort2Normalized = 22,
  VertexFormatShort3Normalized = 23,
  VertexFormatShort4Normalized = 24,
  VertexFormatHalf2 = 25,
  VertexFormatHalf3 = 26,
  VertexFormatHalf4 = 27,
  VertexFormatFloat = 28,
  VertexFormatFloat2 = 29,
  VertexFormatFloat3 = 30,
  VertexFormatFloat4 = 31,
  VertexFormatInt = 32,
  VertexFormatInt2 = 33,
  VertexFormatInt3 = 34,
  VertexFormatInt4 = 35,
  VertexFormatUInt = 36,
  VertexFormatUInt2 = 37,
  VertexFormatUInt3 = 38,
  VertexFormatUInt4 = 39,
  VertexFormatInt1010102Normalized = 40,
  VertexFormatUInt1010102Normalized = 41,
  VertexFormatUChar4Normalized_BGRA = 42,
  VertexFormatUChar = 45,
  VertexFormatChar = 46,
  VertexFormatUCharNormalized = 47,
  VertexFormatCharNormalized = 48,
  VertexFormatUShort = 49,
  VertexFormatShort = 50,
  VertexFormatUShortNormalized = 51,
  VertexFormatShortNormalized = 52,
  VertexFormatHalf = 53,
  VertexFormatFloatRG11B10 = 54,
  VertexFormatFloatRGB9E5 = 55,
};

/// The last two are for tessellation, and a pipeline refuses them.
enum VertexStepFunction : NS::UInteger {
  VertexStepFunctionConstant = 0,
  VertexStepFunctionPerVertex = 1,
  VertexStepFunctionPerInstance = 2,
  VertexStepFunctionPerPatch = 3,
  VertexStepFunctionPerPatchControlPoint = 4,
};

/// The stride is then given with each buffer.
inline constexpr NS::UInteger BufferLayoutStrideDynamic = NS::UIntegerMax;

class ANYMETAL_NS_API VertexBufferLayoutDescriptor
    : public NS::Copying<VertexBufferLayoutDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(NS::UInteger, stride, setStride, 0)
  ANYMETAL_NS_PROPERTY(VertexStepFunction, stepFunction, setStepFunction,
                       VertexStepFunctionPerVertex)
  ANYMETAL_NS_PROPERTY(NS::UInteger, stepRate, setStepRate, 1)
};

class ANYMETAL_NS_API VertexAttributeDescriptor : public NS::Copying<VertexAttributeDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(VertexFormat, format, setFormat, VertexFormatInvalid)
  ANYMETAL_NS_PROPERTY(NS::UInteger, offset, setOffset, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, bufferIndex, setBufferIndex, 0)
};

ANYMETAL_MTL_DESCRIPTOR_ARRAY(VertexBufferLayoutDescriptor, 31)
ANYMETAL_MTL_DESCRIPTOR_ARRAY(VertexAttributeDescriptor, 31)

class ANYMETAL_NS_API VertexDescriptor : public NS::Copying<VertexDescriptor> {
 public:
  static VertexDescriptor* vertexDescriptor() { return alloc()->autorelease(); }

  ANYMETAL_MTL_PART(VertexBufferLayoutDescriptorArray, layouts)
  ANYMETAL_MTL_PART(VertexAttributeDescriptorArray, attributes)
  void reset();
};

}  // namespace MTL
