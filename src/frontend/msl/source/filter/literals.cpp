// Gives numbers and strings the types that they have in MSL.

#include "frontend/msl/source/filter/filter.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

// Whether the letters at the end of a floating-point literal, if any, are a suffix that MSL has.
bool has_float_suffix(llvm::StringRef literal) {
  const std::string suffix = literal.substr(literal.find_last_of("0123456789.") + 1).lower();
  return llvm::is_contained<llvm::StringRef>({"", "f", "h", "bf", "l"}, suffix);
}

}  // namespace

// MSL has no double: a literal without a suffix is a float, even inside a template.
void TokenFilter::number(const Token& token) {
  const std::string text = preprocessor_.getSpelling(token);
  llvm::StringRef digits = text;
  const bool is_hex = digits.starts_with_insensitive("0x");
  if (digits.find_first_of(is_hex ? "pP" : ".eE") == llvm::StringRef::npos) {
    std::string narrowed = digits.lower();
    const std::size_t suffix = narrowed.find("ll");
    suffix == std::string::npos ? out_ << token
                                : out_.literal(tok::numeric_constant, narrowed.erase(suffix, 1));
  } else if (!has_float_suffix(digits)) {
    diagnostics_.error(token.getLocation(),
                       "invalid suffix on a floating-point literal; MSL has 'f', 'h' and 'bf'");
  } else if (digits.consume_back_insensitive("h")) {
    out_.literal(tok::numeric_constant, digits.str() + "f16");
  } else if (digits.consume_back_insensitive("bf")) {
    out_ << "static_cast" << tok::less << "__bf16" << tok::greater << tok::l_paren;
    out_.literal(tok::numeric_constant, digits.str() + "f") << tok::r_paren;
  } else if (digits.ends_with_insensitive("f") || digits.ends_with_insensitive("f16")) {
    out_ << token;
  } else {
    digits.consume_back_insensitive("l");
    out_.literal(tok::numeric_constant, digits.str() + "f");
  }
}

// A string that is a value lies in the constant space: `(*(typeof(s) constant*)&s)`.
void TokenFilter::string(const Token& token) {
  const std::size_t start = next_ - 1;
  const Token& previous = at(start - 1);
  const bool is_value = previous.is(tok::equal)
                            ? at(start - 2).isNot(tok::r_square)
                            : previous.isOneOf(tok::kw_return, tok::question, tok::colon) ||
                                  (!open_parentheses_.empty() && previous.isNot(tok::l_brace));
  if (!is_value || is_in_text()) {
    out_ << token;
    return;
  }
  while (at(next_).is(tok::string_literal)) {
    ++next_;
  }
  const auto text = [&] { llvm::append_range(out_.tokens(), in_.slice(start, next_ - start)); };
  out_ << tok::l_paren << tok::star << tok::l_paren;
  out_ << "__typeof__" << tok::l_paren;
  text();
  out_ << tok::r_paren;
  // An attribute right after the parenthesis would make `T("s").f();` read as a declaration.
  space_attribute(ir::kConstantSpace);
  out_ << tok::star << tok::r_paren << tok::amp;
  text();
  out_ << tok::r_paren;
}

}  // namespace anymetal::frontend
