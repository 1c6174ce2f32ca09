#include "cli/project/tokens.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "cli/project/string_literal.h"

namespace anymetal::cli {
namespace {

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }
bool opens(const Token& token) { return token.is_any({"(", "[", "{"}); }
bool closes(const Token& token) { return token.is_any({")", "]", "}"}); }

class Lexer {
 public:
  Lexer(std::string_view text, Language language) : text_(text), language_(language) {}

  std::vector<Token> run() {
    for (bool starts_line = true; starts_line |= skip_space(), at_ < text_.size();) {
      Token token = {.offset = at_, .starts_line = starts_line};
      read(token);
      token.text = text_.substr(token.offset, at_ - token.offset);
      token.is_in_directive = starts_line ? token.is("#") : tokens_.back().is_in_directive;
      depth_ += opens(token) ? 1 : closes(token) && depth_ > 0 ? -1 : 0;
      tokens_.push_back(std::move(token));
      starts_line = false;
    }
    return std::move(tokens_);
  }

 private:
  bool is_at(std::string_view text) const { return text_.substr(at_).starts_with(text); }

  /// Tells whether a line has ended.
  bool skip_space() {
    bool has_ended = false;
    while (at_ < text_.size()) {
      if (static_cast<unsigned char>(text_[at_]) <= ' ') {
        has_ended |= text_[at_++] == '\n' && (language_ != Language::Python || depth_ == 0);
      } else if (is_at("\\\n")) {
        at_ += 2;
      } else if (is_at(language_ == Language::Python ? "#" : "//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (language_ != Language::Python && is_at("/*")) {
        skip_comment();
      } else {
        break;
      }
    }
    return has_ended;
  }

  void skip_comment() {
    int depth = 0;
    do {
      const int step = is_at("/*") && (depth == 0 || language_ != Language::C) ? 1
                       : is_at("*/")                                           ? -1
                                                                               : 0;
      depth += step;
      at_ += step == 0 ? 1 : 2;
    } while (depth > 0 && at_ < text_.size());
  }

  void read(Token& token) {
    if (std::optional<StringLiteral> literal =
            string_literal_at(text_, at_, language_, formats())) {
      token.kind = Token::Kind::String;
      token.pieces = std::move(literal->pieces);
      at_ = literal->end;
    } else if (is_word_character(text_[at_])) {
      token.kind = Token::Kind::Word;
      // C++ may part a number's digits with apostrophes.
      const bool is_number = language_ == Language::C && std::isdigit(text_[at_]) != 0;
      while (at_ < text_.size() && (is_word_character(text_[at_]) || (is_number && is_at("'")))) {
        ++at_;
      }
    } else if (is_at("'\"'") || is_at("'\\")) {
      // Only these characters could be taken for something else. Rust's lifetimes are not closed.
      at_ =
          std::min(text_.find_first_of("'\n", at_ + 2 + (is_at("'\\") ? 1 : 0)), text_.size() - 1) +
          1;
    } else if (is_at("'") && at_ + 2 < text_.size() && text_[at_ + 2] == '\'') {
      at_ += 3;
    } else {
      const auto pairs = {"::", "+=", "==", "!=", "<<", "=>", "->"};
      at_ += std::ranges::any_of(pairs, [&](const char* pair) { return is_at(pair); }) ? 2 : 1;
    }
  }

  /// Whether a literal here is the first argument of Rust's `format!`.
  bool formats() const {
    const std::size_t count = tokens_.size();
    return language_ == Language::Rust && count >= 3 && tokens_[count - 2].is("!") &&
           tokens_[count - 3].is_any({"format", "formatdoc"});
  }

  std::string_view text_;
  Language language_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

Tokens::Tokens(std::string_view text, Language language) : tokens_(Lexer(text, language).run()) {
  brackets_.reserve(tokens_.size());
  std::size_t open = kNone;
  for (const Token& token : tokens_) {
    const std::size_t index = brackets_.size();
    brackets_.push_back({open, tokens_.size()});
    if (opens(token)) {
      open = index;
    } else if (closes(token) && open != kNone) {
      brackets_[open].closing = index;
      open = brackets_[open].enclosing;
    } else if (closes(token)) {
      are_balanced_ = false;
    }
  }
  are_balanced_ &= open == kNone;
}

}  // namespace anymetal::cli
