// The matrix kernels that take each row or element by itself.
#include "anymetal/array/numeric.h"
#include "anymetal/nn.h"
#include "mps/formulas.h"
#include "mps/matrix.h"

namespace MPS {
namespace {

using namespace anymetal::mps;
using anymetal::Array;
using anymetal::Encoding;
namespace am = anymetal;

constexpr NS::UInteger kMostTopValues = 16;

template <class Base>
Array rows_of(const Blocks& blocks, const detail::RowKernel<Base>& kernel, const Matrix* source,
              MTL::Origin origin) {
  const auto past = [](NS::UInteger extent, NS::UInteger start) {
    return extent - std::min(start, extent);
  };
  Array x = blocks("source", source, origin,
                   std::min(kernel.sourceRows(), past(source->rows(), origin.x)),
                   std::min(kernel.sourceColumns(), past(source->columns(), origin.y)));
  require_type("source", x, {am::float32, am::float16, am::bfloat16});
  return x;
}

/// For `MatrixCopy`: the block that starts at an offset, and runs to the edge where `order` says
/// which of its lines are written.
Array copied_block(Encoding& encoding, std::string_view what, const Matrix* matrix,
                   bool is_transposed, MTL::Origin origin, std::optional<NS::UInteger> rows,
                   std::optional<NS::UInteger> columns) {
  Array x = elements_of(matrix).in(encoding).slice(0, {0, 1});
  x = is_transposed ? matrix_transpose(x) : x;
  const auto rest = [&](int axis, NS::UInteger start) {
    return x.shape()[axis] - std::min<NS::UInteger>(start, x.shape()[axis]);
  };
  return block_of(x, what, origin, rows.value_or(rest(1, origin.x)),
                  columns.value_or(rest(2, origin.y)))[0];
}

Array order_of(Encoding& encoding, const Vector* order, NS::UInteger offset, NS::UInteger count,
               const am::Device& device) {
  if (order == nullptr) {
    return am::arange(0, count, 1, {.device = device});
  }
  const Array all = elements_of(order).in(encoding);
  require_type("permutation", all, {am::uint32, am::int32});
  return block_of(all, "permutation", {0, offset, 0}, 1, count)[0][0];
}

}  // namespace

void MatrixSoftMax::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                          const Matrix* result) const {
  const bool is_log = dynamic_cast<const MatrixLogSoftMax*>(this) != nullptr;
  encode(commands, is_log ? "MPSMatrixLogSoftMax" : "MPSMatrixSoftMax", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, result});
    const Array x = rows_of(blocks, *this, source, sourceMatrixOrigin());
    const Array y = blocks("result", result, resultMatrixOrigin(), x.shape()[1], x.shape()[2]);
    require_type("result", y, {am::float32, am::float16, am::bfloat16});
    if (x.size() != 0) {
      const Array operand = x.dtype() == y.dtype() ? x : wide(x);
      assign(y, is_log ? log_softmax(operand, -1) : am::nn::softmax(operand));
    }
  });
}

void MatrixSoftMaxGradient::encodeToCommandBuffer(Commands commands, const Matrix* gradient,
                                                  const Matrix* output,
                                                  const Matrix* result) const {
  const bool is_log = dynamic_cast<const MatrixLogSoftMaxGradient*>(this) != nullptr;
  encode(commands, "MPSMatrixSoftMaxGradient", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {gradient, output, result});
    const Array dy = wide(rows_of(blocks, *this, gradient, primarySourceMatrixOrigin()));
    const auto alike = [&](std::string_view what, const Matrix* matrix, MTL::Origin origin) {
      return blocks(what, matrix, origin, dy.shape()[1], dy.shape()[2]);
    };
    const Array y = wide(alike("forward output", output, secondarySourceMatrixOrigin()));
    assign(alike("result", result, resultMatrixOrigin()),
           is_log ? dy - exp(y) * sum(dy, -1, true) : softmax_gradient(dy, y, -1));
  });
}

MatrixFindTopK* MatrixFindTopK::init(const MTL::Device* device, NS::UInteger count) {
  setNumberOfTopKValues(count);
  Kernel::init(device);
  return this;
}

void MatrixFindTopK::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                           const Matrix* indices, const Matrix* values) const {
  encode(commands, "MPSMatrixFindTopK", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, indices, values});
    const Array x = rows_of(blocks, *this, source, sourceMatrixOrigin());
    const NS::UInteger count = numberOfTopKValues();
    if (count > kMostTopValues || std::cmp_greater(count, x.shape()[2])) {
      refuse("numberOfTopKValues is {}; the limits are {} and the source's {} columns", count,
             kMostTopValues, x.shape()[2]);
    }
    const Array places =
        blocks("matrix of indices", indices, resultMatrixOrigin(), x.shape()[1], count);
    const Array largest =
        blocks("matrix of values", values, resultMatrixOrigin(), x.shape()[1], count);
    require_type("matrix of indices", places, {am::uint32});
    const auto top = topk(x, static_cast<std::int64_t>(count));
    assign(largest, top.values);
    assign(places, top.indices + extent_of(indexOffset(), "indexOffset"));
  });
}

MatrixCopyDescriptor* MatrixCopyDescriptor::init(const Matrix* source, const Matrix* destination,
                                                 MatrixCopyOffsets offsets) {
  copies_ = {{keep(source), keep(destination), offsets}};
  return this;
}

MatrixCopyDescriptor* MatrixCopyDescriptor::init(const MTL::Device* /*device*/,
                                                 NS::UInteger count) {
  return initialize(this, [&] { copies_.resize(count); });
}

void MatrixCopyDescriptor::setCopyOperationAtIndex(NS::UInteger index, const Matrix* source,
                                                   const Matrix* destination,
                                                   MatrixCopyOffsets offsets) {
  am::metal_cpp::check_range({index, 1}, copies_.size(), "the list of copies");
  copies_[index] = {keep(source), keep(destination), offsets};
}

MatrixCopy* MatrixCopy::init(const MTL::Device* device, NS::UInteger rows, NS::UInteger columns,
                             bool sourcesAreTransposed, bool destinationsAreTransposed) {
  copyRows_ = rows;
  copyColumns_ = columns;
  sourcesAreTransposed_ = sourcesAreTransposed;
  destinationsAreTransposed_ = destinationsAreTransposed;
  Kernel::init(device);
  return this;
}

void MatrixCopy::encodeToCommandBuffer(Commands commands, const MatrixCopyDescriptor* descriptor,
                                       const Vector* rowOrder, NS::UInteger rowOrderOffset,
                                       const Vector* columnOrder,
                                       NS::UInteger columnOrderOffset) const {
  encode(commands, "MPSMatrixCopy", [&](Encoding& encoding) {
    for (const auto& [source, destination, at] : required(descriptor, "the descriptor")->copies_) {
      const Array from =
          copied_block(encoding, "source", source.get(), sourcesAreTransposed_,
                       {at.sourceRowOffset, at.sourceColumnOffset, 0}, copyRows_, copyColumns_);
      const Array to =
          copied_block(encoding, "destination", destination.get(), destinationsAreTransposed_,
                       {at.destinationRowOffset, at.destinationColumnOffset, 0},
                       rowOrder != nullptr ? std::nullopt : std::optional(copyRows_),
                       columnOrder != nullptr ? std::nullopt : std::optional(copyColumns_));
      if (rowOrder == nullptr && columnOrder == nullptr) {
        assign(to, from);
        continue;
      }
      const am::Device& device = from.device();
      assign(to,
             {expand_dims(order_of(encoding, rowOrder, rowOrderOffset, copyRows_, device), 1),
              order_of(encoding, columnOrder, columnOrderOffset, copyColumns_, device)},
             from);
    }
  });
}

MatrixRandomDistributionDescriptor* MatrixRandomDistributionDescriptor::initUniform(float minimum,
                                                                                    float maximum) {
  initNormal((minimum + maximum) / 2, (maximum - minimum) / std::sqrt(12.0F), minimum, maximum);
  distributionType_ = MatrixRandomDistributionUniform;
  return this;
}

MatrixRandomDistributionDescriptor* MatrixRandomDistributionDescriptor::initNormal(float mean,
                                                                                   float deviation,
                                                                                   float minimum,
                                                                                   float maximum) {
  distributionType_ = MatrixRandomDistributionNormal;
  mean_ = mean;
  standardDeviation_ = deviation;
  minimum_ = minimum;
  maximum_ = maximum;
  return this;
}

MatrixRandom* MatrixRandom::init(const MTL::Device* device, DataType type, NS::UInteger seed,
                                 const MatrixRandomDistributionDescriptor* distribution) {
  Kernel::init(device);
  return initialize(this, [&] {
    destinationDataType_ = type;
    seed_ = seed;
    distribution_ =
        NS::TransferPtr(distribution != nullptr ? distribution->copy()
                                                : MatrixRandomDistributionDescriptor::alloc());
    if (type != DataTypeFloat32 &&
        (type != DataTypeUInt32 || distributionType() != MatrixRandomDistributionDefault)) {
      refuse(
          "MPSMatrixRandom draws float32, or uint32 of the default distribution, and not this {}",
          name_of(dtype_for(type)));
    }
  });
}

void MatrixRandom::encodeToCommandBuffer(Commands commands, const detail::Matrices* destination) {
  encode(commands, "MPSMatrixRandom", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {destination});
    const Array x =
        blocks("destination", destination, {0, 0, 0}, destination->rows(), destination->columns());
    require_type("destination", x, {dtype_for(destinationDataType_)});
    const Array bits = random_bits(x.shape(), seed_, drawn_, x.device());
    drawn_ += x.size();
    const MatrixRandomDistributionDescriptor* form = distribution_.get();
    if (distributionType() == MatrixRandomDistributionNormal) {
      assign(x, normal(bits,
                       {form->mean(), form->standardDeviation(), form->minimum(), form->maximum()},
                       x.dtype()));
    } else if (distributionType() == MatrixRandomDistributionUniform) {
      assign(x, uniform(bits, form->minimum(), form->maximum(), x.dtype()));
    } else {
      assign(x, x.dtype() == am::uint32 ? bits >> 32 : uniform(bits, 0, 1, x.dtype()));
    }
  });
}

}  // namespace MPS
