#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "MetalPerformanceShaders/MetalPerformanceShaders.hpp"

namespace MPS {

enum GraphTensorNamedDataLayout : NS::UInteger {
  GraphTensorNamedDataLayoutNCHW = 0,
  GraphTensorNamedDataLayoutNHWC = 1,
  GraphTensorNamedDataLayoutOIHW = 2,
  GraphTensorNamedDataLayoutHWIO = 3,
  GraphTensorNamedDataLayoutCHW = 4,
  GraphTensorNamedDataLayoutHWC = 5,
  GraphTensorNamedDataLayoutHW = 6,
  GraphTensorNamedDataLayoutNCDHW = 7,
  GraphTensorNamedDataLayoutNDHWC = 8,
  GraphTensorNamedDataLayoutOIDHW = 9,
  GraphTensorNamedDataLayoutDHWIO = 10,
};

enum GraphPaddingStyle : NS::UInteger {
  GraphPaddingStyleExplicit = 0,
  GraphPaddingStyleTF_VALID = 1,
  GraphPaddingStyleTF_SAME = 2,
  GraphPaddingStyleExplicitOffset = 3,
  GraphPaddingStyleONNX_SAME_LOWER = 4,
};

enum GraphPaddingMode : NS::Integer {
  GraphPaddingModeConstant = 0,
  GraphPaddingModeReflect = 1,
  GraphPaddingModeSymmetric = 2,
  GraphPaddingModeClampToEdge = 3,
  GraphPaddingModeZero = 4,
  GraphPaddingModePeriodic = 5,
  GraphPaddingModeAntiPeriodic = 6,
};

enum GraphPoolingReturnIndicesMode : NS::UInteger {
  GraphPoolingReturnIndicesNone = 0,
  GraphPoolingReturnIndicesGlobalFlatten1D = 1,
  GraphPoolingReturnIndicesGlobalFlatten2D = 2,
  GraphPoolingReturnIndicesGlobalFlatten3D = 3,
  GraphPoolingReturnIndicesGlobalFlatten4D = 4,
  GraphPoolingReturnIndicesLocalFlatten1D = 5,
  GraphPoolingReturnIndicesLocalFlatten2D = 6,
  GraphPoolingReturnIndicesLocalFlatten3D = 7,
  GraphPoolingReturnIndicesLocalFlatten4D = 8,
};

enum GraphScatterMode : NS::Integer {
  GraphScatterModeAdd = 0,
  GraphScatterModeSub = 1,
  GraphScatterModeMul = 2,
  GraphScatterModeDiv = 3,
  GraphScatterModeMin = 4,
  GraphScatterModeMax = 5,
  GraphScatterModeSet = 6,
};

enum GraphResizeMode : NS::UInteger {
  GraphResizeNearest = 0,
  GraphResizeBilinear = 1,
};

enum GraphResizeNearestRoundingMode : NS::UInteger {
  GraphResizeNearestRoundingModeRoundPreferCeil = 0,
  GraphResizeNearestRoundingModeRoundPreferFloor = 1,
  GraphResizeNearestRoundingModeCeil = 2,
  GraphResizeNearestRoundingModeFloor = 3,
  GraphResizeNearestRoundingModeRoundToEven = 4,
  GraphResizeNearestRoundingModeRoundToOdd = 5,
};

enum GraphLossReductionType : std::uint64_t {
  GraphLossReductionTypeNone = 0,
  GraphLossReductionTypeAxis = 0,
  GraphLossReductionTypeSum = 1,
  GraphLossReductionTypeMean = 2,
};

enum GraphFFTScalingMode : NS::UInteger {
  GraphFFTScalingModeNone = 0,
  GraphFFTScalingModeSize = 1,
  GraphFFTScalingModeUnitary = 2,
};

enum GraphRandomDistribution : std::uint64_t {
  GraphRandomDistributionUniform = 0,
  GraphRandomDistributionNormal = 1,
  GraphRandomDistributionTruncatedNormal = 2,
};

enum GraphRandomNormalSamplingMethod : std::uint64_t {
  GraphRandomNormalSamplingInvCDF = 0,
  GraphRandomNormalSamplingBoxMuller = 1,
};

namespace detail {

/// What the descriptors of convolutions and poolings share.
class ANYMETAL_NS_API WindowDescriptor : public Cloneable {
 public:
  /// Each list starts with X; the paddings are left, right, top, bottom, front and back.
  struct Form {
    NS::UInteger strides[3] = {1, 1, 1};
    NS::UInteger dilations[3] = {1, 1, 1};
    NS::UInteger paddings[6] = {};
    NS::UInteger kernel[2] = {1, 1};
    NS::UInteger groups = 1;
  };

  WindowDescriptor* init(const Form& form, GraphPaddingStyle style, GraphTensorNamedDataLayout data,
                         GraphTensorNamedDataLayout weights = GraphTensorNamedDataLayoutOIHW) {
    form_ = form;
    paddingStyle_ = style;
    dataLayout_ = data;
    weightsLayout_ = weights;
    return this;
  }
  const Form& form() const { return form_; }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define ANYMETAL_MPS_NUMBER(name, setter, field)    \
  NS::UInteger name() const { return form_.field; } \
  void setter(NS::UInteger value) { form_.field = value; }
  // NOLINTEND(bugprone-macro-parentheses)
  ANYMETAL_MPS_NUMBER(strideInX, setStrideInX, strides[0])
  ANYMETAL_MPS_NUMBER(strideInY, setStrideInY, strides[1])
  ANYMETAL_MPS_NUMBER(strideInZ, setStrideInZ, strides[2])
  ANYMETAL_MPS_NUMBER(dilationRateInX, setDilationRateInX, dilations[0])
  ANYMETAL_MPS_NUMBER(dilationRateInY, setDilationRateInY, dilations[1])
  ANYMETAL_MPS_NUMBER(dilationRateInZ, setDilationRateInZ, dilations[2])
  ANYMETAL_MPS_NUMBER(paddingLeft, setPaddingLeft, paddings[0])
  ANYMETAL_MPS_NUMBER(paddingRight, setPaddingRight, paddings[1])
  ANYMETAL_MPS_NUMBER(paddingTop, setPaddingTop, paddings[2])
  ANYMETAL_MPS_NUMBER(paddingBottom, setPaddingBottom, paddings[3])
  ANYMETAL_MPS_NUMBER(paddingFront, setPaddingFront, paddings[4])
  ANYMETAL_MPS_NUMBER(paddingBack, setPaddingBack, paddings[5])
  ANYMETAL_MPS_NUMBER(kernelWidth, setKernelWidth, kernel[0])
  ANYMETAL_MPS_NUMBER(kernelHeight, setKernelHeight, kernel[1])
  ANYMETAL_MPS_NUMBER(groups, setGroups, groups)
#undef ANYMETAL_MPS_NUMBER
  ANYMETAL_NS_PROPERTY(GraphPaddingStyle, paddingStyle, setPaddingStyle, GraphPaddingStyleExplicit)
  ANYMETAL_NS_PROPERTY(GraphTensorNamedDataLayout, dataLayout, setDataLayout,
                       GraphTensorNamedDataLayoutNCHW)
  ANYMETAL_NS_PROPERTY(GraphTensorNamedDataLayout, weightsLayout, setWeightsLayout,
                       GraphTensorNamedDataLayoutOIHW)

  void setExplicitPadding(NS::UInteger left, NS::UInteger right, NS::UInteger top,
                          NS::UInteger bottom, NS::UInteger front = 0, NS::UInteger back = 0) {
    const NS::UInteger paddings[] = {left, right, top, bottom, front, back};
    std::copy(std::begin(paddings), std::end(paddings), form_.paddings);
    paddingStyle_ = GraphPaddingStyleExplicit;
  }

 private:
  Form form_;
};

}  // namespace detail

class ANYMETAL_NS_API GraphConvolution2DOpDescriptor
    : public detail::Concrete<GraphConvolution2DOpDescriptor, detail::WindowDescriptor> {};

class ANYMETAL_NS_API GraphConvolution3DOpDescriptor
    : public detail::Concrete<GraphConvolution3DOpDescriptor, detail::WindowDescriptor> {
 public:
  GraphConvolution3DOpDescriptor() {
    init({}, GraphPaddingStyleExplicit, GraphTensorNamedDataLayoutNDHWC,
         GraphTensorNamedDataLayoutDHWIO);
  }
};

/// In the weights' layout, I is the channel and O one of its results.
class ANYMETAL_NS_API GraphDepthwiseConvolution2DOpDescriptor
    : public detail::Concrete<GraphDepthwiseConvolution2DOpDescriptor, detail::WindowDescriptor> {};

/// Its lists start with the slowest axis. One that is null has its default.
class ANYMETAL_NS_API GraphDepthwiseConvolution3DOpDescriptor
    : public detail::Concrete<GraphDepthwiseConvolution3DOpDescriptor> {
 public:
  GraphDepthwiseConvolution3DOpDescriptor* init(const NS::Array* strides,
                                                const NS::Array* dilations,
                                                const NS::Array* paddings,
                                                GraphPaddingStyle style) {
    setStrides(strides);
    setDilationRates(dilations);
    setPaddingValues(paddings);
    setPaddingStyle(style);
    return this;
  }

  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, strides, setStrides)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, dilationRates, setDilationRates)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, paddingValues, setPaddingValues)
  ANYMETAL_NS_PROPERTY(GraphPaddingStyle, paddingStyle, setPaddingStyle, GraphPaddingStyleExplicit)
  ANYMETAL_NS_PROPERTY(NS::Integer, channelDimensionIndex, setChannelDimensionIndex, -4)
};

class ANYMETAL_NS_API GraphPooling2DOpDescriptor
    : public detail::Concrete<GraphPooling2DOpDescriptor, detail::WindowDescriptor> {
 public:
  ANYMETAL_NS_PROPERTY(bool, ceilMode, setCeilMode, false)
  ANYMETAL_NS_PROPERTY(bool, includeZeroPadToAverage, setIncludeZeroPadToAverage, false)
  ANYMETAL_NS_PROPERTY(GraphPoolingReturnIndicesMode, returnIndicesMode, setReturnIndicesMode,
                       GraphPoolingReturnIndicesNone)
  ANYMETAL_NS_PROPERTY(DataType, returnIndicesDataType, setReturnIndicesDataType, DataTypeInt32)
};

class ANYMETAL_NS_API GraphFFTDescriptor : public detail::Concrete<GraphFFTDescriptor> {
 public:
  GraphFFTDescriptor* init() { return this; }

  ANYMETAL_NS_PROPERTY(bool, inverse, setInverse, false)
  ANYMETAL_NS_PROPERTY(bool, roundToOddHermitean, setRoundToOddHermitean, false)
  ANYMETAL_NS_PROPERTY(GraphFFTScalingMode, scalingMode, setScalingMode, GraphFFTScalingModeNone)
};

/// `min` and `max` bound a uniform or truncated distribution; `maxInteger` itself is drawn too.
class ANYMETAL_NS_API GraphRandomOpDescriptor : public detail::Concrete<GraphRandomOpDescriptor> {
 public:
  GraphRandomOpDescriptor* init(GraphRandomDistribution distribution, DataType type) {
    distribution_ = distribution;
    dataType_ = type;
    min_ = distribution == GraphRandomDistributionUniform ? 0 : -2;
    max_ = distribution == GraphRandomDistributionUniform ? 1 : 2;
    return this;
  }

  ANYMETAL_NS_PROPERTY(GraphRandomDistribution, distribution, setDistribution,
                       GraphRandomDistributionUniform)
  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeFloat32)
  ANYMETAL_NS_PROPERTY(float, min, setMin, 0)
  ANYMETAL_NS_PROPERTY(float, mean, setMean, 0)
  ANYMETAL_NS_PROPERTY(float, max, setMax, 1)
  ANYMETAL_NS_PROPERTY(float, standardDeviation, setStandardDeviation, 1)
  ANYMETAL_NS_PROPERTY(NS::Integer, minInteger, setMinInteger, 0)
  ANYMETAL_NS_PROPERTY(NS::Integer, maxInteger, setMaxInteger, INT32_MAX)
  ANYMETAL_NS_PROPERTY(GraphRandomNormalSamplingMethod, samplingMethod, setSamplingMethod,
                       GraphRandomNormalSamplingInvCDF)
};

}  // namespace MPS
