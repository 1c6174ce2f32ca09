#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <memory>
#include <string>

namespace anymetal::backend::host {

/// The processor that code is generated for.
struct Processor {
  std::string triple;
  std::string name;
  std::string features;

  /// This machine's, unless `ANYMETAL_CPU` names an older one as LLVM does, such as "x86-64-v3".
  static Processor current();

  /// Names all three fields, for `Compiler::target`.
  std::string key() const;
};

/// Turns modules into machine code. Use one for each compilation: it is not safe to share.
class CodeGenerator {
 public:
  CodeGenerator(Processor processor, llvm::CodeGenOptLevel level);

  llvm::TargetMachine& machine() const { return *machine_; }

  /// Whether the processor has a feature, spelled as in "+avx512f".
  bool has(llvm::StringRef feature) const;

  /// Sets the triple, the data layout, and the attributes of the functions defined so far.
  /// Pointers keep their address spaces: spaces 1 to 3 are ordinary memory to a CPU.
  void retarget(llvm::Module& module) const;

  /// A relocatable object for `LoadedCode`. With `ANYMETAL_DUMP_DIR`, also writes `<dump_name>.s`.
  std::string emit(llvm::Module& module, std::string_view dump_name) const;

 private:
  Processor processor_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace anymetal::backend::host
