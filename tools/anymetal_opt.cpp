// Runs passes of a device's compiler on kernels and prints the results: docs/internals/passes.md.

#include <fmt/format.h>
#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backend/backend.h"
#include "backend/sanitize/compiler.h"
#include "frontend/msl/unit.h"
#include "ir/compilation.h"
#include "ir/convergence.h"
#include "ir/intrinsics.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/pass_times.h"

namespace anymetal {
namespace {

namespace cl = llvm::cl;

cl::OptionCategory ours("Options");
cl::opt<std::string> path(cl::Positional, cl::Required, cl::desc("<.metal or .ll file>"),
                          cl::cat(ours));
cl::opt<std::string> device("device", cl::init("cpu"), cl::desc("Whose passes"), cl::cat(ours));
cl::opt<std::string> kernel_name("kernel", cl::desc("Only this one; by default each in turn"),
                                 cl::cat(ours));
cl::opt<std::string> standard("std", cl::desc("Of a .metal file"), cl::cat(ours));
cl::opt<unsigned> threads("threadgroup",
                          cl::desc("Compile for whole threadgroups of this size, and for "
                                   "buffers that are small, aligned and distinct"),
                          cl::cat(ours));
cl::opt<std::string> before("before", cl::desc("Run the pipeline up to this pass"), cl::cat(ours));
cl::opt<std::string> through("through", cl::desc("Run the pipeline up to and including this pass"),
                             cl::cat(ours));
cl::list<std::string> chosen("run", cl::CommaSeparated, cl::desc("Then run these passes"),
                             cl::cat(ours));
cl::opt<bool> non_finite("non-finite", cl::desc("Have sanitize look for NaNs and infinities"),
                         cl::cat(ours));
cl::opt<bool> depths("loops", cl::desc("Note how many loops each instruction is in"),
                     cl::cat(ours));
cl::opt<bool> lists("list", cl::desc("Print the pipeline instead"), cl::cat(ours));
cl::opt<bool> times("time", cl::desc("Print each pass's time to standard error"), cl::cat(ours));

bool is_wanted(std::string_view name) { return kernel_name.empty() || kernel_name == name; }

std::vector<ir::Kernel> from_source() {
  CompileOptions options;
  if (!standard.empty()) {
    options.std = standard;
  }
  frontend::MslUnit unit({.name = path, .text = read_file(path.getValue())}, options);
  std::vector<ir::Kernel> kernels;
  for (const std::string& name : unit.kernel_names()) {
    if (is_wanted(name)) {
      kernels.push_back(unit.emit(name, {}));
    }
  }
  return kernels;
}

bool is_kernel(const llvm::Function& function) {
  return !function.isDeclaration() && function.hasExternalLinkage();
}

ir::Kernel extract(const llvm::Function& kernel) {
  const std::unique_ptr<llvm::Module> module = llvm::CloneModule(*kernel.getParent());
  llvm::Function* entry = module->getFunction(kernel.getName());
  for (llvm::Function& other : llvm::make_early_inc_range(*module)) {
    if (&other != entry && is_kernel(other) && other.use_empty()) {
      other.eraseFromParent();
    }
  }
  entry->setName(ir::kEntryName);
  Signature signature{.name = kernel.getName().str()};
  for (const llvm::Argument& argument : entry->args()) {
    if (!argument.getType()->isPointerTy()) {
      fail("@{} is a kernel, since it is not internal, and so takes only pointers", signature.name);
    }
    const auto space = static_cast<AddressSpace>(argument.getType()->getPointerAddressSpace());
    signature.parameters.push_back({.name = argument.getName().str(),
                                    .space = space,
                                    .index = argument.getArgNo(),
                                    .is_writable = space != AddressSpace::Constant});
  }
  return {signature, ir::to_bitcode(*module)};
}

/// Each function that is not internal is a kernel. Intrinsics are declared by the standard
/// library's names, such as `__am_shuffle`.
std::vector<ir::Kernel> from_assembly() {
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  const std::unique_ptr<llvm::Module> module = llvm::parseIRFile(path, problem, context);
  if (module == nullptr) {
    fail("{}:{}: {}", path.getValue(), problem.getLineNo(), problem.getMessage().str());
  }
  ir::adopt_intrinsics(*module);
  ir::verify(*module, "reading");
  std::vector<ir::Kernel> kernels;
  for (const llvm::Function& function : *module) {
    if (is_kernel(function) && is_wanted(function.getName())) {
      kernels.push_back(extract(function));
    }
  }
  return kernels;
}

class LoopDepths final : public llvm::AssemblyAnnotationWriter {
 public:
  explicit LoopDepths(llvm::Module& module) {
    for (llvm::Function& function : module) {
      if (!function.isDeclaration()) {
        loops_.emplace(&function, llvm::DominatorTree(function));
      }
    }
  }

  void printInfoComment(const llvm::Value& value, llvm::formatted_raw_ostream& out) override {
    if (const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value)) {
      out << " ; depth "
          << loops_.at(instruction->getFunction()).getLoopDepth(instruction->getParent());
    }
  }

 private:
  std::map<const llvm::Function*, llvm::LoopInfo> loops_;
};

class SomeMemory final : public backend::Memory {
 public:
  std::byte* contents() const override { return nullptr; }
  std::uint64_t address() const override { return 0; }
};

backend::Variant variant_for(const backend::Compiler& compiler, const Signature& signature) {
  if (threads == 0) {
    return backend::kGeneric;
  }
  SomeMemory memory;
  const std::vector<backend::Argument> arguments(signature.parameters.size(),
                                                 backend::View{.memory = &memory});
  return compiler.variant_for({{threads}, {threads}}) |
         compiler.variant_for_arguments(signature, arguments);
}

/// Steps that otherwise happen only within another pass.
ir::Passes inner_passes(ir::Compilation& compilation) {
  return {compilation.each_function("anchor-loops",
                                    [](llvm::Function& function) { ir::anchor_loops(function); }),
          compilation.each_function("release-loops", ir::release_loops)};
}

ir::Passes::const_iterator find_pass(const ir::Passes& passes, std::string_view name) {
  const auto found = std::ranges::find(passes, name, &ir::Pass::name);
  if (found == passes.end()) {
    fail("{} has no pass '{}'; --list names them", device.getValue(), name);
  }
  return found;
}

std::unique_ptr<backend::Compiler> make_compiler() {
  if (device == "sanitize") {
    return std::make_unique<backend::sanitize::SanitizeCompiler>(
        SanitizeOptions{.report_non_finite = non_finite});
  }
  const auto found = std::ranges::find(backend::backends(), device, &backend::Backend::name);
  if (found == backend::backends().end()) {
    fail("there is no device '{}'", device.getValue());
  }
  return found->compiler();
}

void run_on(const backend::Program& program, const backend::Compiler& compiler) {
  const std::shared_ptr<ir::Compilation> compilation =
      compiler.begin(program, variant_for(compiler, program.kernel.signature));
  const ir::Passes pipeline = compilation->common_passes() + compilation->variant_passes();
  if (lists) {
    for (const ir::Pass& pass : pipeline) {
      llvm::outs() << pass.name << '\n';
    }
    return;
  }
  const PassObserver observer([](std::string_view name, PassObserver::Clock::time_point start) {
    const std::chrono::duration<double, std::milli> time = PassObserver::Clock::now() - start;
    if (times) {
      fmt::print(stderr, "{:<20} {:8.2f} ms\n", name, time.count());
    }
  });
  ir::Passes passes;
  if (!before.empty() || !through.empty()) {
    passes.assign(pipeline.begin(),
                  before.empty() ? find_pass(pipeline, through) + 1 : find_pass(pipeline, before));
  }
  const ir::Passes known = pipeline + inner_passes(*compilation);
  for (const std::string& name : chosen) {
    passes.push_back(*find_pass(known, name));
  }
  compilation->run(passes);
  ir::verify(compilation->module(), "the passes");
  llvm::outs() << "; kernel " << program.kernel.signature.name << '\n';
  LoopDepths notes(compilation->module());
  compilation->module().print(llvm::outs(), depths ? &notes : nullptr);
}

void run() {
  const std::unique_ptr<backend::Compiler> compiler = make_compiler();
  const std::vector<ir::Kernel> kernels =
      llvm::StringRef(path).ends_with(".ll") ? from_assembly() : from_source();
  if (kernels.empty()) {
    fail("{} has no kernel{}{}", path.getValue(), kernel_name.empty() ? "" : " named ",
         kernel_name.getValue());
  }
  for (const ir::Kernel& kernel : llvm::ArrayRef(kernels).take_front(lists ? 1 : kernels.size())) {
    run_on({.kernel = kernel}, *compiler);
  }
}

}  // namespace
}  // namespace anymetal

int main(int argc, char** argv) try {
  llvm::cl::HideUnrelatedOptions(anymetal::ours);
  llvm::cl::ParseCommandLineOptions(argc, argv, "Runs passes of anymetal's compiler on a kernel\n");
  anymetal::run();
  return 0;
} catch (const std::exception& error) {
  llvm::errs() << "anymetal-opt: " << error.what() << '\n';
  return 1;
}
