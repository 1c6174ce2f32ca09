#pragma once

#include <memory>
#include <vector>

#include "MetalPerformanceShaders/detail/core.hpp"

// Dimension 0 is the fastest, whereas a shape lists the slowest first.

namespace MPS {

using AliasingStrategy = NS::UInteger;
enum : NS::UInteger {
  AliasingStrategyDefault = 0,
  AliasingStrategyDontCare = 0,
  AliasingStrategyShallAlias = 1,
  AliasingStrategyShallNotAlias = 2,
  AliasingStrategyAliasingReserved = 3,
  AliasingStrategyPreferTemporaryMemory = 4,
  AliasingStrategyPreferNonTemporaryMemory = 8,
};

struct DimensionSlice {
  NS::UInteger start;
  NS::UInteger length;
};

namespace detail {
struct Elements;
}

/// The extents of some storage, and a view of it: an order of its dimensions, and a slice of each.
class ANYMETAL_NS_API NDArrayDescriptor : public NS::Copying<NDArrayDescriptor> {
 public:
  using Copying::init;
  NDArrayDescriptor* init(DataType type, NS::UInteger count, const NS::UInteger* lengths);
  NDArrayDescriptor* init(DataType type, const NS::Array* shape);

  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeFloat32)
  /// Otherwise each row in a program's buffer takes a multiple of 16 bytes.
  ANYMETAL_NS_PROPERTY(bool, preferPackedRows, setPreferPackedRows, false)
  NS::UInteger numberOfDimensions() const { return dimensions_.size(); }
  void setNumberOfDimensions(NS::UInteger count);
  NS::UInteger lengthOfDimension(NS::UInteger dimension) const;
  NS::Array* getShape() const;

  DimensionSlice sliceRangeForDimension(NS::UInteger dimension) const;
  void sliceDimension(NS::UInteger dimension, DimensionSlice slice);
  void transposeDimension(NS::UInteger first, NS::UInteger second);
  /// `order` has each dimension's new place.
  void permute(const NS::UInteger* order);
  void reshape(NS::UInteger count, const NS::UInteger* lengths);
  void reshape(const NS::Array* shape);

 private:
  friend class NDArray;

  struct Dimension {
    NS::UInteger length;
    DimensionSlice slice;
    NS::UInteger stored;  ///< Its number in the storage.
  };

  /// Of the storage, slowest first.
  std::vector<std::int64_t> stored_shape() const;
  detail::Elements view_of(const detail::Elements& storage) const;

  std::vector<Dimension> dimensions_;
};

class ANYMETAL_NS_API NDArray : public NS::Allocating<NDArray> {
 public:
  NDArray* init(const MTL::Device* device, const NDArrayDescriptor* descriptor);
  NDArray* init(const MTL::Device* device, double scalar);
  NDArray* init(const MTL::Buffer* buffer, NS::UInteger offset,
                const NDArrayDescriptor* descriptor);
  NDArray* init(const MTL::Device* device, detail::Elements elements, const MTL::Buffer* buffer);

  ANYMETAL_NS_READ_ONLY(MTL::Device*, device)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)
  ANYMETAL_NS_READ_ONLY_OBJECT(NDArray, parent)
  ANYMETAL_NS_READ_ONLY_OBJECT(MTL::Buffer, userBuffer)
  DataType dataType() const;
  std::size_t dataTypeSize() const { return SizeofMPSDataType(dataType()); }
  NS::UInteger numberOfDimensions() const;
  NS::UInteger lengthOfDimension(NS::UInteger dimension) const;
  NS::UInteger resourceSize() const;
  NDArrayDescriptor* descriptor() const;
  const detail::Elements& elements() const;

  /// Null if that takes a copy, and there are no commands or the strategy forbids one.
  NDArray* arrayView(Commands commands, const NDArrayDescriptor* descriptor,
                     AliasingStrategy aliasing) const;
  /// The strides count elements. These are null unless the array is contiguous.
  NDArray* arrayView(const NS::Array* shape, const NS::Array* strides) const;
  NDArray* arrayView(NS::UInteger count, const NS::UInteger* lengths,
                     const NS::UInteger* strides) const;

  /// `rowStrides` is null, or has the bytes of a step along each dimension after the first.
  void exportData(Commands commands, const MTL::Buffer* buffer, DataType type, NS::UInteger offset,
                  const NS::Integer* rowStrides) const;
  void importData(Commands commands, const MTL::Buffer* buffer, DataType type, NS::UInteger offset,
                  const NS::Integer* rowStrides);
  /// `strides` is null, or has the bytes of a step along each dimension. These wait for no work.
  void readBytes(void* bytes, const NS::Integer* strides) const;
  void writeBytes(const void* bytes, const NS::Integer* strides);
  void synchronizeOnCommandBuffer(Commands commands) const;

 protected:
  void allocate(const MTL::Device* device, const NDArrayDescriptor* descriptor);

 private:
  NDArray* child(detail::Elements view) const;

  std::shared_ptr<const detail::Elements> elements_;
};

class ANYMETAL_NS_API TemporaryNDArray : public NS::Allocating<TemporaryNDArray, NDArray> {
 public:
  TemporaryNDArray* init(Commands commands, const NDArrayDescriptor* descriptor);

  ANYMETAL_NS_PROPERTY(NS::UInteger, readCount, setReadCount, 1)
};

/// `alpha A B + beta C` of two or three sources, whose batch dimensions broadcast.
class ANYMETAL_NS_API NDArrayMatrixMultiplication
    : public detail::Concrete<NDArrayMatrixMultiplication, Kernel> {
 public:
  NDArrayMatrixMultiplication* init(const MTL::Device* device, NS::UInteger sourceCount);

  ANYMETAL_NS_PROPERTY(double, alpha, setAlpha, 1)
  ANYMETAL_NS_PROPERTY(double, beta, setBeta, 1)

  /// Gives the destination, which it makes if there is none.
  NDArray* encodeToCommandBuffer(Commands commands, const NS::Array* sources,
                                 NDArray* destination = nullptr) const;

 private:
  NS::UInteger source_count_ = 2;
};

class ANYMETAL_NS_API NDArrayIdentity : public detail::Concrete<NDArrayIdentity, Kernel> {
 public:
  /// Copies into the destination, if there is one. Else as `NDArray::arrayView`.
  NDArray* reshape(Commands commands, const NDArray* source, const NS::Array* shape,
                   NDArray* destination) const;
};

}  // namespace MPS
