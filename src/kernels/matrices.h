#pragma once

#include <cstddef>
#include <cstdint>

#include "anymetal/buffer.h"
#include "kernels/encoder.h"

namespace anymetal::kernels {

/// A view of a batch of matrices. Each lies in *lines* of neighbouring elements: its rows, or if it
/// is transposed its columns. Offsets and strides count elements, and none is negative. An
/// output's matrices follow one another.
struct Matrices {
  Buffer buffer;
  DataType type = DataType::Float32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t count = 1;  ///< An input's only matrix serves a whole batch.
  std::int64_t offset = 0;
  std::int64_t stride = columns;  ///< From a line to the next.
  std::int64_t batch_stride = rows * stride;
  bool is_transposed = false;
  bool is_complex = false;     ///< An element is two floats.
  bool is_conjugated = false;  ///< An input is read as its conjugate.

  std::int64_t lines() const { return is_transposed ? columns : rows; }
  std::int64_t length() const { return is_transposed ? rows : columns; }
  std::size_t element_size() const { return size_of(type) * (is_complex ? 2 : 1); }
  bool is_empty() const { return rows == 0 || columns == 0 || count == 0; }

  /// Whether the lines of the whole batch are evenly spaced.
  bool is_one_run_of_lines() const { return count == 1 || batch_stride == lines() * stride; }

  /// The elements from the first to the last, gaps included.
  std::int64_t span() const;

  /// Their bytes, to bind to a kernel. Throws BindingError if the buffer is too short.
  Buffer bytes() const;

  /// What a kernel adds for each matrix of a batch: 0 if there is only one.
  std::int64_t batch_step() const { return count == 1 ? 0 : batch_stride; }

  Matrices block(std::int64_t top, std::int64_t left, std::int64_t height,
                 std::int64_t width) const;

  /// So many matrices from `first` on. A lone matrix stays as it is.
  Matrices batch(std::int64_t first, std::int64_t number) const;

  Matrices transposed() const;

  /// The conjugate transpose.
  Matrices adjoint() const;
};

/// Uninitialised matrices of this one's type, whose rows start at multiples of 16 bytes.
Matrices allocate_like(const Matrices& like, std::int64_t rows, std::int64_t columns,
                       std::int64_t count, const Encoder& encoder);

/// The cells of a matrix that an operation concerns. A triangle has the diagonal.
enum class Part { All, Lower, Upper };

/// `to = scale * from`, converted to its type. The two have one shape, and are either the same
/// elements or none of the same. To transpose, pass a transposed view.
struct Copy {
  Matrices from;
  Matrices to;
  float scale = 1;  ///< With 0, `from` is not read.
  Part part = Part::All;
  bool clears_rest = false;  ///< The cells outside the part become 0, and else are left alone.
  bool turns = false;        ///< Complex elements are also multiplied by i.
};

/// Encodes at most one dispatch.
void encode(Copy copy, const Encoder& encoder);

/// A copy that lies row by row, as from `allocate_like`.
Matrices copy_of(const Matrices& from, const Encoder& encoder);

}  // namespace anymetal::kernels
