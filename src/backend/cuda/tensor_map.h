#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.h"

/// \file
/// Hopper's copy engine moves a box of a matrix to shared memory, given a map of the matrix that
/// the host has made. The compiler only guesses at the maps that a kernel needs: the kernel
/// compares each with its operand, and does without if they differ.

namespace anymetal::backend::cuda {

/// How a launch makes a map: a buffer, seen as rows of 16-bit elements.
struct MapRecipe {
  static constexpr unsigned kBoxColumns = 64;

  /// An integer in an argument that is given as bytes.
  struct Term {
    std::uint64_t parameter;
    std::uint64_t offset;
    std::uint64_t size;

    bool operator==(const Term&) const = default;
  };

  std::uint64_t parameter = 0;
  std::uint64_t box_rows = 0;
  std::uint64_t stride = 0;  ///< In elements, with the terms added.
  std::vector<Term> terms;

  bool operator==(const MapRecipe&) const = default;
};

/// The last parameter of a kernel that has recipes.
struct alignas(64) TensorMaps {
  static constexpr unsigned kMost = 2;

  static TensorMaps from(std::span<const MapRecipe> recipes, std::span<const Argument> arguments);

  std::array<std::array<std::byte, 128>, kMost> maps;
  std::array<std::uint32_t, kMost> strides;  ///< 0 where the arguments allow no map.
  /// 0 if the buffer ends within a row. Otherwise any box is safe, with zeros past the map's edges.
  std::array<std::uint32_t, kMost> rows;
  std::uint32_t spare_bytes;  ///< Of shared memory behind the kernel's own, for further stages.
};

}  // namespace anymetal::backend::cuda
