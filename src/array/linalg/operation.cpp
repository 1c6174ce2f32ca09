#include "array/linalg/operation.h"

#include <algorithm>

#include "kernels/linalg/linalg.h"

namespace anymetal::linalg {

using namespace array;

DType working_type(const Array& x) { return x.dtype().is_complex ? complex64 : float32; }

Array as_matrices(std::string_view what, const Array& x) {
  Tracing::refuse(what);
  if (x.ndim() < 2) {
    fail<OperandError>("{}: {} is not a matrix; it needs two axes or more", what, describe(x));
  }
  // The kernels count rows and columns, and twice as many, in 32 bits.
  constexpr std::int64_t kLongest = 1 << 29;
  if (x.size() > 0 &&
      std::max({x.shape()[-2], x.shape()[-1], batch_of(x.shape()).volume()}) > kLongest) {
    fail<LimitError>("{}: {} has more than {} rows, columns or matrices; divide it", what,
                     describe(x), kLongest);
  }
  return astype(x, working_type(x));
}

Array as_square(std::string_view what, const Array& x) {
  if (x.ndim() >= 2 && x.shape()[-2] != x.shape()[-1]) {
    fail<LinAlgError>("{}: {} is not square", what, describe(x));
  }
  return as_matrices(what, x);
}

Shape with_axes(Shape batch, const Shape& axes) {
  for (const std::int64_t extent : axes) {
    batch.push_back(extent);
  }
  return batch;
}

Array adjoint(const Array& x) { return matrix_transpose(x.dtype().is_complex ? conj(x) : x); }

System::System(std::string_view what, const Array& matrix, const Array& right_side, bool is_left)
    : is_vector(right_side.ndim() == 1), is_left(is_left) {
  check_same_device(what, matrix, right_side);
  const DType type = matrix.dtype().is_complex ? complex64 : working_type(right_side);
  a = astype(as_matrices(what, matrix), type);
  b = astype(as_matrices(what, is_vector ? expand_dims(right_side, is_left ? 1 : 0) : right_side),
             type);
  if (!is_left) {
    a = matrix_transpose(a);
    b = matrix_transpose(b);
  }
  const std::optional<Shape> both = broadcast(batch_of(a.shape()), batch_of(b.shape()));
  if (!both || a.shape()[-2] != b.shape()[-2]) {
    fail<OperandError>(
        "{}: {} does not fit the right side {}: {}", what, describe(matrix), describe(right_side),
        !both     ? "their batch axes do not broadcast"
        : is_left ? "they need as many rows (a batch of vectors needs a last axis of 1)"
                  : "they need as many columns");
  }
  batch = *both;
  check_shape(what, solution_shape());
}

Shape System::solution_shape() const { return with_axes(batch, {a.shape()[-1], b.shape()[-1]}); }

Array System::as_given(const Array& x) const {
  return is_vector ? squeeze(x, -1) : is_left ? x : matrix_transpose(x);
}

Work::Work(const Array& like) : context_(context_of(like)), lock_(context_.lock()) {}

Array Work::allocate(const Shape& shape, DType dtype) const {
  return array::allocate(context_, shape, dtype);
}

kernels::Encoder Work::encoder() {
  kernels::Encoder result = encoder_of(context_);
  result.allocate = [this](std::size_t bytes) {
    held_bytes_ += bytes;
    return context_.allocate(bytes, Storage::Private);
  };
  // A GPU starts on the first of thousands of dispatches while the rest are encoded. And a batch
  // holds its temporaries until it has run.
  result.commands = [this]() -> CommandBuffer& {
    constexpr int kTogether = 48;
    constexpr std::size_t kMostHeld = std::size_t{64} << 20;
    const bool is_long = ++dispatches_ % kTogether == 0 && !context_.info().vector_lanes;
    if (is_long || (dispatches_ > 1 && held_bytes_ > kMostHeld)) {
      held_bytes_ = 0;
      context_.encoded(INT64_MAX);
    }
    return context_.commands();
  };
  return result;
}

void Work::finish(double steps) {
  if (dispatches_ > 0) {
    context_.encoded(static_cast<std::int64_t>(std::min(steps, 0x1p40)), steps);
  }
}

double cubic_steps(const Array& x) {
  return static_cast<double>(x.size()) *
         static_cast<double>(std::max<std::int64_t>(x.shape()[-2], 32));
}

void check_info(std::string_view what, const Array& a, const Array& info,
                std::string_view problem) {
  const std::vector<std::int32_t> each = info.read<std::int32_t>();
  const auto found = std::ranges::find_if(each, [](std::int32_t code) { return code != 0; });
  if (found == each.end()) {
    return;
  }
  Shape place = info.shape();
  std::int64_t rest = found - each.begin();
  for (int axis = place.size() - 1; axis >= 0; --axis) {
    place[axis] = rest % info.shape()[axis];
    rest /= info.shape()[axis];
  }
  fail<LinAlgError>(
      "{}: the matrix {}{} {}", what,
      place.empty() ? "" : fmt::format("at {} of ", to_string(place)), describe(a),
      *found == kernels::Overflow::kMark
          ? "is so nearly singular that the solution overflows float32; scale the system, or use "
            "lstsq"
          : fmt::format(fmt::runtime(problem), *found % kernels::Overflow::kMark - 1));
}

}  // namespace anymetal::linalg
