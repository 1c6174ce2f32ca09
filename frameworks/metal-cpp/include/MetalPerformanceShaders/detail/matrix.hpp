#pragma once

#include "MetalPerformanceShaders/detail/core.hpp"

namespace MPS {

class ANYMETAL_NS_API MatrixDescriptor : public NS::Copying<MatrixDescriptor> {
 public:
  using Copying::init;
  MatrixDescriptor* init(NS::UInteger rows, NS::UInteger columns, NS::UInteger rowBytes,
                         DataType type);
  MatrixDescriptor* init(NS::UInteger rows, NS::UInteger columns, NS::UInteger matrices,
                         NS::UInteger rowBytes, NS::UInteger matrixBytes, DataType type);

  /// A stride at which each row starts at a multiple of 16 bytes.
  static std::size_t rowBytesForColumns(NS::UInteger columns, DataType type);

  ANYMETAL_NS_PROPERTY(NS::UInteger, rows, setRows, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, columns, setColumns, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, rowBytes, setRowBytes, 0)
  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeFloat32)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, matrices, 1)
  /// Unless it was given, that of all the rows.
  NS::UInteger matrixBytes() const { return is_batch_ ? matrix_bytes_ : rows() * rowBytes(); }

 private:
  bool is_batch_ = false;
  NS::UInteger matrix_bytes_ = 0;
};

class ANYMETAL_NS_API VectorDescriptor : public NS::Copying<VectorDescriptor> {
 public:
  using Copying::init;
  VectorDescriptor* init(NS::UInteger length, DataType type) { return init(length, 1, 0, type); }
  VectorDescriptor* init(NS::UInteger length, NS::UInteger vectors, NS::UInteger vectorBytes,
                         DataType type);

  static std::size_t vectorBytesForLength(NS::UInteger length, DataType type) {
    return MatrixDescriptor::rowBytesForColumns(length, type);
  }

  ANYMETAL_NS_PROPERTY(NS::UInteger, length, setLength, 0)
  ANYMETAL_NS_PROPERTY(DataType, dataType, setDataType, DataTypeFloat32)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, vectors, 1)
  NS::UInteger vectorBytes() const;

 private:
  NS::UInteger vector_bytes_ = 0;
};

namespace detail {

/// A batch of matrices in a buffer. A vector is a matrix of one row.
class ANYMETAL_NS_API Matrices : public NS::Object {
 public:
  MTL::Device* device() const { return data()->device(); }
  ANYMETAL_NS_READ_ONLY_OBJECT(MTL::Buffer, data)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, offset, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, rows, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, columns, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, matrices, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, rowBytes, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, matrixBytes, 0)
  ANYMETAL_NS_READ_ONLY(DataType, dataType, DataTypeInvalid)
  NS::UInteger resourceSize() const { return data()->length(); }

  /// For managed storage.
  void synchronizeOnCommandBuffer(Commands commands) const;

 protected:
  void lay_out(const MatrixDescriptor* descriptor);
  void lay_out(const VectorDescriptor* descriptor);
  void place(const MTL::Buffer* buffer, NS::UInteger offset);
  void allocate(const MTL::Device* device, MTL::ResourceOptions options);
};

}  // namespace detail

class ANYMETAL_NS_API Matrix : public NS::Allocating<Matrix, detail::Matrices> {
 public:
  Matrix* init(const MTL::Buffer* buffer, const MatrixDescriptor* descriptor) {
    return init(buffer, 0, descriptor);
  }
  Matrix* init(const MTL::Buffer* buffer, NS::UInteger offset, const MatrixDescriptor* descriptor);
  Matrix* init(const MTL::Device* device, const MatrixDescriptor* descriptor);
};

class ANYMETAL_NS_API Vector : public NS::Allocating<Vector, detail::Matrices> {
 public:
  Vector* init(const MTL::Buffer* buffer, const VectorDescriptor* descriptor) {
    return init(buffer, 0, descriptor);
  }
  Vector* init(const MTL::Buffer* buffer, NS::UInteger offset, const VectorDescriptor* descriptor);
  Vector* init(const MTL::Device* device, const VectorDescriptor* descriptor);

  NS::UInteger length() const { return columns(); }
  NS::UInteger vectors() const { return matrices(); }
  NS::UInteger vectorBytes() const { return matrixBytes(); }
};

/// A temporary's private memory lasts as long as the object does, whatever its `readCount`.
class ANYMETAL_NS_API TemporaryMatrix : public NS::Allocating<TemporaryMatrix, Matrix> {
 public:
  TemporaryMatrix* init(Commands commands, const MatrixDescriptor* descriptor);
  static void prefetchStorage(Commands /*commands*/, const NS::Array* /*descriptors*/) {}

  ANYMETAL_NS_PROPERTY(NS::UInteger, readCount, setReadCount, 1)
};

class ANYMETAL_NS_API TemporaryVector : public NS::Allocating<TemporaryVector, Vector> {
 public:
  TemporaryVector* init(Commands commands, const VectorDescriptor* descriptor);
  static void prefetchStorage(Commands /*commands*/, const NS::Array* /*descriptors*/) {}

  ANYMETAL_NS_PROPERTY(NS::UInteger, readCount, setReadCount, 1)
};

}  // namespace MPS
