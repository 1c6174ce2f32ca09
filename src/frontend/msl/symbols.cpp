#include "frontend/msl/symbols.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclLookups.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/Mangle.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "frontend/lower/calls/link.h"
#include "frontend/msl/interface.h"
#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

std::string spelling_of(const clang::NamedDecl& decl) {
  const clang::FunctionDecl* function = decl.getAsFunction();
  if (function == nullptr) {
    return decl.getQualifiedNameAsString();
  }
  std::vector<std::string> parameters;
  for (const clang::ParmVarDecl* parameter : function->parameters()) {
    parameters.push_back(name_of(parameter->getType()));
  }
  return fmt::format("{}({})", name_of(*function), fmt::join(parameters, ", "));
}

// The labels that would name what the compiler keeps for itself.
bool is_reserved(llvm::StringRef label) {
  return llvm::any_of(std::array<llvm::StringRef, 4>{"llvm.", "am.", "__am_", kVisiblePrefix},
                      [&](llvm::StringRef prefix) { return label.starts_with(prefix); });
}

class Finder {
 public:
  explicit Finder(Session& session)
      : session_(session), context_(session.compiler().getASTContext()), mangler_(context_) {}

  FileSymbols found;
  bool declares_templates = false;

  void visit(clang::Decl& decl) {
    if (decl.isImplicit() || decl.isInvalidDecl() || is_ours(decl) || !seen_.insert(&decl).second) {
      return;
    }
    if (auto* functions = dyn_cast<clang::FunctionTemplateDecl>(&decl)) {
      visit(*functions->getTemplatedDecl());
      visit_all(functions->specializations());
    } else if (auto* records = dyn_cast<clang::ClassTemplateDecl>(&decl)) {
      visit(*records->getTemplatedDecl());
      visit_all(records->specializations());
    } else if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl, clang::RecordDecl>(decl)) {
      visit_all(llvm::cast<clang::DeclContext>(decl).decls());
    } else if (const auto* assembly = dyn_cast<clang::FileScopeAsmDecl>(&decl)) {
      if (!assembly->getAsmString().empty()) {
        session_.diagnostics().error(decl.getLocation(), "an 'asm' statement must be empty");
      }
    } else if (const auto* befriended = dyn_cast<clang::FriendDecl>(&decl)) {
      if (befriended->getFriendDecl() != nullptr) {
        visit(*befriended->getFriendDecl());
      }
    } else if (decl.isTemplated()) {
      const clang::FunctionDecl* pattern = decl.getAsFunction();
      declares_templates |= pattern != nullptr && !pattern->isDefined() && !pattern->isDefaulted();
    } else if (!entities_.insert(decl.getCanonicalDecl()).second) {
      return;
    } else if (auto* function = dyn_cast<clang::FunctionDecl>(&decl)) {
      visit_function(*function->getMostRecentDecl());
    } else if (auto* variable = dyn_cast<clang::VarDecl>(&decl)) {
      visit_variable(*variable);
    }
  }

  // What a function's body declares belongs to the scope around it, but is not among its members.
  void visit_local_declarations(clang::DeclContext& scope) {
    for (const clang::DeclContextLookupResult named :
         scope.getPrimaryContext()->noload_lookups(true)) {
      for (clang::NamedDecl* decl : named) {
        if (decl->isLocalExternDecl()) {
          visit(*decl);
        }
      }
    }
  }

 private:
  template <typename Decls>
  void visit_all(Decls&& decls) {
    for (clang::Decl* decl : decls) {
      visit(*decl);
    }
  }

  std::vector<std::string> names_of(const clang::NamedDecl& decl) {
    return isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl>(decl)
               ? mangler_.getAllManglings(&decl)
               : std::vector{mangler_.getName(&decl)};
  }

  void offer(clang::NamedDecl& decl, std::vector<Symbol>& list, const std::string& spelling) {
    for (std::string& name : names_of(decl)) {
      found.definitions[name] = &decl;
      list.push_back(
          {std::move(name), spelling, session_.diagnostics().resolve(decl.getLocation())});
    }
  }

  void define(clang::NamedDecl& decl, clang::GVALinkage linkage) {
    if (linkage == clang::GVA_StrongExternal) {
      offer(decl, found.symbols.defined, spelling_of(decl));
    } else if (linkage == clang::GVA_StrongODR) {
      offer(decl, found.symbols.instantiated, spelling_of(decl));
    }
  }

  void declare(const clang::NamedDecl& decl) {
    const auto* label = decl.getAttr<clang::AsmLabelAttr>();
    if (decl.isExternallyVisible() &&
        (label == nullptr || !label->getLabel().starts_with("air."))) {
      llvm::append_range(found.symbols.declared, names_of(decl));
      if (decl.isUsed()) {
        llvm::append_range(found.symbols.used, names_of(decl));
      }
    }
  }

  void visit_function(clang::FunctionDecl& function) {
    if (function.isDeleted() || stage_of(function) || isa<clang::CXXDeductionGuideDecl>(function) ||
        function.getReturnType()->isUndeducedType()) {
      return;
    }
    const std::optional<std::string> visible = visible_name_of(session_, function);
    const clang::FunctionDecl* pattern = function.getTemplateInstantiationPattern();
    const bool is_put_off = pattern != nullptr && pattern->isDefined();
    clang::FunctionDecl* definition = function.getDefinition();
    if (definition != nullptr) {
      define(*definition, context_.GetGVALinkageForFunction(definition));
    }
    if (visible && (definition != nullptr || is_put_off)) {
      offer(definition != nullptr ? *definition : function, found.symbols.visible, *visible);
    } else if (visible) {
      found.symbols.declared.push_back(fmt::format("{}{}", kVisiblePrefix, *visible));
    } else if (definition == nullptr && !is_put_off && !function.isDefaulted()) {
      declare(function);
    }
  }

  void visit_variable(clang::VarDecl& variable) {
    if (clang::VarDecl* definition = variable.getDefinition()) {
      define(*definition, context_.GetGVALinkageForVariable(definition));
    } else if (variable.getAnyInitializer() == nullptr &&
               variable.getTemplateInstantiationPattern() == nullptr &&
               !llvm::is_contained(session_.declarations().function_constants, &variable)) {
      declare(variable);
    }
  }

  Session& session_;
  clang::ASTContext& context_;
  clang::ASTNameGenerator mangler_;
  llvm::DenseSet<const clang::Decl*> seen_;
  llvm::DenseSet<const clang::Decl*> entities_;
};

}  // namespace

FileSymbols find_symbols(Session& session) {
  Finder finder(session);
  for (clang::Decl* decl : session.declarations().top_level) {
    finder.visit(*decl);
  }
  finder.visit_local_declarations(*session.compiler().getASTContext().getTranslationUnitDecl());
  if (finder.declares_templates) {
    finder.found.symbols.declared.emplace_back(kAnyInstance);
  }
  return std::move(finder.found);
}

void name_imports(Session& session, clang::CodeGenerator& generator) {
  for (llvm::GlobalObject& object : generator.GetModule()->global_objects()) {
    const auto* decl =
        llvm::dyn_cast_or_null<clang::NamedDecl>(generator.GetDeclForMangledName(object.getName()));
    if (decl == nullptr || is_ours(*decl)) {
      continue;
    }
    const auto* label = decl->getAttr<clang::AsmLabelAttr>();
    if (label != nullptr && is_reserved(label->getLabel())) {
      session.diagnostics().report(
          Problem::Unsupported, label->getLocation(),
          fmt::format("the assembler label '{}' is not supported", label->getLabel().str()));
    }
    if (!is_import(object)) {
      continue;
    }
    set_spelling(
        object, spelling_of(*decl) +
                    (label != nullptr ? fmt::format(" asm(\"{}\")", label->getLabel().str()) : ""));
    if (const clang::FunctionDecl* function = decl->getAsFunction()) {
      if (const std::optional<std::string> name = visible_name_of(session, *function)) {
        object.setName(llvm::Twine(kVisiblePrefix) + *name);
      }
    }
  }
}

}  // namespace anymetal::frontend
