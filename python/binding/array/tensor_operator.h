#pragma once

#include "binding/binding.h"

namespace anymetal::python {

/// Binds the call with which anymetal.torch applies an operator to another library's tensors.
void bind_tensor_operator(nb::module_& module);

}  // namespace anymetal::python
