#pragma once

#include <llvm/IR/Module.h>

#include <memory>
#include <span>

#include "frontend/linkage.h"
#include "frontend/lower/reporter.h"
#include "frontend/lower/specialize.h"

namespace anymetal::frontend {

/// Records what messages call a declaration.
void set_spelling(llvm::GlobalObject& declaration, llvm::StringRef spelling);

/// That, or else its demangled name.
std::string spelling_of(const llvm::GlobalValue& value);

/// Whether it is a declaration that another file has to define.
bool is_import(const llvm::GlobalValue& value);

/// `constants` are the module's function constants, still without values.
Object make_object(llvm::Module& module, const Specializer::Constants& constants);

/// Takes from `source` the definitions that `module` lacks.
void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> source);

/// The same from each object in turn. Adds their function constants to `constants`.
void link_objects(llvm::Module& module, std::span<const Object> objects,
                  Specializer::Constants& constants);

/// Each of those once: the file's `own` in their order, and then those that only other files have.
std::vector<FunctionConstant> constants_read(const Specializer::Constants& used,
                                             std::span<const FunctionConstant> own);

/// Adds the functions, each with its own values of function constants, and returns them.
std::vector<llvm::Function*> link_functions(llvm::Module& module,
                                            std::span<const LinkedFunction> functions,
                                            MissingConstants missing, Reporter& reporter);

}  // namespace anymetal::frontend
