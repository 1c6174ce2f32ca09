#include "binding/array/array.h"

#include "binding/runtime/buffer.h"
#include "binding/values/foreign_array.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

using Self = const Array&;

/// Beyond 64 bits it saturates, which is right for the bounds of a slice.
std::int64_t integer_from(nb::handle number) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) {
    throw nb::python_error();
  }
  return value;
}

Index index_from(Self self, nb::handle item) {
  if (item.is_none()) {
    return NewAxis{};
  }
  if (item.is(nb::ellipsis())) {
    return Ellipsis{};
  }
  if (nb::isinstance<Array>(item)) {
    return nb::cast<Array>(item);
  }
  if (nb::isinstance<nb::slice>(item)) {
    const auto bound = [&](const char* name) {
      const nb::object value = item.attr(name);
      return value.is_none() ? std::nullopt : std::optional(integer_from(value));
    };
    return Slice{bound("start"), bound("stop"), bound("step").value_or(1)};
  }
  if (nb::isinstance<nb::bool_>(item) || is_host_array(item)) {
    const auto index = nb::cast<Array>(
        nb::module_::import_("anymetal").attr("asarray")(item, "device"_a = self.device()));
    // An empty list has no numbers to tell its type.
    return index.size() == 0 && !is_numpy(item, "ndarray") ? astype(index, int64) : index;
  }
  if (PyIndex_Check(item.ptr()) == 0) {
    fail<OutOfRangeError>("a {} is not an index; use integers, slices, None, ... or arrays",
                          nb::inst_name(item).c_str());
  }
  return integer_from(item);
}

std::vector<Index> indices_from(Self self, nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) {
    return {index_from(self, key)};
  }
  std::vector<Index> indices;
  for (const nb::handle item : key) {
    indices.push_back(index_from(self, item));
  }
  return indices;
}

void set_item(Self self, nb::handle key, nb::handle value) {
  const std::vector<Index> indices = indices_from(self, key);
  // As in NumPy, the host converts its values straight to our type.
  const nb::object source =
      is_host_array(value) ? nb::module_::import_("anymetal")
                                 .attr("asarray")(value, self.dtype(), "device"_a = self.device())
                           : nb::borrow(value);
  Operand values = operand_from(source, "assign");
  // NumPy lets them have spare axes of one element in front.
  Array trimmed = values.array != nullptr ? *values.array : Array();
  while (trimmed.ndim() > 0 && trimmed.shape()[0] == 1) {
    trimmed = trimmed[0];
    values.array = &trimmed;
  }
  unlocked([&] { assign(self, indices, values); });
}

nb::object item(Self self) {
  return to_python(unlocked([&] { return self.item(); }));
}

Array duplicate(Self self) {
  return unlocked([&] { return copy(self, {.storage = self.storage()}); });
}

std::string representation(Self self) {
  std::string text = "Array(";
  for (const char c : to_string(self)) {
    text += c == '\n' ? "\n      " : std::string(1, c);
  }
  if (self.size() == 0 && self.ndim() > 1) {
    text += ", shape=" + to_string(self.shape());
  }
  return fmt::format("{}, dtype={}, device={})", text, name_of(self.dtype()), self.device().name());
}

void warn(const std::string& message) {
  with_gil([&] {
    const nb::object category = nb::module_::import_("anymetal.errors").attr("PerformanceWarning");
    if (PyErr_WarnEx(category.ptr(), message.c_str(), 1) != 0) {
      throw nb::python_error();
    }
  });
}

void bind_array(nb::class_<Array>& array) {
  array.def_prop_ro("shape", &Array::shape)
      .def_prop_ro("strides", &Array::strides)
      .def_prop_ro("ndim", &Array::ndim)
      .def_prop_ro("size", &Array::size)
      .def_prop_ro("nbytes", &Array::nbytes)
      .def_prop_ro("dtype", &Array::dtype)
      .def_prop_ro("device", [](Self self) { return self.device(); })
      .def_prop_ro("storage", [](Self self) { return kStorage(self.storage()); })
      .def_prop_ro("is_contiguous", &Array::is_contiguous)
      .def_prop_ro("mT", matrix_transpose)
      .def_prop_ro("T",
                   [](Self self) {
                     Shape axes;
                     for (int axis = self.ndim() - 1; axis >= 0; --axis) {
                       axes.push_back(axis);
                     }
                     return permute_dims(self, axes);
                   })
      .def(
          "view",
          [](Self self, nb::handle dtype) {
            return unlocked([&, type = dtype_from(dtype)] { return self.view(*type); });
          },
          "dtype"_a)
      .def("eval", &Array::eval, nb::rv_policy::none, Unlocked())
      .def("item", item)
      .def("item", [](Self self, std::int64_t index) { return item(reshape(self, {-1})[index]); })
      .def(
          "to_device",
          [](Self self, nb::handle device, nb::handle /*stream*/) {
            const Device to = device_from(device);
            return to == self.device() ? self
                                       : unlocked([&] { return copy(self, {.device = to}); });
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none())
      .def(
          "__getitem__",
          [](Self self, nb::handle key) {
            const std::vector<Index> indices = indices_from(self, key);
            return unlocked([&] { return subscript(self, indices); });
          },
          "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a)
      .def("__len__",
           [](Self self) {
             if (self.ndim() == 0) {
               fail<OperandError>("an array of rank 0 has no length");
             }
             return self.shape()[0];
           })
      .def("__iter__", [](Self self) { return nb::iter(nb::cast(unstack(self))); })
      .def("__bool__", [](Self self) { return nb::bool_(item(self)); })
      .def("__int__", [](Self self) { return nb::int_(item(self)); })
      .def("__float__", [](Self self) { return nb::float_(item(self)); })
      .def("__complex__", [](Self self) { return nb::builtins()["complex"](item(self)); })
      .def("__index__",
           [](Self self) {
             if (is_floating_point(self.dtype().scalar) || self.dtype() == bool_ ||
                 self.ndim() != 0) {
               fail<OperandError>("{} {} is not an integer", name_of(self.dtype()),
                                  to_string(self.shape()));
             }
             return item(self);
           })
      .def("__str__",
           [](Self self) {
             return self.dtype() == bool_ && self.ndim() == 0
                        ? nb::str(item(self))
                        : nb::str(unlocked([&] { return to_string(self); }).c_str());
           })
      .def("__repr__", representation, Unlocked())
      .def("__format__",
           [](Self self, const nb::str& format) -> nb::object {
             return nb::len(format) == 0 ? nb::str(nb::cast(self))
                                         : item(self).attr("__format__")(format);
           })
      .def("__copy__", duplicate)
      .def("__deepcopy__", [](Self self, nb::handle /*memo*/) { return duplicate(self); })
      .def("__reduce__",
           [](nb::pointer_and_handle<Array> self) {
             const nb::object restore =
                 nb::module_::import_("functools")
                     .attr("partial")(nb::module_::import_("anymetal").attr("asarray"),
                                      "dtype"_a = self.p->dtype(),
                                      "device"_a = self.p->device().name(),
                                      "storage"_a = kStorage(self.p->storage()));
             return nb::make_tuple(restore, nb::make_tuple(self.h.attr("__array__")()));
           })
      .def(
          "__array_namespace__",
          [](Self, std::optional<std::string_view> version) {
            if (version && (*version < "2021.12" || *version > "2024.12")) {
              fail<OperandError>("version {} of the array API is not supported; use 2024.12",
                                 *version);
            }
            return nb::module_::import_("anymetal");
          },
          nb::kw_only(), "api_version"_a = nb::none());
  // One without axes stands for a number, which NumPy's programs use as a key.
  array.def("__hash__", [](Self self) {
    if (self.ndim() != 0) {
      throw nb::type_error("unhashable type: an Array with axes");
    }
    return nb::hash(item(self));
  });
  // Subclasses of NumPy's array that go by this then leave mixed operations to ours.
  array.attr("__array_priority__") = 100;
}

/// Python's Batch holds from `__enter__` to `__exit__`.
struct ScopedBatch {
  Device device;
  std::unique_ptr<Batch> hold;
};

void bind_batches(nb::module_& module) {
  module.def(
      "submit", [](nb::handle device) { unlocked([on = device_from(device)] { submit(on); }); },
      "device"_a = nb::none());
  module.def(
      "synchronize",
      [](nb::handle device) {
        return to_python(unlocked([on = device_from(device)] { return synchronize(on); }));
      },
      "device"_a = nb::none());
  nb::class_<ScopedBatch>(module, "Batch")
      .def(
          "__init__",
          [](ScopedBatch* self, nb::handle device) { new (self) ScopedBatch{device_from(device)}; },
          "device"_a = nb::none())
      .def(
          "__enter__", [](ScopedBatch& self) { self.hold = std::make_unique<Batch>(self.device); },
          Unlocked())
      .def("__exit__",
           [](ScopedBatch& self, const nb::args&) { unlocked([&] { self.hold.reset(); }); });
}

}  // namespace

Device device_from(nb::handle device) {
  if (nb::isinstance<nb::str>(device)) {
    return unlocked([name = nb::cast<std::string>(device)] { return Device::open(name); });
  }
  if (!device.is_none() && !nb::isinstance<Device>(device)) {
    fail<OperandError>("a {} is not a device; pass a Device or a name",
                       nb::inst_name(device).c_str());
  }
  return device.is_none() ? Device() : nb::cast<Device>(device);
}

std::optional<Scalar> scalar_from(nb::handle number) {
  if (nb::isinstance<nb::float_>(number)) {
    return PyFloat_AsDouble(number.ptr());
  }
  if (nb::isinstance<nb::bool_>(number)) {
    return number.is(Py_True);
  }
  if (nb::isinstance<nb::int_>(number)) {
    if (std::int64_t value = 0; nb::try_cast(number, value)) {
      return value;
    }
    if (std::uint64_t value = 0; nb::try_cast(number, value)) {
      return value;
    }
    return nb::cast<double>(nb::float_(number));
  }
  if (PyComplex_Check(number.ptr())) {
    return std::complex(PyComplex_RealAsDouble(number.ptr()), PyComplex_ImagAsDouble(number.ptr()));
  }
  if (is_numpy(number, "generic")) {
    const nb::object value = number.attr("item")();
    return is_numpy(value, "generic") ? std::nullopt : scalar_from(value);
  }
  return std::nullopt;
}

bool shape_from(nb::handle extents, Shape& shape) {
  try {
    if (!nb::isinstance<nb::tuple>(extents) && !nb::isinstance<nb::list>(extents)) {
      shape = {integer_from(extents)};
      return true;
    }
    for (const nb::handle extent : extents) {
      shape.push_back(integer_from(extent));
    }
    return true;
  } catch (const LimitError&) {
    throw;
  } catch (...) {
    return false;
  }
}

Operand operand_from(nb::handle object, std::string_view what) {
  if (nb::isinstance<Array>(object)) {
    return nb::cast<const Array&>(object);
  }
  if (const std::optional<Scalar> number = scalar_from(object)) {
    return *number;
  }
  fail<OperandError>("{}: a {} is not an Array or a number; convert it with asarray", what,
                     nb::inst_name(object).c_str());
}

bool is_host_array(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) ||
         PyRange_Check(object.ptr()) || is_numpy(object, "ndarray");
}

nb::object adopted(nb::handle object, const Array& like) {
  if (nb::isinstance<Array>(object) || !is_host_array(object)) {
    return nb::borrow(object);
  }
  return nb::module_::import_("anymetal._operands").attr("adopt")(object, like.device());
}

Array optional_array(nb::handle object, std::string_view what) {
  if (!object.is_none() && !nb::isinstance<Array>(object)) {
    fail<OperandError>("{} must be an Array, not a {}", what, nb::inst_name(object).c_str());
  }
  return object.is_none() ? Array() : nb::cast<Array>(object);
}

nb::object to_python(const Scalar& number) {
  return std::visit(
      []<typename T>(T value) {
        if constexpr (std::is_arithmetic_v<T>) {
          return nb::cast(value);
        } else {
          return nb::steal(PyComplex_FromDoubles(value.real(), value.imag()));
        }
      },
      number.held);
}

void bind_arrays(nb::module_& /*module*/) {
  // A module of its own, so that `anymetal` can import all of its names.
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("anymetal._arrays"));
  bind_dtypes(module);
  nb::class_<Array> array(module, "Array", nb::is_weak_referenceable());
  bind_array(array);
  bind_operators(module, array);
  bind_interchange(module, array);
  bind_array_functions(module);
  bind_numeric(module);
  bind_batches(module);
  set_warning_handler(warn);
}

}  // namespace anymetal::python
