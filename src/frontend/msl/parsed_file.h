#pragma once

#include <optional>
#include <vector>

#include "frontend/lower/specialize.h"
#include "frontend/msl/interface.h"
#include "frontend/msl/rules/checker.h"
#include "frontend/msl/session.h"
#include "frontend/msl/symbols.h"
#include "frontend/unit.h"

namespace anymetal::frontend {

/// One parse of a file, and the way from it to a kernel's IR. Errors are left in the session's
/// diagnostics; after one, the object is of no further use.
class ParsedFile {
 public:
  ParsedFile(llvm::IntrusiveRefCntPtr<SourceFiles> files, const CompileOptions& options,
             const Repairs& repairs);

  Diagnostics& diagnostics() { return session_.diagnostics(); }
  const std::vector<KernelDecl>& kernels() const { return kernels_; }
  const std::vector<ConstantDecl>& constants() const { return constants_; }
  const Symbols& symbols() const { return symbols_.symbols; }

  /// Returns nothing after an error.
  std::optional<ir::Kernel> emit(const KernelDecl& kernel, const ConstantValues& values,
                                 MissingConstants missing, const Linkage& linkage);

  /// Of a symbol or a kernel. Empty after an error.
  Object emit_object(std::string_view name);

  /// The bitcode of some of the file's functions, with all that they call. Empty after an error.
  std::string emit_functions(llvm::ArrayRef<std::string> names);

 private:
  struct Generated;

  /// Has no module after an error.
  Generated generate(llvm::LLVMContext& context, const std::vector<clang::Decl*>& roots);
  Specializer::Constants constants_in(const Generated& generated) const;
  clang::Decl* look_up(llvm::StringRef name);

  Session session_;
  Checker checker_;
  std::vector<KernelDecl> kernels_;
  std::vector<ConstantDecl> constants_;
  FileSymbols symbols_;
};

}  // namespace anymetal::frontend
