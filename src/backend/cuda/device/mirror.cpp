#include "backend/cuda/device/mirror.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backend/cuda/device/memory.h"

namespace anymetal::backend::cuda {
namespace {

// The copy is as well aligned as the original, up to this.
constexpr std::size_t kAlignment = 256;

constexpr std::size_t kBlock = 4096;

/// Calls `visit(start, length)` for each block in which the two differ.
void for_each_difference(const std::byte* a, const std::byte* b, std::size_t length,
                         const auto& visit) {
  for (std::size_t start = 0; start < length; start += kBlock) {
    const std::size_t count = std::min(kBlock, length - start);
    if (std::memcmp(a + start, b + start, count) != 0) {
      visit(start, count);
    }
  }
}

/// Stores the bytes in which `from` differs from `agreed` in both `agreed` and `to`. No other byte
/// of `to` is written, since its owner may be writing it now.
void merge(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t length) {
  for_each_difference(from, agreed, length, [&](std::size_t start, std::size_t count) {
    for (std::size_t i = start; i < start + count; ++i) {
      if (const std::byte value = from[i]; value != agreed[i]) {
        agreed[i] = value;
        to[i] = value;
      }
    }
  });
}

// Pinned memory takes a millisecond to get and to free, and ggml makes a buffer over each small
// input and output of each step. So a few blocks of one size are kept.
constexpr std::size_t kSmallBytes = std::size_t{1} << 20;
constexpr std::size_t kMostSpares = 8;

struct Spares {
  std::mutex mutex;
  std::vector<std::unique_ptr<backend::Memory>> blocks;
  std::size_t made = 0;
};

// Never destroyed: buffers in static objects are released after it would be.
Spares& spares() {
  static auto* const instance = new Spares;
  return *instance;
}

// Null if all are in use.
std::unique_ptr<backend::Memory> take_spare() {
  Spares& all = spares();
  const std::scoped_lock lock(all.mutex);
  if (all.blocks.empty() && all.made < kMostSpares) {
    all.blocks.push_back(allocate_on_host(kSmallBytes));
    ++all.made;
  }
  std::unique_ptr<backend::Memory> block;
  if (!all.blocks.empty()) {
    block = std::move(all.blocks.back());
    all.blocks.pop_back();
  }
  return block;
}

}  // namespace

Mirror::~Mirror() {
  // A forked child may have inherited the lock in use.
  if (is_spare_ && driver().problem().empty()) {
    const std::scoped_lock lock(spares().mutex);
    spares().blocks.push_back(std::move(copy_));
  }
}

Mirror::Mirror(HostRange range, bool is_writable) : range_(range) {
  const std::size_t length = range.begin % kAlignment + range.length();
  copy_ = length <= kSmallBytes ? take_spare() : nullptr;
  is_spare_ = copy_ != nullptr;
  if (!is_spare_) {
    copy_ = allocate_on_host(length);
  }
  std::byte* const copy = copy_of(range);
  std::memcpy(copy, range.data(), range.length());
  if (is_writable) {
    agreed_.assign(copy, copy + range.length());
  }
}

std::byte* Mirror::copy_of(HostRange part) const {
  return copy_->contents() + range_.begin % kAlignment + (part.begin - range_.begin);
}

Address Mirror::address_of(HostRange part) const {
  return copy_->address() + (copy_of(part) - copy_->contents());
}

void Mirror::refresh(HostRange part) {
  std::byte* const copy = copy_of(part);
  if (is_writable()) {
    merge(part.data(), agreed_on(part), copy, part.length());
    return;
  }
  for_each_difference(part.data(), copy, part.length(), [&](std::size_t start, std::size_t count) {
    std::memcpy(copy + start, part.data() + start, count);
  });
}

bool Mirror::write_back(HostRange part) {
  if (!is_writable()) {
    return std::memcmp(copy_of(part), part.data(), part.length()) == 0;
  }
  merge(copy_of(part), agreed_on(part), part.data(), part.length());
  return true;
}

}  // namespace anymetal::backend::cuda
