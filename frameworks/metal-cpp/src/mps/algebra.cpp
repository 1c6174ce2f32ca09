// The kernels for products, factorisations and solves.
#include "anymetal/linalg.h"
#include "mps/formulas.h"
#include "mps/matrix.h"

namespace MPS {
namespace {

using namespace anymetal::mps;
using anymetal::Array;
using anymetal::Encoding;
namespace am = anymetal;
namespace linalg = anymetal::linalg;

void require_product(const Array& left, const Array& right, const Array& result) {
  require_type("result", result, {am::float32, am::float16, am::bfloat16});
  for (const Array& x : {left, right}) {
    require_type("operand", x, {am::float32, am::float16, am::bfloat16, am::int8, am::int16});
  }
}

/// `info` is not 0 for a matrix that has failed.
void report(Encoding& encoding, const MTL::Buffer* status, const Array& info,
            MatrixDecompositionStatus failure) {
  if (status != nullptr) {
    assign(elements_in(status, 0, am::int32, {}, {}).in(encoding),
           where(count_nonzero(info) != 0, static_cast<int>(failure), 0));
  }
}

/// [batch, count]
Array pivots_in(const Blocks& blocks, const Matrix* pivots, NS::UInteger count) {
  const Array rows = blocks("matrix of pivots", pivots, {0, 0, 0}, 1, count);
  require_type("matrix of pivots", rows, {am::uint32, am::int32});
  return rows.select(1, 0);
}

/// The operands of a factorisation or a solve, which must all be float32.
void require_floats(std::initializer_list<Array> matrices) {
  for (const Array& x : matrices) {
    require_type("matrix", x, {am::float32});
  }
}

/// A solver's operands.
struct System {
  System(const Blocks& blocks, const MatrixBinaryKernel& kernel, const detail::Equations& form,
         const Matrix* source, const Matrix* sides, const Matrix* solution)
      : a(blocks("source", source, kernel.primarySourceMatrixOrigin(), form.order, form.order)),
        b(blocks("right-hand side", sides, kernel.secondarySourceMatrixOrigin(), form.order,
                 form.sides, form.is_right)),
        x(blocks("solution", solution, kernel.resultMatrixOrigin(), form.order, form.sides,
                 form.is_right)) {
    require_floats({a, b, x});
  }

  Array a;
  Array b;  ///< For equations on the right, these two are transposed.
  Array x;
};

}  // namespace

MatrixMultiplication* MatrixMultiplication::init(const MTL::Device* device, bool transposeLeft,
                                                 bool transposeRight, NS::UInteger rows,
                                                 NS::UInteger columns, NS::UInteger interior,
                                                 double alpha, double beta) {
  form_ = {transposeLeft, transposeRight, rows, columns, interior, alpha, beta};
  Kernel::init(device);
  return this;
}

void MatrixMultiplication::encodeToCommandBuffer(Commands commands, const Matrix* left,
                                                 const Matrix* right, const Matrix* result) const {
  encode(commands, "MPSMatrixMultiplication", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {left, right, result});
    const Array a = blocks("left matrix", left, leftMatrixOrigin(), form_.rows, form_.interior,
                           form_.transposes_left);
    const Array b = blocks("right matrix", right, rightMatrixOrigin(), form_.interior,
                           form_.columns, form_.transposes_right);
    const Array c = blocks("result", result, resultMatrixOrigin(), form_.rows, form_.columns);
    require_product(a, b, c);
    linalg::addmm(c, a, b, static_cast<float>(form_.alpha), static_cast<float>(form_.beta));
  });
}

MatrixVectorMultiplication* MatrixVectorMultiplication::init(const MTL::Device* device,
                                                             bool transpose, NS::UInteger rows,
                                                             NS::UInteger columns, double alpha,
                                                             double beta) {
  form_ = {transpose, rows, columns, alpha, beta};
  Kernel::init(device);
  return this;
}

void MatrixVectorMultiplication::encodeToCommandBuffer(Commands commands, const Matrix* matrix,
                                                       const Vector* vector,
                                                       const Vector* result) const {
  encode(commands, "MPSMatrixVectorMultiplication", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {matrix, vector, result});
    const auto along = [](MTL::Origin origin) { return MTL::Origin(origin.y, origin.x, origin.z); };
    const Array a = blocks("matrix", matrix, primarySourceMatrixOrigin(), form_.rows, form_.columns,
                           form_.transposes);
    const Array x =
        blocks("vector", vector, along(secondarySourceMatrixOrigin()), 1, form_.columns);
    const Array y =
        blocks("result", result, along(resultMatrixOrigin()), 1, form_.rows).select(1, 0);
    require_product(a, x, y);
    const Array product = vecdot(astype(a, am::float32), astype(x, am::float32)) * form_.alpha;
    assign(y, form_.beta == 0 ? product : product + wide(y) * form_.beta);
  });
}

MatrixDecompositionLU* MatrixDecompositionLU::init(const MTL::Device* device, NS::UInteger rows,
                                                   NS::UInteger columns) {
  rows_ = rows;
  columns_ = columns;
  Kernel::init(device);
  return this;
}

void MatrixDecompositionLU::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                                  const Matrix* result, const Matrix* pivots,
                                                  const MTL::Buffer* status) const {
  encode(commands, "MPSMatrixDecompositionLU", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, result, pivots});
    const Array a = blocks("source", source, sourceMatrixOrigin(), rows_, columns_);
    const Array factors = blocks("result", result, resultMatrixOrigin(), rows_, columns_);
    const Array swaps = pivots_in(blocks, pivots, std::min(rows_, columns_));
    require_floats({a, factors});
    const linalg::Lu lu = linalg::lu_factor(a, false);
    report(encoding, status, lu.info, MatrixDecompositionStatusSingular);
    assign(factors, lu.factors);
    assign(swaps, lu.pivots);
  });
}

MatrixDecompositionCholesky* MatrixDecompositionCholesky::init(const MTL::Device* device,
                                                               bool lower, NS::UInteger order) {
  is_lower_ = lower;
  order_ = order;
  Kernel::init(device);
  return this;
}

void MatrixDecompositionCholesky::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                                        const Matrix* result,
                                                        const MTL::Buffer* status) const {
  encode(commands, "MPSMatrixDecompositionCholesky", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, result});
    const Array a = blocks("source", source, sourceMatrixOrigin(), order_, order_);
    const Array factor = blocks("result", result, resultMatrixOrigin(), order_, order_);
    require_floats({a, factor});
    const linalg::Cholesky found = linalg::cholesky_ex(a, !is_lower_);
    report(encoding, status, found.info, MatrixDecompositionStatusNonPositiveDefinite);
    const Array all = am::ones({a.shape()[1], a.shape()[2]}, {am::bool_, a.device()});
    assign(factor, where(is_lower_ ? tril(all) : triu(all), found.factor, factor));
  });
}

MatrixSolveTriangular* MatrixSolveTriangular::init(const MTL::Device* device, bool right,
                                                   bool upper, bool transpose, bool unit,
                                                   NS::UInteger order, NS::UInteger sides,
                                                   double alpha) {
  form_ = {order, sides, right, upper, transpose, unit, alpha};
  Kernel::init(device);
  return this;
}

void MatrixSolveTriangular::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                                  const Matrix* sides,
                                                  const Matrix* solution) const {
  encode(commands, "MPSMatrixSolveTriangular", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, sides, solution});
    const auto [a, b, x] = System(blocks, *this, form_, source, sides, solution);
    const bool turns = form_.transposes != form_.is_right;
    const linalg::Triangle triangle{
        .upper = form_.is_upper != turns, .unit = form_.is_unit, .check = false};
    assign(x, linalg::solve_triangular(turns ? matrix_transpose(a) : a, b, triangle) * form_.alpha);
  });
}

MatrixSolveLU* MatrixSolveLU::init(const MTL::Device* device, bool transpose, NS::UInteger order,
                                   NS::UInteger sides) {
  form_ = {.order = order, .sides = sides, .transposes = transpose};
  Kernel::init(device);
  return this;
}

void MatrixSolveLU::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                          const Matrix* sides, const Matrix* pivots,
                                          const Matrix* solution) const {
  encode(commands, "MPSMatrixSolveLU", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, sides, pivots, solution});
    const auto [a, b, x] = System(blocks, *this, form_, source, sides, solution);
    assign(x, linalg::lu_solve(a, pivots_in(blocks, pivots, form_.order), b, form_.transposes));
  });
}

MatrixSolveCholesky* MatrixSolveCholesky::init(const MTL::Device* device, bool upper,
                                               NS::UInteger order, NS::UInteger sides) {
  form_ = {.order = order, .sides = sides, .is_upper = upper};
  Kernel::init(device);
  return this;
}

void MatrixSolveCholesky::encodeToCommandBuffer(Commands commands, const Matrix* source,
                                                const Matrix* sides, const Matrix* solution) const {
  encode(commands, "MPSMatrixSolveCholesky", [&](Encoding& encoding) {
    const Blocks blocks(encoding, *this, {source, sides, solution});
    const auto [a, b, x] = System(blocks, *this, form_, source, sides, solution);
    assign(x, linalg::cholesky_solve(a, b, form_.is_upper));
  });
}

}  // namespace MPS
