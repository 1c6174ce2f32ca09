#pragma once

#include <clang/AST/Decl.h>

#include <unordered_map>
#include <vector>

#include "frontend/msl/session.h"

namespace anymetal::frontend {

/// Walks what Clang accepted, rejects what MSL does not allow, and learns what each function needs.
class Checker {
 public:
  explicit Checker(Session& session) : session_(session) {}

  /// Checks everything in the user's file that is not a template.
  void check_file();

  /// The definitions of the roots and of all functions and program-scope variables that they refer
  /// to, directly or not. Instantiates and checks them on the way.
  std::vector<clang::Decl*> reachable_from(std::vector<clang::Decl*> roots);

 private:
  void check_declaration(clang::Decl& decl);
  void check_not_refused(const clang::Decl& definition, const clang::Decl& root);
  const std::vector<clang::Decl*>& inspect(clang::Decl& definition);

  Session& session_;
  std::unordered_map<const clang::Decl*, std::vector<clang::Decl*>> references_;
};

}  // namespace anymetal::frontend
