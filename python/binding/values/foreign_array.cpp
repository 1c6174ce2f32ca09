#include "binding/values/foreign_array.h"

#include <algorithm>

#include "anymetal/device_index.h"
#include "binding/threads.h"
#include "binding/values/dlpack.h"

namespace anymetal::python {
namespace {

std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

/// `name` is NumPy's. A complex number binds as its two floats.
ElementType element_named(std::string name) {
  if (const std::optional<DataType> type = data_type_named(name)) {
    return {.type = type};
  }
  return {.type = name == "complex64" ? std::optional(DataType::Float32) : std::nullopt,
          .name = std::move(name)};
}

void add_fields(nb::handle dtype, const std::string& prefix, std::size_t base, HostLayout& layout) {
  for (const nb::handle name : dtype.attr("names")) {
    const nb::object field = dtype.attr("fields")[name];
    const nb::object type = field[0];
    const std::size_t offset = base + nb::cast<std::size_t>(field[1]);
    if (type.attr("names").is_none()) {
      layout.fields.push_back(
          {prefix + text_of(name), offset, nb::cast<std::size_t>(type.attr("itemsize"))});
    } else {
      add_fields(type, prefix + text_of(name) + ".", offset, layout);
    }
  }
}

}  // namespace

bool is_numpy(nb::handle object, const char* class_name) {
  PyObject* numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
  return numpy != nullptr && nb::isinstance(object, nb::getattr(numpy, class_name));
}

nb::object numpy_dtype(nb::handle description) {
  if (nb::isinstance<nb::str>(description)) {
    const std::string name = text_of(description);
    if (name == "bfloat16" || name.starts_with("float8_")) {
      nb::module_::import_("ml_dtypes");
    }
  }
  return nb::module_::import_("numpy").attr("dtype")(description);
}

ElementType ElementType::of(nb::handle dtype, std::string_view what) {
  if (nb::cast<bool>(dtype.attr("hasobject"))) {
    fail<BindingError>("{} holds Python objects; give it a numeric dtype", what);
  }
  if (!nb::cast<bool>(dtype.attr("isnative"))) {
    fail<BindingError>("{} is big-endian; convert it with .astype(dtype.newbyteorder('='))", what);
  }
  const auto size = nb::cast<std::size_t>(dtype.attr("itemsize"));
  // A dtype's name is computed in Python, which would double the cost of a small dispatch.
  const char kind = nb::cast<char>(dtype.attr("kind"));
  if (kind == 'i' || kind == 'u' || (kind == 'f' && size > 1)) {
    const char* prefix = kind == 'f' ? "float" : (kind == 'u' ? "uint" : "int");
    return element_named(prefix + std::to_string(8 * size));
  }
  if (dtype.attr("names").is_none()) {
    return element_named(text_of(dtype.attr("name")));
  }
  HostLayout layout{.name = "the NumPy record", .size = size};
  add_fields(dtype, "", 0, layout);
  return {.layout = std::move(layout)};
}

std::optional<DataType> ElementType::for_buffer() const {
  return type || name.empty() ? type : DataType::UInt8;
}

bool ForeignArray::take(nb::handle object) {
  const bool untyped = nb::isinstance<Untyped>(object);
  if (untyped) {
    object = nb::cast<const Untyped&>(object).array;
  }
  if (is_numpy(object, "ndarray")) {
    numpy_dtype_ = object.attr("dtype");
    element_ = ElementType::of(numpy_dtype_, what_);
    take_buffer(object, untyped);
  } else if (nb::hasattr(object, "__dlpack_device__")) {
    take_dlpack(object, untyped);
  } else if (PyObject_CheckBuffer(object.ptr()) != 0) {
    // The view stops a bytearray from being resized under the kernel.
    const nb::object view = nb::module_::import_("builtins").attr("memoryview")(object);
    take_buffer(view, untyped);
    shape_ = {length_};
  } else {
    return false;
  }
  if (untyped) {
    element_ = {};
    numpy_dtype_.reset();
    shape_ = {length_};
  }
  return true;
}

std::optional<ForeignArray> ForeignArray::of(nb::handle object, std::string_view what) {
  ForeignArray array;
  array.what_ = what;
  return array.take(object) ? std::optional(std::move(array)) : std::nullopt;
}

ForeignArray ForeignArray::strided(nb::handle object, std::string_view what) {
  ForeignArray array;
  array.what_ = what;
  array.is_strided_ = true;
  if (!nb::hasattr(object, "__dlpack_device__") || !array.take(object)) {
    fail<BindingError>("{} is a {}; pass a NumPy or DLPack array", what,
                       nb::inst_name(object).c_str());
  }
  return array;
}

std::string ForeignArray::type_name() const {
  return element_.name.empty() && element_.type ? std::string(name_of(*element_.type))
                                                : element_.name;
}

void ForeignArray::measure_strided(std::span<const std::int64_t> strides, std::int64_t item_size) {
  length_ = item_size;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t stride = shape_[axis] > 1 ? strides[axis] : 0;
    if (stride % item_size != 0) {
      fail<BindingError>("{} has a stride of {} bytes, which is no whole element; pass a copy",
                         what_, stride);
    }
    const std::int64_t reach = stride * static_cast<std::int64_t>(shape_[axis] - 1);
    strides_.push_back(stride / item_size);
    length_ += std::abs(reach);
    offset_ -= std::min<std::int64_t>(reach, 0) / item_size;
  }
  data_ = static_cast<std::byte*>(data_) - offset_ * item_size;
}

ForeignArray ForeignArray::expect(nb::handle object, std::string_view what) {
  std::optional<ForeignArray> array = of(object, what);
  if (!array) {
    fail<BindingError>("{} is a {}; pass a NumPy or DLPack array, or bytes", what,
                       nb::inst_name(object).c_str());
  }
  return std::move(*array);
}

void ForeignArray::take_buffer(nb::handle object, bool any_strides) {
  // No format is asked for, since NumPy has none for the types of ml_dtypes.
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_STRIDES) != 0) {
    throw nb::python_error();
  }
  owner_ = nb::borrow(object);
  data_ = view.buf;
  is_writable_ = view.readonly == 0;
  shape_.assign(view.shape, view.shape + view.ndim);
  const std::vector<std::int64_t> strides(view.strides, view.strides + view.ndim);
  const std::size_t item_size = view.itemsize;
  PyBuffer_Release(&view);
  measure(strides, item_size, any_strides);
}

void ForeignArray::take_dlpack(nb::handle object, bool any_strides) {
  auto held = std::make_unique<Imported>(import_dlpack(object, what_));
  const auto& tensor = held->tensor;
  const nb::dlpack::dtype dtype = tensor.dtype();
  data_ = const_cast<void*>(tensor.data());
  is_writable_ = held->is_writable;
  element_ = element_named(dlpack_type_name(dtype));
  std::int64_t item_size = dtype.bits * dtype.lanes / 8;
  std::vector<std::int64_t> strides;
  for (std::size_t axis = 0; axis < tensor.ndim(); ++axis) {
    shape_.push_back(tensor.shape(axis));
    strides.push_back(tensor.stride(axis) * item_size);
  }
  const std::string& name = element_.name;
  if (!element_.type && name != "float64" && name != "complex128" && !name.starts_with("float8_")) {
    // NumPy has no such type, so it is given the bits.
    const char kind = 8 % item_size == 0 ? 'u' : 'V';
    numpy_dtype_ = numpy_dtype(nb::cast(fmt::format("{}{}", kind, item_size)));
  } else if (dtype.lanes > 1) {
    item_size = dtype.bits / 8;
    shape_.push_back(dtype.lanes);
    strides.push_back(item_size);
  }
  if (data_ == nullptr && tensor.size() != 0) {
    fail<BindingError>("{} has no memory; pass a copy from .clone()", what_);
  }
  measure(strides, item_size, any_strides);
  if (is_cuda(tensor.device_type())) {
    cuda_index_ = tensor.device_id();
  }
  const nb::object producer = std::move(held->producer);
  owner_ =
      nb::capsule(held.release(), [](void* each) noexcept { delete static_cast<Imported*>(each); });
  if (cuda_index_) {
    owner_ = follow_producer(producer, owner_);
  }
}

void ForeignArray::measure(std::span<const std::int64_t> strides, std::size_t item_size,
                           bool any_strides) {
  if (std::ranges::find(shape_, 0) != shape_.end()) {
    return;
  }
  if (is_strided_ && item_size > 0) {
    measure_strided(strides, static_cast<std::int64_t>(item_size));
    return;
  }
  length_ = item_size;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const bool fits = any_strides ? strides[axis] >= 0 : std::cmp_equal(strides[axis], length_);
    if (!fits && shape_[axis] > 1) {
      fail<BindingError>(
          "{} is not contiguous (axis {} has a stride of {} bytes, not {}); pass a copy from "
          "numpy.ascontiguousarray or .contiguous()",
          what_, axis, strides[axis], length_);
    }
    length_ += (shape_[axis] - 1) * strides[axis];
  }
}

nb::object ForeignArray::dtype() const {
  if (numpy_dtype_) {
    return numpy_dtype_;
  }
  const std::string_view name = name_of(element_.type.value_or(DataType::UInt8));
  return numpy_dtype(nb::cast(element_.name.empty() ? name : element_.name));
}

HostArray ForeignArray::host() const {
  if (cuda_index_) {
    fail<BindingError>("{} is in CUDA memory; use Device(\"cuda\"), or move it to the CPU", what_);
  }
  return {.data = data_,
          .length = length_,
          .type = element_.type,
          .is_writable = is_writable_,
          .foreign_type = element_.type ? std::string_view() : element_.name,
          .layout = element_.layout ? &*element_.layout : nullptr};
}

Device ForeignArray::home() const {
  return Device::open(cuda_index_ ? fmt::format("cuda:{}", *cuda_index_) : "cpu");
}

Buffer ForeignArray::wrap(const Device& device) const {
  if (device.info().addresses != Addresses::Cuda) {
    host();
  }
  if (cuda_index_ && *cuda_index_ != index_of(device)) {
    fail<BindingError>(
        "{0} is on GPU {1}, but this process uses GPU {2}; move it there, or open 'cuda:{1}' first",
        what_, *cuda_index_, index_of(device));
  }
  // A buffer of these would have no element type, and so bind to floats without a word.
  if (element_.name == "float64" || element_.name == "complex128") {
    fail<BindingError>("{} holds {}, which Metal does not have; convert it to 32-bit floats", what_,
                       element_.name);
  }
  std::shared_ptr<void> owner = hold(owner_);
  const Buffer buffer = unlocked([&] { return device.wrap(data_, length_, std::move(owner)); });
  return (is_writable_ ? buffer : buffer.read_only()).as(element_.for_buffer());
}

}  // namespace anymetal::python
