#pragma once

#include <vector>

#include "backend/backend.h"
#include "backend/cuda/device/driver.h"
#include "backend/cuda/image.h"
#include "backend/cuda/variant.h"

namespace anymetal::backend::cuda {

/// A kernel loaded on the GPU.
class Pipeline final : public backend::Pipeline {
 public:
  Pipeline(const Signature& signature, const Image& image);

  std::uint32_t max_threads_per_threadgroup() const override { return most_threads_; }
  Footprint footprint(std::uint32_t threads_per_threadgroup) const override;

  bool may_write(std::size_t parameter) const { return is_writable_[parameter]; }

  /// Whether it may reach buffers that are not among its arguments.
  bool follows_pointers() const { return follows_pointers_; }

  const DeviceWrites& writes() const { return writes_; }

  /// The device memory that `launch` needs for bytes that the kernel's parameters have no room for.
  std::size_t staging_length(std::span<const Argument> arguments) const;

  /// Starts the kernel, in the current context. `follows_kernel`: the last thing on the stream is
  /// one.
  void launch(StreamHandle stream, const Grid& grid, std::span<const Argument> arguments,
              Address staging, bool follows_kernel) const;

 private:
  int attribute(FunctionAttribute which) const;
  std::uint32_t spare_shared_memory(std::uint64_t blocks) const;

  Owned<ModuleHandle, &Driver::unload_module> module_;
  FunctionHandle function_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<MapRecipe> maps_;
  std::uint32_t reserved_shared_memory_;
  std::uint32_t most_merged_;
  bool may_start_early_;
  bool follows_pointers_;
  DeviceWrites writes_;
  std::uint32_t most_threads_;
  std::vector<bool> is_writable_;
  std::uint64_t multiprocessors_;
  std::uint64_t resident_blocks_ = 1;  ///< That one has room for, if the kernel has maps.
  std::uint32_t most_shared_memory_;
};

inline const Pipeline& pipeline_of(const Dispatch& dispatch) {
  return static_cast<const Pipeline&>(*dispatch.pipeline);
}

}  // namespace anymetal::backend::cuda
