#include "binding/runtime/buffer.h"

#include <nanobind/ndarray.h>

#include "binding/values/arguments.h"
#include "binding/values/dlpack.h"
#include "binding/values/foreign_array.h"

namespace anymetal::python {
namespace {

nb::object dtype_of(const ShapedBuffer& self) {
  return self.dtype ? self.dtype
                    : numpy_dtype(nb::cast(name_of(self.buffer.type().value_or(DataType::UInt8))));
}

nb::tuple shape_of(const ShapedBuffer& self) {
  if (self.shape) {
    return nb::tuple(nb::cast(*self.shape));
  }
  const auto item_size = nb::cast<std::size_t>(dtype_of(self).attr("itemsize"));
  return nb::make_tuple(item_size == 0 ? 0 : self.buffer.length() / item_size);
}

ShapedBuffer as_type(const ShapedBuffer& self, nb::handle description) {
  if (description.is_none()) {
    return {self.buffer.as(std::nullopt)};
  }
  const nb::object dtype = numpy_dtype(description);
  const bool same_size = dtype.attr("itemsize").equal(dtype_of(self).attr("itemsize"));
  return {self.buffer.as(ElementType::of(dtype, "the dtype").for_buffer()), dtype,
          same_size ? self.shape : std::nullopt};
}

nb::object read(const ShapedBuffer& buffer, nb::handle dtype) {
  const ShapedBuffer self = dtype.is_none() ? buffer : as_type(buffer, dtype);
  nb::object result = nb::module_::import_("numpy").attr("empty")(shape_of(self), dtype_of(self));
  const ForeignArray array = ForeignArray::expect(result, "the result");
  const std::span to(static_cast<std::byte*>(array.host().data), array.length());
  order_after_producers();
  unlocked([&] { self.buffer.read(to); });
  return result;
}

void copy_into(const Buffer& buffer, const ForeignArray& array) {
  if (array.is_on_host()) {
    const std::span from(static_cast<const std::byte*>(array.host().data), array.length());
    unlocked([&] { buffer.write(from); });
    return;
  }
  const Buffer from = array.wrap(buffer.device());
  unlocked([&] {
    buffer.device().queue().commands().copy(from, buffer).synchronize(buffer).commit().wait();
  });
}

void write(const ShapedBuffer& self, nb::handle contents) {
  const ForeignArray array = ForeignArray::expect(contents, "the data to write");
  const bool is_typed = self.buffer.type() && !nb::isinstance<nb::bytes>(contents);
  if (is_typed && array.dtype().not_equal(dtype_of(self))) {
    fail<BindingError>("cannot write {} into a buffer of {}; convert the array, or pass bytes",
                       nb::str(array.dtype()).c_str(), nb::str(dtype_of(self)).c_str());
  }
  order_after_producers();
  copy_into(self.buffer, array);
}

nb::object contents(nb::handle object) {
  const auto& self = nb::cast<const ShapedBuffer&>(object);
  const std::span<std::byte> bytes = self.buffer.contents();
  const nb::object memory =
      nb::ndarray<nb::numpy, std::uint8_t>(bytes.data(), {bytes.size()}, object).cast();
  nb::object result = memory.type()(shape_of(self), dtype_of(self), memory);
  result.attr("setflags")("write"_a = self.buffer.is_writable());
  return result;
}

void bind_buffer(nb::module_& module) {
  using Self = const ShapedBuffer&;
  nb::class_<ShapedBuffer>(module, "Buffer", nb::is_weak_referenceable())
      .def_prop_ro("device", [](Self self) { return self.buffer.device(); })
      .def_prop_ro("storage", [](Self self) { return kStorage(self.buffer.storage()); })
      .def_prop_ro("length", [](Self self) { return self.buffer.length(); })
      .def_prop_ro("offset", [](Self self) { return self.buffer.offset(); })
      .def_prop_ro("address", [](Self self) { return self.buffer.address(); })
      .def_prop_ro("is_writable", [](Self self) { return self.buffer.is_writable(); })
      .def_prop_ro("dtype", dtype_of)
      .def_prop_ro("shape", shape_of)
      .def(
          "view",
          [](Self self, nb::handle offset, nb::handle length) {
            const auto bytes =
                length.is_none() ? std::nullopt : std::optional(count_from(length, "length"));
            return ShapedBuffer{self.buffer.view(count_from(offset, "offset"), bytes), self.dtype};
          },
          "offset"_a, "length"_a = nb::none())
      .def("as_type", as_type, "dtype"_a.none())
      .def("read_only",
           [](Self self) { return ShapedBuffer{self.buffer.read_only(), self.dtype, self.shape}; })
      .def("read", read, "dtype"_a = nb::none())
      .def("write", write, "contents"_a)
      .def("contents", contents)
      .def(
          "did_modify", [](Self self) { self.buffer.did_modify(); }, Unlocked())
      .def("make_aliasable", [](Self self) { self.buffer.make_aliasable(); })
      .def("__repr__", [](Self self) {
        return nb::str("<anymetal.Buffer {} {}, {} on {}>")
            .format(dtype_of(self), shape_of(self), kStorage(self.buffer.storage()),
                    self.buffer.device().name());
      });
}

void bind_heap(nb::module_& module) {
  nb::class_<Heap>(module, "Heap")
      .def(
          "buffer",
          [](const Heap& heap, std::size_t length) -> std::optional<ShapedBuffer> {
            std::optional<Buffer> buffer = heap.buffer(length);
            return buffer ? std::optional(ShapedBuffer{std::move(*buffer)}) : std::nullopt;
          },
          "length"_a)
      .def(
          "buffer_at",
          [](const Heap& heap, std::size_t offset, std::size_t length) {
            return ShapedBuffer{heap.buffer_at(offset, length)};
          },
          "offset"_a, "length"_a)
      .def_prop_ro("storage", [](const Heap& heap) { return kStorage(heap.storage()); })
      .def_prop_ro("size", &Heap::size)
      .def_prop_ro("used", &Heap::used)
      .def_prop_ro("available", &Heap::available);
}

}  // namespace

ShapedBuffer make_buffer(const Device& device, nb::handle contents, std::string_view storage) {
  const Storage mode = kStorage(storage);
  if (nb::isinstance<nb::int_>(contents) || is_numpy(contents, "integer")) {
    const std::size_t length = count_from(contents, "a buffer's length");
    return {unlocked([&] { return device.buffer(length, mode); })};
  }
  const ForeignArray array = ForeignArray::expect(contents, "the buffer's contents");
  Buffer buffer;
  if (array.is_on_host()) {
    buffer = unlocked([&] {
               return device.buffer(array.host(), mode);
             }).as(array.element().for_buffer());
  } else {
    const std::optional<DataType> type = array.wrap(device).type();
    buffer = unlocked([&] { return device.uninitialized_buffer(array.length(), mode).as(type); });
    copy_into(buffer, array);
  }
  return {buffer, array.dtype(), array.shape()};
}

ShapedBuffer wrap_array(const Device& device, nb::handle array) {
  const ForeignArray foreign = ForeignArray::expect(array, "the array to wrap");
  return {foreign.wrap(device), foreign.dtype(), foreign.shape()};
}

void bind_buffers(nb::module_& module) {
  bind_buffer(module);
  bind_heap(module);
  nb::class_<Untyped>(module, "Untyped").def(nb::init<nb::object>(), "array"_a);
}

}  // namespace anymetal::python
