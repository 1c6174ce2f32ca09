#include <cstring>

#include "mps/elements.h"
#include "mps/formulas.h"
#include "support/rounding.h"

namespace MPS {
namespace {

using namespace anymetal::mps;
using anymetal::Array;
using anymetal::DType;
using anymetal::Encoding;
using anymetal::Shape;

void check_dimension(NS::UInteger dimension, NS::UInteger count) {
  if (dimension >= count) {
    refuse("dimension {} is not among the descriptor's {}", dimension, count);
  }
}

void check_rank(NS::UInteger count) {
  if (count > anymetal::kMaxRank) {
    refuse("an MPSNDArray cannot have {} dimensions; the limit is {}", count, anymetal::kMaxRank);
  }
}

/// Numbers for each dimension, as for each axis.
template <class Number>
Shape slowest_first(NS::UInteger count, const Number* numbers) {
  check_rank(count);
  Shape shape;
  for (const Number number : std::span(count > 0 ? required(numbers, "a list") : numbers, count)) {
    shape.insert(0, static_cast<std::int64_t>(number));
  }
  return shape;
}

/// The elements of a program's buffer that stand for those of an array.
Elements counterpart(const Shape& shape, const MTL::Buffer* buffer, DataType data_type,
                     NS::UInteger offset, const NS::Integer* row_strides) {
  const DType type = dtype_for(data_type);
  Shape strides = strides_for(shape);
  for (int dimension = 1; row_strides != nullptr && dimension < shape.size(); ++dimension) {
    strides[-1 - dimension] = in_elements(row_strides[dimension - 1], type, "a row stride");
  }
  return elements_in(buffer, offset, type, shape, strides);
}

/// Strides in bytes, of an array's elements in its buffer or in the host's memory.
struct Walk {
  Shape shape;
  Shape held;
  Shape host;
  std::int64_t size;

  Walk(const Elements& elements, const NS::Integer* strides)
      : shape(elements.shape),
        held(elements.strides),
        host(strides_for(shape)),
        size(static_cast<std::int64_t>(size_of(elements.type))) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      held[axis] *= size;
      host[axis] = strides != nullptr ? strides[shape.size() - 1 - axis] : host[axis] * size;
    }
  }

  /// Calls `copy(held, host, bytes)` with the offsets of each run that is contiguous in both.
  template <class Copy>
  void each_run(const Copy& copy, int axis = 0, std::int64_t from = 0, std::int64_t to = 0) const {
    if (axis == shape.size()) {
      copy(from, to, size);
    } else if (axis + 1 == shape.size() && held[axis] == size && host[axis] == size) {
      copy(from, to, shape[axis] * size);
    } else {
      for (std::int64_t i = 0; i < shape[axis]; ++i) {
        each_run(copy, axis + 1, from + i * held[axis], to + i * host[axis]);
      }
    }
  }
};

anymetal::Buffer span_of(const Elements& elements) {
  const std::size_t size = size_of(elements.type);
  return elements.buffer.view(elements.offset * size, elements.span() * size);
}

Elements reshaped(Elements elements, const Shape& shape) {
  if (shape.volume() > elements.shape.volume()) {
    refuse("an MPSNDArray of shape {} has too few elements for {}", to_string(elements.shape),
           to_string(shape));
  }
  elements.shape = shape;
  elements.strides = strides_for(shape);
  return elements;
}

}  // namespace

NDArrayDescriptor* NDArrayDescriptor::init(DataType type, NS::UInteger count,
                                           const NS::UInteger* lengths) {
  dataType_ = type;
  return initialize(this, [&] { reshape(count, lengths); });
}

NDArrayDescriptor* NDArrayDescriptor::init(DataType type, const NS::Array* shape) {
  dataType_ = type;
  return initialize(this, [&] { reshape(shape); });
}

void NDArrayDescriptor::reshape(NS::UInteger count, const NS::UInteger* lengths) {
  checked(slowest_first(count, lengths));
  dimensions_.clear();
  for (const NS::UInteger length : std::span(lengths, count)) {
    dimensions_.push_back({length, {0, length}, dimensions_.size()});
  }
}

void NDArrayDescriptor::reshape(const NS::Array* shape) {
  const Integers extents = integers_in(required(shape, "the shape"));
  const std::vector<NS::UInteger> lengths(extents.rbegin(), extents.rend());
  reshape(lengths.size(), lengths.data());
}

void NDArrayDescriptor::setNumberOfDimensions(NS::UInteger count) {
  check_rank(count);
  std::erase_if(dimensions_, [&](const Dimension& each) { return each.stored >= count; });
  while (dimensions_.size() < count) {
    dimensions_.push_back({1, {0, 1}, dimensions_.size()});
  }
}

NS::UInteger NDArrayDescriptor::lengthOfDimension(NS::UInteger dimension) const {
  return dimension < dimensions_.size() ? dimensions_[dimension].length : 1;
}

NS::Array* NDArrayDescriptor::getShape() const {
  Shape shape;
  for (const Dimension& dimension : dimensions_) {
    shape.insert(0, static_cast<std::int64_t>(dimension.length));
  }
  return numbers_of(shape);
}

DimensionSlice NDArrayDescriptor::sliceRangeForDimension(NS::UInteger dimension) const {
  return dimension < dimensions_.size() ? dimensions_[dimension].slice : DimensionSlice{0, 1};
}

void NDArrayDescriptor::sliceDimension(NS::UInteger dimension, DimensionSlice slice) {
  check_dimension(dimension, dimensions_.size());
  anymetal::metal_cpp::check_range({slice.start, slice.length}, dimensions_[dimension].length,
                                   "the dimension");
  dimensions_[dimension].slice = slice;
}

void NDArrayDescriptor::transposeDimension(NS::UInteger first, NS::UInteger second) {
  check_dimension(std::max(first, second), dimensions_.size());
  std::swap(dimensions_[first], dimensions_[second]);
}

void NDArrayDescriptor::permute(const NS::UInteger* order) {
  const std::span places(required(order, "the order"), dimensions_.size());
  std::vector<Dimension> moved;
  for (NS::UInteger place = 0; place < places.size(); ++place) {
    const auto found = std::ranges::find(places, place);
    if (found == places.end()) {
      refuse("the order of {} dimensions lacks {}", places.size(), place);
    }
    moved.push_back(dimensions_[found - places.begin()]);
  }
  dimensions_ = moved;
}

Integers NDArrayDescriptor::stored_shape() const {
  Integers shape(dimensions_.size());
  for (const Dimension& dimension : dimensions_) {
    shape.rbegin()[dimension.stored] = static_cast<std::int64_t>(dimension.length);
  }
  return shape;
}

Elements NDArrayDescriptor::view_of(const Elements& storage) const {
  Elements view{storage.buffer, storage.type, {}, {}, storage.offset};
  for (const Dimension& dimension : dimensions_) {
    const std::int64_t stride = storage.strides[-1 - static_cast<int>(dimension.stored)];
    view.shape.insert(0, static_cast<std::int64_t>(dimension.slice.length));
    view.strides.insert(0, stride);
    view.offset += static_cast<std::int64_t>(dimension.slice.start) * stride;
  }
  return view;
}

void NDArray::allocate(const MTL::Device* device, const NDArrayDescriptor* descriptor) {
  const DType type = dtype_for(required(descriptor, "the descriptor")->dataType());
  init(device,
       descriptor->view_of(new_elements(device_of(device), type, descriptor->stored_shape())),
       nullptr);
}

NDArray* NDArray::init(const MTL::Device* device, Elements elements, const MTL::Buffer* buffer) {
  device_ = const_cast<MTL::Device*>(device);
  elements_ = std::make_shared<Elements>(std::move(elements));
  userBuffer_ = keep(buffer);
  return this;
}

NDArray* NDArray::init(const MTL::Device* device, const NDArrayDescriptor* descriptor) {
  return initialize(this, [&] { allocate(device, descriptor); });
}

NDArray* NDArray::init(const MTL::Device* device, double scalar) {
  return initialize(this, [&] {
    const auto value = static_cast<float>(scalar);
    init(device, new_elements(device_of(device), anymetal::float32, {1}, &value), nullptr);
  });
}

NDArray* NDArray::init(const MTL::Buffer* buffer, NS::UInteger offset,
                       const NDArrayDescriptor* descriptor) {
  return initialize(this, [&] {
    const DType type = dtype_for(required(descriptor, "the descriptor")->dataType());
    const Shape shape = descriptor->stored_shape();
    const auto unit = static_cast<std::int64_t>(16 / size_of(type));
    const bool is_packed = descriptor->preferPackedRows() || shape.empty();
    const Shape strides = strides_for(shape, is_packed ? 0 : anymetal::round_up(shape[-1], unit));
    init(buffer->device(), descriptor->view_of(elements_in(buffer, offset, type, shape, strides)),
         buffer);
  });
}

TemporaryNDArray* TemporaryNDArray::init(Commands commands, const NDArrayDescriptor* descriptor) {
  return initialize(this, [&] { allocate(root_of(commands)->device(), descriptor); });
}

const Elements& NDArray::elements() const {
  return *required(elements_.get(), "the MPSNDArray's storage");
}

DataType NDArray::dataType() const { return data_type_for(elements().type); }

NS::UInteger NDArray::numberOfDimensions() const { return elements().shape.size(); }

NS::UInteger NDArray::lengthOfDimension(NS::UInteger dimension) const {
  return dimension < numberOfDimensions() ? elements().shape[-1 - static_cast<int>(dimension)] : 1;
}

NS::UInteger NDArray::resourceSize() const { return elements().buffer.length(); }

NDArrayDescriptor* NDArray::descriptor() const {
  return NDArrayDescriptor::alloc()->init(dataType(), numbers_of(elements().shape))->autorelease();
}

NDArray* NDArray::child(Elements view) const {
  NDArray* array = alloc()->init(device(), std::move(view), userBuffer());
  array->parent_ = keep(this);
  return array->autorelease();
}

NDArray* NDArray::arrayView(Commands commands, const NDArrayDescriptor* descriptor,
                            AliasingStrategy aliasing) const {
  const DType type = dtype_for(required(descriptor, "the descriptor")->dataType());
  const Shape shape = descriptor->stored_shape();
  const Elements& own = elements();
  if (type == own.type && (shape == own.shape || own.is_contiguous()) &&
      (aliasing & AliasingStrategyShallNotAlias) == 0) {
    return child(descriptor->view_of(shape == own.shape ? own : reshaped(own, shape)));
  }
  if (commands == nullptr || (aliasing & AliasingStrategyShallAlias) != 0) {
    return nullptr;
  }
  Elements copy;
  encode(commands, "arrayViewWithCommandBuffer",
         [&](Encoding& encoding) { copy = elements_of(astype(own.in(encoding), type)); });
  return alloc()
      ->init(device(), descriptor->view_of(reshaped(copy, shape)), nullptr)
      ->autorelease();
}

NDArray* NDArray::arrayView(const NS::Array* shape, const NS::Array* strides) const {
  const Integers extents = integers_in(shape != nullptr ? shape : numbers_of(elements().shape));
  const Integers steps = integers_in(strides);
  if (steps.size() < extents.size()) {
    refuse("a view of {} dimensions has only {} strides", extents.size(), steps.size());
  }
  return arrayView(extents.size(),
                   std::vector<NS::UInteger>(extents.rbegin(), extents.rend()).data(),
                   std::vector<NS::UInteger>(steps.rbegin(), steps.rend()).data());
}

NDArray* NDArray::arrayView(NS::UInteger count, const NS::UInteger* lengths,
                            const NS::UInteger* strides) const {
  if (!elements().is_contiguous()) {
    return nullptr;
  }
  Elements view = elements();
  view.shape = checked(slowest_first(count, lengths));
  view.strides = slowest_first(count, strides);
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    checked({view.shape[axis], view.strides[axis]});
  }
  if (view.span() > elements().span()) {
    refuse("a view of shape {} with strides {} runs past the array's {} elements",
           to_string(view.shape), to_string(view.strides), elements().span());
  }
  return child(view);
}

void NDArray::exportData(Commands commands, const MTL::Buffer* buffer, DataType type,
                         NS::UInteger offset, const NS::Integer* rowStrides) const {
  encode(commands, "exportDataWithCommandBuffer", [&](Encoding& encoding) {
    assign(counterpart(elements().shape, buffer, type, offset, rowStrides).in(encoding),
           elements().in(encoding));
  });
}

void NDArray::importData(Commands commands, const MTL::Buffer* buffer, DataType type,
                         NS::UInteger offset, const NS::Integer* rowStrides) {
  encode(commands, "importDataWithCommandBuffer", [&](Encoding& encoding) {
    assign(elements().in(encoding),
           counterpart(elements().shape, buffer, type, offset, rowStrides).in(encoding));
  });
}

void NDArray::readBytes(void* bytes, const NS::Integer* strides) const {
  if (elements().span() == 0) {
    return;
  }
  auto* host = static_cast<std::byte*>(required(bytes, "the pointer"));
  const anymetal::Buffer held = span_of(elements());
  if (strides == nullptr && elements().is_contiguous()) {
    held.read({host, held.length()});
    return;
  }
  const auto all = held.read<std::byte>();
  Walk(elements(), strides).each_run([&](std::int64_t from, std::int64_t to, std::size_t length) {
    std::memcpy(host + to, all.data() + from, length);
  });
}

void NDArray::writeBytes(const void* bytes, const NS::Integer* strides) {
  if (elements().span() == 0) {
    return;
  }
  const auto* host = static_cast<const std::byte*>(required(bytes, "the pointer"));
  const anymetal::Buffer held = span_of(elements());
  if (strides == nullptr && elements().is_contiguous()) {
    held.write({host, held.length()});
    return;
  }
  auto all = held.read<std::byte>();
  Walk(elements(), strides).each_run([&](std::int64_t to, std::int64_t from, std::size_t length) {
    std::memcpy(all.data() + to, host + from, length);
  });
  held.write(all);
}

void NDArray::synchronizeOnCommandBuffer(Commands commands) const {
  synchronize(commands, elements().buffer);
}

NDArrayMatrixMultiplication* NDArrayMatrixMultiplication::init(const MTL::Device* device,
                                                               NS::UInteger sourceCount) {
  source_count_ = sourceCount;
  Kernel::init(device);
  return this;
}

NDArray* NDArrayMatrixMultiplication::encodeToCommandBuffer(Commands commands,
                                                            const NS::Array* sources,
                                                            NDArray* destination) const {
  encode(commands, "MPSNDArrayMatrixMultiplication", [&](Encoding& encoding) {
    const auto arrays = items_of<NDArray>(sources, "an MPSNDArray");
    if (arrays.size() != source_count_ || (source_count_ != 2 && source_count_ != 3)) {
      refuse("sourceCount is {} and there are {} sources; both must be 2, or 3", source_count_,
             arrays.size());
    }
    const auto source = [&](int index) { return arrays[index]->elements().in(encoding); };
    const DType type = destination != nullptr ? destination->elements().type : source(0).dtype();
    const DType common = result_type(type, result_type(source(0).dtype(), source(1).dtype()));
    Array result = matmul(astype(source(0), common), astype(source(1), common));
    result = alpha() != 1 ? wide(result) * alpha() : result;
    result = source_count_ == 3 && beta() != 0 ? result + wide(source(2)) * beta() : result;
    if (destination != nullptr) {
      assign(destination->elements().in(encoding), result);
    } else {
      destination = NDArray::alloc()
                        ->init(arrays[0]->device(), elements_of(astype(result, type)), nullptr)
                        ->autorelease();
    }
  });
  return destination;
}

NDArray* NDArrayIdentity::reshape(Commands commands, const NDArray* source, const NS::Array* shape,
                                  NDArray* destination) const {
  const Elements& from = required(source, "the source")->elements();
  if (destination == nullptr) {
    const auto form = NS::TransferPtr(NDArrayDescriptor::alloc()->init(source->dataType(), shape));
    return source->arrayView(commands, form.get(), AliasingStrategyDefault);
  }
  encode(commands, "MPSNDArrayIdentity", [&](Encoding& encoding) {
    assign(destination->elements().in(encoding),
           anymetal::reshape(from.in(encoding), shape_in(shape)));
  });
  return destination;
}

}  // namespace MPS
