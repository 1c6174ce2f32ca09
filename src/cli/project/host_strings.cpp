#include "cli/project/host_strings.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace anymetal::cli {
namespace {

constexpr int kMaxDepth = 32;
/// How many times its own size a file may bring in by names, which could double a string on each
/// line.
constexpr std::size_t kMaxGrowth = 64;

/// An expression of the host, of which we know the parts that are text.
struct Expression {
  std::size_t end = 0;  ///< The token after it.
  HostString value;
  std::vector<std::size_t> tokens;  ///< The literals and names that gave the text.
  std::size_t terms = 0;
  bool has_literal = false;
};

struct Binding {
  HostString value;
  int count = 0;
};

using Bindings = std::map<std::string_view, Binding>;

bool is_word(const Token& token) { return token.kind == Token::Kind::Word; }
bool is_string(const Token& token) { return token.kind == Token::Kind::String; }

bool keeps_text(const Token& function) {
  return function.is_any({"string", "string_view", "String", "from", "dedent", "cleandoc", "indoc",
                          "formatdoc", "strip", "lstrip", "rstrip", "trim", "to_string", "to_owned",
                          "into", "as_str", "c_str", "data", "encode"});
}

class Finder {
 public:
  /// `ahead` has what an earlier pass found, for the names that are used above their definitions.
  Finder(const SharedFile& file, const Tokens& tokens, Language language, Bindings ahead)
      : file_(file),
        tokens_(tokens),
        language_(language),
        uses_(tokens, language),
        ahead_(std::move(ahead)),
        bytes_left_(kMaxGrowth * file->text.size()) {
    std::vector<bool> is_taken(tokens.size());
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      note_scope(i);
      if (is_taken[i] || tokens[i - 1].is_any({".", "::", "->"}) || is_assigned(i) ||
          opens_call(i)) {
        continue;
      }
      if (std::optional<Expression> found = sum_at(i, 0);
          found && !found->tokens.empty() &&
          std::ranges::none_of(found->tokens, [&](std::size_t at) { return is_taken[at]; })) {
        std::ranges::for_each(found->tokens, [&](std::size_t at) { is_taken[at] = true; });
        record(i, std::move(*found));
      }
    }
  }

  Bindings bindings() { return std::move(bindings_); }

  std::vector<HostString> strings() {
    for (HostString& string : strings_) {
      if (const auto found = uses_by_name_.find(string.offset); found != uses_by_name_.end()) {
        const StringUse& use = found->second;
        string.use.handling =
            std::max(string.use.handling,
                     use.is_compiled && !use.is_appended_to ? Handling::AsItIs : use.handling);
        string.use.is_appended_to = use.is_appended_to;
      }
      // They were noted by their offsets, which both passes agree on.
      for (std::size_t& part : string.parts) {
        const auto found = std::ranges::lower_bound(strings_, part, {}, &HostString::offset);
        part = (found != strings_.end() && found->offset == part ? found : strings_.end()) -
               strings_.begin();
      }
      std::erase(string.parts, strings_.size());
    }
    return std::move(strings_);
  }

 private:
  /// A function's parameters hide other strings of their names, until a line starts in the first
  /// column.
  void note_scope(std::size_t i) {
    const Token& token = tokens_[i];
    if (token.starts_line && token.offset != 0 && file_->text[token.offset - 1] == '\n') {
      parameters_.clear();
    }
    const std::size_t open = tokens_.enclosing(i);
    if (is_word(token) && tokens_[open - 2].is_any({"def", "fn", "func"}) &&
        tokens_[i - 1].is_any({"(", ",", "_"})) {
      parameters_.insert(token.text);
    }
  }

  bool is_assigned(std::size_t i) const {
    return is_word(tokens_[i]) && (tokens_[i + 1].is("=") || tokens_[i - 1].is("define") ||
                                   (tokens_[i + 1].is(":") && !tokens_[i - 1].is(":")));
  }

  bool opens_call(std::size_t i) const {
    const Token& before = tokens_[i - 1];
    return tokens_[i].is("(") && (is_word(before) || before.is_any({"!", ")", "]", ">"})) &&
           !before.is_any({"return", "in", "else"});
  }

  void add_hole(Expression& to, std::size_t offset) const {
    to.value.text.append("_", file_, offset);
    to.value.has_holes = true;
  }

  /// Tells whether the name is known to stand for a string.
  bool add_name(Expression& to, std::string_view name, std::size_t offset) const {
    const auto early = ahead_.find(name);
    const bool is_unique = early != ahead_.end() && early->second.count == 1;
    const auto latest = bindings_.find(name);
    if ((latest == bindings_.end() && !is_unique) || parameters_.contains(name)) {
      add_hole(to, offset);
      return false;
    }
    const HostString& value = (latest != bindings_.end() ? latest : early)->second.value;
    to.value.parts.push_back(value.offset);
    if (value.text.text().size() > bytes_left_) {
      add_hole(to, offset);
      return true;
    }
    bytes_left_ -= value.text.text().size();
    to.value.text.append(value.text);
    to.value.has_holes |= value.has_holes;
    // Branches are not followed, so another value of that name may be meant.
    if (!is_unique) {
      to.value.use.handling = Handling::Extended;
    }
    return true;
  }

  static void add(Expression& to, const Expression& term) {
    to.value.text.append(term.value.text);
    to.value.has_holes |= term.value.has_holes;
    to.value.use.handling = std::max(to.value.use.handling, term.value.use.handling);
    to.value.parts.insert(to.value.parts.end(), term.value.parts.begin(), term.value.parts.end());
    to.tokens.insert(to.tokens.end(), term.tokens.begin(), term.tokens.end());
    to.terms += term.terms;
    to.has_literal |= term.has_literal;
    to.end = term.end;
  }

  Expression hole(std::size_t first, std::size_t end) const {
    Expression result = {.end = end, .terms = 1};
    add_hole(result, tokens_[first].offset);
    return result;
  }

  Expression literal_at(std::size_t i) const {
    Expression result = {.end = i + 1, .tokens = {i}, .terms = 1, .has_literal = true};
    for (const StringPiece& piece : tokens_[i].pieces) {
      if (piece.is_hole) {
        add_name(result, piece.text, piece.offset);
      } else {
        result.value.text.append(piece.text, file_, piece.offset);
      }
    }
    return result;
  }

  /// What lies between two brackets, if that is one sum or, for Rust's `concat!`, several.
  std::optional<Expression> within(std::size_t open, int depth, bool is_list) const {
    Expression all = {.end = open};
    do {
      const std::optional<Expression> item = sum_at(all.end + 1, depth + 1);
      if (!item) {
        all.end += is_list && all.end + 1 == tokens_.closing(open) ? 1 : 0;
        break;
      }
      add(all, *item);
    } while (is_list && tokens_[all.end].is(","));
    return all.end++ == tokens_.closing(open) ? std::optional(all) : std::nullopt;
  }

  std::optional<Expression> primary_at(std::size_t i, int depth) const {
    if (is_string(tokens_[i])) {
      return literal_at(i);
    }
    if (tokens_[i].is("(")) {
      return within(i, depth, false).value_or(hole(i, tokens_.closing(i) + 1));
    }
    if (!is_word(tokens_[i]) || tokens_[i].is_any({"return", "in", "else", "if"})) {
      return std::nullopt;
    }
    std::size_t last = i;
    while (tokens_[last + 1].is("::") ||
           (tokens_[last].is_any({"textwrap", "inspect"}) && tokens_[last + 1].is("."))) {
      last += 2;
    }
    const bool is_macro = tokens_[last + 1].is("!");
    if (const std::size_t open = last + (is_macro ? 2 : 1); tokens_[open].is_any({"(", "{"})) {
      const bool is_list = is_macro && tokens_[last].is("concat");
      const bool is_known =
          is_list || keeps_text(tokens_[last]) || (is_macro && tokens_[last].is("format"));
      if (auto inner = is_known ? within(open, depth, is_list) : std::nullopt) {
        return inner;
      }
      if (tokens_[open].is("(")) {
        return hole(i, tokens_.closing(open) + 1);
      }
    }
    Expression result = {.end = last + 1, .terms = 1};
    if (add_name(result, tokens_[last].text, tokens_[i].offset)) {
      result.tokens.push_back(last);
    }
    return result;
  }

  /// A method that may change the text ends the term, unless nothing is known of it anyway.
  std::optional<Expression> term_at(std::size_t i, int depth) const {
    i += tokens_[i].is("&") ? 1 : 0;
    std::optional<Expression> term = primary_at(i, depth);
    while (term && tokens_[term->end].is(".") && is_word(tokens_[term->end + 1]) &&
           (term->tokens.empty() || keeps_text(tokens_[term->end + 1]))) {
      term->end += 2;
      term->end = tokens_[term->end].is("(") ? tokens_.closing(term->end) + 1 : term->end;
    }
    return term;
  }

  /// Whether this token goes on with the string before it, with no operator.
  bool adjoins(std::size_t i) const {
    if (language_ == Language::Python) {
      return is_string(tokens_[i]) && is_string(tokens_[i - 1]) && !tokens_[i].starts_line;
    }
    // In C a macro may stand for a literal. In Objective-C a word may be a selector.
    const bool is_macro = is_word(tokens_[i]) && is_string(tokens_[i - 1]) &&
                          !tokens_[i + 1].is_any({":", "]"}) && !tokens_[i].is_any({"s", "sv"});
    return language_ == Language::C && (is_string(tokens_[i]) || is_macro) &&
           !(tokens_[i].starts_line && tokens_[i - 1].is_in_directive);
  }

  std::optional<Expression> sum_at(std::size_t i, int depth) const {
    std::optional<Expression> sum = depth < kMaxDepth ? term_at(i, depth) : std::nullopt;
    // A word before a literal is a macro if it is known as one, and else a keyword or a type.
    while (sum && (tokens_[sum->end].is("+") ||
                   (adjoins(sum->end) && (!sum->tokens.empty() || tokens_[i - 1].is("="))))) {
      const auto term = term_at(sum->end + (tokens_[sum->end].is("+") ? 1 : 0), depth);
      if (!term || (sum->tokens.empty() && term->tokens.empty())) {
        break;
      }
      add(*sum, *term);
    }
    return sum;
  }

  /// The variable or macro that is given the expression at this token.
  std::string_view name_before(std::size_t i) const {
    if (tokens_[i - 2].is("define")) {
      return tokens_[i - 1].text;
    }
    if (!tokens_[i - 1].is("=") || tokens_[tokens_.enclosing(i)].is("(")) {
      return {};
    }
    std::size_t name = i - 2;
    if (language_ == Language::C) {
      return tokens_[tokens_[name].is("]") ? tokens_.enclosing(name) - 1 : name].text;
    }
    // A type may stand between, after a colon.
    for (std::size_t at = name;
         at + 12 > name && !tokens_[at].starts_line && !tokens_[at].is_any({";", "{", "="}); --at) {
      if (tokens_[at].is(":") && !(language_ == Language::Python && !tokens_[at - 1].starts_line)) {
        return tokens_[at - 1].text;
      }
    }
    return tokens_[name].text;
  }

  void record(std::size_t first, Expression found) {
    if (language_ == Language::Python && tokens_[first].starts_line &&
        tokens_[found.end].starts_line) {
      return;
    }
    HostString& string = found.value;
    const StringUse use = uses_.at(first, found.end);
    for (const std::size_t part : use.is_inspected ? std::vector<std::size_t>() : string.parts) {
      StringUse& all = uses_by_name_[part];
      all.handling = std::max(
          {all.handling, use.handling, string.has_holes ? Handling::Extended : Handling::AsItIs});
      all.is_compiled |= use.is_compiled && found.terms == 1 && !found.has_literal;
      all.is_appended_to |= use.is_appended_to;
    }
    if (found.terms == 1 && !found.has_literal) {
      return;
    }
    const std::string_view name = name_before(first);
    string.offset = tokens_[first].offset;
    string.name = name;
    string.use.handling = std::max(string.use.handling, use.handling);
    string.use.is_inspected = use.is_inspected;
    if (!name.empty()) {
      Binding& binding = bindings_[name];
      binding.value = string;
      binding.value.has_holes |= use.handling == Handling::Altered;
      parameters_.erase(name);
      ++binding.count;
    }
    strings_.push_back(std::move(string));
  }

  const SharedFile& file_;
  const Tokens& tokens_;
  Language language_;
  StringUses uses_;
  Bindings ahead_;
  mutable std::size_t bytes_left_;
  std::set<std::string_view> parameters_;
  Bindings bindings_;
  std::map<std::size_t, StringUse> uses_by_name_;  ///< By the offsets of the strings.
  std::vector<HostString> strings_;
};

}  // namespace

std::vector<HostString> strings_of(const SharedFile& file, const Tokens& tokens,
                                   Language language) {
  return Finder(file, tokens, language, Finder(file, tokens, language, {}).bindings()).strings();
}

}  // namespace anymetal::cli
