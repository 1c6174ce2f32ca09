#include "backend/host/machine.h"

namespace anymetal::backend::host {

[[gnu::weak]] const Machine& Machine::of(std::string_view /*device*/) {
  static const auto* const native = new Machine;  // Devices may outlive static objects.
  return *native;
}

}  // namespace anymetal::backend::host
