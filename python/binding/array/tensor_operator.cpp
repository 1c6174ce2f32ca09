#include "binding/array/tensor_operator.h"

#include "binding/array/array.h"
#include "binding/threads.h"
#include "binding/values/dlpack.h"

/// \file
/// An operator on tensors that are borrowed for one call. That takes half the time of making a
/// Python array of each, whose loan has to be followed for as long as it lives.

namespace anymetal::python {
namespace {

struct Borrowed {
  std::byte* data = nullptr;
  DType type;
  Shape shape;
  Shape strides;
  std::int64_t length = 1;  ///< From the first element to the last.
};

/// Nothing unless the tensor has elements, forward strides, and memory that is the device's own.
std::optional<Borrowed> borrow(nb::handle object, const Device& device) {
  const std::optional<nb::dlpack::dltensor> tensor = borrow_dlpack(object);
  if (!tensor || tensor->data == nullptr || tensor->dtype.lanes != 1 ||
      is_cuda(tensor->device.device_type) != (device.info().addresses == Addresses::Cuda)) {
    return std::nullopt;
  }
  const std::span<const std::int64_t> shape(tensor->shape, tensor->ndim);
  const std::span<const std::int64_t> strides(tensor->strides, tensor->ndim);
  Borrowed result{.data = static_cast<std::byte*>(tensor->data) + tensor->byte_offset,
                  .type = dtype_named(dlpack_type_name(tensor->dtype)),
                  .shape = shape,
                  .strides = strides};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 || strides[axis] < 0) {
      return std::nullopt;
    }
    result.length += strides[axis] * (shape[axis] - 1);
  }
  return result;
}

/// The last tensor receives the result. Does nothing, and says so, if one cannot be borrowed.
bool apply(const Operator& op, const nb::tuple& tensors, std::optional<Scalar> alpha,
           const Device& device) {
  std::vector<Borrowed> all;
  all.reserve(tensors.size());
  for (const nb::handle tensor : tensors) {
    const std::optional<Borrowed> one = borrow(tensor, device);
    if (!one) {
      return false;
    }
    all.push_back(*one);
  }
  // An interrupted wait may leave the kernel running.
  const std::shared_ptr<void> owner = hold(tensors);
  unlocked([&] {
    std::vector<Array> arrays;
    arrays.reserve(all.size());
    for (const Borrowed& x : all) {
      const Buffer memory = device.wrap(x.data, x.length * size_of(x.type), owner);
      arrays.push_back(Array::wrap(memory, x.type, x.shape, x.strides, 0));
    }
    const Array& out = arrays.at(arrays.size() - 1);
    op.apply(std::vector<Operand>(arrays.begin(), arrays.end() - 1), {alpha, out});
  });
  return true;
}

}  // namespace

void bind_tensor_operator(nb::module_& module) {
  module.def("_apply_to_tensors", apply, "op"_a, "tensors"_a, "alpha"_a.none(), "device"_a);
}

}  // namespace anymetal::python
