#pragma once

#include <vector>

#include "MetalPerformanceShaders/detail/matrix.hpp"

// An origin's `x` is a row and its `y` a column, of the matrix as it lies in its buffer.

namespace MPS {

enum MatrixDecompositionStatus : int {
  MatrixDecompositionStatusSuccess = 0,
  MatrixDecompositionStatusFailure = -1,
  MatrixDecompositionStatusSingular = -2,
  MatrixDecompositionStatusNonPositiveDefinite = -3,
};

namespace detail {

class ANYMETAL_NS_API BatchKernel : public Kernel {
 public:
  ANYMETAL_NS_PROPERTY(NS::UInteger, batchStart, setBatchStart, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, batchSize, setBatchSize, NS::UIntegerMax)
  ANYMETAL_NS_PROPERTY(MTL::Origin, resultMatrixOrigin, setResultMatrixOrigin, 0, 0, 0)
};

/// A kernel that takes all of its source past the origin, unless these are less.
template <class Base>
class RowKernel : public Base {
 public:
  ANYMETAL_NS_PROPERTY(NS::UInteger, sourceRows, setSourceRows, NS::UIntegerMax)
  ANYMETAL_NS_PROPERTY(NS::UInteger, sourceColumns, setSourceColumns, NS::UIntegerMax)
};

}  // namespace detail

class ANYMETAL_NS_API MatrixUnaryKernel : public detail::BatchKernel {
 public:
  ANYMETAL_NS_PROPERTY(MTL::Origin, sourceMatrixOrigin, setSourceMatrixOrigin, 0, 0, 0)
};

class ANYMETAL_NS_API MatrixBinaryKernel : public detail::BatchKernel {
 public:
  ANYMETAL_NS_PROPERTY(MTL::Origin, primarySourceMatrixOrigin, setPrimarySourceMatrixOrigin, 0, 0,
                       0)
  ANYMETAL_NS_PROPERTY(MTL::Origin, secondarySourceMatrixOrigin, setSecondarySourceMatrixOrigin, 0,
                       0, 0)
};

/// `result = alpha op(left) op(right) + beta result`. The sizes are those after transposing.
class ANYMETAL_NS_API MatrixMultiplication
    : public detail::Concrete<MatrixMultiplication, detail::BatchKernel> {
 public:
  MatrixMultiplication* init(const MTL::Device* device, bool transposeLeft, bool transposeRight,
                             NS::UInteger rows, NS::UInteger columns, NS::UInteger interior,
                             double alpha, double beta);

  ANYMETAL_NS_PROPERTY(MTL::Origin, leftMatrixOrigin, setLeftMatrixOrigin, 0, 0, 0)
  ANYMETAL_NS_PROPERTY(MTL::Origin, rightMatrixOrigin, setRightMatrixOrigin, 0, 0, 0)

  void encodeToCommandBuffer(Commands commands, const Matrix* left, const Matrix* right,
                             const Matrix* result) const;

 private:
  struct {
    bool transposes_left, transposes_right;
    NS::UInteger rows, columns, interior;
    double alpha, beta;
  } form_{};
};

/// `result = alpha op(matrix) vector + beta result`. A vector starts at its origin's `x`.
class ANYMETAL_NS_API MatrixVectorMultiplication
    : public detail::Concrete<MatrixVectorMultiplication, MatrixBinaryKernel> {
 public:
  MatrixVectorMultiplication* init(const MTL::Device* device, bool transpose, NS::UInteger rows,
                                   NS::UInteger columns, double alpha, double beta);
  void encodeToCommandBuffer(Commands commands, const Matrix* matrix, const Vector* vector,
                             const Vector* result) const;

 private:
  struct {
    bool transposes;
    NS::UInteger rows, columns;
    double alpha, beta;
  } form_{};
};

/// `status` may be null. It gets one `MatrixDecompositionStatus` for the whole batch.
class ANYMETAL_NS_API MatrixDecompositionLU
    : public detail::Concrete<MatrixDecompositionLU, MatrixUnaryKernel> {
 public:
  MatrixDecompositionLU* init(const MTL::Device* device, NS::UInteger rows, NS::UInteger columns);
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* result,
                             const Matrix* pivots, const MTL::Buffer* status) const;

 private:
  NS::UInteger rows_ = 0;
  NS::UInteger columns_ = 0;
};

class ANYMETAL_NS_API MatrixDecompositionCholesky
    : public detail::Concrete<MatrixDecompositionCholesky, MatrixUnaryKernel> {
 public:
  MatrixDecompositionCholesky* init(const MTL::Device* device, bool lower, NS::UInteger order);
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* result,
                             const MTL::Buffer* status) const;

 private:
  bool is_lower_ = false;
  NS::UInteger order_ = 0;
};

namespace detail {

/// What a solver is told of its equations.
struct Equations {
  NS::UInteger order = 0;
  NS::UInteger sides = 0;
  bool is_right = false;
  bool is_upper = false;
  bool transposes = false;
  bool is_unit = false;
  double alpha = 1;
};

}  // namespace detail

/// Solves `op(source) X = alpha sides`, or with `right`, `X op(source) = alpha sides`.
class ANYMETAL_NS_API MatrixSolveTriangular
    : public detail::Concrete<MatrixSolveTriangular, MatrixBinaryKernel> {
 public:
  MatrixSolveTriangular* init(const MTL::Device* device, bool right, bool upper, bool transpose,
                              bool unit, NS::UInteger order, NS::UInteger sides, double alpha);
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* sides,
                             const Matrix* solution) const;

 private:
  detail::Equations form_;
};

class ANYMETAL_NS_API MatrixSolveLU : public detail::Concrete<MatrixSolveLU, MatrixBinaryKernel> {
 public:
  MatrixSolveLU* init(const MTL::Device* device, bool transpose, NS::UInteger order,
                      NS::UInteger sides);
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* sides,
                             const Matrix* pivots, const Matrix* solution) const;

 private:
  detail::Equations form_;
};

class ANYMETAL_NS_API MatrixSolveCholesky
    : public detail::Concrete<MatrixSolveCholesky, MatrixBinaryKernel> {
 public:
  MatrixSolveCholesky* init(const MTL::Device* device, bool upper, NS::UInteger order,
                            NS::UInteger sides);
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* sides,
                             const Matrix* solution) const;

 private:
  detail::Equations form_;
};

class ANYMETAL_NS_API MatrixSoftMax
    : public detail::Concrete<MatrixSoftMax, detail::RowKernel<MatrixUnaryKernel>> {
 public:
  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* result) const;
};

class ANYMETAL_NS_API MatrixLogSoftMax : public detail::Concrete<MatrixLogSoftMax, MatrixSoftMax> {
};

class ANYMETAL_NS_API MatrixSoftMaxGradient
    : public detail::Concrete<MatrixSoftMaxGradient, detail::RowKernel<MatrixBinaryKernel>> {
 public:
  void encodeToCommandBuffer(Commands commands, const Matrix* gradient, const Matrix* output,
                             const Matrix* result) const;
};

class ANYMETAL_NS_API MatrixLogSoftMaxGradient
    : public detail::Concrete<MatrixLogSoftMaxGradient, MatrixSoftMaxGradient> {};

/// The largest values of each row, in falling order, and their columns counted from the origin.
class ANYMETAL_NS_API MatrixFindTopK
    : public detail::Concrete<MatrixFindTopK, detail::RowKernel<MatrixUnaryKernel>> {
 public:
  MatrixFindTopK* init(const MTL::Device* device, NS::UInteger count);

  ANYMETAL_NS_PROPERTY(NS::UInteger, indexOffset, setIndexOffset, 0)
  ANYMETAL_NS_PROPERTY(NS::UInteger, numberOfTopKValues, setNumberOfTopKValues, 1)

  void encodeToCommandBuffer(Commands commands, const Matrix* source, const Matrix* indices,
                             const Matrix* values) const;
};

struct MatrixCopyOffsets {
  std::uint32_t sourceRowOffset;
  std::uint32_t sourceColumnOffset;
  std::uint32_t destinationRowOffset;
  std::uint32_t destinationColumnOffset;
};

class ANYMETAL_NS_API MatrixCopyDescriptor : public NS::Allocating<MatrixCopyDescriptor> {
 public:
  MatrixCopyDescriptor* init(const Matrix* source, const Matrix* destination,
                             MatrixCopyOffsets offsets);
  MatrixCopyDescriptor* init(const MTL::Device* device, NS::UInteger count);
  void setCopyOperationAtIndex(NS::UInteger index, const Matrix* source, const Matrix* destination,
                               MatrixCopyOffsets offsets);

 private:
  friend class MatrixCopy;

  struct Copy {
    NS::SharedPtr<Matrix> source;
    NS::SharedPtr<Matrix> destination;
    MatrixCopyOffsets offsets;
  };

  std::vector<Copy> copies_;
};

/// A transposed matrix lies column by column, and its offsets are of its rows and columns so seen.
class ANYMETAL_NS_API MatrixCopy : public detail::Concrete<MatrixCopy, Kernel> {
 public:
  MatrixCopy* init(const MTL::Device* device, NS::UInteger rows, NS::UInteger columns,
                   bool sourcesAreTransposed, bool destinationsAreTransposed);

  ANYMETAL_NS_READ_ONLY(NS::UInteger, copyRows, 0)
  ANYMETAL_NS_READ_ONLY(NS::UInteger, copyColumns, 0)
  ANYMETAL_NS_READ_ONLY(bool, sourcesAreTransposed, false)
  ANYMETAL_NS_READ_ONLY(bool, destinationsAreTransposed, false)

  /// Either vector may be null. It has the destination's row or column for each of the source's.
  void encodeToCommandBuffer(Commands commands, const MatrixCopyDescriptor* descriptor,
                             const Vector* rowOrder = nullptr, NS::UInteger rowOrderOffset = 0,
                             const Vector* columnOrder = nullptr,
                             NS::UInteger columnOrderOffset = 0) const;
};

}  // namespace MPS
