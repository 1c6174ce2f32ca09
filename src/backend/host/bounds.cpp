#include "backend/host/bounds.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "backend/host/arena.h"
#include "backend/host/guard.h"
#include "support/process/mutex.h"

namespace anymetal::backend::host {
namespace {

using Region = Bounds::Region;

struct Registry {
  Mutex mutex;
  std::multimap<std::uintptr_t, std::uintptr_t> ends;  ///< Of each LentMemory, by its start.
};

Registry& registry() {
  static auto* const instance = new Registry;  // Buffers may outlive static objects.
  return *instance;
}

thread_local const Bounds* current = nullptr;

std::uintptr_t number(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

bool holds(const Region& region, std::uintptr_t address) {
  return address >= region.begin && address < region.end;
}

Region own_memory() {
  const std::span<std::byte> range = Arena::range();
  return {number(range.data()), number(range.data()) + range.size(), true};
}

std::optional<Region> registered(std::uintptr_t address) {
  const std::scoped_lock lock(registry().mutex);
  const auto& ends = registry().ends;
  for (auto entry = ends.upper_bound(address); entry != ends.begin();) {
    if (--entry; address < entry->second) {
      return Region{entry->first, entry->second, true};
    }
  }
  return std::nullopt;
}

/// Moves the window to the region of these bytes, if all of them are writable.
bool aim(Window& window, const std::byte* to, std::uint64_t size) {
  if (number(to) - window.first < window.count) {
    return true;
  }
  const Region region = current->region_of(number(to));
  if (!region.is_writable || size > region.end - number(to)) {
    return false;
  }
  window = {region.begin, region.end - region.begin - size + 1};
  return true;
}

/// Returns the region of the last byte.
Region write(std::byte* to, const std::byte* from, std::uint64_t length, Region region = {}) {
  for (std::uint64_t done = 0; done < length;) {
    if (!holds(region, number(to + done))) {
      region = current->region_of(number(to + done));
    }
    const std::uint64_t part =
        std::min<std::uint64_t>(length - done, region.end - number(to + done));
    if (region.is_writable) {
      std::memcpy(to + done, from + done, part);
    }
    done += part;
  }
  return region;
}

void store(Window* window, std::byte* to, const std::byte* values, const std::uint8_t* mask,
           std::uint64_t count, std::uint64_t size) {
  Region region;
  if (mask == nullptr) {
    region = write(to, values, count * size);
  }
  for (std::uint64_t i = 0; mask != nullptr && i < count; ++i) {
    if (mask[i] != 0) {
      region = write(to + i * size, values + i * size, size, region);
    }
  }
  if (region.is_writable && region.end - region.begin >= count * size) {
    *window = {region.begin, region.end - region.begin - count * size + 1};
  }
}

void scatter(Window* window, std::byte* const* to, const std::byte* values,
             const std::uint8_t* mask, std::uint64_t count, std::uint64_t size) {
  for (std::uint64_t i = 0; i < count; ++i) {
    if (mask[i] != 0) {
      store(window, to[i], values + i * size, nullptr, 1, size);
    }
  }
}

std::byte* admit(Window* window, std::byte* to, std::uint64_t size) {
  alignas(kLargestAdmitted) thread_local std::array<std::byte, kLargestAdmitted> lost;
  return aim(*window, to, size) ? to : lost.data();
}

std::uint64_t clip(std::byte* to, std::uint64_t length) {
  std::uint64_t writable = 0;
  while (writable < length) {
    const Region region = current->region_of(number(to + writable));
    if (!region.is_writable) {
      return writable;
    }
    writable = region.end - number(to);
  }
  return length;
}

}  // namespace

std::span<const Import> bounds_routines() {
  static Window arena = {own_memory().begin, Arena::range().size()};
  static const auto routines = std::to_array<Import>({
      {kArenaSymbol, &arena},
      {kStoreSymbol, reinterpret_cast<void*>(store)},
      {kScatterSymbol, reinterpret_cast<void*>(scatter)},
      {kAdmitSymbol, reinterpret_cast<void*>(admit)},
      {kClipSymbol, reinterpret_cast<void*>(clip)},
  });
  return routines;
}

LentMemory::LentMemory(void* data, std::size_t length) : HostMemory(data) {
  const std::scoped_lock lock(registry().mutex);
  entry_ = registry().ends.emplace(number(data), number(data) + length);
}

LentMemory::~LentMemory() {
  const std::scoped_lock lock(registry().mutex);
  registry().ends.erase(entry_);
}

bool is_lent(const View& view) {
  return view.memory != nullptr && !holds(own_memory(), number(data_of(view)));
}

Bounds::Bounds(std::span<const Argument> arguments, bool follows_addresses)
    : follows_addresses_(follows_addresses) {
  for (const Argument& argument : arguments) {
    const auto* view = std::get_if<View>(&argument);
    if (view == nullptr || view->memory == nullptr) {
      continue;
    }
    const std::uintptr_t start = number(data_of(*view));
    const Region region = {start - view->behind, start + view->length, view->is_writable};
    if (is_lent(*view)) {
      lent_.push_back(region);
    } else {
      // Rounded, so that no atomic lies partly in one and wholly in another.
      own_.push_back({llvm::alignDown(region.begin, kLargestAdmitted) - Arena::page_size(),
                      llvm::alignTo(region.end, kLargestAdmitted) + Arena::page_size(), true});
    }
  }
}

void Bounds::enter() const { current = this; }

Region Bounds::region_of(std::uintptr_t address) const {
  bool is_read_only = false;
  bool is_near = false;
  for (const Region& region : lent_) {
    if (holds(region, address) && region.is_writable) {
      return region;
    }
    const std::size_t padding = Arena::page_size();
    is_read_only |= holds(region, address);
    is_near |= region.is_writable && holds({region.begin - padding, region.end + padding}, address);
  }
  if (follows_addresses_ && holds(own_memory(), address)) {
    return own_memory();
  }
  for (const Region& region : own_) {
    if (holds(region, address)) {
      return region;
    }
  }
  if (const auto region =
          follows_addresses_ && !is_read_only ? registered(address) : std::nullopt) {
    return *region;
  }
  if (!is_near) {
    stop_here({.reason = is_read_only ? Stop::Reason::ReadOnly : Stop::Reason::BadAccess,
               .address = address});
  }
  return {address, address + 1, false};
}

}  // namespace anymetal::backend::host
