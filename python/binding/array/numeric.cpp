#include <nanobind/stl/pair.h>

#include "anymetal/array/numeric.h"
#include "binding/array/array.h"

/// \file
/// anymetal/_numpy gives those with an underscore the rest of NumPy's arguments.

namespace anymetal::python {
namespace {

using X = const Array&;
using Maybe = const std::optional<Array>&;

constexpr Spellings<PadMode, 5> kPadModes{"mode",
                                          {"constant", "edge", "reflect", "symmetric", "wrap"}};

}  // namespace

void bind_numeric(nb::module_& m) {
  m.def("_einsum", einsum, Unlocked());
  m.def("outer", outer, "a"_a, "b"_a, Unlocked());
  m.def("diagonal", diagonal, "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1);
  m.def("diag", diag, "x"_a, "k"_a = 0, Unlocked());
  m.def("_as_strided", as_strided, Unlocked());
  m.def("_split", split);
  m.def("_split_at", split_at);
  m.def("_pad", [](X x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                   std::string_view mode, nb::handle value) {
    return unlocked(
        [&, fill = operand_from(value, "pad")] { return pad(x, widths, kPadModes(mode), fill); });
  });
  m.def("_isclose", [](nb::handle a, nb::handle b, double rtol, double atol, bool equal_nan) {
    return unlocked([&, x = operand_from(a, "isclose"), y = operand_from(b, "isclose")] {
      return isclose(x, y, {rtol, atol, equal_nan});
    });
  });
  m.def(
      "_topk",
      [](X x, std::int64_t k, int axis, bool largest) {
        const TopK best = topk(x, k, axis, largest);
        return std::pair(best.values, best.indices);
      },
      Unlocked());
  m.def("median", median, "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
        Unlocked());
  m.def("_quantile", quantile, "x"_a, "fractions"_a, "axis"_a.none(), "keepdims"_a, Unlocked());
  m.def(
      "bincount",
      [](X x, Maybe weights, std::int64_t minlength) {
        return bincount(x, weights.value_or(Array()), minlength);
      },
      "x"_a, "weights"_a = nb::none(), "minlength"_a = 0, Unlocked());
  m.def(
      "_histogram",
      [](X x, std::int64_t bins, Maybe edges, std::optional<std::pair<double, double>> range,
         Maybe weights, bool density) {
        const HistogramOptions options{range, weights.value_or(Array()), density};
        const Histogram found = edges ? histogram(x, *edges, options) : histogram(x, bins, options);
        return std::pair(found.counts, found.edges);
      },
      "x"_a, "bins"_a, "edges"_a.none(), "range"_a.none(), "weights"_a.none(), "density"_a,
      Unlocked());
}

}  // namespace anymetal::python
