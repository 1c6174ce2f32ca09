#include "backend/host/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "support/fail.h"
#include "support/per_thread.h"

namespace anymetal::backend::host {
namespace {

// A page of Apple silicon, and a multiple of the page of other hosts that we run on.
std::size_t page_size() {
  static const std::size_t size = std::max<std::size_t>(16384, sysconf(_SC_PAGESIZE));
  return size;
}

// A page of padding lies on each side of a block. Pages that nobody touches cost nothing.
std::size_t footprint(std::size_t length) {
  return (length + page_size() - 1) / page_size() * page_size() + 2 * page_size();
}

// One range of addresses, inaccessible but for the blocks in use. Its margins are never handed out:
// they are as wide as a 32-bit index into 32-byte elements can reach.
class Arena {
 public:
  static Arena& instance() {
    // Never destroyed: buffers may outlive static objects.
    static auto* arena = new Arena;
    return *arena;
  }

  std::byte* allocate(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto fit = by_size_.lower_bound({size, nullptr});
    if (fit == by_size_.end()) {
      return nullptr;
    }
    const auto [available, start] = *fit;
    if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0) {
      return nullptr;
    }
    remove(start, available);
    if (available > size) {
      add(start + size, available - size);
    }
    return start;
  }

  void release(std::byte* start, std::size_t size) {
    map(start, size, MAP_FIXED);
    const std::scoped_lock lock(mutex_);
    if (const auto after = by_start_.find(start + size); after != by_start_.end()) {
      size += after->second;
      remove(after->first, after->second);
    }
    if (auto before = by_start_.lower_bound(start); before != by_start_.begin()) {
      const auto [begin, length] = *--before;
      if (begin + length == start) {
        remove(begin, length);
        start = begin;
        size += length;
      }
    }
    add(start, size);
  }

 private:
  // Under a limit on address space, settle for less.
  Arena() {
    for (std::size_t size = std::size_t{1} << 41; size >= (std::size_t{1} << 24); size /= 2) {
      if (void* range = map(nullptr, size, 0); range != MAP_FAILED) {
        const std::size_t margin = size / 16;
        const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(range) + margin;
        add(reinterpret_cast<std::byte*>(start - start % page_size()), size - 2 * margin);
        return;
      }
    }
  }

  static void* map(void* start, std::size_t size, int flags) {
    return mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  }

  void add(std::byte* start, std::size_t size) {
    by_start_.emplace(start, size);
    by_size_.emplace(size, start);
  }

  void remove(std::byte* start, std::size_t size) {
    by_start_.erase(start);
    by_size_.erase({size, start});
  }

  std::mutex mutex_;
  std::map<std::byte*, std::size_t> by_start_;
  std::set<std::pair<std::size_t, std::byte*>> by_size_;
};

}  // namespace

Block::Block(std::size_t length) : size_(length) {
  std::byte* start =
      length <= physical_memory() ? Arena::instance().allocate(footprint(length)) : nullptr;
  if (start == nullptr) {
    fail<LimitError>("out of memory: cannot allocate {} bytes; this machine has {}", length,
                     physical_memory());
  }
  data_ = start + page_size();
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kWorthHugePages = std::size_t{4} << 20;
  if (length >= kWorthHugePages) {
    madvise(start, footprint(length), MADV_HUGEPAGE);
  }
#endif
}

Block::Block(Block&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

Block& Block::operator=(Block&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Block::~Block() {
  if (data_ != nullptr) {
    Arena::instance().release(data_ - page_size(), footprint(size_));
  }
}

std::byte* thread_scratch(std::size_t length) {
  Block& scratch = per_thread<Block>();
  if (scratch.data() == nullptr || scratch.size() < length) {
    scratch = Block(length);
  }
  return scratch.data();
}

std::size_t physical_memory() {
  static const std::size_t size =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return size;
}

}  // namespace anymetal::backend::host
