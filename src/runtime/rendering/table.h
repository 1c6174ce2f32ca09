#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "anymetal/device.h"
#include "runtime/submission/recording.h"

namespace anymetal::runtime {

/// The bytes that the host hands to the kernels of one batch. They may point to each other.
class Table {
 public:
  /// Returns where they start, at a multiple of 32.
  std::size_t append(std::span<const std::byte> bytes);

  template <typename T>
  std::size_t append(const std::vector<T>& values) {
    return append(std::as_bytes(std::span(values)));
  }

  /// The word at this place holds a place in the table, and is to become its address.
  void relocate(std::size_t place) { pointers_.push_back(place); }

  /// Encodes what it takes to have the table in the device's memory.
  Buffer upload(const Device& device, Recording& recording);

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::size_t> pointers_;
};

}  // namespace anymetal::runtime
