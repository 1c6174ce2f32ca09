#pragma once

#include <cstddef>
#include <string_view>

#include "runtime/textures/texture.h"

/// \file
/// Regions of textures and of plain memory, as the bytes that a copy moves.

namespace anymetal::runtime {

/// Texels or blocks at regular distances, all in bytes.
struct Lattice {
  Size count;
  std::size_t size = 0;  ///< Of what is copied of each.
  std::size_t offset = 0;
  std::size_t step = 0;
  std::size_t row = 0;
  std::size_t image = 0;

  static Lattice dense(const Size& count, std::size_t size);

  /// From `offset` to the end of the last one; SIZE_MAX if that overflows.
  std::size_t span() const;

  bool is_dense() const { return span() == count.volume() * size; }

  std::size_t at(std::size_t y, std::size_t z) const { return offset + y * row + z * image; }
};

/// A region that was checked against its texture, with its size set.
struct Box {
  const TextureState& texture;
  std::uint32_t level = 0;
  std::uint32_t slice = 0;
  Size origin;
  Size size;

  /// `verb` is for messages. Throws BindingError.
  static Box of(const Texture& texture, const TextureRegion& region, std::string_view verb);

  /// In the texture's stored buffer. The samples of a multisample texture count along z.
  Lattice stored(TexelRows::Aspect aspect = TexelRows::Aspect::All) const;
  Lattice decoded() const;

  /// In plain memory of this length. Throws BindingError.
  Lattice in_memory(const TexelRows& rows, std::size_t length) const;
};

}  // namespace anymetal::runtime
