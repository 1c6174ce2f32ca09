#pragma once

#include <optional>

#include "array/store.h"

namespace anymetal::array {

struct SortOptions {
  bool is_descending = false;
  bool has_places = false;
  std::optional<int> bits;  ///< Of unsigned elements, if all their higher bits are 0.
};

struct SortedRows {
  Array values;
  Array places;  ///< Where in its row each value was, as uint32. Null unless asked for.
};

/// A stable sort along the last axis, in the order of `order_keys`. `x` is not empty.
SortedRows sort_rows(const Array& x, const SortOptions& options);

}  // namespace anymetal::array
