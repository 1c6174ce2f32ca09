#include "frontend/msl/decl_hooks.h"

#include <clang/AST/ASTContext.h>
#include <clang/Sema/ParsedAttr.h>
#include <clang/Sema/Sema.h>
#include <fmt/format.h>

#include "frontend/limits.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

using Action = void (*)(clang::Sema&, clang::Decl&, const clang::ParsedAttr&);

// Only a user's file has kernels, function constants, and methods or local variables with an
// address space, and it is parsed into Declarations.
Declarations& declarations_of(clang::Sema& sema) {
  return static_cast<Declarations&>(sema.getASTConsumer());
}

void make_static(clang::Sema& sema, clang::Decl& decl, const clang::ParsedAttr& /*attribute*/) {
  auto* variable = llvm::dyn_cast<clang::VarDecl>(&decl);
  if (variable != nullptr && variable->isLocalVarDecl() &&
      sema.Context.getBaseElementType(variable->getType()).hasAddressSpace() &&
      variable->getStorageClass() == clang::SC_None) {
    variable->setStorageClass(clang::SC_Static);
    declarations_of(sema).made_static.insert(variable->getLocation());
  }
}

void make_function_constant(clang::Sema& sema, clang::Decl& decl,
                            const clang::ParsedAttr& /*attribute*/) {
  auto* variable = llvm::dyn_cast<clang::VarDecl>(&decl);
  if (variable != nullptr && variable->getDeclContext()->isFileContext()) {
    variable->setStorageClass(clang::SC_Extern);
    variable->setConstexpr(false);
    declarations_of(sema).function_constants.push_back(variable);
  }
}

void record_kernel(clang::Sema& sema, clang::Decl& decl, const clang::ParsedAttr& attribute) {
  declarations_of(sema).kernels.push_back({decl.getAsFunction(), attribute.getLoc()});
}

void mark_colors(clang::Sema& sema, clang::Decl& decl, const clang::ParsedAttr& /*attribute*/) {
  clang::ASTContext& context = sema.Context;
  clang::IdentifierInfo* name = &context.Idents.get("__am_has_colors");
  clang::DeclContext* record = decl.getDeclContext();
  if (llvm::isa<clang::FieldDecl>(decl) && record->lookup(name).empty()) {
    auto* mark = clang::TypedefDecl::Create(context, record, decl.getLocation(), decl.getLocation(),
                                            name, context.getTrivialTypeSourceInfo(context.VoidTy));
    mark->setImplicit();
    mark->setAccess(clang::AS_public);
    record->addDecl(mark);
  }
}

void set_qualifiers(clang::CXXMethodDecl& method, clang::Qualifiers qualifiers) {
  const auto* type = method.getType()->castAs<clang::FunctionProtoType>();
  clang::FunctionProtoType::ExtProtoInfo info = type->getExtProtoInfo();
  info.TypeQuals = qualifiers;
  // Templates are instantiated from the type as written, whose layout must stay as it is.
  const auto requalified = [&](const clang::FunctionProtoType& from) {
    return method.getASTContext().getFunctionType(from.getReturnType(), from.getParamTypes(), info);
  };
  method.setType(requalified(*type));
  if (clang::TypeSourceInfo* written = method.getTypeSourceInfo()) {
    if (const auto* plain = llvm::dyn_cast<clang::FunctionProtoType>(written->getType())) {
      written->overrideType(requalified(*plain));
    }
  }
}

// Clang lets a thread object call a method of any space, unless their other qualifiers differ too.
// `restrict` on all the overloads makes them differ, ranks none above another, and is dropped from
// the IR. A definition outside the struct needs it too, but has a hook only if it names its space.
// The implicit assignment gets it as well, or it would win on `this` what it loses on the operand.
void separate_overloads_by_space(clang::Sema& sema, clang::CXXRecordDecl& record,
                                 const llvm::DenseSet<const clang::Decl*>& qualified) {
  llvm::DenseMap<clang::DeclarationName, llvm::SmallVector<clang::CXXMethodDecl*>> overloads;
  for (clang::Decl* member : record.decls()) {
    auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(member->getAsFunction());
    if (method != nullptr && method->isImplicitObjectMemberFunction() && !method->isImplicit() &&
        !llvm::isa<clang::CXXConstructorDecl, clang::CXXDestructorDecl>(method)) {
      overloads[method->getDeclName()].push_back(method);
    }
  }
  const auto has_space = [](auto* method) {
    return method->getMethodQualifiers().hasAddressSpace();
  };
  const auto can_change = [&](auto* method) {
    return !method->isDefaulted() &&
           (method->isThisDeclarationADefinition() || qualified.contains(method) ||
            method->getMethodQualifiers().hasRestrict());
  };
  for (auto& [name, methods] : overloads) {
    if (llvm::none_of(methods, has_space) || !llvm::all_of(methods, can_change)) {
      continue;
    }
    if (name.getCXXOverloadedOperator() == clang::OO_Equal && !record.isDependentContext()) {
      sema.ForceDeclarationOfImplicitMembers(&record);
      llvm::copy_if(record.methods(), std::back_inserter(methods), [&](const auto* method) {
        return method->isImplicit() && method->getOverloadedOperator() == clang::OO_Equal;
      });
    }
    for (clang::CXXMethodDecl* method : methods) {
      set_qualifiers(*method, method->getMethodQualifiers().withRestrict());
    }
  }
}

// Whether this defines, outside its struct, one of the overloads that were separated.
bool defines_separated_overload(const clang::CXXMethodDecl& method) {
  return method.isOutOfLine() &&
         llvm::any_of(method.getParent()->lookup(method.getDeclName()), [](const clang::Decl* d) {
           const auto* overload = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(d->getAsFunction());
           return overload != nullptr && overload->getMethodQualifiers().hasRestrict();
         });
}

template <unsigned Space>
void qualify_this(clang::Sema& sema, clang::Decl& decl, const clang::ParsedAttr& /*attribute*/) {
  auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(&decl);
  if (method == nullptr || method->getType()->getAs<clang::FunctionProtoType>() == nullptr) {
    return;
  }
  clang::Qualifiers qualifiers = method->getMethodQualifiers();
  if (Space != ir::kThreadSpace) {
    qualifiers.setAddressSpace(clang_space(Space));
    sema.Context.setASTMutationListener(&declarations_of(sema));
  }
  if (Space == ir::kConstantSpace && !llvm::isa<clang::CXXConstructorDecl>(method)) {
    qualifiers.addConst();
  }
  if (defines_separated_overload(*method)) {
    qualifiers.addRestrict();
  }
  if (qualifiers != method->getMethodQualifiers()) {
    set_qualifiers(*method, qualifiers);
  }
  declarations_of(sema).qualified_methods.insert(method);
}

template <const char* const& Name, Action Run>
class Hook final : public clang::ParsedAttrInfo {
 public:
  Hook() { Spellings = spellings_; }

  AttrHandling handleDeclAttribute(clang::Sema& sema, clang::Decl* decl,
                                   const clang::ParsedAttr& attribute) const override {
    Run(sema, *decl, attribute);
    return AttributeApplied;
  }

 private:
  std::string scoped_ = fmt::format("{}::{}", kHookScope, Name);
  std::array<Spelling, 2> spellings_{
      {{clang::ParsedAttr::AS_GNU, Name}, {clang::ParsedAttr::AS_CXX11, scoped_.c_str()}}};
};

template <const char* const& Name, Action Run>
void register_hook() {
  static const clang::ParsedAttrInfoRegistry::Add<Hook<Name, Run>> entry(Name, "");
}

}  // namespace

void Declarations::count_instantiation(const clang::Decl& decl) {
  if (++instantiations_ == kMaxInstantiations) {
    diagnostics_.stop(decl.getLocation(),
                      fmt::format("templates are instantiated more than the limit of {} times; "
                                  "look for a recursion that branches",
                                  kMaxInstantiations));
  }
}

void Declarations::HandleTagDeclDefinition(clang::TagDecl* tag) { count_instantiation(*tag); }

void Declarations::HandleCXXImplicitFunctionInstantiation(clang::FunctionDecl* function) {
  count_instantiation(*function);
}

void Declarations::HandleCXXStaticMemberVarInstantiation(clang::VarDecl* variable) {
  count_instantiation(*variable);
}

void Declarations::CompletedTagDefinition(const clang::TagDecl* tag) {
  if (const auto* record = llvm::dyn_cast<clang::CXXRecordDecl>(tag)) {
    separate_overloads_by_space(*sema_, const_cast<clang::CXXRecordDecl&>(*record),
                                qualified_methods);
  }
}

void register_hooks() {
  register_hook<kLocalHook, make_static>();
  register_hook<kFunctionConstantHook, make_function_constant>();
  register_hook<kKernelHook, record_kernel>();
  register_hook<kThisHooks[ir::kThreadSpace], qualify_this<ir::kThreadSpace>>();
  register_hook<kThisHooks[ir::kDeviceSpace], qualify_this<ir::kDeviceSpace>>();
  register_hook<kThisHooks[ir::kConstantSpace], qualify_this<ir::kConstantSpace>>();
  register_hook<kThisHooks[ir::kThreadgroupSpace], qualify_this<ir::kThreadgroupSpace>>();
  register_hook<kThisHooks[kImageblockSpace], qualify_this<kImageblockSpace>>();
  register_hook<kColorHook, mark_colors>();
  // Clang makes its list of hooks at the first use and with no lock, so another thread's parse
  // could see a part of it.
  [[maybe_unused]] static const auto& instances = clang::getAttributePluginInstances();
}

}  // namespace anymetal::frontend
