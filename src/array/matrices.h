#pragma once

#include <optional>

#include "array/store.h"
#include "kernels/matrices.h"

/// \file
/// Arrays as the operands of src/kernels. Hold their context's lock from the first of these calls
/// until `Context::encoded`.

namespace anymetal::array {

/// Encodes into the context's batch.
kernels::Encoder encoder_of(Context& context);

/// All axes but the last two.
Shape batch_of(const Shape& shape);

/// An input as one matrix, or else broadcast to the whole batch. It is copied if its layout does
/// not suit.
kernels::Matrices matrices_of(const Array& x, Shape batch);

/// The same, but any layout that a view can describe suits, even if it is slower to read.
kernels::Matrices matrices_within(const Array& x, const Shape& batch);

/// The array where it lies, if a view can describe that.
std::optional<kernels::Matrices> matrices_at(const Array& x, bool is_written);

/// A contiguous array as an output.
kernels::Matrices matrices_in(const Array& x);

}  // namespace anymetal::array
