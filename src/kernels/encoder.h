#pragma once

#include <cstddef>
#include <functional>

#include "anymetal/device.h"
#include "kernels/cache.h"

namespace anymetal::kernels {

/// Where an operation is encoded. The commands must be serial. `allocate` gives uninitialised
/// memory and may submit what there is, so an operation asks for the commands at each dispatch.
struct Encoder {
  const DeviceInfo& device;
  Cache& kernels;
  std::function<Buffer(std::size_t bytes)> allocate;
  std::function<CommandBuffer&()> commands;
};

}  // namespace anymetal::kernels
