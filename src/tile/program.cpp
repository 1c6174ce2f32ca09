#include "anymetal/tile/program.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/fail.h"
#include "support/files/dump.h"
#include "tile/passes/lower.h"
#include "tile/program_state.h"

namespace anymetal::tile {
namespace {

// In a new folder that only this user can read.
std::string save(const std::string& name, const std::string& source) {
  std::error_code ignored;
  std::string folder = std::filesystem::temp_directory_path(ignored) / "anymetal-XXXXXX";
  if (mkdtemp(folder.data()) != nullptr) {
    const std::string path = fmt::format("{}/{}.metal", folder, name);
    if (std::ofstream(path) << source << std::flush) {
      return "it is saved as " + path;
    }
  }
  return "it could not be saved in " + folder;
}

}  // namespace

Program::State::State(ir::Kernel recorded) : kernel(std::move(recorded)) {
  ir::lower(kernel);
  msl = ir::emit(kernel);
  dump(kernel.name, "metal", msl.source);
  kernel.body.clear();
  kernel.options.std = msl.standard;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const ir::BufferPtr& tensor = kernel.parameters[i].buffer;
    if (!kernel.packs_sizes || kernel.parameters[i].multiple_of == 0) {
      (tensor && tensor->writable ? outputs : inputs).push_back(msl.parameters[i]);
    }
  }
  if (!msl.packed_sizes.empty()) {
    inputs.push_back(msl.packed_sizes);
  }
}

Program::Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const std::string& Program::name() const { return state_->kernel.name; }
const std::string& Program::source() const { return state_->msl.source; }
const std::string& Program::standard() const { return state_->msl.standard; }
const CompileOptions& Program::options() const { return state_->kernel.options; }
const std::vector<std::string>& Program::parameters() const { return state_->msl.parameters; }
const std::string& Program::packed_sizes() const { return state_->msl.packed_sizes; }
const std::string& Program::header() const { return state_->msl.header; }
const std::string& Program::body() const { return state_->msl.body; }
const std::vector<std::string>& Program::inputs() const { return state_->inputs; }
const std::vector<std::string>& Program::outputs() const { return state_->outputs; }
std::size_t Program::threadgroup_memory() const { return state_->kernel.threadgroup_memory; }

Size Program::threadgroup() const { return state_->kernel.threadgroup; }

Kernel Program::kernel(const Device& device) const {
  const std::scoped_lock lock(state_->mutex);
  Kernel& compiled = state_->compiled;
  if (!compiled || compiled.device() != device) {
    try {
      compiled = device.compile(state_->msl.located, options(), name() + ".metal").kernel(name());
    } catch (const CompileError& error) {
      throw CompileError(fmt::format("the MSL of kernel '{}' does not compile; {}\n{}", name(),
                                     save(name(), source()), error.what()),
                         error.findings());
    }
  }
  return compiled;
}

}  // namespace anymetal::tile
