#include "runtime/memory/pool.h"

#include <algorithm>
#include <bit>

#include "runtime/access.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "support/rounding.h"

namespace anymetal::runtime {
namespace {

constexpr std::size_t kSmallestBlock = 256;
constexpr std::size_t kCoarsestStep = std::size_t{2} << 20;
constexpr std::size_t kLargestDefaultLimit = std::size_t{4} << 30;
// A small block costs a device far more than its size: pages of padding, or a mapping.
constexpr std::size_t kMostIdleBlocks = 4096;

/// Four sizes for each power of two, so that lengths that are near share blocks.
std::size_t size_class(std::size_t length) {
  const std::size_t step = std::clamp(std::bit_floor(length) / 4, kSmallestBlock, kCoarsestStep);
  return round_up(length, step);
}

}  // namespace

Pool::Pool(backend::Device& device, const DeviceInfo& info, bool reuses)
    : device_(device), name_(info.name), reuses_(reuses) {
  usage_.working_set = info.memory;
  usage_.pool_limit = reuses ? std::min(info.memory / 4, kLargestDefaultLimit) : 0;
}

Pool::Block Pool::take(std::size_t length, Storage storage, Home home) {
  std::unique_lock lock(mutex_);
  const std::size_t left = usage_.working_set - std::min(usage_.allocated, usage_.working_set);
  if (length > left) {
    fail<LimitError>(
        "out of memory: a buffer of {} bytes does not fit on device '{}', which has {} bytes with "
        "{} in use; release buffers or work in smaller pieces",
        length, name_, usage_.working_set, usage_.allocated);
  }
  length = std::max<std::size_t>(length, 1);
  const std::size_t size = reuses_ ? size_class(length) : length;
  if (const auto found = idle_.find({storage, home, size});
      found != idle_.end() && !found->second.empty()) {
    Block block = std::move(found->second.back().block);
    found->second.pop_back();
    --idle_count_;
    usage_.pooled -= size;
    charge(size);
    block.memory->renew();
    return block;
  }
  shrink_to(left - std::min(size, left));
  lock.unlock();
  Block block = allocate(size, storage, home);
  lock.lock();
  charge(size);
  return block;
}

Pool::Block Pool::allocate(std::size_t size, Storage storage, Home home) {
  const Timed timed({.kind = Activity::Kind::Allocate, .device = name_, .bytes = size});
  count(&Counters::allocations);
  const auto attempt = [&] {
    return Block{
        home == Home::Host ? device_.allocate_on_host(size) : device_.allocate(size, storage), size,
        storage, home};
  };
  try {
    return attempt();
  } catch (const LimitError&) {
    const std::lock_guard lock(mutex_);
    if (idle_count_ == 0) {
      throw;
    }
    shrink_to(0);
  }
  return attempt();
}

void Pool::give_back(Block block) {
  block.memory->recycle();
  const std::lock_guard lock(mutex_);
  usage_.allocated -= block.size;
  if (trace::is_on()) {
    trace::allocated(name_, usage_.allocated);
  }
  if (block.size <= usage_.pool_limit) {
    usage_.pooled += block.size;
    ++idle_count_;
    auto& peers = idle_[{block.storage, block.home, block.size}];
    peers.push_back({std::move(block), ++clock_});
    shrink_to(usage_.pool_limit);
  }
}

void Pool::set_limit(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  usage_.pool_limit = reuses_ ? bytes : 0;
  shrink_to(usage_.pool_limit);
}

MemoryUsage Pool::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void Pool::charge(std::size_t size) {
  usage_.allocated += size;
  if (trace::is_on()) {
    trace::allocated(name_, usage_.allocated);
  }
  usage_.peak = std::max(usage_.peak, usage_.allocated);
}

void Pool::shrink_to(std::size_t bytes) {
  while (usage_.pooled > bytes || idle_count_ > kMostIdleBlocks) {
    std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
    auto& oldest = std::ranges::min_element(idle_, {}, [](const auto& entry) {
                     return entry.second.front().since;
                   })->second;
    usage_.pooled -= oldest.front().block.size;
    --idle_count_;
    oldest.pop_front();
  }
}

}  // namespace anymetal::runtime
