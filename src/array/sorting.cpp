#include "anymetal/array/functions.h"
#include "array/indexing.h"
#include "array/operator.h"

/// \file
/// Sorting and searching. Their kernels see only unsigned keys, so two of each serve all types.

namespace anymetal {
namespace {

using namespace array;

// As in sort.metal.
constexpr std::int64_t kFirstRun = 32;
constexpr std::int64_t kMerged = 8;

/// The order of each row of keys, as uint32.
Array sort_rows(const Array& keys) {
  Context& context = context_of(keys);
  const std::int64_t length = keys.shape()[-1];
  if (keys.size() > INT32_MAX) {
    fail<LimitError>("sort takes fewer than 2^31 elements, not {}; work on parts", keys.size());
  }
  Array sorted = empty_like(keys);
  Array places = empty_like(keys, {uint32});
  run_typed(context, "sort", "sort_runs", keys.dtype(), keys.size(),
            {{0, keys.input()}, {1, sorted.output()}, {2, places.output()}, {3, length}});
  if (length <= kFirstRun) {
    return places;
  }
  Array merged = empty_like(sorted);
  Array merged_places = empty_like(places);
  for (std::int64_t run = kFirstRun; run < length; run *= 2) {
    run_typed(context, "sort", "merge_runs", keys.dtype(),
              keys.size() / length * ceil_div(length, kMerged),
              {{0, sorted.input()},
               {1, places.input()},
               {2, merged.output()},
               {3, merged_places.output()},
               {4, length},
               {5, run}});
    std::swap(sorted, merged);
    std::swap(places, merged_places);
  }
  return places;
}

}  // namespace

Array argsort(const Array& x, int axis, bool descending) {
  axis = axis_in("sort", axis, x.ndim());
  if (x.size() == 0) {
    return empty_like(x, {int64});
  }
  const Array keys = order_keys(moveaxis(x, axis, -1));
  return converted(moveaxis(sort_rows(descending ? ~keys : keys), -1, axis), int64);
}

Array sort(const Array& x, int axis, bool descending) {
  return take_unchecked(x, argsort(x, axis, descending), axis_in("sort", axis, x.ndim()));
}

Array searchsorted(const Array& sorted, const Array& values, std::string_view side,
                   const Array& sorter) {
  check_same_device("searchsorted", sorted, values);
  if (side != "left" && side != "right") {
    fail<OperandError>("searchsorted: side cannot be '{}'; use 'left' or 'right'", side);
  }
  if (sorted.ndim() != 1) {
    fail<OperandError>("searchsorted: {} does not have exactly one axis", describe(sorted));
  }
  const DType type = common_type("searchsorted", std::array<Operand, 2>{sorted, values});
  const Array table = order_keys(astype(sorter.is_null() ? sorted : take(sorted, sorter), type));
  const Array keys = order_keys(astype(values, type));
  Array places = empty_like(values, {int64});
  if (places.size() > 0) {
    run_typed(context_of(values), "sort", "search_sorted", keys.dtype(), keys.size(),
              {{0, table.input()},
               {1, keys.input()},
               {2, places.output()},
               {3, table.size()},
               {4, side == "right"}});
  }
  return places;
}

ArrayList nonzero(const Array& x) {
  if (x.ndim() == 0) {
    fail<OperandError>("nonzero: {} has no axes", describe(x));
  }
  const Array counts = cumulative_sum(reshape(astype(x, bool_), {-1}));
  const Scalar total = x.size() == 0 ? Scalar(0) : counts[-1].item();
  const Array flat = searchsorted(counts, arange(0, total, 1, {.device = x.device()}), "right");
  const Shape strides = row_major_strides(x.shape());
  ArrayList indices(x.ndim(), flat);
  for (int axis = 0; axis < x.ndim() && x.ndim() > 1; ++axis) {
    indices[axis] = floor_divide(flat, strides[axis]) % x.shape()[axis];
  }
  return indices;
}

Unique unique_all(const Array& x) {
  const Array flat = reshape(x, {-1});
  const Array order = argsort(flat).eval();
  const Array sorted = take_unchecked(flat, order, 0);
  const Array is_first = ones_like(flat, {bool_});
  not_equal(sorted.slice(0, {.start = 1}), sorted.slice(0, {.stop = -1}),
            is_first.slice(0, {.start = 1}));
  const Array starts = nonzero(is_first)[0];
  const Array groups = cumulative_sum(is_first) - 1;
  return {take_unchecked(sorted, starts, 0), take_unchecked(order, starts, 0),
          reshape(take_unchecked(groups, argsort(order), 0), x.shape()),
          diff(starts, 0, 1, {}, full({1}, flat.size(), {.device = x.device()}))};
}

}  // namespace anymetal
