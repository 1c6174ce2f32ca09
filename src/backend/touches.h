#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

/// \file
/// The bytes that commands really touched. A device that `finds_hazards` records them for the
/// runtime, which knows what the host did to order them and to make them resident.

namespace anymetal::backend {

class Memory;

/// Offsets into one Memory, a bit for each.
class ByteSet {
 public:
  struct Run {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void add(std::size_t offset, std::size_t length) {
    for (const std::size_t end = offset + length; offset < end;) {
      const std::size_t count = std::min(end - offset, kBits - offset % kBits);
      word(offset / kBits) |= ~std::uint64_t{0} >> (kBits - count) << offset % kBits;
      offset += count;
    }
  }

  /// In order, and as long as they can be.
  std::vector<Run> runs() const {
    std::vector<Run> all;
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      for (std::size_t i = 0; pages_[page] != nullptr && i < kWords; ++i) {
        append(all, (page * kWords + i) * kBits, (*pages_[page])[i]);
      }
    }
    return all;
  }

 private:
  static constexpr std::size_t kBits = 64;
  static constexpr std::size_t kWords = 512;
  using Page = std::array<std::uint64_t, kWords>;

  std::uint64_t& word(std::size_t index) {
    if (index / kWords >= pages_.size()) {
      pages_.resize(index / kWords + 1);
    }
    std::unique_ptr<Page>& page = pages_[index / kWords];
    if (page == nullptr) {
      page = std::make_unique<Page>();
    }
    return (*page)[index % kWords];
  }

  static void append(std::vector<Run>& all, std::size_t base, std::uint64_t bits) {
    while (bits != 0) {
      const std::size_t begin = base + std::countr_zero(bits);
      const std::size_t end = begin + std::countr_one(bits >> (begin - base));
      if (all.empty() || all.back().end != begin) {
        all.push_back({begin, end});
      }
      all.back().end = end;
      bits &= bits + (bits & -bits);  // Clears the lowest run of ones.
    }
  }

  std::vector<std::unique_ptr<Page>> pages_;
};

/// What one command did to one memory, through one binding or else through its address.
struct Touch {
  const Memory* memory = nullptr;
  std::string command;  ///< Such as "kernel 'k'" or "a copy".
  std::string binding;  ///< Such as "buffer 'x'"; empty for a blit and for an address.
  bool is_by_address = false;
  ByteSet reads;
  ByteSet writes;
  ByteSet updates;  ///< Atomic writes, which do not conflict with each other.

  void note(std::size_t offset, std::size_t length, bool is_write, bool is_atomic) {
    (!is_write ? reads : is_atomic ? updates : writes).add(offset, length);
  }
};

struct Touches {
  std::function<bool(const Memory*)> is_wanted;
  std::deque<Touch> all;

  /// Where to note accesses to the memory; null if nobody cares.
  Touch* open(Touch touch) {
    return is_wanted(touch.memory) ? &all.emplace_back(std::move(touch)) : nullptr;
  }
};

/// What the Stream of a device that `finds_hazards` may also be.
struct TracedStream {
  Touches* touches = nullptr;  ///< Unless it is null, `submit` adds to it.
};

}  // namespace anymetal::backend
