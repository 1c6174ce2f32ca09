#pragma once

#include <clang/AST/ASTMutationListener.h>
#include <clang/AST/Decl.h>
#include <clang/Sema/SemaConsumer.h>

#include <array>
#include <vector>

#include "frontend/msl/diagnostics.h"

/// \file
/// Attributes that the token filter inserts. Clang runs them after it has built a declaration and
/// before it checks it, which is the one moment when MSL's rules can replace C++'s.

namespace anymetal::frontend {

inline constexpr const char* kHookScope = "anymetal";
/// Gives static storage to a local variable that lies in an address space.
inline constexpr const char* kLocalHook = "am_local";
/// Makes a function constant a declaration, whose value comes later.
inline constexpr const char* kFunctionConstantHook = "am_function_constant";
/// Records a function that may be a kernel.
inline constexpr const char* kKernelHook = "am_kernel";
/// Gives the member's struct a type `__am_has_colors`, by which an imageblock knows its layout.
inline constexpr const char* kColorHook = "am_color";
/// Put a member function's `this` in an address space; indexed by the space.
inline constexpr std::array<const char*, 5> kThisHooks = {"am_this_thread", "am_this_device",
                                                          "am_this_constant", "am_this_threadgroup",
                                                          "am_this_imageblock"};

/// What the parser and the hooks saw, in source order.
class Declarations final : public clang::SemaConsumer, public clang::ASTMutationListener {
 public:
  struct Marked {
    clang::FunctionDecl* function;
    clang::SourceLocation location;  ///< Of the hook.
  };

  explicit Declarations(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  /// Starts the count towards kMaxInstantiations again.
  void reset_budget() { instantiations_ = 0; }

  void InitializeSema(clang::Sema& sema) override { sema_ = &sema; }
  void HandleTagDeclDefinition(clang::TagDecl* tag) override;
  void HandleCXXImplicitFunctionInstantiation(clang::FunctionDecl* function) override;
  void HandleCXXStaticMemberVarInstantiation(clang::VarDecl* variable) override;
  /// Hears of a struct once its members are declared, and before their bodies are parsed.
  void CompletedTagDefinition(const clang::TagDecl* tag) override;

  std::vector<clang::Decl*> top_level;
  std::vector<Marked> kernels;
  std::vector<clang::VarDecl*> function_constants;
  /// The local variables that are static only for the sake of their address space.
  llvm::DenseSet<clang::SourceLocation> made_static;
  /// The methods whose address space is written, be it `thread`.
  llvm::DenseSet<const clang::Decl*> qualified_methods;

 private:
  void count_instantiation(const clang::Decl& decl);

  Diagnostics& diagnostics_;
  clang::Sema* sema_ = nullptr;
  unsigned instantiations_ = 0;
};

/// Makes the hooks known to Clang. Call it before the first parse.
void register_hooks();

}  // namespace anymetal::frontend
