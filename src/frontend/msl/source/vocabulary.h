#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

#include "anymetal/signature.h"
#include "frontend/lower/thread_input.h"

/// \file
/// MSL's own words: language versions, attributes, and the names of what is not supported.

namespace anymetal::frontend {

/// `__METAL_VERSION__` for a `-std` value, such as 320 for "metal3.2". Throws CompileError.
int language_version(const std::string& standard);

inline constexpr int kLongVersion = 220;
inline constexpr int kLongBufferVersion = 230;
inline constexpr int kBfloatVersion = 310;
inline constexpr int kLambdaVersion = 320;
inline constexpr int kCoherentVersion = 320;
inline constexpr int kCpp17Version = 400;
inline constexpr int kGenericVersion = 410;

/// How many arguments the MSL attribute takes, if there is one of this name.
std::optional<unsigned> attribute_arity(llvm::StringRef name);

/// Whether it is for a function, and not for a parameter, a member or a variable.
bool is_function_attribute(llvm::StringRef name);

/// Whether the attribute is C++'s own.
bool is_standard_attribute(llvm::StringRef name);

/// "; did you mean ...?" for a misspelt attribute, or nothing.
std::string suggest_attribute(llvm::StringRef name);

/// The message for a type, function or keyword of a feature that is not supported.
std::optional<std::string> refusal_of(llvm::StringRef name);
std::optional<std::string> refusal_of_attribute(llvm::StringRef name);

/// Whether the attribute asks for nothing that does not hold here anyway.
bool is_idle_attribute(llvm::StringRef name, bool is_on_member);

/// Whether a name that `refusal_of` knows is as likely to be a user's variable.
bool is_common_word(llvm::StringRef name);

/// Such a header counts as empty, so that only the uses of its names are refused.
bool is_unsupported_header(llvm::StringRef name);

/// Whether it makes a function one that the host can ask for.
std::optional<Stage> stage_named(llvm::StringRef word);
bool is_stage(llvm::StringRef attribute);

/// Whether Apple's headers declare it at program scope, as a type that cannot be used.
bool is_reserved_type_name(llvm::StringRef name, int version);

/// What a version of the language lacks, each name with the version that brought it.
struct LaterNames {
  explicit LaterNames(int version);

  llvm::StringMap<int> attributes;
  llvm::StringMap<int> types;
  llvm::StringMap<int> values;
};

std::string needs_version(llvm::StringRef name, int version);

/// The names of the `__HAVE_*__` macros, each of which is 1.
std::vector<std::string> feature_macros(int version);

/// The token filter leaves an MSL attribute as an annotation: this prefix and the attribute's name.
inline constexpr llvm::StringRef kAnnotationPrefix = "msl.";

/// Before a name that the language version does not have yet, so that the user's own may take it.
inline constexpr llvm::StringRef kHiddenPrefix = "__am_user_";

/// Text from Clang with types and address spaces as MSL spells them.
std::string in_msl_words(std::string text);

}  // namespace anymetal::frontend
