#include "backend/sanitize/device/launch.h"

#include "backend/host/machine.h"

namespace anymetal::backend::sanitize {

SanitizePipeline::SanitizePipeline(const Program& program, std::string_view bytes)
    : signature(program.kernel.signature),
      source(program.source),
      plan(deserialize(bytes)),
      code(host::Machine::of("sanitize").load(std::span(&plan.object, 1), {})),
      step(reinterpret_cast<Step>(code->find(kStepName))) {}

}  // namespace anymetal::backend::sanitize
