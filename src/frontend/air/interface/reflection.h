#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "frontend/lower/entry.h"
#include "frontend/lower/reporter.h"

/// \file
/// What a module offers its host, read from its metadata. Each function throws CompileError, in the
/// name of `library`, if that is malformed.

namespace anymetal::frontend::air {

struct DeclaredConstant {
  FunctionConstant constant;
  llvm::GlobalVariable* variable;
};

/// A number that is written out, or the variable that function constants will give it to.
struct Number {
  std::uint64_t value = 0;
  llvm::GlobalVariable* variable = nullptr;
};

struct DeclaredArgument {
  EntryArgument entry;
  Number index;
  llvm::GlobalVariable* condition = nullptr;
};

struct DeclaredKernel {
  llvm::Function* function = nullptr;
  SourceLocation location;
  Stage stage = Stage::Kernel;
  bool has_early_fragment_tests = false;
  std::vector<DeclaredArgument> arguments;
  std::vector<DeclaredArgument> results;
  Number max_threads;

  /// The variables that the numbers and conditions above name.
  std::vector<llvm::GlobalVariable*> variables() const;
};

/// The names of the functions of every stage. One that is refused counts as a kernel.
std::vector<std::pair<std::string, Stage>> entry_points(const llvm::Module& module,
                                                        std::string_view library);

std::vector<llvm::Function*> declared_visible(const llvm::Module& module, std::string_view library);

std::vector<DeclaredConstant> declared_constants(const llvm::Module& module,
                                                 std::string_view library);

/// A stage or a kind of argument that we lack goes to the reporter.
DeclaredKernel declared_kernel(const llvm::Module& module, std::string_view name,
                               std::string_view library, Reporter& reporter);

}  // namespace anymetal::frontend::air
