#include "anymetal/device_index.h"
#include "binding/array/array.h"
#include "binding/runtime/buffer.h"
#include "binding/values/dlpack.h"
#include "binding/values/foreign_array.h"

/// \file
/// Arrays to and from NumPy and DLPack. anymetal/arrays.py chooses between these ways.

namespace anymetal::python {
namespace {

Shape shape_of(const ForeignArray& array) {
  return std::vector<std::int64_t>(array.shape().begin(), array.shape().end());
}

Array upload(nb::handle object, nb::handle dtype, nb::handle device, std::string_view storage) {
  const ForeignArray array = ForeignArray::expect(object, "the data");
  const ArrayOptions options{dtype_from(dtype), device_from(device), kStorage(storage)};
  const std::span bytes(static_cast<const std::byte*>(array.host().data), array.length());
  return unlocked(
      [&] { return asarray(bytes, dtype_named(array.type_name()), shape_of(array), options); });
}

Array wrap(nb::handle object, nb::handle device) {
  const ForeignArray array = ForeignArray::strided(object, "the array");
  const DType dtype = dtype_named(array.type_name());
  const Device on = device.is_none() ? array.home() : device_from(device);
  if (array.length() == 0) {
    return unlocked([&] { return empty(shape_of(array), {dtype, on}); });
  }
  return Array::wrap(array.wrap(on), dtype, shape_of(array), array.strides(), array.offset());
}

nb::object to_numpy(const Array& self, nb::handle dtype, std::optional<bool> copy) {
  if (copy == false) {
    fail<OperandError>("reading an array makes a copy; use from_dlpack to share its memory");
  }
  const DType type = self.dtype() == complex32 ? complex64 : self.dtype();
  const nb::object result = nb::module_::import_("numpy").attr("empty")(
      self.shape(), numpy_dtype(nb::cast(name_of(type))));
  const ForeignArray array = ForeignArray::expect(result, "the result");
  const std::span to(static_cast<std::byte*>(array.host().data), array.length());
  unlocked([&] { astype(self, type).read(to); });
  return dtype.is_none() ? result : result.attr("astype")(dtype, "copy"_a = false);
}

[[noreturn]] void refuse_export(const std::string& why) { throw nb::buffer_error(why.c_str()); }

nb::dlpack::dtype dlpack_type(DType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed(type.scalar) ? Code::Int : Code::UInt;
  if (type == bool_) {
    code = Code::Bool;
  } else if (is_floating_point(type.scalar)) {
    code = type.is_complex ? Code::Complex : (type == bfloat16 ? Code::Bfloat : Code::Float);
  }
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

int dlpack_place(const Array& x) {
  return x.device().info().addresses == Addresses::Cuda ? nb::device::cuda::value
                                                        : nb::device::cpu::value;
}

int dlpack_number(const Array& x, int place) {
  return place == nb::device::cpu::value ? 0 : index_of(x.device());
}

/// The type of the device that the consumer asks for.
int requested_place(const Array& x, nb::handle dl_device) {
  if (dl_device.is_none()) {
    return dlpack_place(x);
  }
  const int place = nb::cast<int>(nb::int_(dl_device[0]));
  const int number = nb::cast<int>(nb::int_(dl_device[1]));
  if (number != dlpack_number(x, place) ||
      (place != nb::device::cpu::value && place != dlpack_place(x))) {
    refuse_export(fmt::format("an array on '{}' cannot be exported to DLPack device ({}, {})",
                              x.device().name(), place, number));
  }
  return place;
}

/// The array's work has ended when it is exported, so no stream has anything to wait for.
void check_stream(nb::handle stream, bool is_on_host) {
  std::int64_t number = -1;
  const bool is_number = stream.is_none() || nb::try_cast(stream, number, false);
  if (!is_number || (number != -1 && (is_on_host || number <= 0))) {
    fail<OperandError>("__dlpack__: the stream cannot be {}; {}", nb::repr(stream).c_str(),
                       is_on_host ? "on the host it is None" : "CUDA's default stream is 1");
  }
}

/// Why the consumer cannot be given the array's own memory; empty if it can.
std::string_view obstacle(const Array& x, bool has_address, bool is_versioned) {
  if (!has_address && x.storage() != Storage::Shared) {
    return "the host cannot reach its memory";
  }
  if (has_address && x.storage() == Storage::Shared) {
    const Buffer memory = x.share();
    if (memory.address() != reinterpret_cast<std::uintptr_t>(memory.contents().data())) {
      return "its buffer has a copy on the host, which would miss the consumer's writes";
    }
  }
  for (int axis = 0; axis < x.ndim() && x.size() != 0; ++axis) {
    // DLPack allows them, but PyTorch aborts the process.
    if (x.strides()[axis] < 0 && x.shape()[axis] > 1) {
      return "it has negative strides";
    }
  }
  if (!is_versioned && !x.share().is_writable()) {
    return "it is read-only, which DLPack can say only from version 1 on";
  }
  return {};
}

nb::object to_dlpack(const Array& self, nb::handle stream, nb::handle max_version,
                     nb::handle dl_device, std::optional<bool> copies) {
  const int place = requested_place(self, dl_device);
  const bool is_on_host = place == nb::device::cpu::value;
  check_stream(stream, is_on_host);
  const bool is_versioned = !max_version.is_none() && nb::cast<int>(max_version[0]) >= 1;
  // Elsewhere than on `cpu`, a kernel's address is not the host's.
  const bool has_address = !is_on_host || self.device().info().addresses == Addresses::Host;
  Array x = self;
  bool is_copy = copies == true;
  bool is_writable = true;
  std::byte* const base = unlocked([&] {
    if (const std::string_view why = is_copy ? "" : obstacle(self, has_address, is_versioned);
        !why.empty()) {
      if (copies == false) {
        refuse_export(fmt::format("the array cannot be exported without a copy: {}", why));
      }
      is_copy = true;
    }
    if (is_copy) {
      x = copy(self, {.storage = is_on_host ? Storage::Shared : Storage::Private});
    }
    const Buffer memory = x.share();
    is_writable = memory.is_writable();
    return has_address ? reinterpret_cast<std::byte*>(memory.address()) : memory.contents().data();
  });
  void* const data = x.size() == 0 ? nullptr : base + x.offset() * size_of(x.dtype());
  const std::vector<std::size_t> shape(x.shape().begin(), x.shape().end());
  // Those that are still negative are never stepped along.
  std::vector<std::int64_t> strides(x.strides().begin(), x.strides().end());
  for (std::int64_t& stride : strides) {
    stride = std::abs(stride);
  }
  const auto exported = [&]<typename Tensor>() -> nb::object {
    return Tensor(data, shape.size(), shape.data(), nb::cast(x), strides.data(),
                  dlpack_type(x.dtype()), place, dlpack_number(x, place))
        .cast(nb::rv_policy::reference);
  };
  const nb::object tensor = is_writable ? exported.operator()<nb::ndarray<nb::array_api>>()
                                        : exported.operator()<nb::ndarray<nb::array_api, nb::ro>>();
  nb::object capsule = tensor.attr("__dlpack__")("max_version"_a = max_version);
  if (is_copy) {
    mark_as_copy(capsule);
  }
  return capsule;
}

}  // namespace

void bind_interchange(nb::module_& module, nb::class_<Array>& array) {
  module.def("_upload", upload, "array"_a, "dtype"_a.none(), "device"_a.none(), "storage"_a);
  module.def("_wrap", wrap, "array"_a, "device"_a.none());
  array.def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("tolist",
           [](const Array& self) { return to_numpy(self, nb::none(), {}).attr("tolist")(); })
      .def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Array& self) {
        return nb::make_tuple(dlpack_place(self), index_of(self.device()));
      });
}

}  // namespace anymetal::python
