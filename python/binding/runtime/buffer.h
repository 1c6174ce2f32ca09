#pragma once

#include <vector>

#include "anymetal/device.h"
#include "binding/binding.h"

namespace anymetal::python {

inline constexpr Spellings<Storage, 3> kStorage = {"storage", {"shared", "private", "managed"}};

/// Python's Buffer: it remembers the array that it was made from, so that `read` gives it back.
struct ShapedBuffer {
  Buffer buffer;
  nb::object dtype;  ///< A numpy.dtype; null for the buffer's own type, or else bytes.
  std::optional<std::vector<std::size_t>> shape;  ///< None: one axis, of all whole elements.
};

/// A buffer of zeros if `contents` is a length, else a copy of that array.
ShapedBuffer make_buffer(const Device& device, nb::handle contents, std::string_view storage);

/// A buffer over the array's own memory.
ShapedBuffer wrap_array(const Device& device, nb::handle array);

}  // namespace anymetal::python
