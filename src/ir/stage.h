#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "anymetal/signature.h"
#include "ir/kernel.h"

/// \file
/// Vertex, fragment and tile functions never reach a back end alone. Each is linked into a
/// *driver*, a kernel of the renderer's, which calls it as `stdlib/detail/stage.h` declares.
///
/// The `am.kernel` of a vertex or fragment function takes two thread pointers after its parameters:
/// to the words of its inputs, and to those of its outputs, each in the signature's order. A word
/// has 32 bits and holds one scalar, widened to float, int or uint. ImageblockData is plain bytes.

namespace anymetal::ir {

/// The words that the variable takes.
unsigned words_of(const StageVariable& variable);

/// What a function may do, as far as the order of a pass depends on it.
struct StageFacts {
  bool discards = false;
  bool writes_memory = false;  ///< Device or threadgroup memory, textures included.
  bool uses_quads = false;     ///< Derivatives, an implicit level of detail, or other lanes.
  bool is_unordered = false;   ///< Whether it is known to have no raster order group.
};

StageFacts facts_of(const Kernel& function);

/// For each parameter, what is known of the one texture or sampler that will be bound to it: the
/// traits or the state of `stdlib/detail/texture_layout.h`.
using KnownResources = std::span<const std::optional<std::uint64_t>>;

/// The kernel or stage function, for such bindings only. Its signature stays.
Kernel with_known_resources(const Kernel& kernel, KnownResources known);

/// The driver, with its own signature, and the function in place of `__am_stage`. A fragment
/// function's stores and atomics are skipped in lanes that are not live.
Kernel link_stage(const Kernel& driver, const Kernel& function);

}  // namespace anymetal::ir
