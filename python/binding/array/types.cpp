#include "binding/array/array.h"
#include "binding/values/foreign_array.h"

namespace anymetal::python {
namespace {

/// Whether the other is this type, by any name that `dtype_from` knows.
bool is_same_type(DType self, nb::handle other) {
  try {
    const bool is_type = nb::isinstance<DType>(other) || nb::isinstance<nb::str>(other) ||
                         PyType_Check(other.ptr()) != 0 || is_numpy(other, "dtype");
    return is_type && dtype_from(other) == self;
  } catch (const OperandError&) {
    return false;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) {
      throw;
    }
    return false;
  }
}

}  // namespace

std::optional<DType> dtype_from(nb::handle dtype) {
  if (dtype.is_none()) {
    return std::nullopt;
  }
  if (nb::isinstance<DType>(dtype)) {
    return nb::cast<DType>(dtype);
  }
  if (dtype.is(nb::handle(&PyFloat_Type)) || dtype.is(nb::handle(&PyComplex_Type))) {
    return dtype.is(nb::handle(&PyFloat_Type)) ? float32 : complex64;
  }
  const std::string text = nb::str(dtype).c_str();
  // NumPy has other names, such as "int" and "f4".
  const bool is_numpys = text == "int" || (text.size() == 2 && text.find_first_of("iufc") == 0 &&
                                           text.find_first_of("1248") == 1);
  if ((nb::isinstance<nb::str>(dtype) && !is_numpys) || text.starts_with("torch.")) {
    return dtype_named(text.substr(text.rfind('.') + 1));
  }
  return dtype_named(nb::str(nb::object(numpy_dtype(dtype).attr("name"))).c_str());
}

void bind_dtypes(nb::module_& module) {
  nb::class_<DType>(module, "DType")
      .def_prop_ro("name", [](DType self) { return name_of(self); })
      .def_prop_ro("itemsize", [](DType self) { return size_of(self); })
      .def("__eq__", is_same_type, "other"_a.none())
      .def("__reduce__",
           [](DType self) {
             return nb::make_tuple(nb::module_::import_("anymetal").attr("result_type"),
                                   nb::make_tuple(name_of(self)));
           })
      .def("__hash__", [](DType self) { return TypeSet{self}.bits; })
      .def("__repr__", [](DType self) { return fmt::format("anymetal.{}", name_of(self)); });
  for (const DType type : kDTypes) {
    module.attr(nb::cast(name_of(type))) = nb::cast(type, nb::rv_policy::copy);
  }
  module.def("_dtype", dtype_from);
  module.def("_promote", result_type);
}

}  // namespace anymetal::python
