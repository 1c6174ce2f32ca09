#pragma once

#include <llvm/ADT/DenseMap.h>

#include "backend/sanitize/device/reporter.h"

namespace anymetal::backend::sanitize {

/// As in stdlib/detail/remarks.h.
enum class Remark : std::uint8_t {
  None,
  ReadsNoTexel,
  WritesNoTexel,
  NanCoordinate,
  BreaksDepthPromise,
  ReadsTexel,
  WritesTexel,
  FencesTexels,
  ExchangesNan,
};

/// Judges the uses of textures, depths and atomics that are well defined here, and not on an Apple
/// GPU.
class Remarks {
 public:
  explicit Remarks(Reporter& reporter) : reporter_(reporter) {}

  void hear(const Site& site, std::uint32_t thread, Remark remark, std::uint64_t texel);

  /// From here on the thread may read the texels that it has written.
  void fence(std::uint32_t thread) { unfenced_.erase(thread); }
  void begin_threadgroup() { unfenced_.clear(); }

 private:
  void check_fenced(const Actor& reader, std::uint64_t texel);

  Reporter& reporter_;
  /// For each thread, where it has written each texel since its last fence.
  llvm::DenseMap<std::uint32_t, llvm::DenseMap<std::uint64_t, const Site*>> unfenced_;
};

}  // namespace anymetal::backend::sanitize
