#pragma once

#include <clang/Basic/Diagnostic.h>

#include <optional>
#include <string>
#include <utility>

#include "frontend/lower/reporter.h"

/// \file
/// What one of Clang's diagnostics means in MSL. `text` is Clang's own message.

namespace anymetal::frontend {

/// The word at the error's place, in the text of its file.
llvm::StringRef word_at(const clang::Diagnostic& error);

/// The name that Clang could not find, if that is what the error says.
llvm::StringRef unknown_name(const clang::Diagnostic& error, llvm::StringRef text);

/// The message for what Apple's compiler makes an error and Clang a warning, and for what our
/// headers mark as not in MSL.
std::optional<std::string> forbidden(const clang::Diagnostic& warning, llvm::StringRef text);

/// Whether the error is that a function is declared twice.
bool repeats_function(const clang::Diagnostic& error);

/// Clang's message, or ours where MSL has its own name for the matter.
std::pair<Problem, std::string> interpret(const clang::Diagnostic& error, llvm::StringRef text);

}  // namespace anymetal::frontend
