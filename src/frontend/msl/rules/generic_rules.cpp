#include "frontend/msl/rules/generic_rules.h"

#include <clang/AST/ASTLambda.h>
#include <clang/AST/ExprCXX.h>
#include <fmt/format.h>

#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

const clang::ValueDecl* decl_named_by(const clang::Expr& expression) {
  const clang::Expr* plain = expression.IgnoreParens();
  if (const auto* member = dyn_cast<clang::MemberExpr>(plain)) {
    return member->getMemberDecl();
  }
  const auto* reference = dyn_cast<clang::DeclRefExpr>(plain);
  return reference != nullptr ? reference->getDecl() : nullptr;
}

}  // namespace

GenericRules::Origin GenericRules::written(clang::SourceLocation start, clang::TypeLoc type) const {
  clang::TypeLoc pointee;
  if (const auto pointer = type.getUnqualifiedLoc().getAs<clang::PointerTypeLoc>()) {
    pointee = pointer.getPointeeLoc();
  } else if (const auto reference = type.getAs<clang::ReferenceTypeLoc>()) {
    pointee = reference.getPointeeLoc();
  }
  if (!pointee || pointee.getType().hasAddressSpace() || pointee.getType()->isPointerType()) {
    return Origin::Unknown;
  }
  const clang::BeforeThanCompare<clang::SourceLocation> before(
      session_.compiler().getSourceManager());
  const std::vector<clang::SourceLocation>& marks = session_.token_facts().after_thread;
  const auto mark = std::lower_bound(marks.begin(), marks.end(), start, before);
  if (mark != marks.end() && !before(type.getEndLoc(), *mark)) {
    const bool is_in_template_arguments =
        before(pointee.getBeginLoc(), *mark) && !before(pointee.getEndLoc(), *mark);
    return is_in_template_arguments ? Origin::Unknown : Origin::Thread;
  }
  const auto* alias = dyn_cast<clang::TypedefType>(pointee.getType());
  const bool is_plain = isa<clang::BuiltinType, clang::RecordType>(pointee.getType()) ||
                        (alias != nullptr && is_ours(*alias->getDecl()));
  return is_plain ? Origin::Generic : Origin::Unknown;
}

// Of a function, that of its result.
GenericRules::Origin GenericRules::written(const clang::ValueDecl* decl) const {
  const auto* declarator = llvm::dyn_cast_or_null<clang::DeclaratorDecl>(decl);
  if (declarator == nullptr || declarator->getTypeSourceInfo() == nullptr || decl->isImplicit() ||
      is_ours(*decl)) {
    return Origin::Unknown;
  }
  clang::TypeLoc type = declarator->getTypeSourceInfo()->getTypeLoc();
  if (const auto function = type.getAsAdjusted<clang::FunctionProtoTypeLoc>()) {
    if (function.getTypePtr()->hasTrailingReturn() || isa<clang::CXXConversionDecl>(decl)) {
      return Origin::Unknown;
    }
    type = function.getReturnLoc();
  }
  return written(declarator->getInnerLocStart(), type);
}

GenericRules::Origin GenericRules::written_of_this(const clang::FunctionDecl* function) const {
  const auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(function);
  if (method == nullptr || !method->isImplicitObjectMemberFunction() || method->isImplicit() ||
      is_ours(*method) || clang::isLambdaCallOperator(method) ||
      method->getMethodQualifiers().hasAddressSpace()) {
    return Origin::Unknown;
  }
  const clang::FunctionDecl* pattern = method->getTemplateInstantiationPattern();
  const bool is_qualified =
      llvm::any_of((pattern != nullptr ? pattern : method)->redecls(), [&](const clang::Decl* one) {
        return session_.declarations().qualified_methods.contains(one);
      });
  return is_qualified ? Origin::Thread : Origin::Generic;
}

GenericRules::Origin GenericRules::origin_of_cast(const clang::CastExpr& cast,
                                                  bool is_pointer) const {
  const clang::Expr& operand = *cast.getSubExpr();
  if (const auto* spelled = dyn_cast<clang::ExplicitCastExpr>(&cast)) {
    return written(cast.getBeginLoc(), spelled->getTypeInfoAsWritten()->getTypeLoc());
  }
  switch (cast.getCastKind()) {
    case clang::CK_LValueToRValue:
      return written(decl_named_by(operand));
    case clang::CK_ArrayToPointerDecay:
      return origin_of(operand, false);
    case clang::CK_NoOp:
    case clang::CK_BitCast:
    case clang::CK_AddressSpaceConversion:
    case clang::CK_DerivedToBase:
    case clang::CK_UncheckedDerivedToBase:
      return origin_of(operand, is_pointer);
    default:
      return Origin::Unknown;
  }
}

GenericRules::Origin GenericRules::origin_of(const clang::Expr& value, bool is_pointer) const {
  const clang::Expr* plain = value.IgnoreParens();
  if (is_pointer ? !plain->getType()->isPointerType() : !plain->isGLValue()) {
    return Origin::Unknown;
  }
  const clang::QualType object = is_pointer ? plain->getType()->getPointeeType() : plain->getType();
  if (const AddressSpace space = space_of(object.getAddressSpace());
      space == AddressSpace::Device || space == AddressSpace::Threadgroup) {
    return space == AddressSpace::Device ? Origin::Device : Origin::Threadgroup;
  }
  if (const auto* cleanups = dyn_cast<clang::FullExpr>(plain)) {
    return origin_of(*cleanups->getSubExpr(), is_pointer);
  }
  if (const auto* cast = dyn_cast<clang::CastExpr>(plain)) {
    return origin_of_cast(*cast, is_pointer);
  }
  if (const auto* call = dyn_cast<clang::CallExpr>(plain)) {
    return written(call->getDirectCallee());
  }
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(plain);
      unary != nullptr && unary->getOpcode() == (is_pointer ? clang::UO_AddrOf : clang::UO_Deref)) {
    return origin_of(*unary->getSubExpr(), !is_pointer);
  }
  if (is_pointer) {
    const auto* sum = dyn_cast<clang::BinaryOperator>(plain);
    if (sum != nullptr && sum->isAdditiveOp()) {
      return origin_of(*sum->getLHS(), true);
    }
    return isa<clang::CXXThisExpr>(plain) ? written_of_this(function_) : Origin::Unknown;
  }
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(plain)) {
    return origin_of(*element->getBase(), true);
  }
  const clang::ValueDecl* decl = decl_named_by(*plain);
  if (decl != nullptr && decl->getType()->isReferenceType()) {
    return written(decl);
  }
  if (const auto* member = dyn_cast<clang::MemberExpr>(plain)) {
    return isa<clang::FieldDecl>(decl) ? origin_of(*member->getBase(), member->isArrow())
                                       : Origin::Unknown;
  }
  const auto* variable = llvm::dyn_cast_or_null<clang::VarDecl>(decl);
  return variable != nullptr && variable->hasLocalStorage() ? Origin::Thread : Origin::Unknown;
}

void GenericRules::bind(Origin target, const clang::Expr* value, bool is_pointer) {
  if (target != Origin::Thread || value == nullptr) {
    return;
  }
  const Origin origin = origin_of(*value, is_pointer);
  if (origin == Origin::Generic) {
    session_.diagnostics().forbid(
        value->getExprLoc(),
        "a generic pointer or reference does not convert to a 'thread' one; from Metal 4.1 on, "
        "'this' is generic too, unless 'thread' follows the method's parameters");
  } else if (origin == Origin::Device || origin == Origin::Threadgroup) {
    session_.diagnostics().error(
        value->getExprLoc(),
        fmt::format("the address spaces '{}' and 'thread' do not mix; leave 'thread' out to take "
                    "either",
                    origin == Origin::Device ? "device" : "threadgroup"));
  }
}

void GenericRules::bind(const clang::ValueDecl* target, const clang::Expr* value) {
  if (target != nullptr) {
    const clang::FunctionDecl* function = target->getAsFunction();
    bind(written(target), value,
         (function != nullptr ? function->getReturnType() : target->getType())->isPointerType());
  }
}

void GenericRules::bind_arguments(const clang::FunctionDecl* callee,
                                  llvm::ArrayRef<const clang::Expr*> given) {
  if (callee != nullptr) {
    for (const auto& [parameter, argument] : llvm::zip(callee->parameters(), given)) {
      bind(parameter, argument);
    }
  }
}

void GenericRules::check(const clang::Stmt& statement) {
  if (const auto* call = dyn_cast<clang::CallExpr>(&statement)) {
    const clang::FunctionDecl* callee = call->getDirectCallee();
    llvm::ArrayRef<const clang::Expr*> given(call->getArgs(), call->getNumArgs());
    if (isa<clang::CXXOperatorCallExpr>(call) &&
        llvm::isa_and_nonnull<clang::CXXMethodDecl>(callee)) {
      bind(written_of_this(callee), given.consume_front(), false);
    } else if (const auto* member =
                   dyn_cast<clang::MemberExpr>(call->getCallee()->IgnoreParens())) {
      bind(written_of_this(callee), member->getBase(), member->isArrow());
    }
    bind_arguments(callee, given);
  } else if (const auto* construction = dyn_cast<clang::CXXConstructExpr>(&statement)) {
    bind_arguments(construction->getConstructor(),
                   {construction->getArgs(), construction->getNumArgs()});
  } else if (const auto* end = dyn_cast<clang::ReturnStmt>(&statement)) {
    bind(function_, end->getRetValue());
  } else if (const auto* declaration = dyn_cast<clang::DeclStmt>(&statement)) {
    for (const clang::Decl* decl : declaration->decls()) {
      if (const auto* variable = dyn_cast<clang::VarDecl>(decl)) {
        bind(variable, variable->getInit());
      }
    }
  } else if (const auto* assignment = dyn_cast<clang::BinaryOperator>(&statement)) {
    const clang::ValueDecl* target = decl_named_by(*assignment->getLHS());
    if (assignment->getOpcode() == clang::BO_Assign && target != nullptr &&
        target->getType()->isPointerType()) {
      bind(target, assignment->getRHS());
    }
  } else if (const auto* cast = dyn_cast<clang::ExplicitCastExpr>(&statement)) {
    // A cast may take a generic pointer to `thread`, but no other.
    const bool is_pointer = !cast->isGLValue();
    if (origin_of(*cast->getSubExpr(), is_pointer) != Origin::Generic) {
      bind(origin_of_cast(*cast, is_pointer), cast->getSubExpr(), is_pointer);
    }
  }
}

}  // namespace anymetal::frontend
