#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "backend/sanitize/plan.h"
#include "backend/sanitize/pointer.h"

/// \file
/// The state of a thread, as compiled code and the executor both see it.

namespace anymetal::backend::sanitize {

/// A scalar with its definedness.
struct Slot {
  std::uint64_t value = 0;
  std::uint64_t undefined = 0;  ///< A mask of bits.
  std::uint32_t origin = 0;     ///< Nonzero exactly when some bit is undefined.
};

/// An origin says why a value is undefined. The low ones are the sites of variables that were never
/// assigned; `Reporter` hands out the others as the kernel runs.
constexpr std::uint32_t origin_of_site(std::uint32_t site) { return site + 1; }

/// The thread inputs that a threadgroup shares.
struct Shape {
  using Axes = std::array<std::uint32_t, 3>;

  Axes threadgroup_position;
  Axes threadgroup_size;
  Axes dispatch_threadgroup_size;
  Axes threadgroup_count;
  Axes grid_size;
};

/// The slots follow this header, and the values that outlive a block follow them.
struct Frame {
  void (*perform)(Frame*, std::uint32_t site);  ///< Runs a site that does not suspend.
  void* executor;
  const Shape* shape;
  const Pointer* arguments;
  Shape::Axes position;
  std::uint32_t lane;
  std::uint32_t group;
  std::uint32_t thread;  ///< The flat index in the threadgroup.
  std::uint32_t fuel;    ///< Turns of private loops left until the next Op::Poll.

  Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
};

/// Runs a thread from a point of suspension to the next one, which it returns.
using Step = std::uint32_t (*)(Frame*, std::uint32_t point);

inline constexpr const char* kStepName = "am_step";
inline constexpr std::uint32_t kEnded = ~0U;

constexpr std::uint64_t mask_of_bytes(unsigned size) {
  return ~std::uint64_t{0} >> (64 - 8 * size);
}

/// What compiled code left in a slot. It writes only the fields and bytes that the piece needs.
inline Slot operand(const Slot& slot, const Piece& piece) {
  const std::uint64_t mask = mask_of_bytes(piece.size);
  if (piece.tracking == Tracking::None || slot.origin == 0) {
    return {.value = slot.value & mask};
  }
  return {.value = slot.value & mask,
          .undefined = piece.tracking == Tracking::Bits ? slot.undefined & mask : mask,
          .origin = slot.origin};
}

/// A value that is undefined as a whole if the origin is nonzero.
inline Slot result(std::uint64_t value, std::uint32_t origin) {
  return {.value = value, .undefined = origin != 0 ? ~std::uint64_t{0} : 0, .origin = origin};
}

/// The active lanes of a SIMD group. Iterating gives their frames.
struct Lanes {
  std::byte* frames = nullptr;  ///< That of lane 0.
  std::size_t stride = 0;
  std::uint64_t mask = 0;

  Frame& operator[](unsigned lane) const {
    return *reinterpret_cast<Frame*>(frames + lane * stride);
  }
  bool contains(std::uint64_t lane) const { return lane < 64 && ((mask >> lane) & 1) != 0; }

  Lanes begin() const { return *this; }
  std::nullptr_t end() const { return nullptr; }
  bool operator==(std::nullptr_t) const { return mask == 0; }
  void operator++() { mask &= mask - 1; }
  Frame& operator*() const { return (*this)[std::countr_zero(mask)]; }
};

}  // namespace anymetal::backend::sanitize
