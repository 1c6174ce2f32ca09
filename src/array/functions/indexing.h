#pragma once

#include "array/store.h"

namespace anymetal::array {

/// `take_along_axis`, for indices that are known to be inside the axis and not negative.
Array take_unchecked(const Array& x, const Array& indices, int axis);

/// Encodes a kernel of one of this folder's files, with `T` defined, on a thread for each element
/// or, if it `is_serial`, on one for them all.
void run_typed(Context& context, std::string_view file, std::string_view name, DType type,
               std::int64_t elements, Arguments arguments, bool is_serial = false);

}  // namespace anymetal::array
