#pragma once

#include <array>

#include "backend/backend.h"
#include "backend/cpu/launch.h"

namespace anymetal::backend::cpu {

/// What compiled code may take for granted about a dispatch. The default is nothing: with
/// a threadgroup size of all zeros, the other fields are ignored.
struct Specialization {
  Extent threadgroup{};         ///< 0 where it is known only at run time.
  std::array<bool, 3> whole{};  ///< Along which axes no threadgroup shrinks.
  bool long_rows = false;       ///< A hint: SIMD groups laid along x would be well filled.
  /// Buffers have less than 2^buffer_bits bytes; 0 stands for any that a 32-bit index can span.
  unsigned buffer_bits = 0;

  static Specialization of(const Grid& grid);
  static Specialization of(std::span<const Argument> arguments);
  static Specialization decode(Variant variant);
  Variant encode() const;

  bool is_generic() const { return threadgroup == Extent{}; }

  /// Threads in a threadgroup that has not shrunk; 0 if that is not known.
  unsigned threads() const { return threadgroup[0] * threadgroup[1] * threadgroup[2]; }

  /// The axis that varies slowest among the threads of a threadgroup.
  unsigned outer_axis() const;

  /// Whether shrinking can give a lane another position, instead of only cutting off the last ones.
  bool edges_repack() const;
};

}  // namespace anymetal::backend::cpu
