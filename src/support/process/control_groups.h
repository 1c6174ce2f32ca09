#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "anymetal/export.h"

namespace anymetal {

/// The limits that Linux's control groups, of either version, put on this process: those of a
/// container, a batch job or a systemd unit. Each is the tightest of its group and the groups
/// above, and is absent where there is none.
class ANYMETAL_API ControlGroups {
 public:
  /// `root` holds `proc` and `sys`.
  explicit ControlGroups(const std::filesystem::path& root = "/");

  /// The quota of processor time, in whole processors, rounded up.
  std::optional<unsigned> processors() const;

  /// The bytes past which the process is killed.
  std::optional<std::uint64_t> memory() const;

  /// What is left of those just now. Cached files count as free, since the kernel drops them first.
  std::optional<std::uint64_t> free_memory() const;

 private:
  std::vector<std::filesystem::path> folders_;
};

}  // namespace anymetal
