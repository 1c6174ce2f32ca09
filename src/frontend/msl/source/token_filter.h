#pragma once

#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/StringSet.h>

#include <vector>

#include "frontend/msl/diagnostics.h"

namespace anymetal::frontend {

/// What the tokens showed and the syntax tree will not.
struct TokenFacts {
  /// The token after each `thread`, in source order. C++ has no counterpart of the keyword.
  std::vector<clang::SourceLocation> after_thread;
  /// Whether a template may have been given `thread T`, which Clang sees as `T`.
  bool has_thread_argument = false;
  /// Each explicit instantiation of a kernel, which was made `extern` so that it waits to be used.
  std::vector<clang::SourceLocation> instantiations;
  /// The names of what is in a raster order group. An empty one stands for any.
  llvm::StringSet<> raster_ordered;
  /// The names of the parameters that are `coherent`. An empty one stands for any.
  llvm::StringSet<> coherent;
};

/// Rewrites MSL, after macro expansion, as C++ with Clang's attributes, and rejects the C++
/// keywords that MSL lacks. `version` is `__METAL_VERSION__`.
TokenFacts filter_tokens(std::vector<clang::Token>& tokens, clang::Preprocessor& preprocessor,
                         Diagnostics& diagnostics, int version);

}  // namespace anymetal::frontend
