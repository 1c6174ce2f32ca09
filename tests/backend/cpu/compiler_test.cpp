#include "backend/cpu/compiler.h"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <llvm/Object/ObjectFile.h>

#include <fstream>

#include "backend/cpu/launch.h"

namespace anymetal::backend::cpu {
namespace {

// The code cannot run here, but it must come out, with no call that the loader would not find.
TEST(CpuCompiler, CompilesEveryLoweringForNeon) {
  for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
    void* initialize = dlsym(RTLD_DEFAULT, (std::string("LLVMInitializeAArch64") + part).c_str());
    if (initialize == nullptr) {
      GTEST_SKIP() << "this build has no shared LLVM with the AArch64 target";
    }
    reinterpret_cast<void (*)()>(initialize)();
  }
  const CpuCompiler compiler({.triple = "aarch64-unknown-linux-gnu", .name = "cortex-a72"});
  std::ifstream file("tests/backend/cpu/lowerings.metal");
  frontend::Unit unit({.name = "lowerings.metal", .text = {std::istreambuf_iterator(file), {}}},
                      {});
  ASSERT_FALSE(unit.kernel_names().empty());
  for (const std::string& name : unit.kernel_names()) {
    const std::string code =
        compiler.compile({.kernel = unit.emit(name, {})}, compiler.variant_for({{256}, {128}}));
    const auto object = llvm::cantFail(llvm::object::ObjectFile::createObjectFile(
        {llvm::StringRef(code).substr(sizeof(Needs)), name}));
    EXPECT_EQ(object->getArch(), llvm::Triple::aarch64);
    for (const llvm::object::SymbolRef& symbol : object->symbols()) {
      if ((llvm::cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0) {
        EXPECT_TRUE(llvm::cantFail(symbol.getName()).starts_with("mem"))
            << name << " calls " << llvm::cantFail(symbol.getName()).str();
      }
    }
  }
}

}  // namespace
}  // namespace anymetal::backend::cpu
