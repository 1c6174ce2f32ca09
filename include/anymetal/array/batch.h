#pragma once

#include <functional>

#include "anymetal/device.h"

/// \file
/// Operations on arrays go into their device's current batch: one command buffer on the device's
/// own queue. It is submitted when it has grown large, and when the host needs a result.

namespace anymetal {

/// Encodes a kernel into its device's batch. Give it arrays as `x.input()` and `y.output()`.
ANYMETAL_API void dispatch(const Kernel& kernel, const Launch& launch, Arguments arguments);

/// Lets `commands` encode anything else into the batch. It must not use arrays, or commit.
ANYMETAL_API void encode(const Device& device, const std::function<void(CommandBuffer&)>& commands);

/// Commits the batch without waiting. Arrays that are still pending stay so; see `Array::eval`.
ANYMETAL_API void submit(const Device& device);

/// Commits the batch and waits for all batches. Throws what the first of them failed with; else
/// reports their time and warnings since the last call.
ANYMETAL_API Report synchronize(const Device& device);

/// While one lives, the batch is not submitted for its size, so a whole step of work becomes one
/// command buffer. The last one to end submits it.
class ANYMETAL_API Batch {
 public:
  explicit Batch(Device device);
  ~Batch();
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

 private:
  Device device_;
};

}  // namespace anymetal
