#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "anymetal/export.h"
#include "anymetal/size.h"

namespace anymetal {

/// Totals for this process. A steady loop moves only the last three.
struct Counters {
  std::uint64_t parses = 0;           ///< Sources that went through Clang.
  std::uint64_t compilations = 0;     ///< Kernels compiled to machine code.
  std::uint64_t cache_hits = 0;       ///< Results read from the disk cache.
  std::uint64_t pipelines = 0;        ///< Pipelines loaded on a device.
  std::uint64_t allocations = 0;      ///< Blocks of memory taken from a device, not from its pool.
  std::uint64_t command_buffers = 0;  ///< Command buffers made anew, not recycled.
  std::uint64_t dispatches = 0;       ///< Those committed, with those of replayed plans.
  std::uint64_t commits = 0;
  std::uint64_t waits = 0;  ///< Calls that waited for a command buffer or a queue.
};

ANYMETAL_API Counters counters();

/// Something that the runtime did. Its strings last for the call to the observer.
struct Activity {
  enum class Kind { Parse, Compile, Allocate, Commit, Dispatch, Blit, Replay, Wait };

  Kind kind = Kind::Parse;
  std::string_view name;    ///< Of the source, kernel, blit or command buffer.
  std::string_view device;  ///< Empty for a parse.
  double start = 0;         ///< Seconds on `std::chrono::steady_clock`.
  double seconds = 0;       ///< On the device for a dispatch, blit or replay; else on the host.
  std::size_t bytes = 0;    ///< Allocated, copied, or bound to the dispatch.
  Size grid;                ///< Threads of a dispatch.
  Size threadgroup;
};

/// Calls the observer for each activity until the result is dropped: one call at a time, from any
/// thread, and it must not use the runtime. Meanwhile
/// commands are submitted one at a time, so that each is timed; `sanitize` times them in batches.
[[nodiscard]] ANYMETAL_API std::shared_ptr<void> observe(
    std::function<void(const Activity&)> observer);

}  // namespace anymetal
