#include "frontend/msl/source/repair.h"

#include <clang/AST/Type.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/SourceManager.h>

#include "frontend/msl/decl_hooks.h"
#include "frontend/msl/source/token_writer.h"
#include "frontend/msl/source/vocabulary.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

namespace tok = clang::tok;

std::vector<clang::QualType> types_in(const clang::Diagnostic& error) {
  std::vector<clang::QualType> types;
  for (unsigned i = 0; i < error.getNumArgs(); ++i) {
    if (error.getArgKind(i) == clang::DiagnosticsEngine::ak_qualtype) {
      types.push_back(
          clang::QualType::getFromOpaquePtr(reinterpret_cast<void*>(error.getRawArg(i))));
    }
  }
  return types;
}

Repair over(Repair::Kind kind, const clang::CharSourceRange& range) {
  return {kind, range.getBegin().getRawEncoding(), range.getEnd().getRawEncoding()};
}

// The function of our headers that the repair puts around an operand, if it is of that sort.
const char* wrapper_of(Repair::Kind kind) {
  switch (kind) {
    case Repair::Kind::Widen:
      return "__am_widen";
    case Repair::Kind::Copy:
      return "__am_copy";
    case Repair::Kind::ToDevice:
      return "__am_to_device";
    case Repair::Kind::ToThreadgroup:
      return "__am_to_threadgroup";
    default:
      return nullptr;
  }
}

const char* source_at(const clang::Diagnostic& error) {
  const clang::SourceManager& sources = error.getSourceManager();
  return sources.getCharacterData(sources.getSpellingLoc(error.getLocation()));
}

bool is_at_static_cast(const clang::Diagnostic& error) {
  return llvm::StringRef(source_at(error)).starts_with("static_cast");
}

// For a cast that Clang refuses because it leaves the generic space. `types` are those of the
// error.
std::vector<Repair> repair_generic_cast(llvm::ArrayRef<clang::QualType> types,
                                        llvm::ArrayRef<clang::CharSourceRange> ranges) {
  std::vector<Repair> repairs;
  for (const clang::QualType type : types) {
    const AddressSpace space = space_of(
        (type->isPointerOrReferenceType() ? type->getPointeeType() : type).getAddressSpace());
    if (!ranges.empty() && (space == AddressSpace::Device || space == AddressSpace::Threadgroup)) {
      repairs.push_back(
          over(space == AddressSpace::Device ? Repair::Kind::ToDevice : Repair::Kind::ToThreadgroup,
               ranges.back()));
    }
  }
  return types.size() == 2 && repairs.size() == 1 ? repairs : std::vector<Repair>();
}

// The components that a member name such as `zw` or `rg` selects, as letters of xyzw.
std::string components_of(const clang::Token& token) {
  if (token.is(tok::identifier)) {
    const llvm::StringRef name = token.getIdentifierInfo()->getName();
    for (const llvm::StringRef letters : {"xyzw", "rgba"}) {
      if (name.size() <= 4 && name.find_first_not_of(letters) == llvm::StringRef::npos) {
        std::string result;
        for (const char letter : name) {
          result += "xyzw"[letters.find(letter)];
        }
        return result;
      }
    }
  }
  return {};
}

// Joins the two swizzles that the tokens end with, if they do.
void join_swizzles(clang::Preprocessor& preprocessor, std::vector<clang::Token>& tokens) {
  const std::size_t n = tokens.size();
  if (n < 4 || !tokens[n - 2].is(tok::period) || !tokens[n - 4].isOneOf(tok::period, tok::arrow)) {
    return;
  }
  const std::string inner = components_of(tokens[n - 3]);
  std::string joined = components_of(tokens[n - 1]);
  for (char& letter : joined) {
    const std::size_t index = llvm::StringRef("xyzw").find(letter);
    if (index >= inner.size()) {
      return;
    }
    letter = inner[index];
  }
  if (inner.size() > 1 && !joined.empty()) {
    tokens[n - 3].setIdentifierInfo(preprocessor.getIdentifierInfo(joined));
    tokens.resize(n - 2);
  }
}

}  // namespace

std::vector<Repair> repairs_for(const clang::Diagnostic& error, llvm::StringRef text) {
  const std::vector<clang::QualType> types = types_in(error);
  const llvm::ArrayRef<clang::CharSourceRange> ranges = error.getRanges();
  const auto here = clang::CharSourceRange::getTokenRange(error.getLocation());
  const auto is_short_float = [](clang::QualType type) {
    return type->isFloat16Type() || type->isBFloat16Type();
  };
  const auto is_shared_struct = [](clang::QualType type) {
    return type.hasAddressSpace() && type->isRecordType();
  };
  switch (error.getID()) {
    case clang::diag::err_bad_cxx_cast_generic:
      if (ranges.size() == 2 && llvm::all_of(types, is_short_float)) {
        return {over(Repair::Kind::Widen, ranges[1])};
      }
      [[fallthrough]];
    case clang::diag::err_bad_cxx_cast_qualifiers_away:
    case clang::diag::err_bad_cxx_cast_addr_space_mismatch:
      return repair_generic_cast(types, ranges);
    case clang::diag::err_reference_bind_drops_quals:
      return is_at_static_cast(error) ? repair_generic_cast(types, ranges) : std::vector<Repair>();
    case clang::diag::err_typecheck_cond_incompatible_operands:
    case clang::diag::err_conditional_ambiguous:
      if (ranges.size() == 2 && llvm::any_of(types, is_shared_struct)) {
        return {over(Repair::Kind::Copy, ranges[0]), over(Repair::Kind::Copy, ranges[1])};
      }
      return {};
    case clang::diag::err_init_conversion_failed:
      if (types.size() == 2 && !ranges.empty() && types[0]->isPointerType() &&
          space_of(types[0]->getPointeeType().getAddressSpace()) == AddressSpace::Constant &&
          types[1]->isArrayType() && *source_at(error) == '"') {
        return {over(Repair::Kind::String, ranges[0])};
      }
      return {};
    case clang::diag::err_as_qualified_auto_decl:
      return {over(Repair::Kind::MakeStatic, here)};
    case clang::diag::err_typecheck_expression_not_modifiable_lvalue:

      return {over(Repair::Kind::JoinSwizzle, ranges.empty() ? here : ranges[0])};
    case clang::diag::err_ovl_deleted_oper:
      if (ranges.size() == 2 && text.contains("a tensor takes one index for each dimension")) {
        return {over(Repair::Kind::Subscripts, ranges[1])};
      }
      return {};
    default:
      if (text.contains(kSetterPrefix)) {
        return {over(Repair::Kind::JoinSwizzle, here)};
      }
      return {};
  }
}

void apply_repairs(const Repairs& repairs, clang::Preprocessor& preprocessor,
                   std::vector<clang::Token>& tokens, int version) {
  if (repairs.empty()) {
    return;
  }
  llvm::DenseMap<clang::SourceLocation::UIntTy, llvm::SmallVector<Repair, 1>> starts;
  llvm::DenseMap<clang::SourceLocation::UIntTy, llvm::SmallVector<Repair, 1>> ends;
  for (const Repair& repair : repairs) {
    const bool is_generic =
        repair.kind == Repair::Kind::ToDevice || repair.kind == Repair::Kind::ToThreadgroup;
    if (repair.kind != Repair::Kind::Refuse && (!is_generic || version >= kGenericVersion)) {
      starts[repair.first].push_back(repair);
      ends[repair.last].push_back(repair);
    }
  }
  TokenWriter out(preprocessor);
  for (const clang::Token& token : tokens) {
    const auto key = token.getLocation().getRawEncoding();
    out.move_to(token.getLocation());
    for (const Repair& repair : starts.lookup(key)) {
      if (const char* wrapper = wrapper_of(repair.kind)) {
        out << wrapper << tok::l_paren << tok::l_paren;
      } else if (repair.kind == Repair::Kind::Subscripts) {
        out << "__am_subscripts" << tok::l_paren;
      } else if (repair.kind == Repair::Kind::String) {
        out << tok::l_paren;
      } else if (repair.kind == Repair::Kind::OwnName) {
        // When it parses ahead, Clang finds the start of a qualified name by its location.
        out.move_to(out.tokens().empty() ? token.getLocation() : out.tokens().back().getLocation());
        out << tok::coloncolon;
        out.move_to(token.getLocation());
      }
    }
    out << token;
    for (const Repair& repair : ends.lookup(key)) {
      if (repair.kind == Repair::Kind::MakeStatic) {
        out.attribute_after_name(kHookScope, kLocalHook);
      } else if (repair.kind == Repair::Kind::JoinSwizzle) {
        join_swizzles(preprocessor, out.tokens());
      } else if (repair.kind == Repair::Kind::Subscripts || repair.kind == Repair::Kind::String) {
        out << tok::r_paren;
      } else if (wrapper_of(repair.kind) != nullptr) {
        out << tok::r_paren << tok::r_paren;
      }
    }
  }
  tokens = std::move(out.tokens());
}

}  // namespace anymetal::frontend
