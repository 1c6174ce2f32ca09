#include "array/linalg/operation.h"
#include "kernels/gemm/gemm.h"
#include "kernels/linalg/factorizations.h"
#include "kernels/linalg/linalg.h"

namespace anymetal::linalg {
namespace {

using namespace array;

constexpr std::string_view kSingular =
    "is singular or not finite, as its pivot {} is 0 or NaN; lstsq and pinv take singular ones";

Array row_of(const Array& x) { return expand_dims(x, -2); }

/// A new array that `solve` fills, given the system's A and B.
template <typename Solve>
Array solved(const System& system, Solve solve) {
  Work work(system.a);
  const Array x = work.allocate(system.solution_shape(), system.a.dtype());
  if (x.size() > 0) {
    work.run(solve(matrices_within(system.a, system.batch), matrices_within(system.b, system.batch),
                   matrices_in(x)),
             cubic_steps(x));
  }
  return system.as_given(x);
}

Array solve_checked(std::string_view what, const Array& a, const Array& b) {
  const System system(what, as_square(what, a), b);
  const Lu lu = lu_factor(system.a, false);
  const Array x = lu_solve(lu.factors, lu.pivots, system.b);
  Array info = lu.info;
  if (x.size() > 0) {
    if (info.size() > 1 && info.shape() != system.batch) {
      info = copy(broadcast_to(info, system.batch));
    }
    Work work(x);
    const kernels::Matrices outcomes{info.output(), DataType::Int32, 1, 1, info.size()};
    work.run(kernels::Overflow{matrices_within(system.b, system.batch),
                               matrices_of(x, system.batch), outcomes},
             static_cast<double>(x.size()));
  }
  check_info(what, broadcast_to(a, with_axes(info.shape(), {a.shape()[-2], a.shape()[-1]})), info,
             kSingular);
  return system.as_given(x);
}

Array identity_like(const Array& a) {
  return eye(a.shape()[-1], a.shape()[-1], 0, {.dtype = a.dtype(), .device = a.device()});
}

struct Determinants {
  Array values;
  Slogdet logarithms;
};

Determinants determinants(std::string_view what, const Array& a) {
  const Lu lu = lu_factor(as_square(what, a), false);
  const Shape batch = batch_of(a.shape());
  const DType type = lu.factors.dtype();
  if (a.size() == 0) {
    const ArrayOptions options{.dtype = type, .device = a.device()};
    return {ones(batch, options), {ones(batch, options), zeros(batch, {.device = a.device()})}};
  }
  Work work(a);
  const Determinants result{work.allocate(batch, type),
                            {work.allocate(batch, type), work.allocate(batch, float32)}};
  work.run(
      kernels::Determinant{matrices_of(lu.factors, batch), matrices_of(row_of(lu.pivots), batch),
                           result.values.output(), result.logarithms.sign.output(),
                           result.logarithms.logabsdet.output()},
      static_cast<double>(lu.pivots.size()));
  return result;
}

bool overlap(const kernels::Matrices& a, const kernels::Matrices& b) {
  const Buffer first = a.bytes();
  const Buffer second = b.bytes();
  return first.address() < second.address() + second.length() &&
         second.address() < first.address() + first.length();
}

}  // namespace

void addmm(const Array& out, const Array& a, const Array& b, float alpha, float beta) {
  Tracing::refuse("addmm");
  check_same_device("addmm", out, a);
  check_same_device("addmm", out, b);
  const auto fits = [&](const Array& x) {
    return x.ndim() >= 2 && !x.dtype().is_complex &&
           broadcast(batch_of(x.shape()), batch_of(out.shape())) == batch_of(out.shape());
  };
  if (out.ndim() < 2 || kind_of(out.dtype()) != Kind::Float || !fits(a) || !fits(b) ||
      a.shape()[-1] != b.shape()[-2] || a.shape()[-2] != out.shape()[-2] ||
      b.shape()[-1] != out.shape()[-1]) {
    fail<OperandError>(
        "addmm: {} cannot hold the product of {} and {}; it takes real matrices, and gives floats",
        describe(out), describe(a), describe(b));
  }
  if (out.size() == 0) {
    return;
  }
  Work work(out);
  const std::optional<kernels::Matrices> c = matrices_at(out, true);
  if (!c) {
    const Array dense = beta == 0 ? work.allocate(out.shape(), out.dtype()) : copy(out);
    addmm(dense, a, b, alpha, beta);
    assign(out, dense);
    return;
  }
  const auto operand = [&](const Array& x) {
    const kernels::Matrices view = matrices_within(x, batch_of(out.shape()));
    return overlap(view, *c) ? matrices_of(copy(x), batch_of(out.shape())) : view;
  };
  work.run(kernels::Gemm{operand(a), operand(b), *c, alpha, beta},
           static_cast<double>(out.size()) * static_cast<double>(a.shape()[-1]));
}

Lu lu_factor(const Array& a, bool check) {
  const Array x = as_matrices("lu_factor", a);
  const Shape batch = batch_of(x.shape());
  Lu lu;
  {
    Work work(x);
    lu = {work.allocate(x.shape(), x.dtype()),
          work.allocate(with_axes(batch, {std::min(x.shape()[-2], x.shape()[-1])}), int32),
          x.size() > 0 ? work.allocate(batch, int32) : zeros(batch, {int32, x.device()})};
    if (x.size() > 0) {
      work.run(kernels::Lu{matrices_within(x, batch), matrices_in(lu.factors),
                           matrices_in(row_of(lu.pivots)), lu.info.output()},
               cubic_steps(x));
    }
  }
  if (check) {
    check_info("lu_factor", a, lu.info, kSingular);
  }
  return lu;
}

Array lu_solve(const Array& factors, const Array& pivots, const Array& b, bool transposed) {
  const System system("lu_solve", as_square("lu_solve", factors), b);
  check_same_device("lu_solve", factors, pivots);
  const Shape expected = with_axes(batch_of(factors.shape()), {factors.shape()[-1]});
  if (kind_of(pivots.dtype()) != Kind::Integer || pivots.shape() != expected) {
    fail<OperandError>("lu_solve: the pivots are {}, but those of {} are integers of shape {}",
                       describe(pivots), describe(factors), to_string(expected));
  }
  const Array swaps = row_of(contiguous(pivots.dtype() == uint32 ? pivots : astype(pivots, int32)));
  return solved(system, [&](const auto& a, const auto& right, const auto& x) {
    return kernels::LuSolve{a, matrices_of(swaps, system.batch), transposed, right, x};
  });
}

Cholesky cholesky_ex(const Array& a, bool upper) {
  const Array x = as_square("cholesky", a);
  const Shape batch = batch_of(x.shape());
  Work work(x);
  if (x.size() == 0) {
    return {work.allocate(x.shape(), x.dtype()), zeros(batch, {int32, x.device()})};
  }
  const Cholesky result{work.allocate(x.shape(), x.dtype()), work.allocate(batch, int32)};
  work.run(kernels::Cholesky{matrices_within(upper ? matrix_transpose(x) : x, batch),
                             matrices_in(result.factor), result.info.output()},
           cubic_steps(x));
  return {upper ? matrix_transpose(result.factor) : result.factor, result.info};
}

Array cholesky(const Array& a, bool upper) {
  const Cholesky result = cholesky_ex(a, upper);
  check_info("cholesky", a, result.info,
             "is not positive definite, as its pivot {} is not a positive number; add to its "
             "diagonal, or use eigh");
  return result.factor;
}

Array cholesky_solve(const Array& factor, const Array& b, bool upper) {
  return solved(System("cholesky_solve", as_square("cholesky_solve", factor), b),
                [&](const auto& a, const auto& right, const auto& x) {
                  return kernels::CholeskySolve{upper ? a.adjoint() : a, right, x};
                });
}

Array solve_triangular(const Array& a, const Array& b, const Triangle& triangle) {
  constexpr std::string_view kWhat = "solve_triangular";
  const System system(kWhat, as_square(kWhat, a), b, triangle.left);
  const auto part = triangle.upper == triangle.left ? kernels::Part::Upper : kernels::Part::Lower;
  Array info;
  Array result =
      solved(system, [&](const kernels::Matrices& matrix, const auto& right, const auto& x) {
        if (triangle.check && !triangle.unit) {
          info = allocate(context_of(a), matrix.count == 1 ? Shape{} : system.batch, int32);
        }
        return kernels::TriangularSolve{matrix, part, triangle.unit,
                                        right,  x,    info.is_null() ? Buffer() : info.output()};
      });
  if (!info.is_null()) {
    check_info(kWhat, a, info, "is singular, as element {} of its diagonal is 0");
  }
  return result;
}

Array solve(const Array& a, const Array& b) { return solve_checked("solve", a, b); }

Array inv(const Array& a) {
  const Array x = as_square("inv", a);
  return solve_checked("inv", x, identity_like(x));
}

Array matrix_power(const Array& a, std::int64_t n) {
  const Array x = as_square("matrix_power", a);
  if (n == 0) {
    return copy(broadcast_to(identity_like(a), a.shape()));
  }
  Array power = n < 0 ? solve_checked("matrix_power", x, identity_like(x)) : n == 1 ? copy(a) : a;
  Array result;
  for (auto left = n < 0 ? -static_cast<std::uint64_t>(n) : n; left != 0; left /= 2) {
    if (left % 2 == 1) {
      result = result.is_null() ? power : matmul(result, power);
    }
    power = left > 1 ? matmul(power, power) : power;
  }
  return result;
}

Array det(const Array& a) { return determinants("det", a).values; }

Slogdet slogdet(const Array& a) { return determinants("slogdet", a).logarithms; }

}  // namespace anymetal::linalg
