#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/hash.h"

namespace anymetal {

/// Bytes by key, in a folder that any number of threads and processes share. A folder that cannot
/// be used, or an entry that is damaged, only makes a look-up miss.
class DiskCache {
 public:
  /// Past `limit` bytes, the entries that were used longest ago go. A limit of 0 keeps nothing.
  DiskCache(std::filesystem::path folder, std::uint64_t limit);

  /// The cache that `ANYMETAL_CACHE_DIR` and `ANYMETAL_CACHE_SIZE` describe just now.
  static DiskCache from_environment();

  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, std::string_view bytes) const;

 private:
  void charge(std::uint64_t bytes) const;
  std::uint64_t trim() const;

  std::filesystem::path folder_;
  std::uint64_t limit_;
};

}  // namespace anymetal
