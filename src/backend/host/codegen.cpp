#include "backend/host/codegen.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <cstdlib>
#include <mutex>

#include "backend/host/exact_floats.h"
#include "support/fail.h"
#include "support/files/dump.h"
#include "support/pass_times.h"

namespace anymetal::backend::host {
namespace {

std::string host_features() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  }
  std::ranges::sort(features);
  return llvm::join(features, ",");
}

const llvm::Target& find_target(const llvm::Triple& triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
  });
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr) {
    fail("this build cannot generate code for {}: {}", triple.str(), problem);
  }
  return *target;
}

std::string run_code_generator(llvm::TargetMachine& machine, llvm::Module& module,
                               llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  // The pass manager comes to own both.
  llvm::TargetPassConfig* config = machine.createPassConfig(passes);
  auto* info = new llvm::MachineModuleInfoWrapperPass(&machine);
  config->setDisableVerify(true);
  // It takes time quadratic in the length of a block, to do what the processor does anyway.
  config->disablePass(&llvm::PostRASchedulerID);
  passes.add(config);
  passes.add(info);
  ensure(!config->addISelPasses(), "no instruction selector for the host");
  config->addMachinePasses();
  config->setInitialized();
  ensure(!machine.addAsmPrinter(passes, stream, nullptr, type, info->getMMI().getContext()),
         "no code emitter for the host");
  passes.add(llvm::createFreeMachineFunctionPass());
  passes.run(module);
  return std::string(bytes);
}

}  // namespace

Processor Processor::current() {
  static const Processor host{.triple = llvm::sys::getProcessTriple(),
                              .name = llvm::sys::getHostCPUName().str(),
                              .features = host_features()};
  const char* chosen = std::getenv("ANYMETAL_CPU");
  if (chosen == nullptr || *chosen == '\0') {
    return host;
  }
  const llvm::Triple triple(host.triple);
  const std::unique_ptr<llvm::MCSubtargetInfo> known(
      find_target(triple).createMCSubtargetInfo(triple, "", ""));
  if (!known->isCPUStringValid(chosen)) {
    fail("ANYMETAL_CPU is '{}', which LLVM does not know as a processor; this machine is '{}'",
         chosen, host.name);
  }
  return {.triple = host.triple, .name = chosen};
}

std::string Processor::key() const { return fmt::format("{} {} {}", triple, name, features); }

CodeGenerator::CodeGenerator(Processor processor, llvm::CodeGenOptLevel level)
    : processor_(std::move(processor)) {
  const llvm::Triple triple(processor_.triple);
  // Their conversion to bfloat flushes subnormals, and LLVM uses it even to copy one.
  processor_.features += processor_.features.empty() ? "" : ",";
  processor_.features += triple.isX86() ? "-avx512bf16,-avxneconvert" : "-bf16";
  llvm::TargetOptions options;
  options.TrapUnreachable = true;
  // The linker gives Mach-O's calls no stubs, and they reach only 128 MB. This model's go through a
  // table of addresses.
  const auto model = triple.isAArch64() && triple.isOSBinFormatMachO()
                         ? std::optional(llvm::CodeModel::Large)
                         : std::nullopt;
  machine_.reset(find_target(triple).createTargetMachine(
      triple, processor_.name, processor_.features, options, llvm::Reloc::PIC_, model, level));
}

bool CodeGenerator::has(llvm::StringRef feature) const {
  const llvm::MCSubtargetInfo& subtarget = *machine_->getMCSubtargetInfo();
  return llvm::any_of(subtarget.getAllProcessorFeatures(), [&](const auto& known) {
    return feature.drop_front() == known.Key && subtarget.hasFeature(known.Value);
  });
}

void CodeGenerator::retarget(llvm::Module& module) const {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) {
      continue;
    }
    function.setCallingConv(llvm::CallingConv::C);
    function.setDoesNotThrow();
    function.addFnAttr("target-cpu", processor_.name);
    function.addFnAttr("target-features", processor_.features);
    function.addFnAttr("prefer-vector-width", "512");
    function.removeFnAttr("min-legal-vector-width");
    function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    // LLVM decides this before it knows of spills, and vectors then straddle cache lines.
    function.addFnAttr("stackrealign");
    // A large frame must hit the stack's guard page, not step over it.
    function.addFnAttr("probe-stack", "inline-asm");
  }
}

std::string CodeGenerator::emit(llvm::Module& module, std::string_view dump_name) const {
  keep_floats_exact(module);
  if (dumping()) {
    dump(dump_name, "s",
         run_code_generator(*machine_, *llvm::CloneModule(module),
                            llvm::CodeGenFileType::AssemblyFile));
  }
  std::string object;
  time_pass("generate-code", [&] {
    object = run_code_generator(*machine_, module, llvm::CodeGenFileType::ObjectFile);
  });
  return object;
}

}  // namespace anymetal::backend::host
