#pragma once

#include "runtime/device.h"
#include "support/fail.h"

namespace anymetal::runtime {

/// Throws BindingError unless the device of `what`, such as "buffer", is the command buffer's.
inline void check_device(const Submission& submission, const DeviceState& device,
                         std::string_view what) {
  if (&device != &submission.queue->device) {
    fail<BindingError>("the {} belongs to another device ('{}') than the queue ('{}')", what,
                       device.info.name, submission.queue->device.info.name);
  }
}

}  // namespace anymetal::runtime
