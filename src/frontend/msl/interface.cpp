#include "frontend/msl/interface.h"

#include <clang/AST/Attr.h>
#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>

#include <set>

#include "frontend/msl/interface/attributes.h"
#include "frontend/msl/reflection.h"

namespace anymetal::frontend {
namespace {

using clang::AnnotateAttr;

constexpr std::uint32_t kMaxConstantIndex = 65535;

std::string host_name_of(Session& session, const clang::FunctionDecl& function) {
  const AnnotateAttr* attribute = find_attribute(function, "host_name");
  if (attribute == nullptr) {
    return name_of(function);
  }
  std::string name = text_in(session, *attribute);
  if (name.empty()) {
    session.diagnostics().error(attribute->getLocation(), "'host_name' takes a string of text");
  }
  return name;
}

}  // namespace

llvm::StringRef attribute_name(const AnnotateAttr& attribute) {
  llvm::StringRef name = attribute.getAnnotation();
  return name.consume_front(kAnnotationPrefix) ? name : "";
}

// An explicit instantiation's attribute comes after its template's, and wins.
const AnnotateAttr* find_attribute(const clang::Decl& decl, llvm::StringRef name) {
  const AnnotateAttr* found = nullptr;
  for (const AnnotateAttr* attribute : decl.specific_attrs<AnnotateAttr>()) {
    found = attribute_name(*attribute) == name ? attribute : found;
  }
  return found;
}

std::optional<Stage> stage_of(const clang::FunctionDecl& function) {
  std::optional<Stage> stage;
  for (const AnnotateAttr* attribute : function.specific_attrs<AnnotateAttr>()) {
    stage = stage ? stage : stage_named(attribute_name(*attribute));
  }
  return stage;
}

std::optional<std::string> visible_name_of(Session& session, const clang::FunctionDecl& function) {
  const clang::FunctionDecl& latest = *function.getMostRecentDecl();
  if (find_attribute(latest, "visible") == nullptr &&
      find_attribute(latest, "stitchable") == nullptr) {
    return std::nullopt;
  }
  return host_name_of(session, latest);
}

std::vector<KernelDecl> find_kernels(Session& session) {
  Diagnostics& diagnostics = session.diagnostics();
  llvm::SetVector<clang::FunctionDecl*> functions;
  llvm::DenseMap<clang::SourceLocation, const clang::Decl*> marked;
  for (const auto& [function, location] : session.declarations().kernels) {
    marked[location] = function != nullptr ? function->getCanonicalDecl() : nullptr;
    if (function == nullptr || llvm::isa<clang::CXXMethodDecl>(function)) {
      diagnostics.error(location, "only a function outside any struct can be a kernel");
    } else if (!function->isTemplated()) {
      functions.insert(function->getCanonicalDecl());
    }
  }
  // Clang lets an instantiation be repeated, now that it is `extern`.
  llvm::DenseSet<const clang::Decl*> instantiated;
  for (const clang::SourceLocation location : session.token_facts().instantiations) {
    if (!marked.contains(location) || !instantiated.insert(marked[location]).second) {
      diagnostics.error(location,
                        "duplicate explicit instantiation: this kernel template has "
                        "already been instantiated with the same arguments");
    }
  }
  std::vector<KernelDecl> kernels;
  std::set<std::string> names;
  for (clang::FunctionDecl* first : functions) {
    clang::FunctionDecl* function = first->getMostRecentDecl();
    if (!stage_of(*function) || (!function->hasBody() && !function->isTemplateInstantiation())) {
      continue;
    }
    std::string name = host_name_of(session, *function);
    if (!names.insert(name).second) {
      const AnnotateAttr* attribute = find_attribute(*function, "host_name");
      diagnostics.error(attribute != nullptr ? attribute->getLocation() : function->getLocation(),
                        fmt::format("there is already a kernel named '{}'", name));
    }
    kernels.push_back({std::move(name), function, stage_of(*function).value_or(Stage::Kernel)});
  }
  return kernels;
}

std::vector<ConstantDecl> find_function_constants(Session& session) {
  std::vector<ConstantDecl> constants;
  for (clang::VarDecl* variable : session.declarations().function_constants) {
    const AnnotateAttr* attribute = find_attribute(*variable, "function_constant");
    if (attribute == nullptr) {
      continue;
    }
    FunctionConstant constant{.name = variable->getNameAsString(),
                              .index = integer_in(session, *attribute, 0, kMaxConstantIndex)};
    if (!variable->isTemplated()) {
      constant.type = layout_of(session, variable->getType(), *variable);
    }
    const Type::Kind kind = constant.type.kind;
    if ((kind != Type::Kind::Scalar && kind != Type::Kind::Vector) || variable->hasInit()) {
      session.diagnostics().error(
          variable->getLocation(),
          fmt::format("the function constant '{}' must be a scalar or a vector with no initializer",
                      constant.name));
    }
    for (const auto& [other, other_variable] : constants) {
      if (other.index == constant.index) {
        session.diagnostics().error(attribute->getLocation(),
                                    fmt::format("the function constants '{}' and '{}' both have "
                                                "the index {}",
                                                other.name, constant.name, other.index));
      }
    }
    constants.push_back({std::move(constant), variable});
  }
  return constants;
}

}  // namespace anymetal::frontend
