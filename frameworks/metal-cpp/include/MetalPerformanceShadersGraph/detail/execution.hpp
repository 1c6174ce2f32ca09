#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "MetalPerformanceShaders/MetalPerformanceShaders.hpp"

namespace MPS {

enum GraphOptions : std::uint64_t {
  GraphOptionsNone = 0,
  GraphOptionsSynchronizeResults = 1,
  GraphOptionsVerbose = 2,
  GraphOptionsDefault = GraphOptionsSynchronizeResults,
};

enum GraphOptimization : std::uint64_t {
  GraphOptimizationLevel0 = 0,
  GraphOptimizationLevel1 = 1,
};

enum GraphOptimizationProfile : std::uint64_t {
  GraphOptimizationProfilePerformance = 0,
  GraphOptimizationProfilePowerEfficiency = 1,
};

using GraphReducedPrecisionFastMath = NS::UInteger;
enum : NS::UInteger {
  GraphReducedPrecisionFastMathNone = 0,
  GraphReducedPrecisionFastMathDefault = 0,
  GraphReducedPrecisionFastMathAllowFP16Conv2DWinogradTransformIntermediate = 2,
  GraphReducedPrecisionFastMathAllowFP16Intermediates = 2,
};

enum GraphExecutionStage : std::uint64_t {
  GraphExecutionStageCompleted = 0,
};

enum GraphDeviceType : std::uint32_t {
  GraphDeviceTypeMetal = 0,
};

class ANYMETAL_NS_API GraphDevice : public NS::Allocating<GraphDevice> {
 public:
  GraphDevice* init(const MTL::Device* device) {
    metalDevice_ = const_cast<MTL::Device*>(device);
    return this;
  }

  GraphDeviceType type() const { return GraphDeviceTypeMetal; }
  ANYMETAL_NS_READ_ONLY(MTL::Device*, metalDevice)
};

class ANYMETAL_NS_API GraphType : public detail::Cloneable {};

/// A null shape has any rank, and -1 stands for any extent.
class ANYMETAL_NS_API GraphShapedType : public detail::Concrete<GraphShapedType, GraphType> {
 public:
  GraphShapedType* init(const NS::Array* shape, DataType type) {
    setShape(shape);
    setDataType(type);
    return this;
  }

  ANYMETAL_NS_OBJECT_PROPERTY(NS::Array, shape, setShape)
  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeFloat32)

 private:
  NS::UInteger hash_value() const override { return dataType(); }
  bool equals(const Object& other) const override;
};

/// The elements of a feed or a result. All but the first initialiser share the memory.
class ANYMETAL_NS_API GraphTensorData : public NS::Allocating<GraphTensorData> {
 public:
  GraphTensorData* init(const GraphDevice* device, const NS::Data* data, const NS::Array* shape,
                        DataType type);
  /// With 0 for `rowBytes`, the rows have no gaps.
  GraphTensorData* init(const MTL::Buffer* buffer, const NS::Array* shape, DataType type,
                        NS::UInteger rowBytes = 0);
  /// With 0 for `rank`, only a batch of several has an axis for that.
  GraphTensorData* init(const Matrix* matrix, NS::UInteger rank = 0);
  GraphTensorData* init(const Vector* vector, NS::UInteger rank = 0);
  GraphTensorData* init(const NDArray* array);

  NS::Array* shape() const;
  DataType dataType() const { return mpsndarray()->dataType(); }
  GraphDevice* device() const;
  ANYMETAL_NS_READ_ONLY_OBJECT(NDArray, mpsndarray)
};

class GraphExecutable;

/// Its options are hints, and change no kernel.
class ANYMETAL_NS_API GraphCompilationDescriptor : public NS::Copying<GraphCompilationDescriptor> {
 public:
  using Handler = std::function<void(GraphExecutable*, NS::Error*)>;

  ANYMETAL_NS_PROPERTY(GraphOptimization, optimizationLevel, setOptimizationLevel,
                       GraphOptimizationLevel1)
  ANYMETAL_NS_PROPERTY(GraphOptimizationProfile, optimizationProfile, setOptimizationProfile,
                       GraphOptimizationProfilePerformance)
  ANYMETAL_NS_PROPERTY(bool, waitForCompilationCompletion, setWaitForCompilationCompletion, false)
  ANYMETAL_NS_PROPERTY(GraphReducedPrecisionFastMath, reducedPrecisionFastMath,
                       setReducedPrecisionFastMath, 0)
  void disableTypeInference() {}
  void convertLayoutToNHWC() {}

  /// It is called before `compile` returns.
  const Handler& compilationCompletionHandler() const { return handler_; }
  void setCompilationCompletionHandler(const Handler& handler) { handler_ = handler; }

 private:
  Handler handler_;
};

namespace detail {

/// What surrounds one run, whose results are a dictionary or an array.
template <class Results>
class ExecutionDescriptor : public Cloneable {
 public:
  using Handler = std::function<void(Results*, NS::Error*)>;
  using Events = std::vector<std::pair<NS::SharedPtr<MTL::SharedEvent>, std::uint64_t>>;

  const Handler& scheduledHandler() const { return scheduled_; }
  void setScheduledHandler(const Handler& handler) { scheduled_ = handler; }
  const Handler& completionHandler() const { return completed_; }
  void setCompletionHandler(const Handler& handler) { completed_ = handler; }
  ANYMETAL_NS_PROPERTY(bool, waitUntilCompleted, setWaitUntilCompleted, false)

  void waitForEvent(const MTL::SharedEvent* event, std::uint64_t value) {
    awaited_.emplace_back(NS::detail::keep(event), value);
  }
  void signalEvent(const MTL::SharedEvent* event, GraphExecutionStage /*stage*/,
                   std::uint64_t value) {
    signalled_.emplace_back(NS::detail::keep(event), value);
  }
  const Events& awaitedEvents() const { return awaited_; }
  const Events& signalledEvents() const { return signalled_; }

 private:
  Handler scheduled_;
  Handler completed_;
  Events awaited_;
  Events signalled_;
};

}  // namespace detail

class ANYMETAL_NS_API GraphExecutionDescriptor
    : public detail::Concrete<GraphExecutionDescriptor,
                              detail::ExecutionDescriptor<NS::Dictionary>> {
 public:
  ANYMETAL_NS_OBJECT_PROPERTY(GraphCompilationDescriptor, compilationDescriptor,
                              setCompilationDescriptor)
};

class ANYMETAL_NS_API GraphExecutableExecutionDescriptor
    : public detail::Concrete<GraphExecutableExecutionDescriptor,
                              detail::ExecutionDescriptor<NS::Array>> {};

/// A graph with its feeds and targets chosen. Inputs are in the order of `feedTensors`, which is
/// that in which they were made. `results` may be null, and the run then makes them.
class ANYMETAL_NS_API GraphExecutable : public NS::Referencing<GraphExecutable> {
 public:
  using Descriptor = GraphExecutableExecutionDescriptor;

  ANYMETAL_NS_PROPERTY(GraphOptions, options, setOptions, GraphOptionsDefault)
  NS::Array* feedTensors() const;
  NS::Array* targetTensors() const;
  NS::Array* getOutputTypes(const NS::Array* inputTypes) const;
  void specialize(const NS::Array* inputTypes) const { getOutputTypes(inputTypes); }

  NS::Array* run(MTL::CommandQueue* queue, const NS::Array* inputs, const NS::Array* results,
                 const Descriptor* descriptor, bool waits = true) const;
  NS::Array* encodeToCommandBuffer(Commands commands, const NS::Array* inputs,
                                   const NS::Array* results, const Descriptor* descriptor) const;
};

}  // namespace MPS
