#include "cli/project/string_literal.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <string>

#include "support/text.h"

namespace anymetal::cli {
namespace {

/// How the rest of a literal is read, once it has been opened.
struct Quoting {
  std::size_t opening = 0;  ///< Its length, with the prefix.
  std::string closing;
  std::string escape = "\\";   ///< Empty if there is none.
  bool keeps_escapes = false;  ///< Python's raw strings: `\"` does not close, but stays whole.
  bool has_lines = true;
  bool formats = false;
};

std::size_t span_of(std::string_view text, std::string_view characters, std::size_t from = 0) {
  return std::min(text.find_first_not_of(characters, from), text.size());
}

std::optional<Quoting> c_quoting(std::string_view text) {
  const std::size_t prefix = span_of(text.substr(0, 4), "@u8ULR");
  if (!text.substr(prefix).starts_with('"')) {
    return std::nullopt;
  }
  const std::size_t open = text.substr(0, prefix + 18).find('(');
  if (!text.substr(0, prefix).ends_with('R') || open == std::string_view::npos) {
    return Quoting{.opening = prefix + 1, .closing = "\"", .has_lines = false};
  }
  const std::string delimiter(text.substr(prefix + 1, open - prefix - 1));
  return Quoting{.opening = open + 1, .closing = ")" + delimiter + "\"", .escape = ""};
}

std::optional<Quoting> python_quoting(std::string_view text) {
  const std::string_view prefix = text.substr(0, span_of(text.substr(0, 2), "rRbBuUfFtT"));
  text.remove_prefix(prefix.size());
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    return std::nullopt;
  }
  const std::size_t quotes = text.starts_with(std::string(3, text[0])) ? 3 : 1;
  return Quoting{.opening = prefix.size() + quotes,
                 .closing = std::string(quotes, text[0]),
                 .keeps_escapes = prefix.find_first_of("rR") != std::string_view::npos,
                 .has_lines = quotes == 3,
                 .formats = prefix.find_first_of("fFtT") != std::string_view::npos};
}

std::optional<Quoting> rust_quoting(std::string_view text) {
  const std::size_t prefix = span_of(text.substr(0, 2), "bcr");
  const bool is_raw = text.substr(0, prefix).ends_with('r');
  const std::size_t quote = is_raw ? span_of(text, "#", prefix) : prefix;
  if (!text.substr(quote).starts_with('"')) {
    return std::nullopt;
  }
  return Quoting{.opening = quote + 1,
                 .closing = "\"" + std::string(quote - prefix, '#'),
                 .escape = is_raw ? "" : "\\"};
}

std::optional<Quoting> swift_quoting(std::string_view text) {
  const std::string hashes(span_of(text, "#"), '#');
  text.remove_prefix(hashes.size());
  if (!text.starts_with('"')) {
    return std::nullopt;
  }
  const std::size_t quotes = text.starts_with(R"(""")") ? 3 : 1;
  return Quoting{.opening = hashes.size() + quotes,
                 .closing = std::string(quotes, '"') + hashes,
                 .escape = "\\" + hashes,
                 .has_lines = quotes == 3};
}

std::string character(std::uint32_t code) {
  if (code < 0x10000) {
    return from_utf16(std::u16string(1, static_cast<char16_t>(code)));
  }
  return from_utf16(std::u16string{static_cast<char16_t>(0xD7C0 + (code >> 10)),
                                   static_cast<char16_t>(0xDC00 + (code & 0x3FF))});
}

class Reader {
 public:
  Reader(std::string_view text, std::size_t offset, Language language, Quoting quoting)
      : text_(text),
        at_(offset + quoting.opening),
        language_(language),
        quoting_(std::move(quoting)) {}

  StringLiteral run() {
    while (at_ < text_.size() && (quoting_.has_lines || !is_at("\n")) && !take(quoting_.closing)) {
      const std::size_t start = at_;
      if (!quoting_.escape.empty() && take(quoting_.escape)) {
        read_escape(start);
      } else if (quoting_.formats && (take("{{") || take("}}"))) {
        add(text_.substr(start, 1), start);
      } else if (quoting_.formats && is_at("{")) {
        read_hole('{', '}');
      } else {
        add(text_.substr(at_++, 1), start);
      }
    }
    return {std::move(pieces_), at_};
  }

 private:
  bool is_at(std::string_view text) const { return text_.substr(at_).starts_with(text); }

  bool take(std::string_view text) {
    const bool is_there = is_at(text);
    at_ += is_there ? text.size() : 0;
    return is_there;
  }

  void add(std::string_view text, std::size_t offset) {
    if (pieces_.empty() || pieces_.back().is_hole ||
        pieces_.back().offset + pieces_.back().text.size() != offset) {
      pieces_.push_back({.offset = offset});
    }
    pieces_.back().text += text;
  }

  void read_hole(char open, char close) {
    const std::size_t start = ++at_;
    for (int depth = 1; at_ < text_.size(); ++at_) {
      depth += text_[at_] == open ? 1 : text_[at_] == close ? -1 : 0;
      if (depth == 0) {
        break;
      }
      // A string within the expression may hold a bracket.
      if (const std::size_t end = text_.find_first_of(std::string{text_[at_], '\n'}, at_ + 1);
          (is_at("\"") || is_at("'")) && end != std::string_view::npos && text_[end] != '\n') {
        at_ = end;
      }
    }
    pieces_.push_back({std::string(text_.substr(start, at_ - start)), start, true});
    take({&close, 1});
  }

  std::uint32_t read_number(int base, std::size_t most_digits) {
    std::uint32_t number = 0;
    const std::string_view digits = text_.substr(at_, most_digits);
    at_ += std::from_chars(digits.begin(), digits.end(), number, base).ptr - digits.begin();
    return number;
  }

  void read_escape(std::size_t start) {
    constexpr std::string_view kLetters = "abfnrtv\\\"'";
    constexpr std::string_view kValues = "\a\b\f\n\r\t\v\\\"'";
    const char letter = at_ < text_.size() ? text_[at_] : '\0';
    const bool is_python = language_ == Language::Python;
    if (quoting_.keeps_escapes) {
      at_ += letter == '\\' || letter == quoting_.closing[0] || letter == '\n' ? 1 : 0;
      add(text_.substr(start, at_ - start), start);
    } else if (take("\n")) {
      at_ = language_ == Language::Rust ? span_of(text_, " \t\n", at_) : at_;
    } else if (language_ == Language::Swift && letter == '(') {
      read_hole('(', ')');
    } else if (take("u{")) {
      add(character(read_number(16, 8)), start);
      take("}");
    } else if (take("x") || take("u") || take("U")) {
      add(character(read_number(16, letter == 'x' ? 2 : letter == 'u' ? 4 : 8)), start);
    } else if (letter >= '0' && letter <= '7') {
      add(character(read_number(8, is_python || language_ == Language::C ? 3 : 1)), start);
    } else if (const std::size_t known = kLetters.find(letter); known != std::string_view::npos) {
      ++at_;
      // To the compiler a carriage return ends a line, which would shift all lines below.
      add(letter == 'r' ? "" : kValues.substr(known, 1), start);
    } else if (is_python) {
      add("\\", start);
    }
  }

  std::string_view text_;
  std::size_t at_;
  Language language_;
  Quoting quoting_;
  std::vector<StringPiece> pieces_;
};

}  // namespace

std::optional<StringLiteral> string_literal_at(std::string_view text, std::size_t offset,
                                               Language language, bool formats) {
  constexpr decltype(&c_quoting) kQuotings[] = {c_quoting, python_quoting, rust_quoting,
                                                swift_quoting};
  std::optional<Quoting> quoting = kQuotings[static_cast<int>(language)](text.substr(offset));
  if (!quoting) {
    return std::nullopt;
  }
  quoting->formats |= formats;
  return Reader(text, offset, language, std::move(*quoting)).run();
}

}  // namespace anymetal::cli
