#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>

#include "conversions.h"
#include "support.h"
#include "support/posed_chip.h"

/// \file
/// The state behind the objects that more than one file uses.

namespace anymetal::metal_cpp {

/// How long a wait goes on that a Mac would never end.
inline constexpr std::chrono::seconds kPatience(5);

template <>
struct Impl<MTL::Device> final : MTL::Device {
  Impl(const PosedChip& chip, anymetal::Device device);

  NS::String* describe() const override;

  const PosedChip& chip;
  anymetal::Device held;
  const bool is_validating = anymetal::is_validating(held);
  NS::SharedPtr<NS::String> full_name;
  NS::SharedPtr<MTL::Architecture> design;
  std::atomic<std::size_t> allocated = 0;
  std::atomic<bool> has_rejected_work = false;  ///< Whether a mistake has failed a command buffer.
  std::mutex mutex;                             ///< Guards what follows.
  std::set<const Queue*> queues;
  std::set<const MTL::ResidencySet*> requested_sets;
};

/// A resource's part in its device's `currentAllocatedSize`, or in a placement heap's `usedSize`.
class Charge {
 public:
  Charge(std::atomic<std::size_t>& total, std::size_t bytes) : total_(total), bytes_(bytes) {
    total_ += bytes;
  }
  Charge(const MTL::Device* device, std::size_t bytes) : Charge(impl(device).allocated, bytes) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { total_ -= bytes_; }

 private:
  std::atomic<std::size_t>& total_;
  std::size_t bytes_;
};

template <>
struct Impl<MTL::Heap> final : MTL::Heap {
  Impl(anymetal::Heap heap, MTL::HeapType type) : held(std::move(heap)), kind(type) {}

  anymetal::Heap held;
  MTL::HeapType kind;
  std::atomic<std::size_t> placed = 0;
  std::optional<Charge> charge;
};

template <>
struct Impl<MTL::Buffer> final : MTL::Buffer {
  explicit Impl(anymetal::Buffer buffer) : held(std::move(buffer)) {}

  anymetal::Buffer held;
  NS::SharedPtr<MTL::Heap> home;
  NS::UInteger heap_offset = 0;
  std::atomic<bool> is_aliasable = false;
  std::optional<Charge> charge;  ///< None in an automatic heap.
};

template <>
struct Impl<MTL::Library> final : MTL::Library {
  explicit Impl(anymetal::Library library) : held(std::move(library)) {}

  anymetal::Library held;
  std::vector<std::string> visible_names = held.program().visible_function_names();
  std::vector<FunctionConstant> constants = held.program().function_constants();
  NS::SharedPtr<MTL::CompileOptions> options;  ///< Null unless it was compiled with some.
};

template <>
struct Impl<MTL::Function> final : MTL::Function {
  Impl(const MTL::Library* library, std::string_view name)
      : library(impl(library).held),
        options(impl(library).options),
        kernel_name(name),
        shown_name(string_of(name)),
        is_visible(std::ranges::count(impl(library).visible_names, name) != 0) {}

  Kernel kernel(std::span<const LinkedFunction> linked = {}) const {
    return library.kernel(kernel_name, constants, linked);
  }

  anymetal::Library library;
  NS::SharedPtr<MTL::CompileOptions> options;
  std::string kernel_name;
  NS::SharedPtr<NS::String> shown_name;
  bool is_visible;
  NS::SharedPtr<MTL::FunctionConstantValues> values;  ///< Holds the bytes of `constants`.
  Constants constants;
};

struct Linked {
  NS::SharedPtr<MTL::Function> function;
  bool is_private = false;
};

template <>
struct Impl<MTL::VisibleFunctionTable> final : MTL::VisibleFunctionTable {
  Impl(Kernel kernel, NS::SharedPtr<MTL::Buffer> words)
      : kernel(std::move(kernel)), words(std::move(words)) {}

  Kernel kernel;
  NS::SharedPtr<MTL::Buffer> words;
};

template <>
struct Impl<MTL::ComputePipelineState> final : MTL::ComputePipelineState {
  explicit Impl(Kernel kernel) : kernel(std::move(kernel)) {
    limit_threads(this->kernel.signature().max_threads_per_threadgroup);
  }

  /// 0 sets no limit.
  void limit_threads(std::size_t most) {
    if (most != 0) {
      most_threads = std::min<std::size_t>(most_threads, most);
    }
  }

  /// Its `pipeline()` is never asked for: that would build code for any launch, which is slow to
  /// compile, and each dispatch builds its own.
  Kernel kernel;
  std::uint32_t most_threads = kernel.device().info().limits.threads_per_threadgroup;
  std::atomic<bool> skips_unused = false;  ///< Whether dispatches ignore untouched parameters.
  bool has_whole_simdgroups = false;       ///< Whether its descriptor has promised that.
  bool supports_indirect_commands = false;
  std::vector<Linked> linked;
  NS::SharedPtr<MTL::ComputePipelineDescriptor> extensible;  ///< If functions may be added.
};

template <>
struct Impl<MTL::Fence> final : MTL::Fence {
  explicit Impl(anymetal::Fence fence) : held(std::move(fence)) {}

  anymetal::Fence held;
};

template <>
struct Impl<MTL::SharedEvent> final : MTL::SharedEvent {
  explicit Impl(anymetal::Event event) : held(std::move(event)) {}

  anymetal::Event held;
};

/// A wait for an event that comes before all the work of a command buffer.
struct Gate {
  Event event;
  std::uint64_t value = 0;
  std::shared_ptr<std::atomic<bool>> is_open = std::make_shared<std::atomic<bool>>(false);
};

template <>
struct Impl<MTL::CommandQueue> final : MTL::CommandQueue {
  Impl(const MTL::Device* owner, std::size_t capacity);
  ~Impl() override;

  const std::size_t capacity;
  Queue held;
  NS::SharedPtr<MTL::LogState> log_state;
  std::mutex mutex;  ///< Guards what follows.
  std::vector<const MTL::CommandBuffer*> uncommitted;
  std::condition_variable on_room;
  std::vector<Gate> gates;  ///< Of committed work.
  std::vector<NS::SharedPtr<MTL::ResidencySet>> residency_sets;
};

template <>
struct Impl<MTL::BufferBinding> final : MTL::BufferBinding {
  explicit Impl(Type pointee) : pointee(std::move(pointee)) {}

  Type pointee;
};

/// A mistake that `report_misuse` has had, and that fails its command buffer.
struct Reported : Error {
  using Error::Error;
};

/// Reports a mistake past which the work can go on, unless the device allows none.
inline void tolerate(const Device& device, std::string_view mistake,
                     std::string_view kind = "validation") {
  if (!report_misuse(device, mistake, kind)) {
    throw Reported(std::string(mistake));
  }
}

/// For messages, such as "the MTLBuffer 'weights' of 256 bytes".
std::string name_of(const MTL::detail::Labelled* object);

/// Does the work of a method of a device's object. Gives zero if the object is nil, or if the work
/// throws, which is reported as a mistake that Metal's debug layer would find.
template <class Work>
auto validated(const MTL::Device* device, Work work) -> decltype(work()) {
  try {
    if (device != nullptr) {
      return work();
    }
  } catch (const Reported&) {
    return decltype(work())();
  } catch (const Error& mistake) {
    report_misuse(impl(device).held, mistake.what());
  }
  return decltype(work())();
}

/// The resource as a buffer, if it is one or lies in one.
inline Impl<MTL::Buffer>* as_buffer(const MTL::Resource* resource) {
  if (const auto* table = dynamic_cast<const Impl<MTL::VisibleFunctionTable>*>(resource)) {
    resource = table->words.get();
  }
  return dynamic_cast<Impl<MTL::Buffer>*>(const_cast<MTL::Resource*>(resource));
}

inline MTL::ResourceOptions with_tracking(MTL::ResourceOptions options,
                                          MTL::ResourceOptions by_default) {
  return (options & 0xf00) == MTL::ResourceHazardTrackingModeDefault ? options | by_default
                                                                     : options;
}

/// The bytes of a buffer from `offset` on. Throws BindingError for null, or if they do not fit.
Buffer view_of(const MTL::Buffer* buffer, std::size_t offset,
               std::optional<std::size_t> length = std::nullopt);

/// The same for a blit, where a range that runs past the end is tolerated, and cut there.
Buffer part_of(const MTL::Buffer* buffer, NS::Range range, std::string_view call);

/// Throws Error for null.
const Event& event_of(const MTL::Event* event);

/// Has the host make a brief call after the commands so far have ended, and before any more start.
void call_between(CommandBuffer& commands, const Device& device, std::function<void()> call);

/// Of a scalar or a vector; 0 for any other type.
std::size_t size_of(MTL::DataType type);

}  // namespace anymetal::metal_cpp
