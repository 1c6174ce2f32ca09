#pragma once

#include "anymetal/queue.h"
#include "runtime/textures/region.h"

/// \file
/// The work on texels that is done by the MSL in this folder.

namespace anymetal::runtime {

/// Copies between two lattices of the same count and size.
void encode_copy(CommandBuffer& commands, const Buffer& from, const Lattice& source,
                 const Buffer& to, const Lattice& target);

/// Brings the decoded copy of these texels up to date, after the commands so far. Does nothing
/// unless the format is compressed.
void encode_decompression(CommandBuffer& commands, const Box& box);

/// Filters a level, in all its slices, from the one before it.
void encode_reduction(CommandBuffer& commands, const TextureState& texture, std::uint32_t level);

}  // namespace anymetal::runtime
