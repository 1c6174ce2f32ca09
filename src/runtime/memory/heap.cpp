#include <algorithm>

#include "runtime/access.h"
#include "runtime/memory/allocation.h"
#include "support/rounding.h"

namespace anymetal {
namespace runtime {

template <typename Visit>
void HeapState::for_each_free(Visit visit) const {
  std::size_t start = 0;
  for (const auto& [offset, length] : reserved_) {
    visit(start, offset - start);
    start = offset + length;
  }
  visit(start, size - start);
}

std::optional<std::size_t> HeapState::reserve(std::size_t length) {
  length = std::max<std::size_t>(length, 1);
  const std::lock_guard lock(mutex_);
  std::optional<std::size_t> best;
  std::size_t best_length = SIZE_MAX;
  for_each_free([&](std::size_t offset, std::size_t free) {
    if (free >= length && free < best_length) {
      best = offset;
      best_length = free;
    }
  });
  if (best) {
    reserved_.emplace(*best, std::min(round_up(length, Heap::kAlignment), best_length));
  }
  return best;
}

void HeapState::release(std::size_t offset) {
  const std::lock_guard lock(mutex_);
  reserved_.erase(offset);
}

std::size_t HeapState::length_at(std::size_t offset) const {
  const std::lock_guard lock(mutex_);
  return reserved_.at(offset);
}

std::size_t HeapState::used() const {
  const std::lock_guard lock(mutex_);
  std::size_t total = size;
  for_each_free([&](std::size_t /*offset*/, std::size_t free) { total -= free; });
  return total;
}

std::size_t HeapState::longest_free() const {
  const std::lock_guard lock(mutex_);
  std::size_t longest = 0;
  for_each_free(
      [&](std::size_t /*offset*/, std::size_t free) { longest = std::max(longest, free); });
  return longest;
}

}  // namespace runtime

using runtime::Access;
using runtime::Allocation;
using runtime::state_of;

std::optional<Buffer> Heap::buffer(std::size_t length) const {
  const std::optional<std::size_t> offset = state_of(*this).reserve(length);
  if (!offset) {
    return std::nullopt;
  }
  return Access::make_buffer(std::make_shared<Allocation>(Access::shared(*this), *offset, true),
                             length);
}

Buffer Heap::buffer_at(std::size_t offset, std::size_t length) const {
  if (offset % kAlignment != 0) {
    fail<BindingError>("offset {} in a heap is not a multiple of {}", offset, kAlignment);
  }
  if (offset > size() || length > size() - offset) {
    fail<LimitError>("{} bytes at offset {} do not fit in a heap of {} bytes", length, offset,
                     size());
  }
  return Access::make_buffer(std::make_shared<Allocation>(Access::shared(*this), offset, false),
                             length);
}

Storage Heap::storage() const { return state_of(*this).whole.storage(); }

std::size_t Heap::size() const { return state_of(*this).size; }

std::size_t Heap::used() const { return state_of(*this).used(); }

std::size_t Heap::available() const { return state_of(*this).longest_free(); }

}  // namespace anymetal
