#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "render/drivers.h"
#include "runtime/programs/kernel.h"

namespace anymetal::runtime {

/// For each parameter of a stage function; see `ir::KnownResources`.
using Known = std::vector<std::optional<std::uint64_t>>;

/// A kernel that holds none of the user's code. The device keeps it under the key.
std::shared_ptr<KernelState> plain_driver(const Device& device, const std::string& key,
                                          const std::function<render::Driver()>& driver);

/// The driver with the function in it, and under its name. There may be no function.
std::shared_ptr<KernelState> linked_driver(const Device& device, render::Driver driver,
                                           const Kernel& function, const Known& known);

}  // namespace anymetal::runtime
