#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "support/process/mutex.h"

namespace anymetal::backend::host {

/// A part of one range of addresses, far from the rest of the process, from which kernels get their
/// memory. The margins around the parts are never handed out: they are as wide as a 32-bit index
/// into 32-byte elements reaches.
///
/// What is not in use is not mapped, so it does not count against a limit on address space. Only
/// short gaps stay mapped, without their pages: a process may have some 65,000 mappings.
class Arena {
 public:
  static Arena& of_buffers();

  /// For the variables of threads and threadgroups.
  static Arena& of_scratch();

  /// A page of Apple silicon, and a multiple of the page of other hosts that we run on.
  static std::size_t page_size();

  /// Both parts, with the margins.
  static std::span<std::byte> range();

  /// `size` is a multiple of the page. Null if the memory cannot be had.
  std::byte* allocate(std::size_t size);
  void release(std::byte* start, std::size_t size);

 private:
  enum class Mapping { Done, Occupied, Refused };

  /// Takes these sixteenths of the range.
  Arena(std::size_t begin, std::size_t end);

  static Mapping map(std::byte* start, std::size_t size);
  static void unmap(std::byte* start, std::size_t size);
  void add(std::byte* start, std::size_t size);
  void remove(std::byte* start, std::size_t size);

  Mutex mutex_;
  std::map<std::byte*, std::size_t> by_start_;  ///< The gaps.
  std::set<std::pair<std::size_t, std::byte*>> by_size_;
};

}  // namespace anymetal::backend::host
