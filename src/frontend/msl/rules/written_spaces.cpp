// A pointer or reference must say where it points (4). Clang never sees the word `thread`, so it is
// looked for among the tokens of the type.
#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>

#include "frontend/msl/rules/address_rules.h"
#include "frontend/msl/rules/rules.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

bool mentions_thread(Session& session, clang::SourceLocation begin, clang::SourceLocation end) {
  if (begin.isInvalid() || end.isInvalid()) {
    return true;
  }
  const clang::BeforeThanCompare<clang::SourceLocation> before(
      session.compiler().getSourceManager());
  const std::vector<clang::SourceLocation>& marks = session.token_facts().after_thread;
  const auto mark = std::lower_bound(marks.begin(), marks.end(), begin, before);
  return mark != marks.end() && !before(end, *mark);
}

// Whether a type without an address space is known not to have lost a `thread` on its way here.
bool is_plain(Session& session, clang::QualType type) {
  if (const auto* alias = dyn_cast<clang::TypedefType>(type)) {
    const clang::TypedefNameDecl& decl = *alias->getDecl();
    return is_ours(decl) ? decl.getDeclContext()->isFileContext()
                         : !mentions_thread(session, decl.getBeginLoc(), decl.getEndLoc()) &&

                               is_plain(session, decl.getUnderlyingType());
  }
  if (isa<clang::SubstTemplateTypeParmType>(type)) {
    return !session.token_facts().has_thread_argument && !type->isFunctionType();
  }
  if (const auto* instance = dyn_cast<clang::TemplateSpecializationType>(type)) {
    return !instance->isTypeAlias();
  }
  return isa<clang::BuiltinType, clang::TagType>(type) ||
         (isa<clang::AutoType>(type) && !type->isFunctionType());
}

void check(Session& session, clang::QualType written, clang::SourceRange range,
           clang::SourceLocation location) {
  const clang::Type* type = written.IgnoreParens().getTypePtr();
  while (const auto* array = dyn_cast<clang::ArrayType>(type)) {
    type = array->getElementType().getTypePtr();
  }
  if (session.version() >= kGenericVersion ||
      !isa<clang::PointerType, clang::ReferenceType>(type)) {
    return;
  }
  const auto* reference = dyn_cast<clang::ReferenceType>(type);
  const clang::QualType pointee =
      reference != nullptr ? reference->getPointeeTypeAsWritten() : type->getPointeeType();
  if (!pointee.hasAddressSpace() && !pointee->isReferenceType() && is_plain(session, pointee) &&
      !mentions_thread(session, range.getBegin(), range.getEnd())) {
    session.diagnostics().forbid(
        location,
        fmt::format("a {} needs an address space: 'device', 'constant', 'threadgroup' or 'thread'",
                    reference != nullptr ? "reference" : "pointer"));
  }
}

}  // namespace

void check_written_spaces(Session& session, const clang::NamedDecl& decl) {
  if (decl.isImplicit()) {
    return;
  }
  if (const auto* function = dyn_cast<clang::FunctionDecl>(&decl)) {
    if (const clang::SourceRange range = function->getReturnTypeSourceRange(); range.isValid()) {
      check(session, function->getDeclaredReturnType(),
            {function->getInnerLocStart(), range.getEnd()}, decl.getLocation());
    }
  } else if (const auto* alias = dyn_cast<clang::TypedefNameDecl>(&decl)) {
    check(session, alias->getUnderlyingType(),
          {alias->getBeginLoc(), alias->getTypeSourceInfo()->getTypeLoc().getEndLoc()},
          decl.getLocation());
  } else if (const auto* data = dyn_cast<clang::DeclaratorDecl>(&decl)) {
    if (const clang::TypeSourceInfo* written = data->getTypeSourceInfo()) {
      // Only the variable's own type says what `auto` came to.
      const bool is_deduced = written->getType()->getContainedAutoType() != nullptr;
      check(session, is_deduced ? data->getType() : written->getType(),
            {data->getInnerLocStart(), written->getTypeLoc().getEndLoc()}, decl.getLocation());
    }
  }
}

void check_written_spaces(Session& session, const clang::ExplicitCastExpr& cast) {
  const clang::TypeSourceInfo& written = *cast.getTypeInfoAsWritten();
  check(session, written.getType(), {cast.getBeginLoc(), written.getTypeLoc().getEndLoc()},
        cast.getBeginLoc());
}

}  // namespace anymetal::frontend
