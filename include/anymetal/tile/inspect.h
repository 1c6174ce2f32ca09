#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/tile/value.h"

/// \file
/// What a front end in another language has to know of the values that it builds.

namespace anymetal::tile {

struct Makeup {
  std::size_t operations = 0;       ///< With the names and constants.
  std::vector<std::int64_t> names;  ///< A number for each parameter, index and `let` that it uses.
  bool reads = false;               ///< Whether it reads a variable or an element.
  std::string tensor;               ///< The device tensor that it is an element of, if it is one.
};

ANYMETAL_API Makeup makeup_of(const Value& value);

/// The number that an integer is whatever its names stand for, as in `(i + 8) - i`.
ANYMETAL_API std::optional<std::int64_t> constant_of(const Value& value);

}  // namespace anymetal::tile
