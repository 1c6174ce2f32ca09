#include "backend/cuda/target.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "backend/cuda/device/driver.h"
#include "backend/cuda/lower/ptx_text.h"
#include "support/fail.h"

namespace anymetal::backend::cuda {
namespace {

struct Generation {
  Target target;
  unsigned ptx_version;  // The oldest that has both the generation and all that we emit.
  unsigned shared_kilobytes;
};

constexpr auto kGenerations =
    std::to_array<Generation>({{{70}, 78, 96},
                               {{75}, 78, 64},
                               {{80}, 78, 164},
                               {{86}, 78, 100},
                               {{89}, 78, 100},
                               {{90}, 78, 228},
                               {{.capability = 90, .has_wgmma = true}, 80, 228},
                               {{100}, 86, 228},
                               {{120}, 87, 100}});

// A GPU gets the last generation that is not newer than itself.
Target target_for(unsigned capability, int release) {
  constexpr int kFirstWithWgmma = 12000;
  const auto capability_of = [](const Generation& one) { return one.target.capability; };
  Target target =
      (std::ranges::upper_bound(kGenerations, capability, {}, capability_of) - 1)->target;
  target.has_wgmma &= capability == target.capability && release >= kFirstWithWgmma;
  return target;
}

const Generation& generation_of(const Target& target) {
  return *std::ranges::find(kGenerations, target, &Generation::target);
}

}  // namespace

Target Target::choose() {
  const char* chosen = std::getenv("ANYMETAL_CUDA_ARCH");
  if (chosen == nullptr || *chosen == '\0') {
    return driver().problem().empty() ? target_for(driver().capability(), driver().release())
                                      : Target{.has_wgmma = true};
  }
  std::vector<std::string> names;
  for (const Generation& generation : kGenerations) {
    if (generation.target.name() == chosen) {
      return generation.target;
    }
    names.push_back(generation.target.name());
  }
  fail("ANYMETAL_CUDA_ARCH is '{}'; it must be one of {}", chosen, llvm::join(names, ", "));
}

std::string Target::name() const {
  return fmt::format("sm_{}{}", capability, has_wgmma ? "a" : "");
}

unsigned Target::shared_memory() const { return generation_of(*this).shared_kilobytes * 1024; }

std::unique_ptr<llvm::TargetMachine> Target::machine() const {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  ensure(target != nullptr, problem);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, name(), fmt::format("+ptx{}", generation_of(*this).ptx_version), {}, std::nullopt,
      std::nullopt, llvm::CodeGenOptLevel::Default));
}

std::string emit_ptx(llvm::Module& module, llvm::TargetMachine& machine) {
  // Without a handler, LLVM ends the process on an error.
  std::string problems;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo* diagnostic, void* text) {
        if (diagnostic->getSeverity() == llvm::DS_Error) {
          llvm::raw_string_ostream stream(*static_cast<std::string*>(text));
          llvm::DiagnosticPrinterRawOStream printer(stream);
          diagnostic->print(printer);
        }
      },
      &problems);

  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  llvm::TargetLibraryInfoImpl library(module.getTargetTriple());
  library.disableAllFunctions();
  passes.add(new llvm::TargetLibraryInfoWrapperPass(library));
  ensure(!machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile),
         "LLVM cannot emit PTX");
  passes.run(module);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  ensure(problems.empty(), problems);
  return mend_instructions(ptx);
}

std::string assemble(const std::string& ptx, const Target& target) {
  constexpr int kPtxInput = 1;
  const Driver& api = driver();
  if (!api.problem().empty() || api.capability() < target.capability) {
    return {};
  }
  const ContextScope scope;
  std::array<char, 2048> log{};
  std::array options = {LinkOption::ErrorLog, LinkOption::ErrorLogSize};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  Owned<LinkHandle, &Driver::destroy_link> link;
  api.create_link(options.size(), options.data(), values.data(), link.out());
  void* cubin = nullptr;
  std::size_t length = 0;
  try {
    api.add_to_link(link.get(), kPtxInput, ptx.c_str(), ptx.size() + 1, "kernel.ptx", 0, nullptr,
                    nullptr);
    api.complete_link(link.get(), &cubin, &length);
  } catch (const Error&) {
    ensure(log.front() == '\0', fmt::format("the driver refused our PTX: {}", log.data()));
    throw;
  }
  return {static_cast<const char*>(cubin), length};
}

}  // namespace anymetal::backend::cuda
