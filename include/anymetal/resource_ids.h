#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/device.h"
#include "anymetal/export.h"

/// \file
/// A sampler belongs to no device, but a device that passes it on to Metal has an id of its own for
/// it. These give what is right on every device.

namespace anymetal {

/// What stands for it in an argument buffer there. Throws BindingError or LimitError.
ANYMETAL_API std::uint64_t id_on(const Device& device, const Sampler& sampler);

/// The value in the memory layout of the type, for an argument buffer on that device.
ANYMETAL_API std::vector<std::byte> pack(const Device& device, const Value& value,
                                         const Type& type);

}  // namespace anymetal
