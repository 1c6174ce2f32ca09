#include "backend/cpu/compiler.h"

#include "backend/cpu/code.h"
#include "backend/cpu/lowering.h"
#include "backend/cpu/passes/halved_sums.h"
#include "backend/cpu/passes/memory/clamp_stores.h"
#include "backend/cpu/passes/memory/confine_stores.h"
#include "backend/cpu/passes/memory/opaque_clamps.h"
#include "backend/cpu/passes/wide_products.h"
#include "backend/host/partition.h"
#include "support/pass_times.h"
#include "support/process/parallel.h"

namespace anymetal::backend::cpu {
namespace {

constexpr std::string_view kTidyVectors =
    "function(mem2reg,simplifycfg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm<allowspeculation>),early-cse,adce),globaldce";

Target vector_unit_of(const host::CodeGenerator& generator) {
  if (generator.machine().getTargetTriple().isAArch64()) {
    return {.registers = 32};
  }
  if (generator.has("+avx512bw") && generator.has("+avx512vl")) {
    return {.register_bytes = 64,
            .registers = 32,
            .masked_size = 1,
            .has_avx2 = true,
            .has_avx512 = true,
            .has_fast_gather = generator.has("+fast-gather")};
  }
  return generator.has("+avx2") ? Target{.register_bytes = 32, .masked_size = 4, .has_avx2 = true}
                                : Target{};
}

Target target_of(const host::CodeGenerator& generator) {
  Target target = vector_unit_of(generator);
  target.follows_sweeps = generator.machine().getTargetCPU().starts_with("znver");
  return target;
}

Lowering::Options options_for(Variant variant, const host::Processor& processor) {
  const Specialization known = Specialization::decode(variant);
  return {.known = known,
          .target = target_of({processor, llvm::CodeGenOptLevel::Default}),
          .allows_wrap = known.buffer_bits != 0};
}

std::string generate(llvm::Module& module, std::string_view name, bool may_meet_lent_memory,
                     const host::Processor& processor) {
  const host::CodeGenerator generator(processor, llvm::CodeGenOptLevel::Default);
  time_pass("tidy-vectors", [&] {
    generator.retarget(module);
    if (target_of(generator).has_avx2) {
      split_wide_products(module);
    }
    ir::run_llvm(module, kTidyVectors, {.target = &generator.machine()});
    if (!target_of(generator).has_avx512) {
      halve_sums(module);
    }
  });
  time_pass("confine-stores", [&] {
    clamp_stores(module, ir::kThreadgroupSpace);
    may_meet_lent_memory ? confine_stores(module) : clamp_stores(module, ir::kDeviceSpace);
  });
  time_pass("opaque-clamps", [&] { make_clamps_opaque(module); });
  ir::dump(module, name, "final");
  return generator.emit(module, name);
}

/// Code that would rely on smaller buffers than the variant promises is lowered again, exactly.
Code compile_entry(std::unique_ptr<Lowering> lowering, const Program& program,
                   Lowering::Options options, const host::Processor& processor) {
  lowering->finish();
  if (lowering->needs().reach < options.known.buffer_bits) {
    options.allows_wrap = false;
    lowering = std::make_unique<Lowering>(program, options);
    lowering->finish();
  }
  const bool may_meet_lent_memory =
      !options.known.own_buffers || lowering->needs().follows_addresses != 0;
  return {lowering->needs(),
          host::generate_in_parts(lowering->entry(), lowering->name(),
                                  [&](llvm::Module& part, std::string_view name) {
                                    return generate(part, name, may_meet_lent_memory, processor);
                                  })};
}

}  // namespace

std::string CpuCompiler::target() const { return processor_.key(); }

Variant CpuCompiler::variant_for(const Grid& grid) const {
  return Specialization::of(grid).encode();
}

Variant CpuCompiler::variant_for_arguments(const Signature& signature,
                                           std::span<const Argument> arguments) const {
  return Specialization::of(signature, arguments).encode();
}

std::string CpuCompiler::compile(const Program& program, Variant variant) const {
  const Lowering::Options options = options_for(variant, processor_);
  auto first = std::make_unique<Lowering>(program, options);
  first->prepare();
  if (!first->needs_edge_entry()) {
    return compile_entry(std::move(first), program, options, processor_).to_bytes();
  }
  std::array entries = {options, options};
  entries[0].part = Lowering::Part::Interior;
  entries[1].part = Lowering::Part::Edge;
  std::array<Code, 2> codes;
  in_parallel(entries.size(), [&](std::size_t index) {
    codes[index] = compile_entry(std::make_unique<Lowering>(program, entries[index]), program,
                                 entries[index], processor_);
  });
  codes[0].append(codes[1]);
  return codes[0].to_bytes();
}

std::shared_ptr<ir::Compilation> CpuCompiler::begin(const Program& program, Variant variant) const {
  return std::make_shared<Lowering>(program, options_for(variant, processor_));
}

}  // namespace anymetal::backend::cpu
