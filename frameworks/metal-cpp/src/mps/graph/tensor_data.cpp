#include "MetalPerformanceShadersGraph/MetalPerformanceShadersGraph.hpp"
#include "anymetal/validation.h"
#include "mps/matrix.h"

namespace MPS {
namespace {

using namespace anymetal::mps;
using anymetal::DType;
using anymetal::Shape;

NS::SharedPtr<NDArray> array_over(const MTL::Device* device, Elements elements,
                                  const MTL::Buffer* buffer) {
  return NS::TransferPtr(NDArray::alloc()->init(device, std::move(elements), buffer));
}

/// Drops or adds leading axes of 1. With a `rank` of 0, it drops what it can down to `usual`.
NS::SharedPtr<NDArray> with_rank(const Matrices* matrices, NS::UInteger rank, int usual) {
  Elements elements = elements_of(matrices);
  const auto drop = [&](int axis) {
    elements.shape.erase(axis);
    elements.strides.erase(axis);
  };
  if (usual == 1) {
    drop(1);
  }
  const std::int64_t wanted = rank != 0 ? extent_of(rank, "the rank") : usual;
  while (elements.shape.size() > wanted && elements.shape[0] == 1) {
    drop(0);
  }
  if (rank != 0 && (elements.shape.size() > wanted || wanted > anymetal::kMaxRank)) {
    refuse("MPSGraphTensorData: the shape {} cannot have the rank {}", to_string(elements.shape),
           rank);
  }
  while (elements.shape.size() < wanted) {
    elements.shape.insert(0, 1);
    elements.strides.insert(0, 0);
  }
  return array_over(matrices->device(), elements, matrices->data());
}

}  // namespace

bool GraphShapedType::equals(const Object& other) const {
  const auto* type = dynamic_cast<const GraphShapedType*>(&other);
  return type != nullptr && type->dataType() == dataType() &&
         (shape() == type->shape() || shape()->isEqual(type->shape()));
}

GraphTensorData* GraphTensorData::init(const GraphDevice* device, const NS::Data* data,
                                       const NS::Array* shape, DataType type) {
  return initialize(this, [&] {
    const DType dtype = dtype_for(type);
    const Shape extents = shape_in(shape);
    const MTL::Device* metal = required(device, "the device")->metalDevice();
    if (const std::size_t length = extents.volume() * size_of(dtype); data->length() < length) {
      const std::string mistake =
          fmt::format("MPSGraphTensorData: {} {} takes {} bytes, and the data has {}",
                      name_of(dtype), to_string(extents), length, data->length());
      // A Mac goes by the shape alone, and programs that lend their memory rely on it.
      if (data == nullptr || !data->isBorrowed() || !report_misuse(device_of(metal), mistake)) {
        refuse("{}", mistake);
      }
    }
    mpsndarray_ =
        array_over(metal, new_elements(device_of(metal), dtype, extents, data->bytes()), nullptr);
  });
}

GraphTensorData* GraphTensorData::init(const MTL::Buffer* buffer, const NS::Array* shape,
                                       DataType type, NS::UInteger rowBytes) {
  return initialize(this, [&] {
    const DType dtype = dtype_for(type);
    const Shape extents = shape_in(shape);
    const Shape strides = strides_for(extents, in_elements(rowBytes, dtype, "rowBytes"));
    mpsndarray_ =
        array_over(buffer->device(), elements_in(buffer, 0, dtype, extents, strides), buffer);
  });
}

GraphTensorData* GraphTensorData::init(const Matrix* matrix, NS::UInteger rank) {
  return initialize(this, [&] { mpsndarray_ = with_rank(matrix, rank, 2); });
}

GraphTensorData* GraphTensorData::init(const Vector* vector, NS::UInteger rank) {
  return initialize(this, [&] { mpsndarray_ = with_rank(vector, rank, 1); });
}

GraphTensorData* GraphTensorData::init(const NDArray* array) {
  return initialize(this, [&] { mpsndarray_ = keep(required(array, "the array")); });
}

NS::Array* GraphTensorData::shape() const {
  return mpsndarray() != nullptr ? numbers_of(mpsndarray()->elements().shape) : nullptr;
}

GraphDevice* GraphTensorData::device() const {
  return GraphDevice::alloc()->init(mpsndarray()->device())->autorelease();
}

}  // namespace MPS
