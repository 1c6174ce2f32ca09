#include "runtime/memory/padded_memory.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "runtime/access.h"
#include "support/fail.h"
#include "support/process/mutex.h"
#include "support/rounding.h"

namespace anymetal::runtime {
namespace {

constexpr std::size_t kPage = std::size_t{16} << 10;  // Apple's.

// Every spare block can hold this much. Pages that were never written cost nothing.
constexpr std::size_t kSpareLength = std::size_t{256} << 10;
constexpr std::size_t kMostSpares = 64;

}  // namespace

struct PaddedMemory::Spares {
  Spares() { blocks.reserve(kMostSpares); }

  Mutex mutex;
  std::vector<Block> blocks;
};

PaddedMemory::Spares& PaddedMemory::spares() {
  static auto* const instance = new Spares;  // Kernels may run while the process exits.
  return *instance;
}

PaddedMemory::PaddedMemory(std::size_t length) {
  if (const std::scoped_lock lock(spares().mutex);
      length <= kSpareLength && !spares().blocks.empty()) {
    block_ = std::move(spares().blocks.back());
    spares().blocks.pop_back();
  }
  if (block_.memory == nullptr) {
    block_.memory.reset(std::calloc(std::max(length, kSpareLength) + 3 * kPage, 1));
  }
  if (block_.memory == nullptr) {
    fail<LimitError>("out of memory: cannot copy an array of {} bytes; work in smaller pieces",
                     length);
  }
  const auto start = reinterpret_cast<std::uintptr_t>(block_.memory.get());
  bytes_ = {static_cast<std::byte*>(block_.memory.get()) + (round_up(start, kPage) - start) + kPage,
            length};
  const std::size_t stale = block_.used - std::min(block_.used, length);
  std::memset(bytes_.data() + length, 0, std::min(stale, kPage));
  block_.used = stale > kPage ? block_.used : length;
}

PaddedMemory::~PaddedMemory() {
  if (const std::scoped_lock lock(spares().mutex); block_.memory != nullptr &&
                                                   bytes_.size() <= kSpareLength &&
                                                   spares().blocks.size() < kMostSpares) {
    spares().blocks.push_back(std::move(block_));
  }
}

}  // namespace anymetal::runtime
