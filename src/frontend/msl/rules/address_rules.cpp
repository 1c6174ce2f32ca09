#include "frontend/msl/rules/address_rules.h"

#include <clang/AST/ExprCXX.h>
#include <clang/Sema/Initialization.h>
#include <clang/Sema/Sema.h>
#include <fmt/format.h>

#include "frontend/msl/reflection.h"
#include "frontend/msl/source/vocabulary.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

struct SpaceChange {
  clang::LangAS from;
  clang::LangAS to;
};

// How the cast moves a pointer or a reference between address spaces, if it does.
std::optional<SpaceChange> space_change(const clang::CastExpr& cast) {
  // Only to Clang does a string start out in the thread space.
  const auto* address = dyn_cast<clang::UnaryOperator>(cast.getSubExpr()->IgnoreImpCasts());
  if (address != nullptr &&
      isa<clang::StringLiteral, clang::PredefinedExpr>(address->getSubExpr())) {
    return std::nullopt;
  }
  clang::QualType from = cast.getSubExpr()->getType();
  clang::QualType to = cast.getType();
  const bool keeps_object = cast.isGLValue() && cast.getSubExpr()->isGLValue();
  if (!keeps_object || from.getAddressSpace() == to.getAddressSpace()) {
    if (!from->isPointerType() || !to->isPointerType() || keeps_object) {
      return std::nullopt;
    }
    from = from->getPointeeType();
    to = to->getPointeeType();
  }
  if (from.getAddressSpace() == to.getAddressSpace()) {
    return std::nullopt;
  }
  return SpaceChange{from.getAddressSpace(), to.getAddressSpace()};
}

bool takes_any_space(const clang::FunctionDecl* function) {
  return function != nullptr &&
         (function->isImplicit() || function->isDefaulted() || is_ours(*function));
}

}  // namespace

bool is_ours(const clang::Decl& decl) {
  return decl.getASTContext().getSourceManager().isInSystemHeader(decl.getLocation());
}

AddressRules::AddressRules(Session& session, const clang::FunctionDecl* function)
    : session_(session),
      diagnostics_(session.diagnostics()),
      context_(session.compiler().getASTContext()) {
  if (session.version() >= kGenericVersion) {
    generic_.emplace(session, function);
  }
}

void AddressRules::check(clang::Stmt& statement) {
  if (generic_) {
    generic_->check(statement);
  }
  const auto exempt_arguments = [&](auto& call, const clang::FunctionDecl* callee) {
    if (takes_any_space(callee)) {
      llvm::for_each(call.arguments(), [&](clang::Expr* argument) { exempt(argument); });
    }
  };
  if (auto* call = dyn_cast<clang::CallExpr>(&statement)) {
    exempt_arguments(*call, call->getDirectCallee());
  } else if (auto* construction = dyn_cast<clang::CXXConstructExpr>(&statement)) {
    exempt_arguments(*construction, construction->getConstructor());
  } else if (auto* member = dyn_cast<clang::MemberExpr>(&statement)) {
    const auto* method = dyn_cast<clang::CXXMethodDecl>(member->getMemberDecl());
    if (method == nullptr || takes_any_space(method)) {
      exempt(member->getBase());
    }
  } else if (auto* cast = dyn_cast<clang::CastExpr>(&statement)) {
    check_cast(cast);
  }
}

// Clang makes no implicit cast out of what it takes for the thread space.
bool AddressRules::is_generic_cast(const clang::CastExpr& cast, AddressSpace from,
                                   AddressSpace to) const {
  if (!generic_ || from == AddressSpace::Constant || to == AddressSpace::Constant) {
    return false;
  }
  return to == AddressSpace::Thread ||
         (from == AddressSpace::Thread &&
          !generic_->is_in_thread_memory(*cast.getSubExpr(), !cast.isGLValue()));
}

void AddressRules::check_cast(clang::CastExpr* cast) {
  if (cast->getCastKind() == clang::CK_LValueToRValue) {
    exempt(cast->getSubExpr(), /*only_conditionals=*/true);
  }
  if (const std::optional<SpaceChange> change = space_change(*cast);
      change && !exempt_.contains(cast) &&
      !is_generic_cast(*cast, space_of(change->from), space_of(change->to))) {
    diagnostics_.error(
        cast->getExprLoc(),
        fmt::format("cannot use '{}' as '{}': the address spaces '{}' and '{}' do not mix",
                    name_of(cast->getSubExpr()->getType()), name_of(cast->getType()),
                    keyword_of(space_of(change->from)), keyword_of(space_of(change->to))));
  }
}

// Lets an operand that is only copied come from any address space.
void AddressRules::exempt(clang::Expr* operand, bool only_conditionals) {
  operand = operand->IgnoreParens();
  while (auto* cast = dyn_cast<clang::ImplicitCastExpr>(operand)) {
    if (!only_conditionals && cast->isGLValue()) {
      exempt_.insert(cast);
    }
    operand = cast->getSubExpr()->IgnoreParens();
  }
  if (auto* choice = dyn_cast<clang::ConditionalOperator>(operand);
      choice != nullptr && choice->isGLValue()) {
    for (clang::Stmt*& branch : llvm::drop_begin(choice->children())) {
      copy_into_thread_space(branch);
    }
  }
}

// Clang makes `c ? device_value : thread_value` choose between addresses; Metal, between values.
void AddressRules::copy_into_thread_space(clang::Stmt*& branch) {
  auto* cast = dyn_cast<clang::ImplicitCastExpr>(branch);
  if (cast == nullptr || !space_change(*cast)) {
    exempt(llvm::cast<clang::Expr>(branch), /*only_conditionals=*/true);
    return;
  }
  clang::Sema& sema = session_.compiler().getSema();
  const clang::ExprResult copy = sema.PerformCopyInitialization(
      clang::InitializedEntity::InitializeTemporary(cast->getType().getUnqualifiedType()),
      cast->getExprLoc(), cast->getSubExpr());
  if (copy.isUsable()) {
    branch = new (context_) clang::MaterializeTemporaryExpr(cast->getType(), copy.get(), true);
  }
}

}  // namespace anymetal::frontend
