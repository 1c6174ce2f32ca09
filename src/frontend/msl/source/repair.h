#pragma once

#include <clang/Basic/Diagnostic.h>
#include <clang/Lex/Preprocessor.h>

#include <set>
#include <string>
#include <vector>

/// \file
/// A few valid MSL constructs are errors to Clang, which has no hook to accept them, and tokens
/// alone cannot spot them. So the error itself says which tokens to change, and the file is parsed
/// again.

namespace anymetal::frontend {

/// Why some code is not supported, and the raw location of the word that says so.
struct Refusal {
  clang::SourceLocation::UIntTy location = 0;
  std::string message;

  friend auto operator<=>(const Refusal&, const Refusal&) = default;
};

struct Repair {
  enum class Kind {
    Widen,        ///< The operand of a cast between half and bfloat goes through float.
    Copy,         ///< An operand of `?:` is copied out of its address space.
    MakeStatic,   ///< A local whose address space hides in a typedef is marked like any other.
    String,       ///< A string in braces that starts a pointer gets parentheses, and so its space.
    JoinSwizzle,  ///< An assignment to `v.zw.x` becomes one to `v.z`.
    // The generic operand of a named cast is first moved to the space that the cast names.
    ToDevice,
    ToThreadgroup,
    Subscripts,  ///< The indices in a tensor's `t[x, y]` become one array.
    OwnName,     ///< A name that both the file and `metal` have becomes the file's, with `::`.
    Refuse,      ///< A declaration or a body is left out; see refusals.h.
    RefuseAny,   ///< So is each one with an error of any kind. It stands at no token.
  };

  Kind kind;
  /// The raw locations of the first and last token, which are the same in every parse of a file.
  clang::SourceLocation::UIntTy first;
  clang::SourceLocation::UIntTy last;
  Refusal refusal = {};

  friend auto operator<=>(const Repair&, const Repair&) = default;
};

using Repairs = std::set<Repair>;

/// The start of the name of a swizzle's setter, which is all that Clang reports of a failed store.
inline constexpr llvm::StringRef kSetterPrefix = "'__put_";

/// What might cure the error, whose message is `text`.
std::vector<Repair> repairs_for(const clang::Diagnostic& error, llvm::StringRef text);

void apply_repairs(const Repairs& repairs, clang::Preprocessor& preprocessor,
                   std::vector<clang::Token>& tokens, int version);

}  // namespace anymetal::frontend
