#include "frontend/msl/source/token_filter.h"

#include "frontend/msl/source/filter/filter.h"

namespace anymetal::frontend {

void TokenFilter::copy_until(std::size_t end) {
  while (next_ < end) {
    const Token& token = in_[next_++];
    out_.move_to(token.getLocation());
    if (token.is(tok::identifier)) {
      identifier(token);
    } else if (token.is(tok::numeric_constant)) {
      number(token);
    } else if (token.isOneOf(tok::string_literal, tok::kw___func__, tok::kw___FUNCTION__,
                             tok::kw___PRETTY_FUNCTION__)) {
      string(token);
    } else if (opens_attribute(next_ - 1)) {
      attributes();
    } else {
      other(token);
    }
  }
}

TokenFacts filter_tokens(std::vector<clang::Token>& tokens, clang::Preprocessor& preprocessor,
                         Diagnostics& diagnostics, int version) {
  TokenFilter filter(tokens, preprocessor, diagnostics, version);
  tokens = filter.run();
  return std::move(filter.facts);
}

}  // namespace anymetal::frontend
