#pragma once

#include <cstdint>
#include <vector>

#include "anymetal/render_state.h"
#include "render/msl/records.h"

namespace anymetal::render {

/// The primitives that so many vertices make.
std::uint32_t primitives_in(Primitive primitive, std::uint32_t vertices);

/// Draws, or parts of them, whose vertices and primitives fit arenas of a fixed size at worst.
class Batch {
 public:
  struct Capacity {
    std::uint32_t clusters = 0;
    std::uint32_t words = 0;  ///< Of shaded vertices.
  };

  explicit Batch(Capacity capacity) : capacity_(capacity) {}

  /// Adds the piece with its places and as many of `most` primitives as fit, and returns that
  /// count. An empty batch takes some.
  std::uint32_t add(records::Piece piece, std::uint64_t most);

  std::vector<records::Piece> pieces;
  std::vector<std::uint32_t> group_owners;
  std::vector<std::uint32_t> cluster_owners;
  std::uint32_t corners = 0;
  std::uint32_t words = 0;

 private:
  Capacity capacity_;
};

}  // namespace anymetal::render
