#include "runtime/programs/trial_driver.h"

#include <bit>

#include "ir/stage.h"

namespace anymetal::runtime {
namespace {

constexpr const char* kSource = R"(
kernel void trial(constant ulong* bindings, constant __am::TileLayout* layout, device uint* words,
                  threadgroup uchar* memory, uint i [[thread_position_in_grid]]) {
  device uint* own = words + i * (INPUTS + OUTPUTS);
  uint inputs[INPUTS], outputs[OUTPUTS] = {};
  for (uint k = 0; k < INPUTS; ++k) inputs[k] = own[k];
  __am::StageContext context = {layout, words, inputs[INPUTS - 1] != 0};
  __am_stage(&context, bindings, inputs, outputs, memory);
  outputs[OUTPUTS - 1] = context.is_live;
  for (uint k = 0; k < OUTPUTS; ++k) own[INPUTS + k] = outputs[k];
})";

// With one for `is_live`, and rounded up so that few drivers serve all functions.
std::string words_for(const std::vector<StageVariable>& variables) {
  unsigned words = 1;
  for (const StageVariable& variable : variables) {
    words += ir::words_of(variable);
  }
  return std::to_string(std::bit_ceil(words));
}

}  // namespace

Specialization in_trial_driver(const Specialization& function) {
  const ir::Kernel& code = function.program.kernel;
  Module module({"trial.metal", kSource},
                {.defines = {{"INPUTS", words_for(code.signature.inputs)},
                             {"OUTPUTS", words_for(code.signature.outputs)}}});
  Specialization driver = module.specialize("trial", {}, frontend::MissingConstants::Undefined, {});
  driver.program.kernel = ir::link_stage(driver.program.kernel, code);
  driver.program.kernel.signature.name = code.signature.name;
  driver.key = hash_parts({driver.key.bytes(), function.key.bytes()});
  return driver;
}

}  // namespace anymetal::runtime
