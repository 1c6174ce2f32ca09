#include "support/files/memo.h"

#include "support/build_id.h"
#include "support/files/disk_cache.h"
#include "support/files/dump.h"
#include "support/hash.h"

namespace anymetal {

Memo::Memo(std::span<const std::string_view> inputs) : key_(build_id()) {
  for (const std::string_view input : inputs) {
    key_ = hash_parts({"memo", key_, input}).bytes();
  }
}

std::optional<std::string> Memo::recall() const {
  // Whoever asks for dumps wants the compiler to run.
  return dumping() ? std::nullopt : DiskCache::from_environment().load(hash(key_));
}

void Memo::remember(std::string_view bytes) const {
  DiskCache::from_environment().store(hash(key_), bytes);
}

}  // namespace anymetal
