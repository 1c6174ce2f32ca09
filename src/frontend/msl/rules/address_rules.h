#pragma once

#include <clang/AST/Expr.h>
#include <llvm/ADT/DenseSet.h>

#include "frontend/msl/rules/generic_rules.h"
#include "frontend/msl/session.h"

namespace anymetal::frontend {

/// Whether the standard library declares it, and not the user.
bool is_ours(const clang::Decl& decl);

/// MSL's rules on address spaces, for one definition that the user wrote.
class AddressRules {
 public:
  /// `function` is that definition, unless it is a variable.
  AddressRules(Session& session, const clang::FunctionDecl* function);

  /// Takes each statement and expression before its children.
  void check(clang::Stmt& statement);

 private:
  void check_cast(clang::CastExpr* cast);
  bool is_generic_cast(const clang::CastExpr& cast, AddressSpace from, AddressSpace to) const;
  void exempt(clang::Expr* operand, bool only_conditionals = false);
  void copy_into_thread_space(clang::Stmt*& branch);

  Session& session_;
  Diagnostics& diagnostics_;
  clang::ASTContext& context_;
  std::optional<GenericRules> generic_;  ///< From Metal 4.1 on.
  llvm::DenseSet<const clang::CastExpr*> exempt_;
};

}  // namespace anymetal::frontend
