#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "anymetal/stark.h"
#include "support/fail.h"

/// \file
/// Checks on operands. `what` names the function and the operand, as in "merkle_tree: table".

namespace anymetal::stark {

/// For an array whose last extent is a power of two.
inline int log_rows(const Array& x) {
  return std::countr_zero(static_cast<std::uint64_t>(x.shape()[-1]));
}

inline Array empty_words(const Shape& shape, const Device& device) {
  return empty(shape, {.dtype = uint32, .device = device});
}

inline void check_range(std::string_view what, std::int64_t value, std::int64_t least,
                        std::int64_t most) {
  if (value < least || value > most) {
    fail<LimitError>("stark.{} is {}, but must be from {} to {}", what, value, least, most);
  }
}

inline void check_words(std::string_view what, const Array& x, const Device& device) {
  if (x.device() != device) {
    fail<OperandError>("stark.{} is on another device ({}) than the work ({}); copy it there", what,
                       x.device().name(), device.name());
  }
  if (x.dtype() != uint32) {
    fail<OperandError>("stark.{} holds {}, but field elements are uint32; convert it with astype",
                       what, name_of(x.dtype()));
  }
}

inline void check_shape(std::string_view what, const Array& x, bool fits, std::string_view wanted) {
  if (!fits) {
    fail<OperandError>("stark.{} has the shape {}, but needs {}", what, to_string(x.shape()),
                       wanted);
  }
}

/// The last axis holds rows: a power of two of them, which a domain can have.
inline void check_rows(std::string_view what, const Array& x) {
  check_shape(what, x,
              x.ndim() > 0 && std::has_single_bit(static_cast<std::uint64_t>(x.shape()[-1])),
              "a power of two as its last extent");
  check_range(fmt::format("{}'s last extent", what), x.shape()[-1], 1, 1 << kMaxLogSize);
}

inline void check_table(std::string_view what, const Array& x, int least_columns) {
  check_words(what, x, x.device());
  check_shape(what, x, x.ndim() == 2, "two axes, (columns, rows)");
  check_rows(what, x);
  check_range(fmt::format("{}'s number of columns", what), x.shape()[0], least_columns,
              kMaxColumns);
}

}  // namespace anymetal::stark
