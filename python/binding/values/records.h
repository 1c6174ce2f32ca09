#pragma once

#include <exception>
#include <vector>

#include "anymetal/kernel.h"
#include "binding/binding.h"

/// \file
/// C++ values as the dataclasses of anymetal.records, and exceptions as those of anymetal.errors.

namespace anymetal::python {

/// The module anymetal.records.
nb::handle records();

template <typename... Fields>
nb::object record(const char* name, const Fields&... fields) {
  return records().attr(name)(fields...);
}

/// Text that may quote a user's file, and so need not be UTF-8.
nb::str lenient_str(std::string_view text);

nb::object to_python(const SourceLocation& location);
nb::object to_python(const Finding& finding);
nb::object to_python(const Report& report);
nb::object to_python(const Type& type);
nb::object to_python(const Field& field);
nb::object to_python(const Parameter& parameter);
nb::object to_python(const FunctionConstant& constant);
nb::object to_python(const StageVariable& variable);
nb::object to_python(const Signature& signature);
nb::object to_python(const Error& error);

template <typename T>
nb::list to_python(const std::vector<T>& values) {
  nb::list result;
  for (const T& value : values) {
    result.append(to_python(value));
  }
  return result;
}

}  // namespace anymetal::python
