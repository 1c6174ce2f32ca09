#include "backend/host/memory.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "backend/host/arena.h"
#include "support/fail.h"
#include "support/process/control_groups.h"
#include "support/process/per_thread.h"

namespace anymetal::backend::host {
namespace {

// What the rest of the process keeps of its container's memory, and how often that is checked.
constexpr std::size_t kReserve = std::size_t{32} << 20;

// A page of padding lies on each side of a block. Pages that nobody touches cost nothing.
std::size_t footprint(std::size_t length) {
  const std::size_t page = Arena::page_size();
  return (length + page - 1) / page * page + 2 * page;
}

/// The system grants memory past a container's limit, and kills the process that touches it.
void check_container(std::size_t length) {
  static std::atomic<std::size_t> unchecked;
  unchecked += std::max<std::size_t>(length, 4096);
  if (unchecked < kReserve / 2) {
    return;
  }
  const std::optional<std::uint64_t> left = ControlGroups().free_memory();
  if (left && *left < length + kReserve) {
    fail<LimitError>(
        "out of memory: cannot allocate {} bytes, since this process's container has {} left; "
        "release buffers or raise its limit",
        length, *left);
  }
  unchecked = 0;
}

}  // namespace

Block::Block(std::size_t length) : Block(length, Arena::of_buffers()) {}

Block::Block(std::size_t length, Arena& arena) : arena_(&arena), size_(length) {
  if (length > usable_memory()) {
    fail<LimitError>("out of memory: cannot allocate {} bytes; this process may use {}", length,
                     usable_memory());
  }
  check_container(length);
  std::byte* start = arena.allocate(footprint(length));
  if (start == nullptr) {
    fail<LimitError>(
        "out of memory: the system refuses {} more bytes; release buffers, or raise the limit on "
        "address space (ulimit -v)",
        length);
  }
  data_ = start + Arena::page_size();
}

Block::Block(Block&& other) noexcept
    : arena_(other.arena_),
      data_(std::exchange(other.data_, nullptr)),
      size_(std::exchange(other.size_, 0)) {}

Block& Block::operator=(Block&& other) noexcept {
  std::swap(arena_, other.arena_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

Block::~Block() {
  if (data_ != nullptr) {
    arena_->release(data_ - Arena::page_size(), footprint(size_));
  }
}

std::byte* thread_scratch(std::size_t length) {
  Block& scratch = per_thread<Block>();
  if (scratch.data() == nullptr || scratch.size() < length) {
    scratch = Block(length, Arena::of_scratch());
  }
  return scratch.data();
}

std::size_t usable_memory() {
  static const std::size_t size = std::min<std::uint64_t>(
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE),
      ControlGroups().memory().value_or(UINT64_MAX));
  return size;
}

}  // namespace anymetal::backend::host
