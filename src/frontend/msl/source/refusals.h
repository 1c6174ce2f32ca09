#pragma once

#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/StringMap.h>

#include <optional>
#include <vector>

#include "frontend/msl/diagnostics.h"
#include "frontend/msl/source/outline.h"
#include "frontend/msl/source/repair.h"

/// \file
/// A declaration that needs an unsupported feature is left out of the next parse, so that the rest
/// of its file compiles. Whatever then misses its name follows it, for the same reason.
///
///     struct Hit { ray r; };                    (left out)
///     float f() { return g(Hit()); }            float f() { refused }
///     kernel void k(device ray* rays) {...}     kernel void k() { refused }
///
/// A function keeps its signature if it can, so that no call goes to another overload. A kernel
/// keeps its name in any case. Reaching a refused body is the error.

namespace anymetal::frontend {

class Refusals {
 public:
  /// Takes what `repairs` refuses out of the tokens, and keeps them as they were for `explain`.
  void apply(const Repairs& repairs, clang::Preprocessor& preprocessor, Diagnostics& diagnostics,
             std::vector<clang::Token>& tokens);

  /// What to leave out, if the error comes of an unsupported feature.
  std::optional<Repair> explain(const Symptom& error);

  /// From here on, an error is the affair of one kernel.
  void finish();

  /// The reason, if a refused body starts here.
  const Refusal* of_body(clang::SourceLocation brace) const;

 private:
  void make_outline();
  const Extent* extent_at(std::size_t token) const;
  std::optional<Refusal> cause_in(std::size_t begin, std::size_t end, const Extent& extent,
                                  const Symptom& error) const;
  void remember_names(const Extent& extent, const Refusal& refusal);

  std::vector<clang::Token> tokens_;
  std::vector<Extent> extents_;
  llvm::DenseMap<clang::SourceLocation, std::size_t> indices_;
  llvm::DenseMap<std::size_t, Repair> found_;  ///< In this parse, by the first token to go.
  bool refuses_any_ = false;
  llvm::StringMap<Refusal> names_;
  llvm::DenseMap<clang::SourceLocation, Refusal> bodies_;
};

}  // namespace anymetal::frontend
