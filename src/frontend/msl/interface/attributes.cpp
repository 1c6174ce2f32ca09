#include "frontend/msl/interface/attributes.h"

#include <clang/Sema/Sema.h>
#include <fmt/format.h>

#include "frontend/limits.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"

namespace anymetal::frontend {

using clang::AnnotateAttr;

const clang::Expr* argument_of(const AnnotateAttr& attribute, unsigned index) {
  return index < attribute.args_size() ? attribute.args_begin()[index] : nullptr;
}

clang::VarDecl* variable_in(const AnnotateAttr& attribute) {
  const auto* value = llvm::dyn_cast_or_null<clang::ConstantExpr>(argument_of(attribute));
  const clang::APValue result = value != nullptr ? value->getAPValueResult() : clang::APValue();
  const auto* decl =
      result.isLValue() ? result.getLValueBase().dyn_cast<const clang::ValueDecl*>() : nullptr;
  return const_cast<clang::VarDecl*>(llvm::dyn_cast_or_null<clang::VarDecl>(decl));
}

std::uint32_t integer_in(Session& session, const AnnotateAttr& attribute, std::uint32_t lowest,
                         std::uint32_t highest, unsigned index) {
  const clang::Expr* argument = argument_of(attribute, index);
  clang::Expr::EvalResult result;
  const bool is_integer = argument != nullptr && !argument->isValueDependent() &&
                          argument->EvaluateAsInt(result, session.compiler().getASTContext());
  const auto value = is_integer ? result.Val.getInt().tryExtValue() : std::nullopt;
  if (value && *value >= lowest && *value <= highest) {
    return *value;
  }
  session.diagnostics().error(attribute.getLocation(),
                              fmt::format("the attribute '{}' takes an integer from {} to {}{}",
                                          attribute_name(attribute).str(), lowest, highest,
                                          value ? fmt::format(", not {}", *value) : ""));
  return lowest;
}

Type layout_of(Session& session, clang::QualType type, const clang::NamedDecl& decl) {
  // A template that is only pointed to has not been instantiated yet.
  (void)session.compiler().getSema().isCompleteType(decl.getLocation(), type);
  std::optional<Type> layout = reflect(type, session.compiler().getASTContext());
  if (!layout) {
    session.diagnostics().report(
        Problem::Limit, decl.getLocation(),
        fmt::format("the type of '{}' has more than the limit of {} members",
                    decl.getNameAsString(), kMaxReflectedFields));
  }
  return std::move(layout).value_or(Type());
}

std::string text_in(Session& session, const AnnotateAttr& attribute) {
  const clang::Expr* argument = argument_of(attribute);
  return argument != nullptr && argument->getType()->isPointerType()
             ? argument->tryEvaluateString(session.compiler().getASTContext()).value_or("")
             : "";
}

void read_index(Session& session, const AnnotateAttr& attribute, std::uint32_t count,
                Argument& argument) {
  argument.index_constant = variable_in(attribute);
  argument.has_index = argument.index_constant == nullptr;
  argument.index() = argument.has_index ? integer_in(session, attribute, 0, count - 1) : 0;
}

const clang::CXXRecordDecl* users_struct(clang::QualType type) {
  const clang::CXXRecordDecl* record = type->getAsCXXRecordDecl();
  return record != nullptr && record->hasDefinition() && !is_ours(*record) ? record : nullptr;
}

}  // namespace anymetal::frontend
