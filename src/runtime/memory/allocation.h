#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "anymetal/buffer.h"
#include "backend/commands.h"
#include "runtime/memory/pool.h"
#include "runtime/submission/hazards.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

/// The memory behind a buffer and its views: from the pool, the caller's, or part of a heap.
class Allocation {
 public:
  Allocation(std::shared_ptr<DeviceState> device, std::size_t length, Storage storage,
             Home home = Home::Anywhere);
  Allocation(std::shared_ptr<DeviceState> device, std::unique_ptr<backend::Memory> borrowed,
             std::shared_ptr<void> owner);
  Allocation(std::shared_ptr<HeapState> heap, std::size_t offset, bool reserved);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  const std::shared_ptr<DeviceState>& device() const { return device_; }
  Storage storage() const { return whole_->block_.storage; }
  backend::Memory* memory() const { return whole_->block_.memory.get(); }

  /// Where it starts within `memory`.
  std::size_t base() const { return base_; }

  /// Of all of `memory`, since the buffers of a heap may alias.
  History& history() const { return whole_->history_; }

  /// Gives the range back to the heap. Throws Error if this is not from one.
  void make_aliasable();

  /// Why work that writes this memory will never be finished; null if there is none.
  const char* spoiled_by() const { return spoiled_by_.load(std::memory_order_relaxed); }
  void spoil(const char* cause) { spoiled_by_ = cause; }

  bool is_result = false;  ///< See `mark_as_result`.

  /// Whether the profiler wants to hear of its next use.
  mutable std::atomic<bool> awaits_reader = false;

 private:
  std::shared_ptr<DeviceState> device_;
  std::shared_ptr<void> owner_;
  std::shared_ptr<HeapState> heap_;
  Pool::Block block_;  ///< Of size 0 when the memory is borrowed.
  Allocation* whole_ = this;
  std::size_t base_ = 0;
  std::atomic<bool> reserved_ = false;
  std::atomic<const char*> spoiled_by_ = nullptr;
  History history_;
};

class HeapState {
 public:
  HeapState(std::shared_ptr<DeviceState> device, std::size_t size, Storage storage)
      : whole(std::move(device), size, storage), size(size) {}

  /// The offset of the smallest free range that is long enough.
  std::optional<std::size_t> reserve(std::size_t length);
  void release(std::size_t offset);
  std::size_t length_at(std::size_t offset) const;

  std::size_t used() const;
  std::size_t longest_free() const;

  Allocation whole;
  const std::size_t size;

 private:
  template <typename Visit>
  void for_each_free(Visit visit) const;

  mutable Mutex mutex_;
  std::map<std::size_t, std::size_t> reserved_;  ///< Lengths by offset.
};

/// Throws Error if the buffer is spoiled, or its device lost.
backend::View view_of(const Buffer& buffer);

/// Shared storage with unspecified contents, for what the host reads or writes at each use.
Buffer buffer_on_host(const Device& device, std::size_t length);

/// Copies bytes to the start of a buffer of any storage, after the work that is on the queue.
void upload(const Queue& queue, std::span<const std::byte> from, const Buffer& to);

}  // namespace anymetal::runtime
