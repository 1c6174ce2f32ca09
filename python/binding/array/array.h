#pragma once

#include "anymetal/array.h"
#include "binding/binding.h"

/// \file
/// How the values of the array API cross to Python and back. Include it wherever they do.

namespace anymetal::python {

/// From a DType, a name, or a type of NumPy's or PyTorch's; none for None.
std::optional<DType> dtype_from(nb::handle dtype);

/// From a Device or a name; empty for None.
Device device_from(nb::handle device);

/// From a number of Python's or NumPy's.
std::optional<Scalar> scalar_from(nb::handle number);

/// From a whole number or a sequence of them. Throws LimitError for too many axes.
bool shape_from(nb::handle extents, Shape& shape);

/// It borrows from the object. Throws OperandError, about `what`, unless that is an Array or a
/// number.
Operand operand_from(nb::handle object, std::string_view what);

/// Whether it is a NumPy array, a list, a tuple or a range.
bool is_host_array(nb::handle object);

/// Such a one as an Array on the device of `like`, and anything else as it is.
nb::object adopted(nb::handle object, const Array& like);

/// Null for None.
Array optional_array(nb::handle object, std::string_view what);

nb::object to_python(const Scalar& number);

/// Each binds one topic into the module `anymetal._arrays`.
void bind_array_functions(nb::module_& module);
void bind_dtypes(nb::module_& module);
void bind_numeric(nb::module_& module);
void bind_operators(nb::module_& module, nb::class_<Array>& array);
void bind_interchange(nb::module_& module, nb::class_<Array>& array);

}  // namespace anymetal::python

namespace nanobind::detail {

template <>
struct type_caster<anymetal::Shape> {
  NB_TYPE_CASTER(anymetal::Shape, const_name("int | tuple[int, ...]"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    return anymetal::python::shape_from(source, value);
  }

  static handle from_cpp(const Value& shape, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    PyObject* result = PyTuple_New(shape.size());
    for (int axis = 0; result != nullptr && axis < shape.size(); ++axis) {
      PyTuple_SetItem(result, axis, PyLong_FromLongLong(shape[axis]));
    }
    return result;
  }
};

template <>
struct type_caster<anymetal::Axes> {
  NB_TYPE_CASTER(anymetal::Axes, const_name("int | tuple[int, ...]"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    return source.is_none() || anymetal::python::shape_from(source, value.chosen.emplace());
  }
};

template <>
struct type_caster<anymetal::Scalar> {
  NB_TYPE_CASTER(anymetal::Scalar, const_name("complex"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      const auto number = anymetal::python::scalar_from(source);
      value = number.value_or(0);
      return number.has_value();
    } catch (...) {
      return false;
    }
  }
};

}  // namespace nanobind::detail
