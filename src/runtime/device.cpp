#include "runtime/device.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>

#include "anymetal/device_index.h"
#include "backend/numbering.h"
#include "runtime/access.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/observing/trace.h"
#include "runtime/submission/event.h"
#include "support/build_id.h"
#include "support/process/mutex.h"

namespace anymetal {
namespace runtime {
namespace {

DeviceInfo with_limits(DeviceInfo info, bool native) {
  if (!native) {
    const Limits apple;
    Limits& own = info.limits;
    own = {std::min(own.threads_per_threadgroup, apple.threads_per_threadgroup),
           std::min(own.threadgroup_memory, apple.threadgroup_memory),
           std::min(own.buffers, apple.buffers), std::min(own.inline_bytes, apple.inline_bytes)};
  }
  return info;
}

std::string why_unavailable(const backend::Backend& kind) {
  return kind.unavailable != nullptr ? kind.unavailable() : std::string();
}

const backend::Backend& usable_backend(std::string_view name) {
  if (!name.empty()) {
    const backend::Backend& kind = backend::named(name);
    if (const std::string reason = why_unavailable(kind); !reason.empty()) {
      fail("device '{}' is not available: {}", name, reason);
    }
    return kind;
  }
  for (const backend::Backend& kind : backend::backends()) {
    if (why_unavailable(kind).empty()) {
      return kind;
    }
  }
  fail("no device is available here; `anymetal devices` says why");
}

/// `$ANYMETAL_DEVICE` stands for an empty name, and gives its number to a bare one of its kind.
backend::DeviceName full_name(std::string_view name) {
  const char* const variable = std::getenv("ANYMETAL_DEVICE");
  const std::string_view usual = variable != nullptr ? variable : "";
  const bool is_usual = name.empty() || name == usual.substr(0, usual.find(':'));
  return backend::DeviceName::parse(is_usual ? usual : name);
}

auto key_of(const std::string& name, const DeviceOptions& options) {
  // Binding every field stops this from compiling when an option is added but not listed.
  const auto& [native_limits, threads, time_limit, sanitize] = options;
  const auto& [simd_width, schedule_seed, report_non_finite, cpu_tilings] = sanitize;
  return std::tuple(name, native_limits, threads, time_limit, simd_width, schedule_seed,
                    report_non_finite, cpu_tilings);
}

/// A device with the default options stays open for good, since opening one is slow.
struct OpenDevices {
  // Recursive, since `apple` opens another device when it is tested on our own metal-cpp.
  LongMutex mutex;
  std::map<decltype(key_of({}, {})), std::weak_ptr<DeviceState>> all;
  std::vector<Device> kept;
};

Queue handle_of(const Device& device, QueueState& queue) {
  return Access::make<Queue>(std::shared_ptr<QueueState>(Access::shared(device), &queue));
}

Buffer try_wrap(const Device& device, void* data, std::size_t length, std::shared_ptr<void> owner) {
  state_of(device).check_not_lost();
  std::unique_ptr<backend::Memory> memory = state_of(device).backend->wrap(data, length);
  if (memory == nullptr) {
    return {};
  }
  return Access::make_buffer(
      std::make_shared<Allocation>(Access::shared(device), std::move(memory), std::move(owner)),
      length);
}

}  // namespace

DeviceState::DeviceState(std::unique_ptr<backend::Device> device, bool native_limits)
    : backend(std::move(device)),
      info(with_limits(backend->info(), native_limits)),
      finds_hazards(info.finds_hazards),
      pool(*backend, info, !finds_hazards),
      queue(*this, {}),
      transfers(*this, {}) {}

void DeviceState::check_not_lost() const {
  if (is_lost_to_fork()) {
    fail(
        "device '{}' was opened before this process was forked, and cannot be used in the child; "
        "start the child with spawn, or give it copies on the host",
        info.name);
  }
}

Device adopt(std::unique_ptr<backend::Device> device, bool native_limits) {
  return Access::make<Device>(std::make_shared<DeviceState>(std::move(device), native_limits));
}

Queue transfer_queue(const Device& device) { return handle_of(device, state_of(device).transfers); }

Buffer wrap_unified(const Device& device, std::span<std::byte> memory) {
  // CUDA's driver would have to pin the memory first, which costs more than a copy.
  const bool is_cheap = device.info().unified_memory && device.info().addresses != Addresses::Cuda;
  return is_cheap ? try_wrap(device, memory.data(), memory.size(), nullptr) : Buffer();
}

}  // namespace runtime

using runtime::Access;
using runtime::state_of;

std::string_view version() { return release(); }

std::vector<DeviceKind> device_kinds() {
  std::vector<DeviceKind> kinds;
  for (const backend::Backend& kind : backend::backends()) {
    kinds.push_back({kind.name, runtime::why_unavailable(kind)});
  }
  return kinds;
}

std::vector<std::string> devices() {
  std::vector<std::string> names;
  for (DeviceKind& kind : device_kinds()) {
    if (kind.unavailable.empty()) {
      names.push_back(std::move(kind.name));
    }
  }
  return names;
}

Device Device::open(std::string_view name, const DeviceOptions& requested) {
  runtime::trace::begin();
  DeviceOptions options = requested;
  runtime::sanitizer_session::redirect(name, options);
  if (!(options.time_limit >= 0)) {
    fail("the time limit is {} seconds; it must be positive, or 0 for none", options.time_limit);
  }
  const backend::DeviceName wanted = runtime::full_name(name);
  const backend::Backend& kind = runtime::usable_backend(wanted.kind);
  backend::choose({kind.name, wanted.index});
  const auto key = runtime::key_of(kind.name, options);
  const bool is_default = runtime::key_of({}, requested) == runtime::key_of({}, {});
  static auto& open_devices = *new runtime::OpenDevices;
  const std::lock_guard lock(open_devices.mutex);
  std::erase_if(open_devices.all, [](const auto& entry) {
    const auto state = entry.second.lock();
    return state == nullptr || state->is_lost_to_fork();
  });
  auto state = open_devices.all[key].lock();
  Device device = state != nullptr ? Access::make<Device>(std::move(state))
                                   : runtime::adopt(kind.open(options), options.native_limits);
  open_devices.all[key] = Access::shared(device);
  if (is_default && std::ranges::count(open_devices.kept, device) == 0) {
    open_devices.kept.push_back(device);
  }
  return device;
}

int index_of(const Device& device) { return backend::choose({.kind = device.name()}); }

const DeviceInfo& Device::info() const { return state_of(*this).info; }

Buffer Device::uninitialized_buffer(std::size_t length, Storage storage) const {
  state_of(*this).check_not_lost();
  return Access::make_buffer(
      std::make_shared<runtime::Allocation>(Access::shared(*this), length, storage), length);
}

Buffer Device::buffer(std::size_t length, Storage storage) const {
  Buffer result = uninitialized_buffer(length, storage);
  if (storage == Storage::Private) {
    CommandBuffer commands = runtime::transfer_queue(*this).commands();
    runtime::run_now(commands.fill(result, 0));
    return result;
  }
  state_of(result).memory()->clear(length);
  if (storage == Storage::Managed) {
    result.did_modify();
  }
  return result;
}

Buffer Device::buffer(const HostArray& array, Storage storage) const {
  // The buffer would have no element type, and a kernel would read it as floats without a word.
  if (array.foreign_type == "float64" || array.foreign_type == "complex128") {
    fail<BindingError>("Metal has no {}: convert the array to 32-bit floats, or pass its bytes",
                       array.foreign_type);
  }
  const Buffer result = uninitialized_buffer(array.length, storage);
  runtime::upload(runtime::transfer_queue(*this),
                  {static_cast<const std::byte*>(array.data), array.length}, result);
  return result.as(array.type);
}

Buffer Device::wrap(void* data, std::size_t length, std::shared_ptr<void> owner) const {
  if (length == 0) {
    return uninitialized_buffer(0);
  }
  Buffer result =
      data != nullptr ? runtime::try_wrap(*this, data, length, std::move(owner)) : Buffer();
  if (!result) {
    fail(
        "device '{}' cannot reach the {} bytes at {} without a copy; make a buffer of them instead",
        name(), length, data);
  }
  return result;
}

void Device::wait_for_other_libraries() const {
  state_of(*this).backend->wait_for_other_libraries();
}

Heap Device::heap(std::size_t size, Storage storage) const {
  return Access::make<Heap>(
      std::make_shared<runtime::HeapState>(Access::shared(*this), size, storage));
}

MemoryUsage Device::memory_usage() const { return state_of(*this).pool.usage(); }

void Device::set_pool_limit(std::size_t bytes) const { state_of(*this).pool.set_limit(bytes); }

Queue Device::queue() const { return runtime::handle_of(*this, state_of(*this).queue); }

Queue Device::new_queue(const QueueOptions& options) const {
  if (options.max_in_flight == 0) {
    fail<LimitError>("a queue needs room for at least one command buffer; max_in_flight is 0");
  }
  if (runtime::trace::is_on()) {
    runtime::trace::made_queue(name());
  }
  return Access::make<Queue>(
      std::make_shared<runtime::QueueState>(state_of(*this), options, Access::shared(*this)));
}

Fence Device::fence() const { return Access::make<Fence>(std::make_shared<runtime::FenceState>()); }

Event Device::event() const { return Access::make<Event>(std::make_shared<runtime::EventState>()); }

}  // namespace anymetal
