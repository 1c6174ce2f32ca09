#pragma once

#include <optional>

#include "anymetal/array/array.h"

namespace anymetal::array {

/// `a @ b + add` by the GEMM of src/kernels, as a new array of this shape. All have one type of
/// real floats and one device, and none is empty. `add` is a row, or has the shape of a lone
/// result.
Array tiled_product(const Array& a, const Array& b, const Shape& shape,
                    const std::optional<Array>& add = {});

}  // namespace anymetal::array
