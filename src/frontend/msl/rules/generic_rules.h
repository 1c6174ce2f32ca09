#pragma once

#include <clang/AST/Expr.h>

#include "frontend/msl/session.h"

namespace anymetal::frontend {

/// From Metal 4.1 on, a pointer, a reference or `this` without an address space is generic. To
/// Clang it has the type of one to thread memory, so these rules go by where `thread` is written:
/// nothing that may lie elsewhere is taken there. What `auto` or a template hides is let through.
class GenericRules {
 public:
  /// `function` is the one whose body is checked, if any.
  GenericRules(Session& session, const clang::FunctionDecl* function)
      : session_(session), function_(function) {}

  void check(const clang::Stmt& statement);

  /// Whether the pointer, or else the object, is known to lie in thread memory.
  bool is_in_thread_memory(const clang::Expr& value, bool is_pointer) const {
    return origin_of(value, is_pointer) == Origin::Thread;
  }

 private:
  enum class Origin { Unknown, Thread, Generic, Device, Threadgroup };

  Origin written(clang::SourceLocation start, clang::TypeLoc type) const;
  Origin written(const clang::ValueDecl* decl) const;
  Origin written_of_this(const clang::FunctionDecl* function) const;
  Origin origin_of(const clang::Expr& value, bool is_pointer) const;
  Origin origin_of_cast(const clang::CastExpr& cast, bool is_pointer) const;

  void bind(Origin target, const clang::Expr* value, bool is_pointer);
  void bind(const clang::ValueDecl* target, const clang::Expr* value);
  void bind_arguments(const clang::FunctionDecl* callee, llvm::ArrayRef<const clang::Expr*> given);

  Session& session_;
  const clang::FunctionDecl* function_;
};

}  // namespace anymetal::frontend
