#pragma once

#include "Metal/detail/descriptor_array.hpp"
#include "Metal/detail/types.hpp"

namespace MTL {

enum CompareFunction : NS::UInteger {
  CompareFunctionNever = 0,
  CompareFunctionLess = 1,
  CompareFunctionEqual = 2,
  CompareFunctionLessEqual = 3,
  CompareFunctionGreater = 4,
  CompareFunctionNotEqual = 5,
  CompareFunctionGreaterEqual = 6,
  CompareFunctionAlways = 7,
};

enum StencilOperation : NS::UInteger {
  StencilOperationKeep = 0,
  StencilOperationZero = 1,
  StencilOperationReplace = 2,
  StencilOperationIncrementClamp = 3,
  StencilOperationDecrementClamp = 4,
  StencilOperationInvert = 5,
  StencilOperationIncrementWrap = 6,
  StencilOperationDecrementWrap = 7,
};

class ANYMETAL_NS_API StencilDescriptor : public NS::Copying<StencilDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(CompareFunction, stencilCompareFunction, setStencilCompareFunction,
                       CompareFunctionAlways)
  ANYMETAL_NS_PROPERTY(StencilOperation, stencilFailureOperation, setStencilFailureOperation,
                       StencilOperationKeep)
  ANYMETAL_NS_PROPERTY(StencilOperation, depthFailureOperation, setDepthFailureOperation,
                       StencilOperationKeep)
  ANYMETAL_NS_PROPERTY(StencilOperation, depthStencilPassOperation, setDepthStencilPassOperation,
                       StencilOperationKeep)
  ANYMETAL_NS_PROPERTY(std::uint32_t, readMask, setReadMask, UINT32_MAX)
  ANYMETAL_NS_PROPERTY(std::uint32_t, writeMask, setWriteMask, UINT32_MAX)
};

class ANYMETAL_NS_API DepthStencilDescriptor : public NS::Copying<DepthStencilDescriptor> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_PROPERTY(CompareFunction, depthCompareFunction, setDepthCompareFunction,
                       CompareFunctionAlways)
  ANYMETAL_MTL_FLAG(depthWriteEnabled, DepthWriteEnabled, false)
  ANYMETAL_MTL_COPIED_PART(StencilDescriptor, frontFaceStencil, setFrontFaceStencil)
  ANYMETAL_MTL_COPIED_PART(StencilDescriptor, backFaceStencil, setBackFaceStencil)
};

class ANYMETAL_NS_API DepthStencilState
    : public NS::Referencing<DepthStencilState, detail::Labelled> {};

}  // namespace MTL
