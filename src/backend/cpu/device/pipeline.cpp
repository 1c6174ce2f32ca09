#include "backend/cpu/device/pipeline.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/MathExtras.h>

#include "backend/host/bounds.h"
#include "backend/host/commands.h"
#include "backend/host/machine.h"
#include "backend/host/memory.h"
#include "support/fail.h"

namespace anymetal::backend::cpu {
namespace {

/// Around threadgroup memory, so that the small overruns that pass on a Mac spare the frames.
constexpr std::size_t kSharedPadding = 1024;

Launch launch_of(const Grid& grid) {
  const auto narrow = [](const Size& size) {
    return Extent{static_cast<std::uint32_t>(size.x), static_cast<std::uint32_t>(size.y),
                  static_cast<std::uint32_t>(size.z)};
  };
  return {.grid = narrow(grid.threads),
          .threadgroup = narrow(grid.threadgroup),
          .threadgroups = narrow(grid.threadgroups()),
          .simd_groups =
              static_cast<std::uint32_t>(llvm::divideCeil(grid.threadgroup.volume(), kLanes))};
}

}  // namespace

CpuPipeline::CpuPipeline(const Signature& signature, const Code& code)
    : name_(signature.name),
      max_threads_(signature.max_threads_per_threadgroup != 0
                       ? std::min(signature.max_threads_per_threadgroup, kMaxThreads)
                       : kMaxThreads),
      needs_(code.needs),
      code_(host::Machine::of("cpu").load(code.objects, host::bounds_routines())),
      main_(reinterpret_cast<Entry>(code_->find(kMainSymbol))),
      edge_(reinterpret_cast<Entry>(code_->find(kEdgeSymbol))) {
  ensure(main_ != nullptr, "code for the cpu device has no entry");
}

std::optional<Finding> CpuPipeline::run(const Dispatch& dispatch, host::Workers& workers,
                                        const std::atomic<bool>& cancelled,
                                        double time_limit) const {
  std::optional<Grid> grid = host::grid_of(dispatch);
  if (!grid) {
    return std::nullopt;
  }
  if (needs_.runs_in_rows != 0) {
    grid->threadgroup = {kLanes, 1, 1};
  }
  const Launch launch = launch_of(*grid);
  const Size counts = grid->threadgroups();
  if (counts.x * counts.y > ~std::uint64_t{0} / counts.z) {
    fail<LimitError>("kernel '{}' is dispatched with 2^64 threadgroups or more; use a smaller grid",
                     name_);
  }

  llvm::SmallVector<std::uint64_t, 32> arguments;
  std::size_t shared_bytes = needs_.shared_bytes;
  for (const Argument& argument : dispatch.arguments) {
    if (const auto* length = std::get_if<ThreadgroupLength>(&argument)) {
      arguments.push_back(llvm::alignTo(shared_bytes, kCacheLine));
      shared_bytes = arguments.back() + length->bytes;
    } else {
      const auto* view = std::get_if<View>(&argument);
      arguments.push_back(reinterpret_cast<std::uintptr_t>(
          view != nullptr ? host::data_of(*view) : std::get<InlineBytes>(argument).data()));
    }
  }
  const host::Bounds bounds(dispatch.arguments, needs_.follows_addresses != 0);
  const auto body = [&](std::uint64_t begin, std::uint64_t end) {
    bounds.enter();
    std::byte* scratch =
        host::thread_scratch(needs_.frame_bytes + shared_bytes + 2 * kSharedPadding);
    run_range(launch, arguments.data(), scratch, begin, end);
  };
  const std::optional<host::Stop> stop = workers.run({.code = *code_,
                                                      .count = counts.volume(),
                                                      .body = body,
                                                      .cancelled = cancelled,
                                                      .time_limit = time_limit,
                                                      .pace = &pace_});
  return stop ? std::optional(host::describe(*stop, name_, time_limit)) : std::nullopt;
}

void CpuPipeline::run_range(const Launch& launch, const std::uint64_t* arguments,
                            std::byte* scratch, std::uint64_t begin, std::uint64_t end) const {
  std::byte* shared = scratch + needs_.frame_bytes + kSharedPadding;
  const std::uint32_t width = launch.threadgroups[0];
  const auto whole = [&](unsigned axis) { return launch.grid[axis] / launch.threadgroup[axis]; };
  const Extent interior =
      edge_ != nullptr ? Extent{whole(0), whole(1), whole(2)} : launch.threadgroups;
  std::uint32_t x = begin % width;
  std::uint32_t y = begin / width % launch.threadgroups[1];
  std::uint32_t z = begin / width / launch.threadgroups[1];
  for (std::uint64_t left = end - begin; left != 0;) {
    const std::uint32_t last = std::min<std::uint64_t>(width - x, left) + x;
    const std::uint32_t middle =
        y < interior[1] && z < interior[2] ? std::clamp(interior[0], x, last) : x;
    if (x != middle) {
      main_(&launch, arguments, scratch, shared, y, z, x, middle);
    }
    if (middle != last) {
      edge_(&launch, arguments, scratch, shared, y, z, middle, last);
    }
    left -= last - x;
    x = 0;
    if (++y == launch.threadgroups[1]) {
      y = 0;
      ++z;
    }
  }
}

}  // namespace anymetal::backend::cpu
