#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "anymetal/stark.h"

/// \file
/// The launches of the kernels in this folder. They encode into the device's batch, write into
/// arrays that they are given, and trust their shapes.

namespace anymetal::stark {

/// The kernels, compiled from their source.
Library library_for(const Device& device);

/// Runs `count` threads of a kernel, which is given that number as well.
void for_each(const Library& library, std::string_view kernel, std::int64_t count,
              std::vector<Argument> arguments);

/// Fills [2, size]: the twiddles of a domain, and their inverses.
void fill_twiddles(const Library& library, const Array& twiddles);

void evaluate(const Library& library, const Array& twiddles, const Array& coefficients,
              const Array& values);

void interpolate(const Library& library, const Array& twiddles, const Array& values,
                 const Array& coefficients);

void fill_tree(const Library& library, const Array& table, const Array& tree);

}  // namespace anymetal::stark
