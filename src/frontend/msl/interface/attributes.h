#pragma once

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>

#include "frontend/msl/interface.h"

/// \file
/// What the files of this folder share. Mistakes go to the session's diagnostics.

namespace anymetal::frontend {

const clang::Expr* argument_of(const clang::AnnotateAttr& attribute, unsigned index = 0);

/// The variable, if the filter passed the argument by address.
clang::VarDecl* variable_in(const clang::AnnotateAttr& attribute);

std::uint32_t integer_in(Session& session, const clang::AnnotateAttr& attribute,
                         std::uint32_t lowest, std::uint32_t highest, unsigned index = 0);

/// Empty if the argument is no string.
std::string text_in(Session& session, const clang::AnnotateAttr& attribute);

/// Gives the argument the index that is written, or the function constant that will give it.
void read_index(Session& session, const clang::AnnotateAttr& attribute, std::uint32_t count,
                Argument& argument);

Type layout_of(Session& session, clang::QualType type, const clang::NamedDecl& decl);

/// The struct, if the type is one of the user's.
const clang::CXXRecordDecl* users_struct(clang::QualType type);

}  // namespace anymetal::frontend
