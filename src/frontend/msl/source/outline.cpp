#include "frontend/msl/source/outline.h"

#include <clang/Basic/IdentifierTable.h>

#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {
namespace {

namespace tok = clang::tok;
using clang::Token;

class Outliner {
 public:
  explicit Outliner(llvm::ArrayRef<Token> tokens) : tokens_(tokens) {}

  std::vector<Extent> extents;

  void read_scope(std::size_t index, std::size_t end, std::optional<std::size_t> parent) {
    while (index < end) {
      if (const std::size_t skipped = after_punctuation(index); skipped != index) {
        index = skipped;
      } else {
        index = read_declaration(index, end, parent);
      }
    }
  }

 private:
  // What has been seen of a declaration, outside any brackets.
  struct Progress {
    int angles = 0;
    bool is_record = false;
    bool is_data = true;
    bool has_value = false;         ///< After the `=`.
    bool has_initializers = false;  ///< After a constructor's colon.
  };

  const Token& at(std::size_t index) const { return tokens_[std::min(index, tokens_.size() - 1)]; }

  // Passes over what stands between declarations, the braces of namespaces included.
  std::size_t after_punctuation(std::size_t index) const {
    if (at(index).isOneOf(tok::semi, tok::r_brace) || at(index).isAnnotation()) {
      return index + 1;
    }
    if (at(index).isOneOf(tok::kw_public, tok::kw_protected, tok::kw_private)) {
      return index + 2;
    }
    std::size_t next = index + (at(index).is(tok::kw_inline) ? 1 : 0);
    if (!at(next).isOneOf(tok::kw_namespace, tok::kw_extern)) {
      return index;
    }
    do {
      ++next;
    } while (at(next).isOneOf(tok::identifier, tok::coloncolon, tok::string_literal));
    return at(next).is(tok::l_brace) ? next + 1 : index;
  }

  void read_attributes(Extent& extent, std::size_t index, std::size_t end) const {
    while (index < end) {
      const llvm::StringRef word = word_of(at(index));
      if (is_stage(word)) {
        extent.stage = index;
      } else if (word == "host_name") {
        extent.host_name = index;
      }
      index = at(index).is(tok::l_paren) ? after_brackets(tokens_, index) : index + 1;
    }
  }

  void read_word(Extent& extent, Progress& progress, std::size_t index) const {
    const Token& token = at(index);
    const Token& next = at(index + 1);
    if (token.isOneOf(tok::kw_struct, tok::kw_class, tok::kw_union)) {
      progress.is_record = true;
    } else if (token.isOneOf(tok::kw_static, tok::kw_typedef, tok::kw_using)) {
      progress.is_data = false;
    } else if (token.is(tok::kw_template) && !extent.is_template) {
      extent.is_template = next.is(tok::less) && at(index + 2).isNot(tok::greater);
      extent.is_instantiation = next.isNot(tok::less);
    } else if (token.isNot(tok::identifier)) {
      return;
    } else if (stage_named(word_of(token)) && !extent.is_function &&
               (!word_of(next).empty() || next.isOneOf(tok::coloncolon, tok::l_square))) {
      extent.stage = index;
    } else if (next.isOneOf(tok::l_paren, tok::l_square, tok::l_brace, tok::equal, tok::semi,
                            tok::comma, tok::colon) ||
               (next.is(tok::less) && extent.stage && names_instance(index + 1))) {
      extent.names.push_back(index);
    }
  }

  // Whether these template arguments end a declarator's name, as in `kernel T k<int>;`.
  bool names_instance(std::size_t index) const {
    for (int angles = 0; !at(index).isOneOf(tok::semi, tok::eof); ++index) {
      angles += angle_step(at(index));
      if (angles <= 0) {
        return at(index + 1).isOneOf(tok::l_paren, tok::semi);
      }
    }
    return false;
  }

  std::size_t read_declaration(std::size_t index, std::size_t end,
                               std::optional<std::size_t> parent) {
    const std::size_t self = extents.size();
    extents.emplace_back();
    Extent extent{.begin = index, .parent = parent};
    Progress progress;
    for (bool is_done = false; index < end && !is_done;) {
      const Token& token = at(index);
      const Token& previous = at(index - 1);
      const bool is_outside = progress.angles <= 0 && !progress.has_value;
      std::size_t next = token.isOneOf(tok::l_paren, tok::l_square, tok::l_brace)
                             ? after_brackets(tokens_, index)
                             : index + 1;
      if (token.is(tok::semi)) {
        is_done = true;
      } else if (!is_outside) {
        progress.angles += angle_step(token);
      } else if (token.is(tok::kw_operator)) {
        extent.is_function = true;
        while (!at(next).isOneOf(tok::l_paren, tok::semi, tok::eof)) {
          ++next;
        }
      } else if (token.is(tok::less)) {
        progress.angles = 1;
      } else if (token.is(tok::equal)) {
        progress.has_value = true;
      } else if (token.is(tok::colon)) {
        progress.has_initializers = extent.is_function;
      } else if (token.is(tok::l_paren)) {
        extent.is_function |= previous.isOneOf(tok::identifier, tok::greater, tok::greatergreater);
      } else if (token.is(tok::l_square)) {
        read_attributes(extent, index, at(index + 1).is(tok::l_square) ? next : index);
      } else if (token.isNot(tok::l_brace)) {
        if (!progress.has_initializers) {
          read_word(extent, progress, index);
        }
      } else if (extent.is_function) {
        is_done = !progress.has_initializers || previous.isOneOf(tok::r_paren, tok::r_brace);
        extent.body = index;
      } else if (progress.is_record) {
        read_scope(index + 1, next - 1, self);
        progress.is_data = previous.isNot(tok::identifier) || at(next).isNot(tok::semi);
      }
      index = next;
    }
    extent.end = std::min(index, end);
    extent.is_field = parent && progress.is_data && !extent.is_function;
    extents[self] = std::move(extent);
    return index;
  }

  llvm::ArrayRef<Token> tokens_;
};

}  // namespace

llvm::StringRef word_of(const Token& token) {
  const bool is_word = !token.isAnnotation() && token.getIdentifierInfo() != nullptr;
  return is_word ? token.getIdentifierInfo()->getName() : "";
}

int angle_step(const Token& token) {
  return token.is(tok::less) - token.is(tok::greater) - 2 * token.is(tok::greatergreater);
}

std::size_t after_brackets(llvm::ArrayRef<Token> tokens, std::size_t open) {
  const tok::TokenKind left = tokens[open].getKind();
  const tok::TokenKind right =
      left == tok::l_paren ? tok::r_paren : (left == tok::l_square ? tok::r_square : tok::r_brace);
  std::size_t index = open;
  for (int depth = 0; tokens[index].isNot(tok::eof);) {
    depth += tokens[index].is(left) - tokens[index].is(right);
    ++index;
    if (depth == 0) {
      break;
    }
  }
  return index;
}

std::vector<Extent> outline_of(llvm::ArrayRef<Token> tokens) {
  Outliner outliner(tokens);
  outliner.read_scope(0, tokens.size() - 1, std::nullopt);
  return std::move(outliner.extents);
}

}  // namespace anymetal::frontend
