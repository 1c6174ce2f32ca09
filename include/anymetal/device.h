#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/buffer.h"
#include "anymetal/compile_options.h"
#include "anymetal/device_info.h"
#include "anymetal/export.h"
#include "anymetal/handle.h"
#include "anymetal/kernel.h"
#include "anymetal/program.h"
#include "anymetal/queue.h"
#include "anymetal/texture.h"

namespace anymetal {

class RenderPipeline;
struct RenderPipelineDescriptor;

/// The release, such as "0.1.0".
ANYMETAL_API std::string_view version();

/// The names of the devices that can be opened here, fastest first.
ANYMETAL_API std::vector<std::string> devices();

struct DeviceKind {
  std::string name;
  std::string unavailable;  ///< Why it cannot be opened here; empty if it can.
};

/// Every kind of device in this build, fastest first.
ANYMETAL_API std::vector<DeviceKind> device_kinds();

/// Figures in bytes.
struct MemoryUsage {
  std::size_t allocated = 0;  ///< In buffers and heaps that are alive.
  std::size_t peak = 0;       ///< The most that `allocated` has been.
  std::size_t pooled = 0;     ///< Kept from released buffers for new ones.
  std::size_t pool_limit = 0;
  std::size_t working_set = 0;  ///< What can be allocated in all, and so the longest buffer.
};

/// Any thread may use a device and everything made from it, except that one thread at a time
/// encodes a command buffer.
class ANYMETAL_API Device : public runtime::Handle<runtime::DeviceState> {
 public:
  /// With no name: `$ANYMETAL_DEVICE`, else the fastest. The same name and options give the same
  /// device. Throws Error, with the reason, if it cannot be had.
  static Device open(std::string_view name = {}, const DeviceOptions& options = {});

  /// With the limits that are enforced.
  const DeviceInfo& info() const;

  const std::string& name() const { return info().name; }

  Library library(const Program& program) const;

  /// `Program::compile`, for this device.
  Library compile(std::string_view source, const CompileOptions& options = {},
                  std::string_view name = kUnnamedSource) const;

  /// `Program::load`, for this device. What an archive lacks for it is compiled from its source.
  Library load(const std::filesystem::path& path, const CompileOptions& options = {}) const;

  /// Loads an archive and never compiles: what it lacks for this device is a CompileError.
  Library load_archive_only(const std::filesystem::path& path) const;

  /// An untyped buffer of zeros. Throws LimitError when the memory cannot be had.
  Buffer buffer(std::size_t length, Storage storage = Storage::Shared) const;

  /// A copy of the array, with its element type.
  Buffer buffer(const HostArray& array, Storage storage = Storage::Shared) const;

  template <typename T, std::size_t N>
  Buffer buffer(std::span<T, N> values, Storage storage = Storage::Shared) const {
    return buffer(HostArray::of(values), storage);
  }

  /// An untyped buffer with unspecified contents, which is cheaper.
  Buffer uninitialized_buffer(std::size_t length, Storage storage = Storage::Shared) const;

  /// A buffer over the caller's memory (the host's or, on `cuda`, the device's), without a copy.
  /// `owner` is released after the last use. Throws Error if the device cannot reach the memory.
  Buffer wrap(void* data, std::size_t length, std::shared_ptr<void> owner = nullptr) const;

  /// Waits for the work that other libraries in this process have queued on the hardware: on
  /// `cuda`, that of every stream. Commands follow CUDA's default stream even without it.
  void wait_for_other_libraries() const;

  Heap heap(std::size_t size, Storage storage = Storage::Private) const;

  /// A texture of zeros. Throws BindingError or LimitError for one that Metal refuses.
  Texture texture(const TextureDescriptor& descriptor) const;

  /// A texture in the buffer's bytes. With `row`, the bytes from one row to the next, it is linear:
  /// one 2D level or a texture buffer. Without, it takes `size_of(descriptor)` bytes, as in a heap.
  Texture texture(const TextureDescriptor& descriptor, const Buffer& buffer,
                  std::optional<std::size_t> row = std::nullopt) const;

  /// Throws BindingError if the functions, attributes and formats do not fit each other.
  RenderPipeline render_pipeline(const RenderPipelineDescriptor& descriptor) const;

  MemoryUsage memory_usage() const;

  /// Bounds the memory that is kept from released buffers, and frees what is above the bound.
  void set_pool_limit(std::size_t bytes) const;

  /// The device's own queue, which `Kernel::run` and copies of private storage also use.
  Queue queue() const;

  Queue new_queue(const QueueOptions& options = {}) const;
  Fence fence() const;
  Event event() const;
};

}  // namespace anymetal
