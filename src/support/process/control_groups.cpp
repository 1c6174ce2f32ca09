#include "support/process/control_groups.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <string_view>

namespace anymetal {
namespace {

namespace fs = std::filesystem;

using Amount = std::optional<std::uint64_t>;

/// The names of a memory controller's files, and of the lines of `memory.stat` for cached files.
struct MemoryFiles {
  const char* limit;
  const char* usage;
  std::array<std::string_view, 2> cached;
};

constexpr auto kMemoryFiles = std::to_array<MemoryFiles>({
    {"memory.max", "memory.current", {"active_file", "inactive_file"}},
    {"memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file", "total_inactive_file"}},
});

// Version 1 spells "no limit" as a number near 2^63.
constexpr std::uint64_t kLargestLimit = std::uint64_t{1} << 62;

/// The word at this position in a file, if it is a positive number. "max" and -1 are not.
Amount number_in(const fs::path& path, int position = 0) {
  std::ifstream file(path);
  std::int64_t number = 0;
  for (int i = 0; i <= position; ++i) {
    file >> number;
  }
  return file && number > 0 ? Amount(number) : std::nullopt;
}

Amount limit_in(const fs::path& folder, const MemoryFiles& files) {
  const Amount limit = number_in(folder / files.limit);
  return limit < kLargestLimit ? limit : std::nullopt;
}

std::uint64_t cached_bytes(const fs::path& folder, const MemoryFiles& files) {
  std::ifstream file(folder / "memory.stat");
  std::uint64_t total = 0;
  std::string name;
  for (std::uint64_t bytes = 0; file >> name >> bytes;) {
    total += llvm::is_contained(files.cached, name) ? bytes : 0;
  }
  return total;
}

void tighten(Amount& least, Amount limit) {
  if (limit && (!least || *limit < *least)) {
    least = limit;
  }
}

}  // namespace

ControlGroups::ControlGroups(const fs::path& root) {
  const fs::path mounts = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:path"; that of version 2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const auto [controllers, path] = llvm::StringRef(line).split(':').second.split(':');
    for (const llvm::StringRef controller : llvm::split(controllers, ',')) {
      if (!controller.empty() && controller != "cpu" && controller != "memory") {
        continue;
      }
      // A container may see its own group at the top, whatever its path is called outside.
      folders_.push_back(mounts / controller.str());
      for (const fs::path& part : fs::path(path.str()).relative_path()) {
        folders_.push_back(folders_.back() / part);
      }
    }
  }
}

std::optional<unsigned> ControlGroups::processors() const {
  Amount least;
  const auto consider = [&](Amount quota, Amount period) {
    tighten(least, quota && period ? Amount(llvm::divideCeil(*quota, *period)) : std::nullopt);
  };
  for (const fs::path& folder : folders_) {
    consider(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    consider(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return least;
}

Amount ControlGroups::memory() const {
  Amount least;
  for (const fs::path& folder : folders_) {
    for (const MemoryFiles& files : kMemoryFiles) {
      tighten(least, limit_in(folder, files));
    }
  }
  return least;
}

Amount ControlGroups::free_memory() const {
  Amount least;
  for (const fs::path& folder : folders_) {
    for (const MemoryFiles& files : kMemoryFiles) {
      if (const Amount limit = limit_in(folder, files)) {
        const std::uint64_t room = *limit + cached_bytes(folder, files);
        const std::uint64_t used = number_in(folder / files.usage).value_or(0);
        tighten(least, room - std::min(used, room));
      }
    }
  }
  return least;
}

}  // namespace anymetal
