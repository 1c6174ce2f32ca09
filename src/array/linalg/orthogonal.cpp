#include <algorithm>
#include <limits>

#include "array/linalg/operation.h"
#include "array/operator.h"
#include "kernels/linalg/factorizations.h"
#include "support/rounding.h"

namespace anymetal::linalg {
namespace {

using namespace array;

constexpr std::string_view kNotFinite =
    "has an infinity or NaN, or overflows float32; replace or scale its elements";

ArrayOptions like(const Array& x) { return {.dtype = x.dtype(), .device = x.device()}; }

Array identities(const Array& a, std::int64_t rows, std::int64_t columns) {
  return copy(broadcast_to(eye(rows, columns, 0, like(a)),
                           with_axes(batch_of(a.shape()), {rows, columns})));
}

Array first_of(const Array& x, int axis, std::int64_t n) { return x.slice(axis, {.stop = n}); }

/// Whether the rows of a matrix are better cut into pieces of so many, which are factored side by
/// side and each stay in a cache.
std::optional<std::int64_t> piece_of_rows(const Array& a) {
  constexpr std::int64_t kMostPieces = 256;
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t pieces =
      std::min(rows / std::max<std::int64_t>(1024, 8 * a.shape()[-1]), kMostPieces);
  return pieces > 1 ? std::optional(ceil_div(rows, pieces)) : std::nullopt;
}

/// The pieces' R, stacked, have the same R as the whole. The zeros that fill the last piece stay
/// zero in Q.
Qr qr_in_pieces(const Array& a, QrMode mode, std::int64_t height) {
  const std::int64_t count = batch_of(a.shape()).volume();
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = a.shape()[-1];
  const std::int64_t pieces = ceil_div(m, height);
  Array rows = reshape(a, {count, m, n});
  if (pieces * height > m) {
    rows = concat({rows, zeros({count, pieces * height - m, n}, like(a))}, 1);
  }
  const Qr each = qr(reshape(rows, {count * pieces, height, n}), mode);
  Qr all = qr(reshape(each.r, with_axes(batch_of(a.shape()), {pieces * n, n})), mode);
  if (mode == QrMode::R) {
    return all;
  }
  const Array q = matmul(each.q, reshape(all.q, {count * pieces, n, n}));
  return {reshape(first_of(reshape(q, {count, pieces * height, n}), 1, m), a.shape()), all.r};
}

Eigh hermitian(std::string_view what, const Array& a, bool upper, bool has_vectors) {
  const Array x = as_square(what, a);
  const Shape batch = batch_of(x.shape());
  Eigh result;
  Array info;
  {
    Work work(x);
    result.eigenvalues = work.allocate(with_axes(batch, {x.shape()[-1]}), float32);
    result.eigenvectors = has_vectors ? work.allocate(x.shape(), x.dtype()) : Array();
    if (x.size() == 0) {
      return result;
    }
    info = work.allocate(batch, int32);
    const kernels::Matrices source = matrices_within(x, batch);
    work.run(kernels::Eigh{upper ? source.adjoint() : source,
                           matrices_in(expand_dims(result.eigenvalues, -2)),
                           has_vectors ? matrices_in(result.eigenvectors) : kernels::Matrices{},
                           info.output()},
             16 * cubic_steps(x));
  }
  check_info(what, a, info, kNotFinite);
  return result;
}

enum class Vectors { None, Reduced, Full };

/// With V in the place of its adjoint, and not yet checked.
struct Singular {
  Array u;
  Array s;
  Array v;
  Array info;
};

Singular singular(const Array& a, Vectors vectors) {
  const Shape batch = batch_of(a.shape());
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = a.shape()[-1];
  const bool has_vectors = vectors != Vectors::None;
  if (m < n) {
    const Singular turned = singular(adjoint(a), vectors);
    return {turned.v, turned.s, turned.u, turned.info};
  }
  if (a.size() == 0) {
    return {has_vectors ? identities(a, m, vectors == Vectors::Full ? m : n) : Array(),
            empty(with_axes(batch, {n}), {float32, a.device()}),
            has_vectors ? identities(a, n, n) : Array(), zeros({0}, {int32, a.device()})};
  }
  if (m > n) {
    const Qr f = qr(a, !has_vectors               ? QrMode::R
                       : vectors == Vectors::Full ? QrMode::Complete
                                                  : QrMode::Reduced);
    Singular result = singular(first_of(f.r, -2, n), vectors);
    if (has_vectors) {
      result.u = matmul(first_of(f.q, -1, n), result.u);
    }
    if (vectors == Vectors::Full) {
      assign(first_of(f.q, -1, n), result.u);
      result.u = f.q;
    }
    return result;
  }
  Work work(a);
  const auto square = [&] { return has_vectors ? work.allocate(a.shape(), a.dtype()) : Array(); };
  const auto output = [&](const Array& x) {
    return has_vectors ? matrices_in(x) : kernels::Matrices{};
  };
  const Singular result{square(), work.allocate(with_axes(batch, {n}), float32), square(),
                        work.allocate(batch, int32)};
  work.run(kernels::Svd{matrices_within(a, batch), matrices_in(expand_dims(result.s, -2)),
                        output(result.u), output(result.v), result.info.output()},
           32 * cubic_steps(a));
  return result;
}

Singular checked_singular(std::string_view what, const Array& a, Vectors vectors) {
  Singular result = singular(as_matrices(what, a), vectors);
  check_info(what, a, result.info, kNotFinite);
  return result;
}

/// Which singular values do not count as zero.
Array significant(std::string_view what, const Array& s, const std::optional<Operand>& rtol,
                  std::int64_t extent) {
  const Operand usual = std::numeric_limits<float>::epsilon() * static_cast<double>(extent);
  const Array tolerance = array_like(what, rtol.value_or(usual), s);
  const Shape batch = batch_of(with_axes(s.shape(), {1}));
  if (tolerance.dtype().is_complex || !broadcast(tolerance.shape(), batch)) {
    fail<OperandError>("{}: rtol is {}, but must be real and broadcast with the batch axes {}",
                       what, describe(tolerance), to_string(batch));
  }
  if (s.shape()[-1] == 0) {
    return s > expand_dims(tolerance, -1);
  }
  return s > maximum(expand_dims(tolerance, -1) * first_of(s, -1, 1), 0);
}

/// V diag(1 / s), without the columns of values that count as zero.
Array inverted(const Singular& f, const Array& counts) {
  return where(expand_dims(counts, -2), f.v / expand_dims(f.s, -2), 0);
}

/// A system with the same least squares.
struct Reduced {
  Array a;
  Array b;
  Array rest;  ///< Its columns are as long as what no solution can reach of each right side.
};

/// Makes a tall A an upper triangle.
Reduced reduce_rows(const Array& a, const Array& b) {
  const std::int64_t n = a.shape()[-1];
  if (b.shape()[-1] > std::max<std::int64_t>(n / 2, 1)) {
    const Qr f = qr(a);
    const Array reached = matmul(adjoint(f.q), b);
    const Array rest = b - matmul(f.q, reached);
    // What the GEMM's long sums have lost of a constant column is in the rest.
    return {f.r, reached + matmul(adjoint(f.q), rest), rest};
  }
  // For few right sides Q is not worth forming: the R of [A B] has Q^H B beside that of A.
  const Array r = qr(concat({a, b}, -1), QrMode::R).r;
  const Array sides = r.slice(-1, {.start = n});
  return {first_of(first_of(r, -1, n), -2, n), first_of(sides, -2, n),
          sides.slice(-2, {.start = n})};
}

}  // namespace

Qr qr(const Array& a, QrMode mode) {
  const Array x = as_matrices("qr", a);
  const Shape batch = batch_of(x.shape());
  const std::int64_t m = x.shape()[-2];
  const std::int64_t n = x.shape()[-1];
  const std::int64_t k = mode == QrMode::Complete ? m : std::min(m, n);
  const bool has_q = mode != QrMode::R;
  if (x.size() == 0) {
    return {has_q ? identities(x, m, k) : Array(), empty(with_axes(batch, {k, n}), like(x))};
  }
  if (const auto height = piece_of_rows(x); height && mode != QrMode::Complete) {
    return qr_in_pieces(x, mode, *height);
  }
  Work work(x);
  const Qr result{has_q ? work.allocate(with_axes(batch, {m, k}), x.dtype()) : Array(),
                  work.allocate(with_axes(batch, {k, n}), x.dtype())};
  work.run(kernels::Qr{matrices_within(x, batch),
                       has_q ? matrices_in(result.q) : kernels::Matrices{}, matrices_in(result.r)},
           4 * cubic_steps(x));
  return result;
}

Eigh eigh(const Array& a, bool upper) { return hermitian("eigh", a, upper, true); }

Array eigvalsh(const Array& a, bool upper) {
  return hermitian("eigvalsh", a, upper, false).eigenvalues;
}

Svd svd(const Array& a, bool full_matrices) {
  const Singular f = checked_singular("svd", a, full_matrices ? Vectors::Full : Vectors::Reduced);
  return {f.u, f.s, adjoint(f.v)};
}

Array svdvals(const Array& a) { return checked_singular("svdvals", a, Vectors::None).s; }

Array pinv(const Array& a, const std::optional<Operand>& rtol) {
  const Singular f = checked_singular("pinv", a, Vectors::Reduced);
  const Array counts = significant("pinv", f.s, rtol, std::max(a.shape()[-2], a.shape()[-1]));
  return matmul(inverted(f, counts), adjoint(f.u));
}

Array matrix_rank(const Array& a, const std::optional<Operand>& rtol) {
  const Array s = checked_singular("matrix_rank", a, Vectors::None).s;
  return count_nonzero(significant("matrix_rank", s, rtol, std::max(a.shape()[-2], a.shape()[-1])),
                       -1);
}

Lstsq lstsq(const Array& a, const Array& b, const std::optional<Operand>& rtol) {
  const System system("lstsq", a, b);
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = a.shape()[-1];
  const auto whole = [&](const Array& x) {
    return broadcast_to(x, with_axes(system.batch, {m, x.shape()[-1]}));
  };
  const Array none = empty({0}, {float32, a.device()});
  const Reduced reduced = m >= n ? reduce_rows(whole(system.a), whole(system.b))
                                 : Reduced{whole(system.a), system.b, {}};
  const auto counts_of = [&](const Singular& f) {
    check_info("lstsq", a, f.info, kNotFinite);
    return significant("lstsq", f.s, rtol, std::clamp<std::int64_t>(std::min(m, n), 16, 128));
  };
  if (m >= n) {
    // With full rank, the singular vectors are not needed.
    const Singular f = singular(reduced.a, Vectors::None);
    if (const Array counts = counts_of(f); all(counts).item().as<bool>()) {
      const Array x = solve_triangular(reduced.a, reduced.b, {.upper = true, .check = false});
      return {system.as_given(x), m > n ? sum(square(abs(reduced.rest)), -2) : none,
              count_nonzero(counts, -1), f.s};
    }
  }
  const Singular f = singular(reduced.a, Vectors::Reduced);
  const Array counts = counts_of(f);
  return {system.as_given(matmul(inverted(f, counts), matmul(adjoint(f.u), reduced.b))), none,
          count_nonzero(counts, -1), f.s};
}

}  // namespace anymetal::linalg
