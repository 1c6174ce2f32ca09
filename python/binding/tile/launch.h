#pragma once

#include "binding/binding.h"

namespace anymetal::python {

/// Binds the calls of Python kernels into the module `anymetal._tile`.
void bind_tile_launch(nb::module_& module);

}  // namespace anymetal::python
