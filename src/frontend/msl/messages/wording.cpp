#include "frontend/msl/messages/wording.h"

#include <clang/AST/ASTDiagnostic.h>
#include <fmt/format.h>
#include <llvm/Support/Regex.h>

#include "frontend/msl/reflection.h"
#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {
namespace {

using Engine = clang::DiagnosticsEngine;

// A name from a typedef is kept, and explained if it is the user's. Any other sugar is ours.
std::string quoted(clang::QualType type) {
  clang::QualType inner = type;
  while (llvm::isa<clang::PointerType, clang::ReferenceType>(inner)) {
    inner = inner->getPointeeType();
  }
  const std::string plain = name_of(type->isDependentType() ? type : type.getCanonicalType());
  const auto* alias = llvm::dyn_cast<clang::TypedefType>(inner);
  if (alias == nullptr || !alias->getDecl()->getDeclContext()->isFileContext() ||
      alias->getDecl()->getName().starts_with("__")) {
    return fmt::format("'{}'", plain);
  }
  return is_ours(*alias->getDecl()) ? fmt::format("'{}'", name_of(type))
                                    : fmt::format("'{}' (aka '{}')", name_of(type), plain);
}

void format_argument(Engine::ArgumentKind kind, std::intptr_t value, llvm::StringRef modifier,
                     llvm::StringRef argument, llvm::ArrayRef<Engine::ArgumentValue> previous,
                     llvm::SmallVectorImpl<char>& output, void* context,
                     llvm::ArrayRef<std::intptr_t> types) {
  if (kind == Engine::ak_qualtype_pair) {
    const auto& pair = *reinterpret_cast<const clang::TemplateDiffTypes*>(value);
    if (pair.PrintTree) {
      return;
    }
    kind = Engine::ak_qualtype;
    value = pair.PrintFromType ? pair.FromType : pair.ToType;
  }
  if (kind == Engine::ak_qualtype) {
    llvm::append_range(output,
                       quoted(clang::QualType::getFromOpaquePtr(reinterpret_cast<void*>(value))));
  } else {
    clang::FormatASTNodeDiagnosticArgument(kind, value, modifier, argument, previous, output,
                                           context, types);
  }
}

}  // namespace

void name_types_as_msl(clang::DiagnosticsEngine& engine, clang::ASTContext& context) {
  engine.SetArgToStringFn(format_argument, &context);
}

std::string reworded(std::string message) {
  static const std::array<std::pair<llvm::Regex, llvm::StringRef>, 9> phrases = {{
      {llvm::Regex("(is|are) an? (Clang|GNU|Microsoft|C[+0-9a-z]+) (extension|feature)"),
       "\\1 not standard MSL"},
      {llvm::Regex("ISO C[+0-9]*"), "MSL"},
      {llvm::Regex("'(const )?__restrict "), "'\\1"},
      {llvm::Regex("'const constant "), "'constant "},
      {llvm::Regex("(^|[^_A-Za-z0-9])_atomic<"), "\\1atomic<"},
      {llvm::Regex("vec_base|components<[^<>]*>"), "vector"},
      {llvm::Regex("__am_is_defined"), "is_function_constant_defined"},
      {llvm::Regex("'__rest' declared as .*"), "a vector needs at least one component"},
      {llvm::Regex("(^|[^a-z])signed char"), "\\1int8_t"},
  }};
  for (const auto& [pattern, replacement] : phrases) {
    while (pattern.match(message)) {
      message = pattern.sub(replacement, message);
    }
  }
  return in_msl_words(std::move(message));
}

}  // namespace anymetal::frontend
