#pragma once

#include "array/store.h"

namespace anymetal::array {

/// Whether the product's matrices are large enough to repay the copy that `complex_product` makes.
bool suits_real_product(const Array& a, const Array& b);

/// `matmul` of matrices of one complex type, as one real product.
Array complex_product(const Array& a, const Array& b);

}  // namespace anymetal::array
