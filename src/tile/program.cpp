#include "anymetal/tile/program.h"

#include "support/files/dump.h"
#include "tile/passes/lower.h"
#include "tile/program_state.h"

namespace anymetal::tile {

Program::State::State(ir::Kernel recorded) : kernel(std::move(recorded)) {
  ir::lower(kernel);
  msl = ir::emit(kernel);
  dump(kernel.name, "metal", msl.source);
  kernel.body.clear();
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const ir::BufferPtr& tensor = kernel.parameters[i].buffer;
    (tensor && tensor->writable ? outputs : inputs).push_back(msl.parameters[i]);
  }
}

Program::Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const std::string& Program::name() const { return state_->kernel.name; }
const std::string& Program::source() const { return state_->msl.source; }
const std::string& Program::standard() const { return state_->msl.standard; }
const std::string& Program::header() const { return state_->msl.header; }
const std::string& Program::body() const { return state_->msl.body; }
const std::vector<std::string>& Program::inputs() const { return state_->inputs; }
const std::vector<std::string>& Program::outputs() const { return state_->outputs; }
std::size_t Program::threadgroup_memory() const { return state_->kernel.threadgroup_memory; }

Size Program::threadgroup() const { return {static_cast<std::uint64_t>(state_->kernel.threads)}; }

Kernel Program::kernel(const Device& device) const {
  const std::scoped_lock lock(state_->mutex);
  Kernel& compiled = state_->compiled;
  if (!compiled || compiled.device() != device) {
    compiled = device.compile(source(), {.std = standard()}).kernel(name());
  }
  return compiled;
}

}  // namespace anymetal::tile
