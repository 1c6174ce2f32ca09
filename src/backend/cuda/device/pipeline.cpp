#include "backend/cuda/device/pipeline.h"

#include <algorithm>
#include <cstring>

#include "support/fail.h"
#include "support/rounding.h"

namespace anymetal::backend::cuda {
namespace {

// With 128 textures and 16 samplers.
constexpr std::size_t kMostSlots = kPlainSlots + 128 + 16;
constexpr std::size_t kStagingAlignment = 32;
constexpr unsigned kThreadsOfMultiprocessor = 2048;
constexpr unsigned kBlocksOfMultiprocessor = 32;

constexpr LaunchAttribute kStartEarly = {.id = 6, .value = {1}};
constexpr int kFirstToCaptureEarlyStarts = 12030;

// The values of a launch, in the form that the driver takes them.
class Parameters {
 public:
  void add(const void* value, std::size_t length, std::size_t room) {
    std::byte* place = storage_.data() + used_;
    std::fill(std::copy_n(static_cast<const std::byte*>(value), length, place), place + room,
              std::byte{0});
    add_in_place(place);
    used_ += room;
  }

  template <typename T>
  void add(T value) {
    add(&value, sizeof value, sizeof value);
  }

  void add_in_place(void* value) { pointers_[count_++] = value; }

  void** pointers() { return pointers_.data(); }

 private:
  std::array<std::byte, kInlineBudget + kMostSlots * sizeof(Address)> storage_;
  std::array<void*, kMostSlots + 2> pointers_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
};

LaunchHeader::Axes axes_of(const Size& size) {
  return {static_cast<std::uint32_t>(size.x), static_cast<std::uint32_t>(size.y),
          static_cast<std::uint32_t>(size.z)};
}

}  // namespace

Pipeline::Pipeline(const Signature& signature, const Image& image)
    : slots_(slots_of(signature, Promises::of(image.variant))),
      maps_(image.maps),
      reserved_shared_memory_(image.reserved_shared_memory),
      most_merged_(image.most_merged),
      may_start_early_(image.may_start_early && driver().release() >= kFirstToCaptureEarlyStarts),
      follows_pointers_(image.follows_pointers),
      writes_(image.writes),
      most_threads_(signature.max_threads_per_threadgroup != 0
                        ? std::min(signature.max_threads_per_threadgroup, kMostThreads)
                        : kMostThreads),
      multiprocessors_(driver().attribute(DeviceAttribute::Multiprocessors)),
      most_shared_memory_(driver().attribute(DeviceAttribute::MostSharedMemory)) {
  ensure(slots_.size() <= kMostSlots, "a kernel has more parameters than Metal has indices");
  for (const Parameter& parameter : signature.parameters) {
    is_writable_.push_back(parameter.is_writable);
  }
  const Driver& api = driver();
  const ContextScope scope;
  // A driver may refuse machine code that a later one made, and still read the PTX.
  if (image.cubin.empty() ||
      api.load_module.attempt(module_.out(), image.cubin.data()) != kSuccess) {
    api.load_module(module_.out(), image.ptx.c_str());
  }
  api.function_in(&function_, module_.get(), image.entry.c_str());
  // NVIDIA's limit for a thread, which its assembler does not check.
  constexpr int kMostLocalBytes = 512 << 10;
  if (const int bytes = attribute(FunctionAttribute::LocalMemory); bytes > kMostLocalBytes) {
    fail<LimitError>(
        "kernel '{}' has {} bytes of thread variables, but a thread on cuda may have {}; move "
        "large arrays to a buffer",
        signature.name, bytes, kMostLocalBytes);
  }
  api.set_function_attribute(
      function_, FunctionAttribute::MostDynamicSharedMemory,
      most_shared_memory_ - attribute(FunctionAttribute::StaticSharedMemory));
  if (!maps_.empty()) {
    const Size threadgroup = Promises::of(image.variant).threadgroup.value_or(Size{kMostThreads});
    resident_blocks_ = std::max(footprint(threadgroup.volume()).threadgroups, 1U);
  }
}

// Blocks that are too few to fill the multiprocessors share out the rest, and fetch further ahead.
std::uint32_t Pipeline::spare_shared_memory(std::uint64_t blocks) const {
  const std::uint64_t sharers = std::min(ceil_div(blocks, multiprocessors_), resident_blocks_);
  const std::uint64_t share =
      (most_shared_memory_ + kSharedMemoryOfBlock) / sharers / kSharedMemoryOfBlock - 1;
  return std::max<std::uint64_t>(share * kSharedMemoryOfBlock, reserved_shared_memory_) -
         reserved_shared_memory_;
}

int Pipeline::attribute(FunctionAttribute which) const {
  int value = 0;
  driver().function_attribute(&value, which, function_);
  return value;
}

Footprint Pipeline::footprint(std::uint32_t threads_per_threadgroup) const {
  const ContextScope scope;
  int threadgroups = 0;
  driver().occupancy.attempt(&threadgroups, function_, round_up(threads_per_threadgroup, kWarpSize),
                             reserved_shared_memory_);
  return {.registers = static_cast<std::uint32_t>(attribute(FunctionAttribute::Registers)),
          .spilled_bytes = static_cast<std::size_t>(attribute(FunctionAttribute::LocalMemory)),
          .threadgroups = static_cast<std::uint32_t>(threadgroups)};
}

std::size_t Pipeline::staging_length(std::span<const Argument> arguments) const {
  std::size_t length = 0;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const auto* bytes = std::get_if<InlineBytes>(&arguments[i]);
    if (bytes != nullptr && slots_[i].kind == Slot::Kind::Address) {
      length += round_up(bytes->size(), kStagingAlignment);
    }
  }
  return length;
}

void Pipeline::launch(StreamHandle stream, const Grid& grid, std::span<const Argument> arguments,
                      Address staging, bool follows_kernel) const {
  const Driver& api = driver();
  Size count = grid.threadgroups();
  const unsigned threads = round_up(grid.threadgroup.volume(), kWarpSize);
  LaunchHeader header{axes_of(grid.threads), axes_of(count), axes_of(grid.threadgroup), {}, 1, 0};
  const std::uint64_t at_once =
      multiprocessors_ * std::min(kThreadsOfMultiprocessor / threads, kBlocksOfMultiprocessor);
  if (most_merged_ > 1) {
    header.merged = std::min<std::uint64_t>(ceil_div(count.volume(), at_once), most_merged_);
    count.x = ceil_div(count.x, header.merged);
  }
  header.is_short = count.volume() <= at_once;
  Parameters parameters;
  parameters.add_in_place(&header);
  std::uint32_t shared_memory = reserved_shared_memory_;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].kind == Slot::Kind::Bytes) {
      const auto& bytes = std::get<InlineBytes>(arguments[i]);
      ensure(bytes.size() <= slots_[i].size, "bytes exceed the room that their variant has");
      parameters.add(bytes.data(), bytes.size(), slots_[i].size);
    } else if (slots_[i].kind == Slot::Kind::Offset) {
      const auto* length = std::get_if<ThreadgroupLength>(&arguments[i]);
      parameters.add(shared_memory);
      shared_memory += length != nullptr ? round_up(length->bytes, kThreadgroupAlignment) : 0;
    } else if (const auto* view = std::get_if<View>(&arguments[i])) {
      parameters.add<Address>(view->memory != nullptr ? view->memory->address() + view->offset : 0);
    } else {
      const auto& bytes = std::get<InlineBytes>(arguments[i]);
      api.upload(staging, bytes.data(), bytes.size(), stream);
      follows_kernel = false;
      parameters.add(staging);
      staging += round_up(bytes.size(), kStagingAlignment);
    }
  }
  TensorMaps maps;
  if (!maps_.empty()) {
    maps = TensorMaps::from(maps_, arguments);
    maps.spare_bytes = spare_shared_memory(count.volume());
    shared_memory += maps.spare_bytes;
    parameters.add_in_place(&maps);
  }

  Size first;
  const auto blocks = [&](int axis) {
    return static_cast<unsigned>(std::min(count[axis] - first[axis], kLargestLaunch[axis]));
  };
  for (first.z = 0; first.z < count.z; first.z += kLargestLaunch.z) {
    for (first.y = 0; first.y < count.y; first.y += kLargestLaunch.y) {
      for (first.x = 0; first.x < count.x; first.x += kLargestLaunch.x) {
        header.first_threadgroup = axes_of(first);

        const LaunchConfiguration configuration{
            .blocks = {blocks(0), blocks(1), blocks(2)},
            .threads = {threads, 1, 1},
            .shared_memory = shared_memory,
            .stream = stream,
            .attributes = &kStartEarly,
            .attribute_count = may_start_early_ && follows_kernel};
        api.launch(&configuration, function_, parameters.pointers(), nullptr);
      }
    }
  }
}

}  // namespace anymetal::backend::cuda
