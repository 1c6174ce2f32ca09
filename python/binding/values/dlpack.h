#pragma once

#include <nanobind/ndarray.h>

#include <string>
#include <string_view>

#include "binding/binding.h"

/// \file
/// What DLPack asks of a consumer and a producer beyond nanobind's part: versions, flags, streams.

namespace anymetal::python {

struct Imported {
  nb::ndarray<nb::ro> tensor;
  bool is_writable = true;  ///< Whether a store is allowed, and reaches the producer's own memory.
  nb::object producer;      ///< The object that exported it.
};

/// Throws BindingError, about `what`, unless the memory is the host's or CUDA's and holds the
/// object's values. The producer's pending work is put before CUDA's default stream. A tensor on
/// the `mps` device of anymetal.torch gives the memory behind it.
Imported import_dlpack(nb::handle object, std::string_view what);

/// A description that holds until Python runs again. Nothing unless the library can give one
/// quickly, and the memory is ready for a kernel; `import_dlpack` takes or explains the rest.
std::optional<nb::dlpack::dltensor> borrow_dlpack(nb::handle object);

/// Whether this DLPack device type is memory that only a GPU should be given.
bool is_cuda(int device_type);

/// The name of one lane, as NumPy and ml_dtypes spell it.
std::string dlpack_type_name(nb::dlpack::dtype dtype);

/// Tells the consumer of this capsule that the memory is its alone.
void mark_as_copy(nb::handle capsule);

/// An owner of `memory`. While it lives, `order_after_producers` covers the tensor's library.
nb::object follow_producer(nb::handle tensor, nb::handle memory);

/// Orders the commands that are committed next after what has been queued on the current stream
/// of each library whose CUDA tensors we hold.
void order_after_producers();

}  // namespace anymetal::python
