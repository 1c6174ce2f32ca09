#include "anymetal/linalg.h"

#include <nanobind/stl/tuple.h>

#include "binding/array/array.h"
#include "binding/binding.h"

namespace anymetal::python {
namespace {

constexpr Spellings<linalg::QrMode, 3> kModes{"mode", {"reduced", "complete", "r"}};
constexpr Spellings<linalg::MatrixNorm, 8> kNorms{
    "ord", {"fro", "nuc", "1", "-1", "2", "-2", "inf", "-inf"}};

/// Calls `function` with the tolerance, and without Python's lock.
template <typename Function>
auto with_tolerance(nb::handle rtol, Function function) {
  const auto tolerance = rtol.is_none() ? std::nullopt : std::optional(operand_from(rtol, "rtol"));
  return unlocked([&] { return function(tolerance); });
}

void bind_solves(nb::module_& module) {
  module.def("addmm", linalg::addmm, Unlocked());
  module.def(
      "lu_factor",
      [](const Array& a, bool check) {
        const linalg::Lu lu = linalg::lu_factor(a, check);
        return std::tuple(lu.factors, lu.pivots, lu.info);
      },
      Unlocked());
  module.def("lu_solve", linalg::lu_solve, Unlocked());
  module.def("cholesky", linalg::cholesky, Unlocked());
  module.def(
      "cholesky_ex",
      [](const Array& a, bool upper) {
        const linalg::Cholesky result = linalg::cholesky_ex(a, upper);
        return std::tuple(result.factor, result.info);
      },
      Unlocked());
  module.def("cholesky_solve", linalg::cholesky_solve, Unlocked());
  module.def(
      "solve_triangular",
      [](const Array& a, const Array& b, bool upper, bool left, bool unit, bool check) {
        return linalg::solve_triangular(a, b, {upper, left, unit, check});
      },
      Unlocked());
  module.def("solve", linalg::solve, Unlocked());
  module.def("inv", linalg::inv, Unlocked());
  module.def("matrix_power", linalg::matrix_power, Unlocked());
  module.def("det", linalg::det, Unlocked());
  module.def(
      "slogdet",
      [](const Array& a) {
        const linalg::Slogdet result = linalg::slogdet(a);
        return std::tuple(result.sign, result.logabsdet);
      },
      Unlocked());
}

void bind_orthogonal(nb::module_& module) {
  module.def(
      "qr",
      [](const Array& a, std::string_view mode) {
        const linalg::Qr result = linalg::qr(a, kModes(mode));
        return std::tuple(result.q.is_null() ? std::nullopt : std::optional(result.q), result.r);
      },
      Unlocked());
  module.def(
      "eigh",
      [](const Array& a, bool upper) {
        const linalg::Eigh result = linalg::eigh(a, upper);
        return std::tuple(result.eigenvalues, result.eigenvectors);
      },
      Unlocked());
  module.def("eigvalsh", linalg::eigvalsh, Unlocked());
  module.def(
      "svd",
      [](const Array& a, bool full_matrices) {
        const linalg::Svd result = linalg::svd(a, full_matrices);
        return std::tuple(result.u, result.s, result.vh);
      },
      Unlocked());
  module.def("svdvals", linalg::svdvals, Unlocked());
  for (const auto& [name, function] :
       {std::pair("pinv", &linalg::pinv), std::pair("matrix_rank", &linalg::matrix_rank)}) {
    module.def(
        name,
        [function](const Array& a, nb::handle rtol) {
          return with_tolerance(rtol,
                                [&](const auto& tolerance) { return function(a, tolerance); });
        },
        "a"_a, "rtol"_a.none());
  }
  module.def(
      "lstsq",
      [](const Array& a, const Array& b, nb::handle rtol) {
        const linalg::Lstsq result = with_tolerance(
            rtol, [&](const auto& tolerance) { return linalg::lstsq(a, b, tolerance); });
        return std::tuple(result.x, result.residuals, result.rank, result.s);
      },
      "a"_a, "b"_a, "rtol"_a.none());
}

}  // namespace

/// anymetal/linalg.py gives these their signatures.
void bind_linalg(nb::module_& /*core*/) {
  auto module = nb::borrow<nb::module_>(PyImport_AddModule("anymetal._linalg"));
  bind_solves(module);
  bind_orthogonal(module);
  module.def("cross", linalg::cross, Unlocked());
  module.def("vector_norm", linalg::vector_norm, "x"_a, "axis"_a.none(), "keepdims"_a, "ord"_a,
             Unlocked());
  module.def(
      "matrix_norm",
      [](const Array& a, std::string_view ord, bool keepdims) {
        return linalg::matrix_norm(a, kNorms(ord), keepdims);
      },
      Unlocked());
}

}  // namespace anymetal::python
