#include "frontend/msl/rules/checker.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/ExprCXX.h>
#include <fmt/format.h>

#include "frontend/lower/neutral_ir.h"
#include "frontend/msl/emit/constant_operands.h"
#include "frontend/msl/interface.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/rules/rules.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// A pointer to a lambda leads to a function with an empty body, where Clang later writes this call.
clang::FunctionDecl* invoked_by(const clang::CXXMethodDecl& invoker) {
  clang::CXXMethodDecl* call = invoker.getParent()->getLambdaCallOperator();
  const clang::TemplateArgumentList* arguments = invoker.getTemplateSpecializationArgs();
  void* place = nullptr;
  return arguments != nullptr
             ? call->getDescribedFunctionTemplate()->findSpecialization(arguments->asArray(), place)
             : call;
}

class References : public clang::DynamicRecursiveASTVisitor {
 public:
  References() {
    ShouldVisitImplicitCode = true;
    ShouldWalkTypesOfTypeLocs = false;
  }

  std::vector<clang::Decl*> found;

  // The members of local classes and lambdas are inspected if they are used.
  bool TraverseDecl(clang::Decl* decl) override {
    return llvm::isa_and_nonnull<clang::TagDecl>(decl) ||
           clang::DynamicRecursiveASTVisitor::TraverseDecl(decl);
  }
  bool TraverseTypeLoc(clang::TypeLoc /*type*/, bool /*qualifier*/) override { return true; }
  bool TraverseAttr(clang::Attr* /*attribute*/) override { return true; }

  // Only the form that is compiled matters, not the one that was written.
  bool TraverseInitListExpr(clang::InitListExpr* list) override {
    clang::InitListExpr* semantic = list->isSemanticForm() ? list : list->getSemanticForm();
    for (clang::Expr* element : semantic->inits()) {
      TraverseStmt(element);
    }
    return VisitExpr(semantic) && TraverseStmt(semantic->getArrayFiller());
  }
  bool TraverseUnaryExprOrTypeTraitExpr(clang::UnaryExprOrTypeTraitExpr* /*size*/) override {
    return true;
  }

  bool VisitDeclRefExpr(clang::DeclRefExpr* reference) override {
    return add(reference->getDecl());
  }
  bool VisitMemberExpr(clang::MemberExpr* member) override { return add(member->getMemberDecl()); }
  bool VisitCXXConstructExpr(clang::CXXConstructExpr* construction) override {
    return add(construction->getConstructor());
  }
  bool VisitCXXInheritedCtorInitExpr(clang::CXXInheritedCtorInitExpr* construction) override {
    return add(construction->getConstructor());
  }
  bool VisitExpr(clang::Expr* expression) override {
    const clang::QualType type = expression->getType();
    const clang::CXXRecordDecl* record = type.isNull() ? nullptr : type->getAsCXXRecordDecl();
    if (record != nullptr && record->hasDefinition() && record->hasNonTrivialDestructor()) {
      add(record->getDestructor());
    }
    return true;
  }

 private:
  bool add(clang::Decl* decl) {
    if (const auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(decl);
        method != nullptr && method->isLambdaStaticInvoker()) {
      add(invoked_by(*method));
    }
    const auto* variable = llvm::dyn_cast_or_null<clang::VarDecl>(decl);
    if (llvm::isa_and_nonnull<clang::FunctionDecl>(decl) ||
        (variable != nullptr && variable->isFileVarDecl())) {
      found.push_back(decl->getCanonicalDecl());
    }
    return true;
  }
};

void check_signature(Session& session, const clang::NamedDecl& decl) {
  if (!decl.isImplicit()) {
    check_name(session, decl);
    check_attributes(session, decl);
    check_written_spaces(session, decl);
  }
}

// Applies the rules of MSL to code that the user wrote.
class Rules final : public References {
 public:
  Rules(Session& session, const clang::FunctionDecl* function)
      : session_(session), addresses_(session, function) {}

  bool VisitStmt(clang::Stmt* statement) override {
    addresses_.check(*statement);
    check_statement(session_, *statement);
    return true;
  }

  bool VisitBinaryOperator(clang::BinaryOperator* operation) override {
    define_constant_operands(*operation, session_.compiler().getASTContext());
    return true;
  }

  // The body is a member function of its own.
  bool TraverseLambdaExpr(clang::LambdaExpr* lambda) override {
    if (session_.version() < kLambdaVersion) {
      session_.diagnostics().error(lambda->getBeginLoc(), "lambdas need -std=metal3.2 or later");
    }
    for (clang::Expr* capture : lambda->capture_inits()) {
      TraverseStmt(capture);
    }
    return true;
  }

  bool VisitTypedefNameDecl(clang::TypedefNameDecl* alias) override {
    check_signature(session_, *alias);
    return true;
  }

  bool VisitVarDecl(clang::VarDecl* variable) override {
    check_signature(session_, *variable);
    check_variable(session_, *variable);
    if (const std::string name = variable->getNameAsString();
        variable->isLocalVarDecl() && variable->hasLocalStorage() && !variable->isImplicit() &&
        !name.empty()) {
      variable->addAttr(clang::AnnotateAttr::CreateImplicit(
          variable->getASTContext(), kVariablePrefix.str() + name, nullptr, 0));
    }
    return true;
  }

 private:
  Session& session_;
  AddressRules addresses_;
};

clang::Decl* definition_of(clang::Decl& decl) {
  if (auto* function = dyn_cast<clang::FunctionDecl>(&decl)) {
    return function->getDefinition();
  }
  auto& variable = llvm::cast<clang::VarDecl>(decl);
  return variable.getDefinition() != nullptr ? variable.getDefinition() : &variable;
}

}  // namespace

const std::vector<clang::Decl*>& Checker::inspect(clang::Decl& definition) {
  const auto [entry, is_new] = references_.try_emplace(&definition);
  if (!is_new) {
    return entry->second;
  }
  auto* function = dyn_cast<clang::FunctionDecl>(&definition);
  const bool is_generated =
      function != nullptr && (function->isImplicit() || function->isDefaulted());
  References plain;
  Rules rules(session_, function);
  References& walker = is_ours(definition) || is_generated ? plain : rules;
  const bool had_errors = session_.diagnostics().has_errors();
  if (function != nullptr) {
    if (&walker == &rules) {
      check_signature(session_, *function);
    }
    if (stage_of(*function)) {
      check_parameters(session_, *function);
    }
    for (clang::ParmVarDecl* parameter : function->parameters()) {
      walker.VisitVarDecl(parameter);
    }
    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(function)) {
      for (const clang::CXXCtorInitializer* initializer : constructor->inits()) {
        walker.TraverseStmt(initializer->getInit());
      }
    }
    walker.TraverseStmt(function->getBody());
  } else {
    auto& variable = llvm::cast<clang::VarDecl>(definition);
    walker.VisitVarDecl(&variable);
    walker.TraverseStmt(const_cast<clang::Expr*>(variable.getAnyInitializer()));
  }
  if (!had_errors && session_.diagnostics().has_errors() && function != nullptr &&
      function->isTemplateInstantiation()) {
    session_.diagnostics().note(function->getPointOfInstantiation(),
                                fmt::format("in '{}', instantiated here", name_of(*function)));
  }
  llvm::DenseSet<clang::Decl*> seen;
  llvm::erase_if(walker.found, [&](clang::Decl* decl) { return !seen.insert(decl).second; });
  return entry->second = std::move(walker.found);
}

void Checker::check_declaration(clang::Decl& decl) {
  if (decl.isImplicit() || is_ours(decl)) {
    return;
  }
  const auto* named = dyn_cast<clang::NamedDecl>(&decl);
  if (decl.isTemplated() || isa<clang::UsingDecl>(decl)) {
    if (isa<clang::TemplateDecl>(decl)) {
      check_name(session_, *named);
    }
    if (const auto* record = dyn_cast<clang::ClassTemplateDecl>(&decl)) {
      for (const clang::FieldDecl* field : record->getTemplatedDecl()->fields()) {
        check_signature(session_, *field);
      }
    }
  } else if (isa<clang::FunctionDecl, clang::VarDecl>(decl)) {
    if (definition_of(decl) == &decl) {
      inspect(decl);
    } else if (const clang::FunctionDecl* prototype = decl.getAsFunction()) {
      check_signature(session_, *prototype);
      for (const clang::ParmVarDecl* parameter : prototype->parameters()) {
        check_signature(session_, *parameter);
      }
    }
  } else {
    if (named != nullptr) {
      check_signature(session_, *named);
    }
    if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl, clang::TagDecl>(decl)) {
      for (clang::Decl* member : llvm::cast<clang::DeclContext>(decl).decls()) {
        check_declaration(*member);
      }
    }
  }
}

// Reports it, if the function's body was left out for an unsupported feature.
void Checker::check_not_refused(const clang::Decl& definition, const clang::Decl& root) {
  const clang::Stmt* body = definition.getBody();
  if (const Refusal* refusal = body ? session_.refusals().of_body(body->getBeginLoc()) : nullptr) {
    Diagnostics& diagnostics = session_.diagnostics();
    diagnostics.report(Problem::Unsupported,
                       clang::SourceLocation::getFromRawEncoding(refusal->location),
                       refusal->message);
    const clang::FunctionDecl* function = root.getAsFunction();
    diagnostics.note(function != nullptr && function->isTemplateInstantiation()
                         ? function->getPointOfInstantiation()
                         : root.getLocation(),
                     "this function needs it; the others in the file can be used");
  }
}

void Checker::check_file() {
  for (clang::Decl* decl : session_.declarations().top_level) {
    check_declaration(*decl);
  }
}

std::vector<clang::Decl*> Checker::reachable_from(std::vector<clang::Decl*> roots) {
  std::vector<clang::Decl*> definitions;
  llvm::DenseSet<clang::Decl*> seen;
  const clang::Decl* first = roots.empty() ? nullptr : roots.front();
  while (!roots.empty()) {
    clang::Decl* decl = roots.back()->getCanonicalDecl();
    roots.pop_back();
    if (!seen.insert(decl).second) {
      continue;
    }
    if (auto* function = dyn_cast<clang::FunctionDecl>(decl)) {
      session_.instantiate(*function);
    }
    if (session_.diagnostics().has_errors()) {
      break;
    }
    if (clang::Decl* definition = definition_of(*decl)) {
      check_not_refused(*definition, *first);
      definitions.push_back(definition);
      llvm::append_range(roots, inspect(*definition));
    }
  }
  return definitions;
}

}  // namespace anymetal::frontend
