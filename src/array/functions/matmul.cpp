#include "array/functions/matmul.h"

#include "anymetal/array/functions.h"
#include "array/functions/complex_product.h"
#include "array/matrices.h"
#include "array/operator.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/gemm_plan.h"

namespace anymetal {
namespace {

using namespace array;

/// The sum of products along an axis, as one fused reduction.
Array dot(const Array& a, const Array& b, DType type, int axis) {
  const DType wide = widened(type);
  std::shared_ptr<Store> products;
  {
    // Even over shared memory, the products must not be stored.
    const Tracing tracing;
    products = Access::store(astype(a, wide) * astype(b, wide));
  }
  return astype(sum(view_of(products), axis, false, wide), type);
}

DType product_type(std::string_view what, const Array& a, const Array& b) {
  check_same_device(what, a, b);
  return common_type(what, std::array<Operand, 2>{a, b});
}

}  // namespace

Array array::tiled_product(const Array& a, const Array& b, const Shape& shape,
                           const std::optional<Array>& add) {
  Context& context = context_of(a);
  const auto lock = context.lock();
  const Shape batch = batch_of(shape);
  kernels::Gemm gemm{.a = matrices_of(a, batch),
                     .b = matrices_of(b, batch),
                     .add = add ? add->input() : Buffer(),
                     .adds_one_row = add && add->size() == shape[-1]};
  Array result = allocate(context, shape, a.dtype());
  gemm.c = matrices_in(result);
  kernels::encode(std::move(gemm), encoder_of(context));
  // A processor does many of these multiply-adds in the time of another kernel's step.
  const double per_step = context.info().vector_lanes && !context.info().finds_hazards ? 16 : 1;
  context.encoded(
      result.size() * std::min<std::int64_t>(a.shape()[-1], 128),
      static_cast<double>(result.size()) * static_cast<double>(a.shape()[-1]) / per_step);
  return result;
}

Array matmul(const Array& a, const Array& b) {
  const DType type = product_type("matmul", a, b);
  const auto refuse = [&](std::string_view why) {
    fail<OperandError>("matmul: cannot multiply {} by {}: {}", describe(a), describe(b), why);
  };
  if (a.ndim() == 0 || b.ndim() == 0) {
    refuse("each needs an axis");
  }
  const Array left = a.ndim() == 1 ? expand_dims(a, 0) : a;
  const Array right = b.ndim() == 1 ? expand_dims(b, 1) : b;
  const std::optional<Shape> batch = broadcast(batch_of(left.shape()), batch_of(right.shape()));
  if (!batch || left.shape()[-1] != right.shape()[-2]) {
    refuse(batch ? "the first must have as many columns as the second has rows"
                 : "their batch axes do not broadcast");
  }
  Shape shape = *batch;
  shape.push_back(left.shape()[-2]);
  shape.push_back(right.shape()[-1]);
  check_shape("matmul", shape);
  if (type.is_complex && suits_real_product(a, b)) {
    return complex_product(astype(a, type), astype(b, type));
  }
  // Tiles would be mostly empty for a vector or a tiny matrix, and exist only for real floats.
  // Those in lanes have as few rows as the product.
  const int fewest_rows = kernels::multiplies_in_lanes(context_of(a).info(), type.scalar) ? 1 : 2;
  const bool is_tiled = kind_of(type) == Kind::Float && shape[-2] >= fewest_rows && shape[-1] > 1 &&
                        shape[-2] * shape[-1] >= 64 && left.size() > 0 && right.size() > 0;
  Array result = is_tiled ? tiled_product(astype(left, type), astype(right, type), shape)
                          : dot(expand_dims(left, -1), expand_dims(right, -3), type, -2);
  result = a.ndim() == 1 ? squeeze(result, -2) : result;
  return b.ndim() == 1 ? squeeze(result, -1) : result;
}

Array tensordot(const Array& a, const Array& b, const Shape& axes_a, const Shape& axes_b) {
  const AxisSet summed_a = axes_in("tensordot", axes_a, a.ndim());
  const AxisSet summed_b = axes_in("tensordot", axes_b, b.ndim());
  Shape last;
  Shape first;
  for (int i = 0; i < std::max(axes_a.size(), axes_b.size()); ++i) {
    if (axes_a.size() != axes_b.size() ||
        a.shape()[static_cast<int>(axes_a[i])] != b.shape()[static_cast<int>(axes_b[i])]) {
      fail<OperandError>("tensordot: the axes {} of {} do not match the axes {} of {}",
                         to_string(axes_a), describe(a), to_string(axes_b), describe(b));
    }
    last.push_back(i - axes_a.size());
    first.push_back(i);
  }
  Shape shape = reduced_shape(a.shape(), summed_a, false);
  const Shape columns = reduced_shape(b.shape(), summed_b, false);
  const std::int64_t depth = reduced_volume(a.shape(), summed_a);
  const Array product = matmul(reshape(moveaxis(a, axes_a, last), {shape.volume(), depth}),
                               reshape(moveaxis(b, axes_b, first), {depth, columns.volume()}));
  for (const std::int64_t extent : columns) {
    shape.push_back(extent);
  }
  return reshape(product, shape);
}

Array vecdot(const Array& a, const Array& b, int axis) {
  const DType type = product_type("vecdot", a, b);
  const Array left = moveaxis(a, axis_in("vecdot", axis, a.ndim()), -1);
  const Array right = moveaxis(b, axis_in("vecdot", axis, b.ndim()), -1);
  if (left.shape()[-1] != right.shape()[-1] || !broadcast(left.shape(), right.shape())) {
    fail<OperandError>("vecdot: {} and {} do not match along axis {}, or do not broadcast",
                       describe(a), describe(b), axis);
  }
  return dot(a.dtype().is_complex ? conj(left) : left, right, type, -1);
}

}  // namespace anymetal
