// Residency sets. All our memory is resident, so they matter only to what `sanitize` reports.
#include "residency.h"

#include <mutex>
#include <unordered_map>

#include "textures/texture.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::ResidencySet> final : MTL::ResidencySet {
  ~Impl() override { endResidency(); }

  std::mutex mutex;
  std::unordered_map<const MTL::Allocation*, NS::SharedPtr<MTL::Allocation>> members;
  std::vector<Buffer> committed;  ///< The members' memory at the last commit, on `sanitize`.
};

Buffer bytes_in(const MTL::Allocation* allocation) {
  if (const auto* heap = dynamic_cast<const MTL::Heap*>(allocation)) {
    return impl(heap).held.buffer_at(0, heap->size());
  }
  const auto* resource = dynamic_cast<const MTL::Resource*>(allocation);
  if (const Impl<MTL::Texture>* texture = as_texture(resource)) {
    return memory_of(texture->held);
  }
  const Impl<MTL::Buffer>* buffer = as_buffer(resource);
  return buffer != nullptr ? buffer->held : Buffer();
}

void declare(const Buffer& memory, const MTL::Allocation* allocation) {
  declare_resource(memory, allocation->hazardTrackingMode() == MTL::HazardTrackingModeUntracked
                               ? Tracking::Untracked
                               : Tracking::Tracked);
}

// The runtime has one name for a whole heap.
void expose(const MTL::Resource* resource) {
  if (impl(resource->device()).is_validating) {
    expose_address(bytes_in(resource), resource->heap() != nullptr
                                           ? "a part of " + name_of(resource->heap())
                                           : name_of(resource));
  }
}

void attach(const MTL::Device* device, std::string_view owner, ResidencySets& list,
            std::span<const MTL::ResidencySet* const> sets) {
  constexpr std::size_t kMostSets = 32;
  for (const MTL::ResidencySet* set : sets) {
    if (!is_nil(set) &&
        std::ranges::count(list, set, &NS::SharedPtr<MTL::ResidencySet>::get) == 0) {
      list.push_back(keep(set));
    }
  }
  if (list.size() > kMostSets) {
    report_misuse(impl(device).held,
                  fmt::format("{} is given more than the limit of {} residency sets; merge some",
                              owner, kMostSets));
  }
}

// Hosts rely on a request alone, which keeps memory resident on a Mac until it is ended.
void make_sets_resident(const MTL::Device* device, const ResidencySets& sets,
                        const CommandBuffer& commands) {
  const auto add = [&](const MTL::ResidencySet* set) {
    const std::scoped_lock lock(impl(set).mutex);
    for (const Buffer& memory : impl(set).committed) {
      make_resident(commands, memory);
    }
  };
  for (const auto& set : sets) {
    add(set.get());
  }
  const std::scoped_lock lock(impl(device).mutex);
  std::ranges::for_each(impl(device).requested_sets, add);
}

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

ResidencySet* Device::newResidencySet(const ResidencySetDescriptor* descriptor, NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, [&] {
    ResidencySet* set = make<ResidencySet>(this);
    set->setLabel(descriptor->label());
    return set;
  });
}

void ResidencySet::addAllocations(const Allocation* const allocations[], NS::UInteger count) {
  if (is_nil(this)) {
    return;
  }
  for (const Allocation* allocation : std::span(allocations, count)) {
    if (is_nil(allocation)) {
      report_misuse(impl(device()).held, "a residency set is given null to add");
      continue;
    }
    if (allocation->storageMode() == StorageModeMemoryless) {
      report_misuse(impl(device()).held,
                    fmt::format("{} is memoryless, and a residency set takes no such resource",
                                name_of(allocation)));
    }
    const std::scoped_lock lock(impl(this).mutex);
    impl(this).members.emplace(allocation, keep(allocation));
  }
}

void ResidencySet::removeAllocations(const Allocation* const allocations[], NS::UInteger count) {
  if (is_nil(this)) {
    return;
  }
  const std::scoped_lock lock(impl(this).mutex);
  for (const Allocation* allocation : std::span(allocations, count)) {
    impl(this).members.erase(allocation);
  }
}

void ResidencySet::removeAllAllocations() {
  if (is_nil(this)) {
    return;
  }
  const std::scoped_lock lock(impl(this).mutex);
  impl(this).members.clear();
}

bool ResidencySet::containsAllocation(const Allocation* allocation) {
  if (is_nil(this)) {
    return false;
  }
  const std::scoped_lock lock(impl(this).mutex);
  return impl(this).members.contains(allocation);
}

NS::UInteger ResidencySet::allocationCount() const {
  if (is_nil(this)) {
    return 0;
  }
  const std::scoped_lock lock(impl(this).mutex);
  return impl(this).members.size();
}

NS::Array* ResidencySet::allAllocations() const {
  if (is_nil(this)) {
    return nullptr;
  }
  const std::scoped_lock lock(impl(this).mutex);
  std::vector<NS::SharedPtr<Allocation>> all;
  all.reserve(impl(this).members.size());
  for (const auto& [address, allocation] : impl(this).members) {
    all.push_back(allocation);
  }
  return pooled(array_of(all));
}

std::uint64_t ResidencySet::allocatedSize() const {
  if (is_nil(this)) {
    return 0;
  }
  const std::scoped_lock lock(impl(this).mutex);
  std::uint64_t total = 0;
  for (const auto& [address, allocation] : impl(this).members) {
    total += allocation->allocatedSize();
  }
  return total;
}

void ResidencySet::commit() {
  if (is_nil(this) || !impl(device()).held.info().finds_hazards) {
    return;
  }
  std::vector<anymetal::Buffer> memory;
  const std::scoped_lock lock(impl(this).mutex);
  for (const auto& [address, allocation] : impl(this).members) {
    memory.push_back(bytes_in(address));
  }
  impl(this).committed.swap(memory);
}

void ResidencySet::requestResidency() {
  if (!is_nil(this)) {
    const std::scoped_lock lock(impl(device()).mutex);
    impl(device()).requested_sets.insert(this);
  }
}

void ResidencySet::endResidency() {
  if (!is_nil(this)) {
    const std::scoped_lock lock(impl(device()).mutex);
    impl(device()).requested_sets.erase(this);
  }
}

}  // namespace MTL
