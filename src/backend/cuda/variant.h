#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"

/// \file
/// What the compiler and the launcher agree on: the facts that a variant is compiled for, and how
/// a dispatch reaches the kernel's parameters.

namespace anymetal::backend::cuda {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kMostThreads = 1024;

/// The registers of a multiprocessor.
inline constexpr unsigned kRegisters = 65536;

/// The shared memory that the system takes for each block.
inline constexpr unsigned kSharedMemoryOfBlock = 1024;

/// The most registers that each thread of a block can have.
constexpr unsigned registers_of_thread(unsigned threads) {
  return std::min(255U, kRegisters / threads);
}

/// The most blocks that one launch can have on each axis.
inline constexpr Size kLargestLaunch = {0x7fffffff, 0xffff, 0xffff};

/// The widest access of the hardware, in bytes.
inline constexpr unsigned kWidestAccess = 16;

/// The alignment of each `[[threadgroup(n)]]` argument.
inline constexpr unsigned kThreadgroupAlignment = 32;

/// What holds for every dispatch of a variant. The defaults promise nothing.
struct Promises {
  /// The threadgroup is this one, made of whole warps, and the grid fits in one launch.
  std::optional<Size> threadgroup;
  bool is_ragged = true;     ///< Some threadgroups may shrink.
  bool is_aligned = false;   ///< Every buffer starts at a multiple of `kWidestAccess`.
  bool is_distinct = false;  ///< No writable buffer overlaps another buffer.
  /// Bit `n` is set if the `n`th parameter is bytes that travel in the kernel's own.
  std::uint32_t inline_buffers = 0;
  unsigned array_bytes = 0;  ///< The room for each of those that is a pointer, not a reference.

  static Promises of(Variant variant);
};

Variant variant_for(const Grid& grid);

Variant variant_for(const Signature& signature, std::span<const Argument> arguments);

/// The kernel's first parameter.
struct LaunchHeader {
  using Axes = std::array<std::uint32_t, 3>;
  Axes threads;
  Axes threadgroups;
  Axes threadgroup;
  Axes first_threadgroup;  ///< Of this launch, where the grid takes several.
  std::uint32_t merged;    ///< The threadgroups, neighbours in x, that each block takes.
  /// The grid about fits the GPU at once. Telling that the next kernel may start slows each block.
  std::uint32_t is_short;
};

/// How one parameter of the signature is passed; they follow the header in order.
struct Slot {
  enum class Kind {
    Address,  ///< 64 bits.
    Bytes,    ///< By value.
    Offset,   ///< 32 bits, into dynamic shared memory.
  };
  Kind kind;
  unsigned size;
};

std::vector<Slot> slots_of(const Signature& signature, const Promises& promises);

/// Whether the kernel may take more shared memory, and copy to it from any `device` pointer. A
/// threadgroup argument could take any amount, and bytes among the parameters have no global
/// address.
bool has_plain_parameters(const Signature& signature, const Promises& promises);

/// The slots of a kernel without textures and samplers: 31 each for buffers and threadgroup memory,
/// and one for a log. Each further slot comes out of `kInlineBudget`.
inline constexpr unsigned kPlainSlots = 63;

/// The most bytes that the `Bytes` slots of a kernel take, each rounded up to `kWidestAccess`. With
/// the header and the other slots they fit in the 4 KB that every driver allows.
inline constexpr unsigned kInlineBudget = 3328;

}  // namespace anymetal::backend::cuda
