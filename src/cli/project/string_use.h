#pragma once

#include "cli/project/tokens.h"

namespace anymetal::cli {

/// What a program does with a string before it is compiled, as far as its file shows.
enum class Handling {
  AsItIs,
  Extended,  ///< More text goes before or after it.
  Altered,   ///< It is formatted, or parts of it are replaced.
};

/// What happens to a string at one place of a host.
struct StringUse {
  Handling handling = Handling::AsItIs;
  bool is_inspected = false;    ///< Compared, searched or printed, which says nothing of its text.
  bool is_compiled = false;     ///< Passed as it is to something that sounds like a compiler.
  bool is_appended_to = false;  ///< A variable that grows.
};

/// Judges by the tokens around a string.
class StringUses {
 public:
  StringUses(const Tokens& tokens, Language language);

  /// Of the expression from the token `first` up to `end`.
  StringUse at(std::size_t first, std::size_t end) const;

 private:
  StringUse as_argument(std::size_t first) const;
  bool streams_to_terminal(std::size_t first) const;
  bool is_listed(std::size_t first, std::size_t end) const;
  bool adjoins_preprocessor(std::size_t first, std::size_t end) const;

  const Tokens& tokens_;
  Language language_;
  bool joins_lists_ = false;
};

}  // namespace anymetal::cli
