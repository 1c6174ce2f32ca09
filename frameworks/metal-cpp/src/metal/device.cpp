#include <cstdlib>
#include <cstring>

#include "objects.h"

namespace anymetal::metal_cpp {
namespace {

// Programs take a name with this word in it for the limited GPU of Apple's virtual machines.
std::string without_virtual(std::string text) {
  constexpr const char* kWord = "virtual";
  while (const char* found = strcasestr(text.c_str(), kWord)) {
    text.replace(found - text.c_str(), std::strlen(kWord), "virt.");
  }
  return text;
}

}  // namespace

Impl<MTL::Device>::Impl(const PosedChip& chip, anymetal::Device device)
    : chip(chip),
      held(std::move(device)),
      full_name(string_of(fmt::format("anymetal {} posing as {} ({})", held.name(), chip.name,
                                      without_virtual(held.info().description)))),
      design(Builder::architecture(string_of(fmt::format("anymetal_{}", chip.architecture)))) {
  constexpr std::size_t kZombiesWhenValidating = 1 << 16;
  if (is_validating) {
    most_zombies = kZombiesWhenValidating;
  }
}

std::string name_of(const MTL::detail::Labelled* object) {
  const std::string_view label = text_of(object->label());
  std::string name = label.empty() ? "an unlabelled " + class_name(typeid(*object))
                                   : fmt::format("the {} '{}'", class_name(typeid(*object)), label);
  if (const auto* memory = dynamic_cast<const MTL::Allocation*>(object)) {
    name += fmt::format(" of {} bytes", memory->allocatedSize());
  } else if (const auto* state = dynamic_cast<const MTL::ComputePipelineState*>(object)) {
    name += fmt::format(" of kernel '{}'", impl(state).kernel.name());
  }
  return name;
}

NS::String* Impl<MTL::Device>::describe() const {
  return pooled_string(
      fmt::format("{}\n    name = {}", text_of(Object::describe()), text_of(full_name.get())));
}

Impl<MTL::CommandQueue>::Impl(const MTL::Device* owner, std::size_t capacity)
    : capacity(capacity), held(impl(owner).held.new_queue({.max_in_flight = capacity})) {
  const std::scoped_lock lock(impl(owner).mutex);
  impl(owner).queues.insert(&held);
}

Impl<MTL::CommandQueue>::~Impl() {
  const std::scoped_lock lock(impl(device()).mutex);
  impl(device()).queues.erase(&held);
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;

// The `apple` device may itself be running on this library, so it is never the answer.
anymetal::Device open_device() {
  const char* wanted = std::getenv("ANYMETAL_DEVICE");
  // layers: allow, since asking `apple` for a capability would open it.
  if (wanted != nullptr && *wanted != '\0' && std::string_view(wanted) != "apple") {
    return anymetal::Device::open(wanted);
  }
  try {
    return anymetal::Device::open("cuda");
  } catch (const anymetal::Error&) {
    return anymetal::Device::open("cpu");
  }
}

}  // namespace

inline namespace implementation {

Device* CreateSystemDefaultDevice() {
  // Apple's devices are never freed, and some programs release theirs more often than they may.
  static Device* const device = or_error(nullptr, []() -> Device* {
    const anymetal::PosedChip& chip = anymetal::posed_chip();
    return for_ever(new Impl<Device>(chip, open_device()));
  });
  return device;
}

NS::Array* CopyAllDevices() {
  const auto device = NS::TransferPtr(CreateSystemDefaultDevice());
  const NS::Object* object = device.get();
  return NS::Array::alloc()->init(&object, device ? 1 : 0);
}

NS::Array* CopyAllDevicesWithObserver(NS::Object** observer,
                                      const detail::Handler<Device*, NS::String*>& /*handler*/) {
  if (observer != nullptr) {
    *observer = new NS::Object;
  }
  return CopyAllDevices();
}

void RemoveDeviceObserver(const NS::Object* /*observer*/) {}

}  // namespace implementation

NS::String* Device::name() const { return is_nil(this) ? nullptr : impl(this).full_name.get(); }

Architecture* Device::architecture() const {
  return is_nil(this) ? nullptr : impl(this).design.get();
}

bool Device::supportsFamily(GPUFamily family) {
  if (is_nil(this)) {
    return false;
  }
  const auto is_within = [&](NS::Integer first, NS::Integer last) {
    return family >= first && family <= last;
  };
  const anymetal::PosedChip& chip = impl(this).chip;
  return is_within(GPUFamilyApple1, GPUFamilyApple1 + chip.apple_family - 1) ||
         is_within(GPUFamilyMac1, GPUFamilyMac2) || is_within(GPUFamilyCommon1, GPUFamilyCommon3) ||
         is_within(GPUFamilyMetal3, chip.has_metal4() ? GPUFamilyMetal4 : GPUFamilyMetal3);
}

bool Device::supportsFeatureSet(FeatureSet set) {
  return !is_nil(this) && set >= FeatureSet_macOS_GPUFamily1_v1 &&
         set <= FeatureSet_macOS_GPUFamily2_v1;
}

// Every chip that we pose as has it, and programs refuse to run without. Shared storage and buffers
// without a copy are coherent on a discrete GPU too.
bool Device::hasUnifiedMemory() const { return !is_nil(this); }

Size Device::maxThreadsPerThreadgroup() const {
  const NS::UInteger most =
      is_nil(this) ? 0 : impl(this).held.info().limits.threads_per_threadgroup;
  return {most, most, most};
}

NS::UInteger Device::maxThreadgroupMemoryLength() const {
  return is_nil(this) ? 0 : impl(this).held.info().limits.threadgroup_memory;
}

std::uint64_t Device::recommendedMaxWorkingSetSize() const {
  return is_nil(this) ? 0 : impl(this).held.memory_usage().working_set;
}

NS::UInteger Device::currentAllocatedSize() const {
  return is_nil(this) ? 0 : impl(this).allocated.load();
}

CommandQueue* Device::newCommandQueue(NS::UInteger maxCommandBufferCount) {
  return validated(this, [&] { return make<CommandQueue>(this, this, maxCommandBufferCount); });
}

CommandQueue* Device::newCommandQueue(const CommandQueueDescriptor* descriptor) {
  CommandQueue* queue = newCommandQueue(descriptor->maxCommandBufferCount());
  if (queue != nullptr) {
    impl(queue).log_state = keep(descriptor->logState());
  }
  return queue;
}

Fence* Device::newFence() {
  return is_nil(this) ? nullptr : make<Fence>(this, impl(this).held.fence());
}

}  // namespace MTL
