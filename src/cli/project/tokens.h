#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

/// \file
/// Enough of four languages' lexical rules to tell code from comments and strings. Text that breaks
/// the rules still gives some tokens.

namespace anymetal::cli {

/// `C` stands for C++, Objective-C and MSL too.
enum class Language { C, Python, Rust, Swift };

/// Part of a string literal's value.
struct StringPiece {
  std::string text;
  std::size_t offset = 0;  ///< Of the text, or of the escape that spells it.
  bool is_hole = false;    ///< The text is an expression, whose value goes here at run time.
};

struct Token {
  enum class Kind { Word, Symbol, String };

  Kind kind = Kind::Symbol;
  std::string_view text;  ///< As it is written.
  std::size_t offset = 0;
  /// Not so after a backslash, nor within Python's brackets.
  bool starts_line = false;
  bool is_in_directive = false;  ///< Its line starts with `#`.
  std::vector<StringPiece> pieces;

  bool is(std::string_view spelling) const { return text == spelling; }
  bool is_any(std::initializer_list<std::string_view> spellings) const {
    return std::ranges::find(spellings, text) != spellings.end();
  }
};

/// A text's tokens, with an empty one at every index before and after them.
class Tokens {
 public:
  static constexpr std::size_t kNone = -1;

  /// The text must outlive them.
  Tokens(std::string_view text, Language language);

  std::size_t size() const { return tokens_.size(); }
  const Token& operator[](std::size_t index) const {
    return index < size() ? tokens_[index] : outside_;
  }

  /// The bracket that closes this opening one, or `size()`.
  std::size_t closing(std::size_t index) const { return brackets_[index].closing; }

  /// The opening bracket that this token is within, or `kNone`.
  std::size_t enclosing(std::size_t index) const { return brackets_[index].enclosing; }

  bool are_balanced() const { return are_balanced_; }

 private:
  struct Brackets {
    std::size_t enclosing = kNone;
    std::size_t closing = 0;
  };

  Token outside_ = {.starts_line = true};
  std::vector<Token> tokens_;
  std::vector<Brackets> brackets_;
  bool are_balanced_ = true;
};

}  // namespace anymetal::cli
