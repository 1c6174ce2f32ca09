#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>
#include <utility>

namespace anymetal::backend::sanitize {

/// Which bytes of a buffer have been written, a bit for each. Any thread may call any member.
class WrittenBytes {
 public:
  /// None of them. Pages of bits that nobody sets take up no memory.
  explicit WrittenBytes(std::size_t length)
      : words_(static_cast<std::uint64_t*>(std::calloc(length / kBits + 1, sizeof(std::uint64_t))),
               std::free),
        length_(length),
        missing_(static_cast<std::int64_t>(length)) {
    if (words_ == nullptr) {
      throw std::bad_alloc();
    }
  }

  bool is_complete() const { return missing_.load(std::memory_order_relaxed) <= 0; }
  void complete() { missing_ = 0; }

  void add(std::size_t offset, std::size_t length) {
    if (length == length_) {
      complete();
    }
    for (const std::size_t end = offset + length; offset < end && !is_complete();
         offset = next_word(offset)) {
      if (const std::uint64_t mask = mask_of(offset, end); (~word(offset).load() & mask) != 0) {
        missing_ -= std::popcount(~word(offset).fetch_or(mask) & mask);
      }
    }
  }

  bool has_any(std::size_t offset, std::size_t length) const {
    return is_complete() || find(offset, offset + length, true) < offset + length;
  }

  /// The start and end of the first run of at least `shortest` unwritten bytes among these.
  std::optional<std::pair<std::size_t, std::size_t>> gap(std::size_t offset, std::size_t length,
                                                         std::size_t shortest) const {
    for (const std::size_t end = offset + length; offset < end && !is_complete();) {
      const std::size_t first = find(offset, end, false);
      offset = find(first, end, true);
      if (offset - first >= shortest) {
        return std::pair(first, offset);
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t kBits = 64;

  static std::size_t next_word(std::size_t offset) { return (offset | (kBits - 1)) + 1; }

  /// The bits of the offset's word that lie between it and the end.
  static std::uint64_t mask_of(std::size_t offset, std::size_t end) {
    return ~std::uint64_t{0} >> (kBits - (std::min(end, next_word(offset)) - offset))
                                    << offset % kBits;
  }

  std::atomic_ref<std::uint64_t> word(std::size_t offset) const {
    return std::atomic_ref(words_.get()[offset / kBits]);
  }

  /// The first offset in this state, or the end.
  std::size_t find(std::size_t offset, std::size_t end, bool is_written) const {
    for (; offset < end; offset = next_word(offset)) {
      const std::uint64_t bits = word(offset).load();
      if (const std::uint64_t found = (is_written ? bits : ~bits) & mask_of(offset, end)) {
        return offset / kBits * kBits + std::countr_zero(found);
      }
    }
    return end;
  }

  std::unique_ptr<std::uint64_t, decltype(&std::free)> words_;
  std::size_t length_;
  std::atomic<std::int64_t> missing_;
};

}  // namespace anymetal::backend::sanitize
