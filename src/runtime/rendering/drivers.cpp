#include "runtime/rendering/drivers.h"

#include <algorithm>
#include <mutex>

#include "ir/stage.h"
#include "runtime/access.h"
#include "runtime/attachments.h"
#include "runtime/programs/compile_apart.h"
#include "runtime/programs/wire.h"

namespace anymetal::runtime {
namespace {

struct PlainDrivers : Attachment {
  using Attachment::Attachment;

  Mutex mutex;
  std::map<std::string, std::shared_ptr<KernelState>> kernels;
};

Specialization compile(const render::Driver& driver) {
  const Program program = Program::compile(
      driver.source,
      {.std = "metal4.0", .math_mode = MathMode::Safe, .math_functions = MathFunctions::Precise},
      "render.metal");
  Specialization compiled =
      state_of(program)
          .module_of(driver.kernel)
          .specialize(driver.kernel, {}, frontend::MissingConstants::Undefined, {});
  compiled.program.kernel.signature.name.insert(0, "render.");
  return compiled;
}

Specialization link(const Specialization& driver, const Specialization& function,
                    const Known& known) {
  const ir::Kernel& general = function.program.kernel;
  const bool knows_some = std::ranges::any_of(known, [](auto word) { return word.has_value(); });
  ir::Kernel linked = ir::link_stage(
      driver.program.kernel, knows_some ? ir::with_known_resources(general, known) : general);
  linked.signature.name = general.signature.name;
  return {.program = {.source = function.program.source, .kernel = std::move(linked)},
          .key = hash_parts({"stage", driver.key.bytes(), function.key.bytes(), encode(known)})};
}

}  // namespace

std::shared_ptr<KernelState> plain_driver(const Device& device, const std::string& key,
                                          const std::function<render::Driver()>& driver) {
  auto& drivers = attached<PlainDrivers>(device);
  std::unique_lock lock(drivers.mutex);
  if (const auto found = drivers.kernels.find(key); found != drivers.kernels.end()) {
    return found->second;
  }
  lock.unlock();
  std::shared_ptr<KernelState> kernel = linked_driver(device, driver(), {}, {});
  lock.lock();
  return drivers.kernels.emplace(key, std::move(kernel)).first->second;
}

std::shared_ptr<KernelState> linked_driver(const Device& device, render::Driver driver,
                                           const Kernel& function, const Known& known) {
  return std::make_shared<KernelState>(
      Access::shared(device), compile_apart([driver = std::move(driver), function, known] {
        const Busy busy;
        Specialization compiled = compile(driver);
        return function ? link(compiled, state_of(function).specialization(), known) : compiled;
      }));
}

}  // namespace anymetal::runtime
