#include <clang/AST/ExprCXX.h>
#include <fmt/format.h>

#include "frontend/lower/stage_roles.h"
#include "frontend/msl/interface.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/rules/rules.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool is_matrix(clang::QualType type) { return !instance_of(type, {"matrix"}).empty(); }

std::string plain_name_of(clang::QualType type) {
  return name_of(type.getCanonicalType().getUnqualifiedType());
}

const clang::CXXOperatorCallExpr* as_subscript(const clang::Expr& expression) {
  const auto* call = dyn_cast<clang::CXXOperatorCallExpr>(expression.IgnoreParenImpCasts());
  return call != nullptr && call->getOperator() == clang::OO_Subscript && call->getNumArgs() == 2
             ? call
             : nullptr;
}

// Ours are members of a struct, but on a Mac a vector's components have no address (2.2.1).
void check_not_component(Session& session, const clang::Expr& operand) {
  const clang::Expr* whole = nullptr;
  const clang::Expr* part = operand.IgnoreParens();
  if (const auto* member = dyn_cast<clang::MemberExpr>(part)) {
    whole = member->getBase();
  } else if (const clang::CXXOperatorCallExpr* call = as_subscript(*part)) {
    whole = call->getArg(0);
  }
  if (whole == nullptr) {
    return;
  }
  const clang::QualType type = whole->IgnoreImpCasts()->getType();
  if (vector_length(type->isPointerType() ? type->getPointeeType() : type)) {
    session.diagnostics().forbid(
        part->getExprLoc(),
        "a component of a vector has no address, so nothing can point or "
        "refer to it; copy it to a variable, or cast the vector's address");
  }
}

// 2.3.1
void check_matrix_index(Session& session, const clang::CXXOperatorCallExpr& subscript) {
  const clang::CXXOperatorCallExpr* column = as_subscript(*subscript.getArg(0));
  clang::QualType type = subscript.getArg(0)->getType();
  const bool is_row = column != nullptr && vector_length(type);
  type = is_row ? column->getArg(0)->getType() : type;
  const auto matrix = instance_of(type, {"matrix"});
  if (matrix.empty()) {
    return;
  }
  const llvm::APSInt count = matrix[is_row ? 2 : 1].getAsIntegral();
  const clang::Expr* index = subscript.getArg(1);
  const auto value = index->getType()->isIntegralOrUnscopedEnumerationType()
                         ? index->getIntegerConstantExpr(session.compiler().getASTContext())
                         : std::nullopt;
  if (value && (value->isNegative() || llvm::APSInt::compareValues(*value, count) >= 0)) {
    session.diagnostics().forbid(
        index->getExprLoc(),
        fmt::format("'{}' has {} {}, so the index {} is out of range", plain_name_of(type),
                    count.getExtValue(), is_row ? "rows" : "columns", llvm::toString(*value, 10)));
  }
}

// 2.23
void check_as_type(Session& session, const clang::CallExpr& call) {
  for (const clang::QualType type : {call.getArg(0)->getType(), call.getType()}) {
    if (!type->isArithmeticType() && !type->isEnumeralType() && !vector_length(type)) {
      session.diagnostics().forbid(
          call.getExprLoc(),
          fmt::format("as_type takes only scalars and vectors, not '{}'; use reinterpret_cast{}",
                      name_of(type), type->isPointerType() ? "" : " on its address"));
    }
  }
}

// 3.1, 3.2
void check_operands(Session& session, const clang::Expr& operation, const clang::Expr& left,
                    const clang::Expr& right) {
  const clang::QualType first = left.IgnoreUnlessSpelledInSource()->getType();
  const clang::QualType second = right.IgnoreUnlessSpelledInSource()->getType();
  for (const auto& [a, b] : {std::pair(first, second), std::pair(second, first)}) {
    const auto vector = instance_of(a, {"vec", "packed_vec"});
    const clang::QualType element = vector.empty() ? a : vector[0].getAsType();
    if ((element->isFloat16Type() && b->isBFloat16Type()) ||
        (element->isBFloat16Type() && b->isFloat16Type())) {
      session.diagnostics().forbid(
          operation.getExprLoc(), "'half' and 'bfloat' do not mix; convert one of them to 'float'");
    } else if (!vector.empty() && element->isIntegerType() && b->isFloatingType()) {
      session.diagnostics().forbid(
          operation.getExprLoc(),
          fmt::format("'{}' and '{}' do not mix; convert the vector or the scalar",
                      plain_name_of(a), plain_name_of(b)));
    }
  }
}

void check_operator(Session& session, const clang::CXXOperatorCallExpr& call) {
  const clang::OverloadedOperatorKind kind = call.getOperator();
  if (kind == clang::OO_Subscript) {
    check_matrix_index(session, call);
  } else if ((kind == clang::OO_PlusEqual || kind == clang::OO_MinusEqual) &&
             is_matrix(call.getArg(0)->getType()) &&
             call.getArg(1)->getType()->isArithmeticType()) {
    session.diagnostics().forbid(call.getExprLoc(),
                                 "a matrix and a scalar can only be multiplied or divided");
  } else if (call.isInfixBinaryOp() && kind != clang::OO_Equal) {
    check_operands(session, call, *call.getArg(0), *call.getArg(1));
  }
}

void check_call(Session& session, const clang::CallExpr& call) {
  const clang::FunctionDecl* callee = call.getDirectCallee();
  if (callee == nullptr) {
    return;
  }
  if (const auto* operation = dyn_cast<clang::CXXOperatorCallExpr>(&call)) {
    if (is_ours(*callee) && call.getNumArgs() == 2) {
      check_operator(session, *operation);
    }
  } else {
    for (const auto& [parameter, argument] : llvm::zip(callee->parameters(), call.arguments())) {
      check_binding(session, parameter->getType(), argument);
    }
  }
  if (const std::optional<Stage> stage = stage_of(*callee)) {  // 5.1
    session.diagnostics().forbid(
        call.getExprLoc(),
        fmt::format("the {} '{}' cannot be called; move its body to a function that both call",
                    noun_of(*stage), callee->getNameAsString()));
  } else if (callee->getIdentifier() != nullptr && callee->getName() == "as_type" &&
             is_ours(*callee)) {
    check_as_type(session, call);
  }
}

// 2.14.2. Of an expression, only Apple's compiler can tell whether it is uniform.
void check_uniform(Session& session, const clang::Expr& value) {
  const auto* name = dyn_cast<clang::DeclRefExpr>(value.IgnoreParenImpCasts());
  if (name != nullptr && name->getType()->isArithmeticType() &&
      !name->getType().isConstQualified() && isa<clang::VarDecl>(name->getDecl())) {
    session.diagnostics().forbid(value.getExprLoc(),
                                 fmt::format("'{0}' is not uniform; write make_uniform({0})",
                                             name->getDecl()->getNameAsString()));
  }
}

// `value` is what a conversion that the user did not write gives (2.24).
void check_construction(Session& session, const clang::Expr& value) {
  const auto* construction = dyn_cast<clang::CXXConstructExpr>(&value);
  if (construction == nullptr || construction->getNumArgs() != 1 ||
      construction->getParenOrBraceRange().isValid() || construction->isListInitialization()) {
    return;
  }
  if (!instance_of(value.getType(), {"uniform"}).empty()) {
    check_uniform(session, *construction->getArg(0));
  } else if (is_matrix(value.getType()) && construction->getArg(0)->getType()->isArithmeticType()) {
    session.diagnostics().forbid(
        value.getExprLoc(),
        fmt::format("a scalar does not convert to a matrix implicitly; write {}(...)",
                    plain_name_of(value.getType())));
  }
}

void check_conversion(Session& session, const clang::ImplicitCastExpr& cast) {
  if (cast.isPartOfExplicitCast()) {
    return;
  }
  if (cast.getCastKind() == clang::CK_FloatingCast && cast.getType()->isBFloat16Type()) {
    session.diagnostics().forbid(
        cast.getExprLoc(),
        fmt::format("'{}' does not convert to 'bfloat' implicitly; write bfloat(...)",
                    plain_name_of(cast.getSubExpr()->getType())));
  }
  check_construction(session, *cast.getSubExpr());
}

void check_component_count(Session& session, const clang::CXXConstructExpr& construction) {
  const std::optional<unsigned> length = vector_length(construction.getType());
  const auto* list = construction.getNumArgs() == 1
                         ? dyn_cast<clang::CXXStdInitializerListExpr>(construction.getArg(0))
                         : nullptr;
  if (length && list != nullptr) {
    const clang::ASTContext& context = session.compiler().getASTContext();
    const auto size = context.getAsConstantArrayType(list->getSubExpr()->getType())->getZExtSize();
    if (size > *length) {
      session.diagnostics().error(construction.getBeginLoc(),
                                  fmt::format("'{}' has {} components, but {} are given",
                                              name_of(construction.getType()), *length, size));
    }
  }
}

void check_version(Session& session, const clang::DeclRefExpr& reference) {
  const clang::ValueDecl& decl = *reference.getDecl();
  const int version =
      decl.getIdentifier() != nullptr ? session.later_names().values.lookup(decl.getName()) : 0;
  if (version != 0 && is_ours(decl) &&
      !decl.getASTContext().getSourceManager().isInSystemMacro(reference.getLocation())) {
    session.diagnostics().forbid(reference.getLocation(), needs_version(decl.getName(), version));
  }
}

}  // namespace

void check_binding(Session& session, clang::QualType type, const clang::Expr* value) {
  if (value != nullptr && type->isLValueReferenceType() &&
      !type->getPointeeType().isConstQualified()) {
    check_not_component(session, *value);
  }
}

void check_statement(Session& session, const clang::Stmt& statement) {
  if (const auto* reference = dyn_cast<clang::DeclRefExpr>(&statement)) {
    check_version(session, *reference);
  } else if (const auto* conversion = dyn_cast<clang::ImplicitCastExpr>(&statement)) {
    check_conversion(session, *conversion);
  } else if (const auto* temporary = dyn_cast<clang::MaterializeTemporaryExpr>(&statement)) {
    check_construction(session, *temporary->getSubExpr());
  } else if (const auto* cast = dyn_cast<clang::ExplicitCastExpr>(&statement)) {
    check_written_spaces(session, *cast);
  } else if (const auto* call = dyn_cast<clang::CallExpr>(&statement)) {
    check_call(session, *call);
  } else if (const auto* construction = dyn_cast<clang::CXXConstructExpr>(&statement)) {
    check_component_count(session, *construction);
  } else if (const auto* unary = dyn_cast<clang::UnaryOperator>(&statement)) {
    if (unary->getOpcode() == clang::UO_AddrOf) {
      check_not_component(session, *unary->getSubExpr());
    }
  } else if (const auto* binary = dyn_cast<clang::BinaryOperator>(&statement)) {
    if (!binary->isCommaOp() && !binary->isLogicalOp()) {
      check_operands(session, *binary, *binary->getLHS(), *binary->getRHS());
    }
  } else if (const auto* choice = dyn_cast<clang::ConditionalOperator>(&statement)) {
    check_operands(session, *choice, *choice->getTrueExpr(), *choice->getFalseExpr());
  } else if (isa<clang::LabelStmt>(statement)) {
    session.diagnostics().forbid(statement.getBeginLoc(), "labels are not part of MSL");
  }
}

}  // namespace anymetal::frontend
