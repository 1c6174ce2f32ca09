#include "anymetal/array/functions.h"
#include "array/functions/indexing.h"
#include "array/functions/sort_rows.h"
#include "array/operator.h"

/// \file
/// Sorting and searching. A search sees only unsigned keys, so two kernels serve all types.

namespace anymetal {

using namespace array;

Array argsort(const Array& x, int axis, bool descending) {
  axis = axis_in("sort", axis, x.ndim());
  if (x.size() == 0) {
    return empty_like(x, {int64});
  }
  const SortedRows sorted =
      sort_rows(moveaxis(x, axis, -1), {.is_descending = descending, .has_places = true});
  return converted(moveaxis(sorted.places, -1, axis), int64);
}

Array sort(const Array& x, int axis, bool descending) {
  axis = axis_in("sort", axis, x.ndim());
  if (x.size() == 0) {
    return empty_like(x);
  }
  const SortedRows sorted = sort_rows(moveaxis(x, axis, -1), {.is_descending = descending});
  return contiguous(moveaxis(sorted.values, -1, axis));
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
    run_typed(context_of(values), "search", "search_sorted", keys.dtype(), keys.size(),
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
