#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <fmt/format.h>

#include "frontend/msl/interface.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/rules/rules.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool binds_argument(llvm::StringRef attribute) {
  return binding_kind(attribute) || thread_input_named(attribute);
}

bool is_kernel_argument(const clang::Decl& decl) {
  return llvm::any_of(decl.specific_attrs<clang::AnnotateAttr>(), [](const auto* attribute) {
    return binds_argument(attribute_name(*attribute));
  });
}

// Whether Apple's compiler leaves the call for a constructor to make. What is built into it does
// not count, nor does the user's own function of a function constant, which SPIRV-Cross emits.
bool needs_constructor(const clang::FunctionDecl* callee,
                       llvm::ArrayRef<const clang::Expr*> arguments) {
  if (callee == nullptr || callee->isConstexpr() || callee->isTrivial() ||
      callee->getBuiltinID() != 0) {
    return false;
  }
  if (is_ours(*callee)) {
    return callee->getIdentifier() != nullptr && !callee->getName().starts_with("__");
  }
  return llvm::all_of(arguments, [&](const clang::Expr* argument) {
    return argument->isEvaluatable(callee->getASTContext());
  });
}

const clang::Expr* find_call(const clang::Stmt* statement) {
  if (statement == nullptr || isa<clang::UnaryExprOrTypeTraitExpr>(statement)) {
    return nullptr;
  }
  const auto fails = [](const auto& call, const clang::FunctionDecl* callee) {
    return needs_constructor(callee, {call.getArgs(), call.getNumArgs()});
  };
  const auto* call = dyn_cast<clang::CallExpr>(statement);
  const auto* construction = dyn_cast<clang::CXXConstructExpr>(statement);
  if ((call != nullptr && fails(*call, call->getDirectCallee())) ||
      (construction != nullptr && fails(*construction, construction->getConstructor()))) {
    return llvm::cast<clang::Expr>(statement);
  }
  for (const clang::Stmt* child : statement->children()) {
    if (const clang::Expr* inner = find_call(child)) {
      return inner;
    }
  }
  return nullptr;
}

// 2.10. It needs no address space, wherever it stands.
bool is_constant_sampler(const clang::VarDecl& variable) {
  return variable.isConstexpr() && is_sampler(innermost_element(variable.getType()));
}

// 4.2
void check_program_scope(Session& session, const clang::VarDecl& variable, AddressSpace space) {
  Diagnostics& diagnostics = session.diagnostics();
  const std::string name = variable.getNameAsString();
  if (is_kernel_argument(variable)) {
    diagnostics.report(
        Problem::Unsupported, variable.getLocation(),
        fmt::format("buffers, textures and thread positions at program scope are not "
                    "supported; make '{}' a parameter of the kernel",
                    name));
  } else if (space != AddressSpace::Constant && !is_constant_sampler(variable)) {
    diagnostics.error(variable.getLocation(),
                      fmt::format("the program-scope variable '{}' must be declared in the "
                                  "'constant' address space",
                                  name));
  } else if (const clang::Expr* call = find_call(variable.getInit());
             call != nullptr && variable.evaluateValue() == nullptr) {
    diagnostics.forbid(
        call->getExprLoc(),
        fmt::format("the initializer of '{}' calls a function that is not constexpr, and MSL has "
                    "no global constructors; write the value, or compute it in the kernel",
                    name));
  }
}

// 4.4
void check_threadgroup_variable(Session& session, clang::VarDecl& variable) {
  const std::string name = variable.getNameAsString();
  const auto* function = dyn_cast<clang::FunctionDecl>(variable.getDeclContext());
  if (function == nullptr || stage_of(*function) != Stage::Kernel) {
    session.diagnostics().forbid(
        variable.getLocation(),
        fmt::format("only a kernel can declare the threadgroup variable '{}'; declare it there, "
                    "and pass a pointer or a reference",
                    name));
  }
  if (variable.hasInit() && !isa<clang::CXXConstructExpr>(variable.getInit())) {
    session.diagnostics().report(
        Problem::Warning, variable.getLocation(),
        fmt::format("the initializer of '{}' has no effect: threadgroup memory starts undefined",
                    name));
  }
  variable.setInit(nullptr);
}

// 5.3. To Clang, any local variable in an address space is static.
void check_static_local(Session& session, clang::VarDecl& variable, AddressSpace space) {
  Diagnostics& diagnostics = session.diagnostics();
  const bool is_written = !session.declarations().made_static.contains(variable.getLocation());
  const std::string message =
      is_written ? fmt::format(
                       "the local variable '{}' cannot be static; leave the word out, or "
                       "make it a 'constant' at program scope",
                       variable.getNameAsString())
                 : fmt::format("the local variable '{}' cannot be in the '{}' address space{}",
                               variable.getNameAsString(), keyword_of(space),
                               space == AddressSpace::Constant
                                   ? "; write 'const', or move it to program scope"
                                   : "");
  const bool is_shared = space == AddressSpace::Threadgroup;
  const bool would_run =
      is_shared ||
      (space != AddressSpace::Device &&
       variable.getASTContext().getBaseElementType(variable.getType()).isConstQualified() &&
       (!variable.hasInit() || variable.evaluateValue() != nullptr));
  if (!would_run) {
    diagnostics.error(variable.getLocation(), message);
  } else if ((is_written || !is_shared) && !is_constant_sampler(variable)) {
    diagnostics.forbid(variable.getLocation(), message);
  }
  if (is_shared) {
    check_threadgroup_variable(session, variable);
  }
}

}  // namespace

void check_name(Session& session, const clang::NamedDecl& decl) {
  const llvm::StringRef name = decl.getIdentifier() != nullptr ? decl.getName() : "";
  const bool is_global = decl.getDeclContext()->getRedeclContext()->isTranslationUnit() &&
                         !isa<clang::ParmVarDecl>(decl);
  const auto forbid = [&](const char* reason) {
    session.diagnostics().forbid(decl.getLocation(), fmt::format("'{}' {}", name.str(), reason));
  };
  // To Clang these are a typedef and plain words.
  if (name == "half" || name == "vertex" || name == "fragment") {
    forbid("is a keyword of MSL and cannot be a name");
  } else if (is_global && is_reserved_type_name(name, session.version())) {
    forbid("is reserved in MSL; choose another name, or declare it in a namespace");
  } else if (is_global && name == "main" && isa<clang::FunctionDecl>(decl)) {  // 1.5.4
    forbid("cannot be the name of a function in MSL");
  }
}

void check_variable(Session& session, clang::VarDecl& variable) {
  const clang::QualType element = variable.getASTContext().getBaseElementType(variable.getType());
  const AddressSpace space = space_of(element.getAddressSpace());
  if (variable.isFileVarDecl()) {
    check_program_scope(session, variable, space);
  } else if (variable.isStaticLocal()) {
    check_static_local(session, variable, space);
  } else if (variable.isLocalVarDecl() && !variable.isImplicit()) {
    check_binding(session, variable.getType(), variable.getInit());
  }
  if (const auto uniform = instance_of(element, {"uniform"});  // 2.14
      !uniform.empty() && !uniform[0].getAsType()->isArithmeticType() &&
      !vector_length(uniform[0].getAsType())) {
    session.diagnostics().forbid(variable.getLocation(),
                                 fmt::format("only a scalar or a vector can be uniform, not '{}'",
                                             name_of(uniform[0].getAsType())));
  }
}

void check_attributes(Session& session, const clang::Decl& decl) {
  const auto* variable = dyn_cast<clang::VarDecl>(&decl);
  const bool is_local = variable != nullptr && variable->isLocalVarDecl();
  for (const clang::AnnotateAttr* attribute : decl.specific_attrs<clang::AnnotateAttr>()) {
    const llvm::StringRef name = attribute_name(*attribute);
    const bool is_for_data = !is_function_attribute(name);
    if (!name.empty() && (is_local || is_for_data == isa<clang::FunctionDecl>(decl))) {
      session.diagnostics().forbid(
          attribute->getLocation(),
          fmt::format("the attribute '{}' does not apply to {}", name.str(),
                      is_local      ? "a local variable"
                      : is_for_data ? "a function"
                                    : "anything but a function"));
    }
  }
}

}  // namespace anymetal::frontend
