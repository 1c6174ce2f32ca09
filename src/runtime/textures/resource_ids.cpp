#include "anymetal/resource_ids.h"

#include "runtime/access.h"
#include "runtime/programs/packing.h"
#include "runtime/textures/native.h"

namespace anymetal {

std::uint64_t runtime::id_on(const DeviceState& device, const Sampler& sampler) {
  backend::Graphics* graphics = graphics_of(device);
  return graphics != nullptr ? graphics->sampler_id(sampler) : sampler.id();
}

std::uint64_t id_on(const Device& device, const Sampler& sampler) {
  return runtime::id_on(runtime::state_of(device), sampler);
}

std::vector<std::byte> pack(const Device& device, const Value& value, const Type& type) {
  std::vector<std::byte> bytes(type.size);
  runtime::pack(value, type, {.what = "value", .name = type.name}, bytes,
                {.device = &runtime::state_of(device)});
  return bytes;
}

}  // namespace anymetal
