#pragma once

#include <optional>
#include <string_view>

#include "anymetal/signature.h"

namespace anymetal::frontend::air {

/// What the host binds for an argument such as `tensor<half, dextents<int, 2>>`: as in source, a
/// struct of `data`, `extents` and `strides`. It has the layout of `bound_tensor` in
/// stdlib/detail/tensor_air.h. Nothing for a tensor with tags, or a name that is no tensor's.
std::optional<Type> bound_tensor_type(std::string_view name);

}  // namespace anymetal::frontend::air
