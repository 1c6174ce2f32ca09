#include <nanobind/stl/map.h>

#include <cmath>

#include "binding/array/array.h"
#include "binding/runtime/buffer.h"

namespace anymetal::python {
namespace {

using X = const Array&;
using MaybeAxis = std::optional<int>;

auto none(const char* name) { return nb::arg(name) = nb::none(); }

/// Binds a function whose last parameter is ArrayOptions, which become three parameters.
template <typename Result, typename... Parameters, typename... Names>
void def_creation(nb::module_& module, const char* name,
                  Result (*function)(const ArrayOptions&, Parameters...), const Names&... names) {
  module.def(
      name,
      [function](Parameters... parameters, nb::handle dtype, nb::handle device,
                 std::string_view storage) {
        const ArrayOptions options{dtype_from(dtype), device_from(device), kStorage(storage)};
        const WithoutGil released;
        return function(options, parameters...);
      },
      names..., none("dtype"), nb::kw_only(), none("device"), "storage"_a = "private");
}

using O = const ArrayOptions&;

/// Python's integers have no limit, and all diagonals past the corner are alike.
std::int64_t diagonal_from(const Scalar& k) {
  const auto value = k.as<double>();
  if (value != std::trunc(value)) {
    fail<OperandError>("k is {}; a diagonal has a whole number", value);
  }
  return static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62));
}

void bind_creation(nb::module_& m) {
  using S = const Shape&;
  using N = const Scalar&;
  using Seed = std::uint64_t;
  def_creation(m, "empty", +[](O o, S shape) { return empty(shape, o); }, "shape"_a);
  def_creation(m, "zeros", +[](O o, S shape) { return zeros(shape, o); }, "shape"_a);
  def_creation(m, "ones", +[](O o, S shape) { return ones(shape, o); }, "shape"_a);
  def_creation(
      m, "_full", +[](O o, S shape, N value) { return full(shape, value, o); }, "shape"_a,
      "fill_value"_a);
  def_creation(m, "copy", +[](O o, X x) { return copy(x, o); }, "x"_a);
  def_creation(m, "empty_like", +[](O o, X x) { return empty_like(x, o); }, "x"_a);
  def_creation(m, "zeros_like", +[](O o, X x) { return zeros_like(x, o); }, "x"_a);
  def_creation(m, "ones_like", +[](O o, X x) { return ones_like(x, o); }, "x"_a);
  def_creation(
      m, "arange",
      +[](O o, N start, std::optional<Scalar> stop, N step) {
        return arange(stop ? start : 0, stop.value_or(start), step, o);
      },
      "start"_a, none("stop"), "step"_a = nb::int_(1));
  def_creation(
      m, "_linspace",
      +[](O o, N start, N stop, std::int64_t num, bool endpoint) {
        return linspace(start, stop, num, endpoint, o);
      },
      "start"_a, "stop"_a, "num"_a, "endpoint"_a = true);
  def_creation(
      m, "eye",
      +[](O o, std::int64_t rows, std::optional<std::int64_t> columns, N k) {
        return eye(rows, columns.value_or(rows), diagonal_from(k), o);
      },
      "n_rows"_a, none("n_cols"), "k"_a = nb::int_(0));
  def_creation(
      m, "_uniform",
      +[](O o, S shape, Seed seed, Seed offset) {
        return random::uniform(shape, {seed, offset}, o);
      },
      "shape"_a, "seed"_a, "offset"_a = 0);
  def_creation(
      m, "_normal",
      +[](O o, S shape, Seed seed, Seed offset) {
        return random::normal(shape, {seed, offset}, o);
      },
      "shape"_a, "seed"_a, "offset"_a = 0);
  def_creation(
      m, "_integers",
      +[](O o, std::int64_t low, std::int64_t high, S shape, Seed seed, Seed offset) {
        return random::integers(low, high, shape, {seed, offset}, o);
      },
      "low"_a, "high"_a, "shape"_a, "seed"_a, "offset"_a = 0);
  using Path = const std::filesystem::path&;
  def_creation(m, "load", +[](O o, Path path) { return load(path, o); }, "path"_a);
  def_creation(
      m, "load_safetensors", +[](O o, Path path) { return load_safetensors(path, o); }, "path"_a);
  m.def("save", save, "path"_a, "x"_a, Unlocked());
  m.def("save_safetensors", save_safetensors, "path"_a, "arrays"_a, Unlocked());
  m.def("_meshgrid", meshgrid, Unlocked());
  for (const auto& [name, function] : {std::pair("tril", &tril), std::pair("triu", &triu)}) {
    m.def(
        name, [function](X x, N k) { return function(x, diagonal_from(k)); }, "x"_a,
        "k"_a = nb::int_(0), Unlocked());
  }
}

/// The places count in the result.
Array with_new_axes(X x, Shape places) {
  const int rank = x.ndim() + places.size();
  for (std::int64_t& place : places) {
    if (place < -rank || place >= rank) {
      fail<OutOfRangeError>("expand_dims: axis {} is outside a result of {} axes", place, rank);
    }
    place += place < 0 ? rank : 0;
  }
  std::ranges::sort(places);
  if (std::ranges::adjacent_find(places) != places.end()) {
    fail<OperandError>("expand_dims: {} names an axis twice", to_string(places));
  }
  Array result = x;
  for (const std::int64_t place : places) {
    result = expand_dims(result, static_cast<int>(place));
  }
  return result;
}

/// With no axis given, all those of one element go.
Array without_single_axes(X x, const Axes& axis) {
  Shape single;
  for (int each = 0; each < x.ndim(); ++each) {
    if (x.shape()[each] == 1) {
      single.push_back(each);
    }
  }
  return squeeze(x, axis.chosen.value_or(single));
}

/// NumPy flattens an array when it is given no axis.
Array flat_unless(MaybeAxis axis, X x) { return axis ? x : reshape(x, {x.size()}); }

/// A single number before or after an axis stands for a whole slice.
Array border_of(X x, int axis, const std::optional<Array>& given) {
  if (!given || given->ndim() > 0 || axis < -x.ndim() || axis >= x.ndim()) {
    return given.value_or(Array());
  }
  Shape shape = x.shape();
  shape[axis] = 1;
  return broadcast_to(*given, shape);
}

void bind_manipulation(nb::module_& m) {
  m.def("reshape", reshape, "x"_a, "shape"_a, nb::kw_only(), none("copy"), Unlocked());
  m.def("permute_dims", permute_dims, "x"_a, "axes"_a);
  m.def("matrix_transpose", matrix_transpose, "x"_a);
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a);
  m.def("_broadcast_arrays", broadcast_arrays);
  m.def("expand_dims", with_new_axes, "x"_a, "axis"_a = nb::int_(0));
  m.def("squeeze", without_single_axes, "x"_a, none("axis"));
  m.def("flip", flip, "x"_a, none("axis"));
  m.def("moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a);
  m.def(
      "unstack", [](X x, int axis) { return nb::tuple(nb::cast(unstack(x, axis))); }, "x"_a,
      "axis"_a = 0);
  m.def("contiguous", contiguous, "x"_a, Unlocked());
  m.def("concat", concat, "arrays"_a, "axis"_a.none() = 0, Unlocked());
  m.def("stack", stack, "arrays"_a, "axis"_a = 0, Unlocked());
  m.def("roll", roll, "x"_a, "shift"_a, none("axis"), Unlocked());
  m.def("tile", tile_array, "x"_a, "repetitions"_a, Unlocked());
  m.def(
      "repeat",
      [](X x, nb::handle repeats, MaybeAxis axis) {
        return unlocked(
            [&, counts = operand_from(repeats, "repeat")] { return repeat(x, counts, axis); });
      },
      "x"_a, "repeats"_a, none("axis"));
  m.def(
      "clip",
      [](X x, nb::handle min, nb::handle max) {
        const auto bound = [](nb::handle value) {
          return value.is_none() ? std::nullopt : std::optional(operand_from(value, "clip"));
        };
        return unlocked([&, low = bound(min), high = bound(max)] { return clip(x, low, high); });
      },
      "x"_a, none("min"), none("max"));
  using Maybe = const std::optional<Array>&;
  m.def(
      "diff",
      [](X x, int n, int axis, Maybe prepend, Maybe append) {
        return diff(x, axis, n, border_of(x, axis, prepend), border_of(x, axis, append));
      },
      "x"_a, "n"_a = 1, "axis"_a = -1, none("prepend"), none("append"), Unlocked());
  m.def(
      "take",
      [](X x, X indices, MaybeAxis axis) { return take(flat_unless(axis, x), indices, axis); },
      "x"_a, "indices"_a, none("axis"), Unlocked());
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1, Unlocked());
  m.def(
      "scatter",
      [](X x, X indices, nb::handle values, int axis, bool accumulate) {
        unlocked([&, source = operand_from(values, "scatter")] {
          scatter(x, indices, source, axis, accumulate);
        });
      },
      "x"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = -1, "accumulate"_a = false);
  for (const auto& [name, function] : {std::pair("sort", &sort), std::pair("argsort", &argsort)}) {
    m.def(
        name,
        [function](X x, MaybeAxis axis, bool descending, bool /*stable*/) {
          return function(flat_unless(axis, x), axis.value_or(0), descending);
        },
        "x"_a, "axis"_a.none() = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true,
        Unlocked());
  }
  m.def(
      "searchsorted",
      [](X sorted, X values, std::string_view side, Maybe sorter) {
        return searchsorted(sorted, values, side, sorter.value_or(Array()));
      },
      "x1"_a, "x2"_a, "side"_a = "left", none("sorter"), Unlocked());
  m.def(
      "nonzero", [](X x) { return nb::tuple(nb::cast(unlocked([&] { return nonzero(x); }))); },
      "x"_a);
  m.def(
      "_unique",
      [](X x) {
        const Unique unique = unique_all(x);
        return ArrayList{unique.values, unique.indices, unique.inverse_indices, unique.counts};
      },
      Unlocked());
}

void bind_reductions(nb::module_& m) {
  using std::pair;
  for (const auto& [name, function] :
       {pair("max", &max), pair("min", &min), pair("mean", &mean), pair("all", &all),
        pair("any", &any), pair("count_nonzero", &count_nonzero), pair("argmax", &argmax),
        pair("argmin", &argmin)}) {
    m.def(name, function, "x"_a, none("axis"), nb::kw_only(), "keepdims"_a = false, Unlocked());
  }
  for (const auto& [name, function] : {pair("sum", &sum), pair("prod", &prod)}) {
    m.def(
        name,
        [function](X x, const Axes& axis, nb::handle dtype, bool keepdims) {
          return unlocked(
              [&, type = dtype_from(dtype)] { return function(x, axis, keepdims, type); });
        },
        "x"_a, none("axis"), nb::kw_only(), none("dtype"), "keepdims"_a = false);
  }
  for (const auto& [name, function] : {pair("var", &var), pair("std", &stddev)}) {
    m.def(name, function, "x"_a, none("axis"), nb::kw_only(), "keepdims"_a = false,
          "correction"_a = 0.0, Unlocked());
  }
  for (const auto& [name, function] :
       {pair("cumulative_sum", &cumulative_sum), pair("cumulative_prod", &cumulative_prod)}) {
    m.def(
        name,
        [function](X x, MaybeAxis axis, nb::handle dtype, bool include_initial) {
          return unlocked(
              [&, type = dtype_from(dtype)] { return function(x, axis, type, include_initial); });
        },
        "x"_a, none("axis"), nb::kw_only(), none("dtype"), "include_initial"_a = false);
  }
  m.def("matmul", matmul, "x1"_a, "x2"_a, Unlocked());
  m.def("_tensordot", tensordot, Unlocked());
  m.def("vecdot", vecdot, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, Unlocked());
}

}  // namespace

void bind_array_functions(nb::module_& module) {
  bind_creation(module);
  bind_manipulation(module);
  bind_reductions(module);
}

}  // namespace anymetal::python
