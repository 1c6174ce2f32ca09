#pragma once

#include <cmath>

#include "MetalPerformanceShaders/detail/matrix_kernels.hpp"

namespace MPS {

using MatrixRandomDistribution = NS::UInteger;
enum : NS::UInteger {
  MatrixRandomDistributionDefault = 1,
  MatrixRandomDistributionUniform = 2,
  MatrixRandomDistributionNormal = 3,
};

class ANYMETAL_NS_API MatrixRandomDistributionDescriptor
    : public NS::Copying<MatrixRandomDistributionDescriptor> {
 public:
  MatrixRandomDistributionDescriptor* initUniform(float minimum, float maximum);
  MatrixRandomDistributionDescriptor* initNormal(float mean, float deviation,
                                                 float minimum = -INFINITY,
                                                 float maximum = INFINITY);

  ANYMETAL_NS_PROPERTY(MatrixRandomDistribution, distributionType, setDistributionType,
                       MatrixRandomDistributionDefault)
  ANYMETAL_NS_PROPERTY(float, minimum, setMinimum, -INFINITY)
  ANYMETAL_NS_PROPERTY(float, maximum, setMaximum, INFINITY)
  ANYMETAL_NS_PROPERTY(float, mean, setMean, 0)
  ANYMETAL_NS_PROPERTY(float, standardDeviation, setStandardDeviation, 1)
};

/// Each encoding goes on in one stream of Philox 4x32-10, which is not Apple's.
class ANYMETAL_NS_API MatrixRandom : public detail::BatchKernel {
 public:
  MatrixRandom* init(const MTL::Device* device, DataType type = DataTypeUInt32,
                     NS::UInteger seed = 0,
                     const MatrixRandomDistributionDescriptor* distribution = nullptr);

  ANYMETAL_NS_READ_ONLY(DataType, destinationDataType, DataTypeUInt32)
  MatrixRandomDistribution distributionType() const { return distribution_->distributionType(); }

  void encodeToCommandBuffer(Commands commands, const detail::Matrices* destination);

 private:
  NS::SharedPtr<MatrixRandomDistributionDescriptor> distribution_;
  std::uint64_t seed_ = 0;
  std::uint64_t drawn_ = 0;
};

class ANYMETAL_NS_API MatrixRandomPhilox
    : public detail::Concrete<MatrixRandomPhilox, MatrixRandom> {};

class ANYMETAL_NS_API MatrixRandomMTGP32
    : public detail::Concrete<MatrixRandomMTGP32, MatrixRandom> {
 public:
  /// The state is always on the host.
  void synchronizeStateOnCommandBuffer(Commands /*commands*/) {}
};

}  // namespace MPS
