#pragma once

#include <clang/AST/ASTContext.h>

#include <string>

/// \file
/// Clang speaks of C++, and of the structs that stand in for MSL's types. A message has MSL's
/// words.

namespace anymetal::frontend {

/// Makes Clang name each type in its messages as the user would write it. Call it once Sema exists.
void name_types_as_msl(clang::DiagnosticsEngine& engine, clang::ASTContext& context);

/// The message without Clang's phrases and our own internal names.
std::string reworded(std::string message);

}  // namespace anymetal::frontend
