#pragma once

#include "binding/binding.h"

namespace anymetal::python {

/// Adds convolution and pooling, under the names of `torch.nn.functional`, to `anymetal.nn`.
void bind_convolution(nb::module_& core);

}  // namespace anymetal::python
