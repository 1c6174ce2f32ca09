#pragma once

#include <mutex>
#include <string_view>

#include "anymetal/linalg.h"
#include "array/matrices.h"

/// \file
/// What the functions of <anymetal/linalg.h> share. `what` names the function in messages.

namespace anymetal::linalg {

/// float32 or complex64.
DType working_type(const Array& x);

/// In its working type. These throw OperandError.
Array as_matrices(std::string_view what, const Array& x);
Array as_square(std::string_view what, const Array& x);

/// The batch's axes, and then these.
Shape with_axes(Shape batch, const Shape& axes);

Array adjoint(const Array& x);

/// A X = B, with A and B in one type and B a matrix.
struct System {
  /// Throws OperandError unless the two fit. With `is_left` false it is X A = B, transposed.
  System(std::string_view what, const Array& matrix, const Array& right_side, bool is_left = true);

  Shape solution_shape() const;

  /// The solution as the caller wrote the system.
  Array as_given(const Array& x) const;

  Array a;
  Array b;
  Shape batch;
  bool is_vector;
  bool is_left;
};

/// Holds the arrays' lock while one operation of src/kernels is encoded.
class Work {
 public:
  explicit Work(const Array& like);

  Array allocate(const Shape& shape, DType dtype) const;

  /// `steps` is about its number of multiply-adds.
  template <typename Operation>
  void run(const Operation& operation, double steps) {
    encode(operation, encoder());
    finish(steps);
  }

 private:
  kernels::Encoder encoder();
  void finish(double steps);

  array::Context& context_;
  std::unique_lock<LongMutex> lock_;
  int dispatches_ = 0;
  std::size_t held_bytes_ = 0;
};

/// The steps of a factorisation of these matrices, or of a solve for them.
double cubic_steps(const Array& x);

/// Waits, and throws LinAlgError for the first matrix whose `info` is not 0. `problem` says what it
/// is, and may have a `{}` for the pivot.
void check_info(std::string_view what, const Array& a, const Array& info, std::string_view problem);

}  // namespace anymetal::linalg
