#include "mps/elements.h"

#include "metal/command_buffer.h"

std::int64_t MPS::detail::Elements::span() const {
  std::int64_t last = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    last += (shape[axis] - 1) * strides[axis];
  }
  return shape.volume() == 0 ? 0 : last + 1;
}

bool MPS::detail::Elements::is_contiguous() const {
  const anymetal::Shape dense = anymetal::mps::strides_for(shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) {
      return false;
    }
  }
  return true;
}

namespace anymetal::mps {
namespace {

using metal_cpp::impl;

constexpr std::int64_t kMostElements = std::int64_t{1} << 48;

constexpr std::pair<MPS::DataType, DType> kTypes[] = {
    {MPS::DataTypeFloat32, float32},
    {MPS::DataTypeFloat16, float16},
    {MPS::DataTypeBFloat16, bfloat16},
    {MPS::DataTypeComplexFloat32, complex64},
    {MPS::DataTypeComplexFloat16, complex32},
    {MPS::DataTypeInt8, int8},
    {MPS::DataTypeInt16, int16},
    {MPS::DataTypeInt32, int32},
    {MPS::DataTypeInt64, int64},
    {MPS::DataTypeUInt8, uint8},
    {MPS::DataTypeUInt16, uint16},
    {MPS::DataTypeUInt32, uint32},
    {MPS::DataTypeUInt64, uint64},
    {MPS::DataTypeBool, bool_},
};

}  // namespace

void named(std::string_view what, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::invalid_argument& mistake) {
    refuse("{}: {}", what, mistake.what());
  } catch (const OperandError& mistake) {
    refuse("{}: {}", what, mistake.what());
  } catch (const LimitError& mistake) {
    refuse("{}: {}", what, mistake.what());
  }
}

DType dtype_for(MPS::DataType type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) {
      return ours;
    }
  }
  refuse(
      "the MPSDataType {:#x} is not supported; use bool, or integers, floats or complex numbers of "
      "whole bytes",
      static_cast<std::uint32_t>(type));
}

MPS::DataType data_type_for(DType type) {
  return std::ranges::find(kTypes, type, &std::pair<MPS::DataType, DType>::second)->first;
}

std::int64_t extent_of(NS::UInteger number, std::string_view what) {
  if (number > kMostElements) {
    refuse("{} is {}; the limit is 2^48", what, number);
  }
  return static_cast<std::int64_t>(number);
}

Integers integers_in(const NS::Array* numbers) {
  Integers integers;
  for (const NS::Number* number : items_of<NS::Number>(numbers, "an NSNumber")) {
    integers.push_back(number->longLongValue());
  }
  return integers;
}

Shape shape_in(const NS::Array* numbers) {
  return checked(integers_in(required(numbers, "the shape")));
}

Shape checked(const Shape& shape) {
  double volume = 1;
  for (const std::int64_t extent : shape) {
    volume *= static_cast<double>(std::max<std::int64_t>(extent, 1));
    if (extent < 0 || volume > kMostElements) {
      refuse("the shape {} has a negative extent, or more than 2^48 elements", to_string(shape));
    }
  }
  return shape;
}

NS::Array* numbers_of(const Shape& shape) {
  std::vector<NS::SharedPtr<NS::Number>> numbers;
  for (const std::int64_t extent : shape) {
    numbers.push_back(NS::TransferPtr(NS::Number::alloc()->init(extent)));
  }
  return pooled(metal_cpp::array_of(numbers));
}

Shape strides_for(const Shape& shape, std::int64_t row) {
  Shape strides = shape;
  if (row != 0 && !shape.empty()) {
    if (row < shape[-1]) {
      refuse("rows of {} elements cannot lie {} elements apart", shape[-1], row);
    }
    strides[-1] = row;
    checked(strides);
  }
  std::int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    stride *= std::exchange(strides[axis], stride);
  }
  return strides;
}

const Device& device_of(const MTL::Device* device) {
  return impl(required(device, "the device")).held;
}

std::int64_t in_elements(NS::UInteger bytes, DType type, std::string_view what) {
  if (bytes % size_of(type) != 0) {
    refuse("{} is {}, which is no multiple of the {} bytes of a {}", what, bytes, size_of(type),
           name_of(type));
  }
  return extent_of(bytes / size_of(type), what);
}

Elements elements_in(const MTL::Buffer* buffer, NS::UInteger offset, DType type, const Shape& shape,
                     const Shape& strides) {
  Elements elements{impl(required(buffer, "the buffer")).held, type, checked(shape), strides,
                    in_elements(offset, type, "the offset")};
  // In doubles, as wild strides would overflow.
  auto end = static_cast<double>(elements.offset + 1);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] < 0) {
      refuse("the strides {} must not be negative", to_string(strides));
    }
    end += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
  }
  end *= static_cast<double>(size_of(type));
  if (shape.volume() != 0 && end > static_cast<double>(buffer->length())) {
    refuse("{} {} with strides {} at offset {} needs {:.0f} bytes, and the buffer has {}",
           name_of(type), to_string(shape), to_string(strides), offset, end, buffer->length());
  }
  return elements;
}

Elements new_elements(const Device& device, DType type, const Shape& shape, const void* bytes) {
  const std::size_t length = checked(shape).volume() * size_of(type);
  const Buffer buffer = bytes != nullptr ? device.uninitialized_buffer(length, Storage::Private)
                                         : device.buffer(length, Storage::Private);
  if (bytes != nullptr) {
    buffer.write({static_cast<const std::byte*>(bytes), length});
  }
  return {buffer, type, shape, strides_for(shape)};
}

Elements elements_of(const Array& x) {
  return {copy(x).output().as(std::nullopt), x.dtype(), x.shape(), strides_for(x.shape())};
}

MTL::CommandBuffer* root_of(MPS::Commands commands) {
  if (const auto* wrapper = dynamic_cast<const MPS::CommandBuffer*>(commands)) {
    return wrapper->rootCommandBuffer();
  }
  if (dynamic_cast<const MTL::CommandBuffer*>(required(commands, "the command buffer")) ==
      nullptr) {
    refuse("the command buffer is neither an MTLCommandBuffer nor an MPSCommandBuffer");
  }
  return static_cast<MTL::CommandBuffer*>(const_cast<NS::Object*>(commands));
}

void encode(MPS::Commands commands, std::string_view what,
            const std::function<void(Encoding&)>& work) {
  named(what, [&] {
    auto& root = impl(root_of(commands));
    root.require_idle(what);
    Encoding encoding(root.held);
    work(encoding);
  });
}

void synchronize(MPS::Commands commands, const Buffer& buffer) {
  auto& root = impl(root_of(commands));
  root.require_idle("synchronizeOnCommandBuffer");
  root.held.barrier().synchronize(buffer);
}

}  // namespace anymetal::mps

namespace MPS {

using namespace anymetal::mps;

CommandBuffer* CommandBuffer::init(Commands commands) {
  return initialize(this, [&] {
    root_of(commands);
    inner_ = keep(commands);
  });
}

CommandBuffer* CommandBuffer::initFromCommandQueue(MTL::CommandQueue* queue) {
  return initialize(this, [&] { inner_ = keep(required(queue, "the queue")->commandBuffer()); });
}

MTL::CommandBuffer* CommandBuffer::rootCommandBuffer() const { return root_of(inner_.get()); }

void CommandBuffer::commitAndContinue() {
  if (auto* wrapper = dynamic_cast<CommandBuffer*>(inner_.get())) {
    wrapper->commitAndContinue();
    return;
  }
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  MTL::CommandBuffer* root = rootCommandBuffer();
  root->commit();
  MTL::CommandBuffer* next = root->commandQueue()->commandBuffer();
  next->setLabel(root->label());
  inner_ = keep(next);
}

Kernel* Kernel::init(const MTL::Device* device) {
  return initialize(this,
                    [&] { device_ = const_cast<MTL::Device*>(required(device, "the device")); });
}

}  // namespace MPS
