#pragma once

#include "binding/binding.h"

namespace anymetal::python {

void bind_line_profile(nb::module_& module);

}  // namespace anymetal::python
