#include "mps/matrix.h"

#include <fmt/ranges.h>

#include "support/rounding.h"

namespace anymetal::mps {
namespace {

Elements layout_of(const Matrices& matrices, NS::UInteger offset, std::int64_t count) {
  const DType type = dtype_for(matrices.dataType());
  return elements_in(
      matrices.data(), offset, type,
      {count, extent_of(matrices.rows(), "rows"), extent_of(matrices.columns(), "columns")},
      {in_elements(matrices.matrixBytes(), type, "matrixBytes"),
       in_elements(matrices.rowBytes(), type, "rowBytes"), 1});
}

}  // namespace

// Programs describe a whole batch, and then step through it with the offset.
Elements elements_of(const Matrices* matrices) {
  Elements all = layout_of(*required(matrices, "a matrix or vector"), matrices->offset(), 1);
  const auto length = static_cast<std::int64_t>(all.buffer.length() / size_of(all.type));
  const std::int64_t spare = length - all.offset - all.span();
  const std::int64_t count = extent_of(matrices->matrices(), "matrices");
  const bool is_bounded = all.strides[0] != 0 && all.span() != 0;
  all.shape[0] = is_bounded ? std::min(count, spare / all.strides[0] + 1) : count;
  return all;
}

Blocks::Blocks(Encoding& encoding, const MPS::detail::BatchKernel& kernel,
               std::initializer_list<const Matrices*> operands)
    : encoding_(encoding), first_(extent_of(kernel.batchStart(), "batchStart")) {
  std::int64_t fewest = INT64_MAX;
  for (const Matrices* operand : operands) {
    fewest = std::min(fewest, elements_of(operand).shape[0]);
  }
  if (first_ > 0 && first_ >= fewest) {
    refuse("batchStart is {}, and an operand has only {} matrices", first_, fewest);
  }
  end_ = first_ + std::min<NS::UInteger>(fewest - first_, kernel.batchSize());
}

Array Blocks::operator()(std::string_view what, const Matrices* operand, MTL::Origin origin,
                         NS::UInteger rows, NS::UInteger columns) const {
  return block_of(elements_of(operand).in(encoding_).slice(0, {first_, end_}), what, origin, rows,
                  columns);
}

Array Blocks::operator()(std::string_view what, const Matrices* operand, MTL::Origin origin,
                         NS::UInteger rows, NS::UInteger columns, bool is_transposed) const {
  return is_transposed ? matrix_transpose((*this)(what, operand, origin, columns, rows))
                       : (*this)(what, operand, origin, rows, columns);
}

Array block_of(const Array& matrices, std::string_view what, MTL::Origin origin, NS::UInteger rows,
               NS::UInteger columns) {
  const NS::UInteger height = matrices.shape()[1];
  const NS::UInteger width = matrices.shape()[2];
  if (origin.z != 0) {
    refuse("the z of the {}'s origin is {}; it must be 0, as batchStart chooses a matrix", what,
           origin.z);
  }
  if (origin.x > height || rows > height - origin.x || origin.y > width ||
      columns > width - origin.y) {
    refuse("the {} has {} by {} elements, which do not hold {} by {} from row {} and column {} on",
           what, height, width, rows, columns, origin.x, origin.y);
  }
  return matrices.slice(1, {origin.x, origin.x + rows}).slice(2, {origin.y, origin.y + columns});
}

void require_type(std::string_view what, const Array& x, std::initializer_list<DType> types) {
  if (std::ranges::count(types, x.dtype()) == 0) {
    std::vector<std::string_view> names;
    std::ranges::transform(types, std::back_inserter(names),
                           [](DType type) { return name_of(type); });
    refuse("the {} is {}; it must be {}", what, name_of(x.dtype()), fmt::join(names, " or "));
  }
}

}  // namespace anymetal::mps

namespace MPS {

using namespace anymetal::mps;

MatrixDescriptor* MatrixDescriptor::init(NS::UInteger rows, NS::UInteger columns,
                                         NS::UInteger rowBytes, DataType type) {
  rows_ = rows;
  columns_ = columns;
  rowBytes_ = rowBytes;
  dataType_ = type;
  return this;
}

MatrixDescriptor* MatrixDescriptor::init(NS::UInteger rows, NS::UInteger columns,
                                         NS::UInteger matrices, NS::UInteger rowBytes,
                                         NS::UInteger matrixBytes, DataType type) {
  matrices_ = matrices;
  is_batch_ = true;
  matrix_bytes_ = matrixBytes;
  return init(rows, columns, rowBytes, type);
}

std::size_t MatrixDescriptor::rowBytesForColumns(NS::UInteger columns, DataType type) {
  return anymetal::round_up(columns * SizeofMPSDataType(type), std::size_t{16});
}

VectorDescriptor* VectorDescriptor::init(NS::UInteger length, NS::UInteger vectors,
                                         NS::UInteger vectorBytes, DataType type) {
  length_ = length;
  vectors_ = vectors;
  vector_bytes_ = vectorBytes;
  dataType_ = type;
  return this;
}

NS::UInteger VectorDescriptor::vectorBytes() const {
  return vector_bytes_ == 0 && vectors() == 1 ? length() * SizeofMPSDataType(dataType())
                                              : vector_bytes_;
}

void detail::Matrices::lay_out(const MatrixDescriptor* descriptor) {
  rows_ = extent_of(required(descriptor, "the descriptor")->rows(), "rows");
  columns_ = extent_of(descriptor->columns(), "columns");
  matrices_ = extent_of(descriptor->matrices(), "matrices");
  rowBytes_ = descriptor->rowBytes();
  matrixBytes_ = descriptor->matrixBytes();
  dataType_ = descriptor->dataType();
  const anymetal::DType type = dtype_for(dataType_);
  if (std::cmp_less(in_elements(rowBytes_, type, "rowBytes"), columns_)) {
    refuse("rowBytes is {}, and a row of {} {}s takes {}", rowBytes_, columns_, name_of(type),
           columns_ * size_of(type));
  }
}

void detail::Matrices::lay_out(const VectorDescriptor* descriptor) {
  const NS::UInteger length = required(descriptor, "the descriptor")->length();
  const DataType type = descriptor->dataType();
  lay_out(NS::TransferPtr(MatrixDescriptor::alloc()->init(1, length, descriptor->vectors(),
                                                          length * SizeofMPSDataType(type),
                                                          descriptor->vectorBytes(), type))
              .get());
}

void detail::Matrices::place(const MTL::Buffer* buffer, NS::UInteger offset) {
  data_ = keep(buffer);
  offset_ = offset;
  layout_of(*this, offset, 1);
  layout_of(*this, 0, static_cast<std::int64_t>(matrices_));
}

void detail::Matrices::allocate(const MTL::Device* device, MTL::ResourceOptions options) {
  const auto volume = [](NS::UInteger count, NS::UInteger bytes) -> NS::UInteger {
    return checked({extent_of(count, "a count"), extent_of(bytes, "a stride")}).volume();
  };
  const NS::UInteger bytes =
      std::max({volume(matrices_, matrixBytes_), volume(rows_, rowBytes_), NS::UInteger{1}});
  auto* owner = const_cast<MTL::Device*>(required(device, "the device"));
  const auto buffer = NS::TransferPtr(owner->newBuffer(bytes, options));
  if (!buffer) {
    throw std::bad_alloc();
  }
  place(buffer.get(), 0);
}

void detail::Matrices::synchronizeOnCommandBuffer(Commands commands) const {
  synchronize(commands, elements_of(this).buffer);
}

Matrix* Matrix::init(const MTL::Buffer* buffer, NS::UInteger offset,
                     const MatrixDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    place(buffer, offset);
  });
}

Matrix* Matrix::init(const MTL::Device* device, const MatrixDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    allocate(device, MTL::ResourceStorageModeShared);
  });
}

Vector* Vector::init(const MTL::Buffer* buffer, NS::UInteger offset,
                     const VectorDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    place(buffer, offset);
  });
}

Vector* Vector::init(const MTL::Device* device, const VectorDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    allocate(device, MTL::ResourceStorageModeShared);
  });
}

TemporaryMatrix* TemporaryMatrix::init(Commands commands, const MatrixDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    allocate(root_of(commands)->device(), MTL::ResourceStorageModePrivate);
  });
}

TemporaryVector* TemporaryVector::init(Commands commands, const VectorDescriptor* descriptor) {
  return initialize(this, [&] {
    lay_out(descriptor);
    allocate(root_of(commands)->device(), MTL::ResourceStorageModePrivate);
  });
}

}  // namespace MPS
