#include "cli/project/string_use.h"

#include <algorithm>

namespace anymetal::cli {
namespace {

bool has_any(const Token& word, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return word.text.find(part) != std::string_view::npos; });
}

bool formats(const Token& function) {
  return has_any(function, {"printf", "format", "Format"}) || function.is_any({"write", "writeln"});
}

bool alters(const Token& function) {
  return has_any(function, {"replac", "Replac", "substitute", "Template", "render"}) ||
         function.is_any({"sub", "translate"});
}

bool extends(const Token& function) {
  return has_any(function, {"append", "Append"}) ||
         function.is_any({"push", "push_str", "push_back", "insert", "extend", "join", "concat",
                          "strcat", "strncat"});
}

bool inspects(const Token& function) {
  return has_any(function, {"assert", "Assert", "ASSERT_", "EXPECT_"}) ||
         function.is_any({"contains", "find", "count", "print", "println", "eprintln", "puts"});
}

}  // namespace

StringUses::StringUses(const Tokens& tokens, Language language)
    : tokens_(tokens), language_(language) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    joins_lists_ |= (tokens[i].is_any({"join", "joined", "concat"}) && !tokens[i - 2].is("path")) ||
                    tokens[i].is("componentsJoinedByString");
  }
}

StringUse StringUses::as_argument(std::size_t first) const {
  const std::size_t open = tokens_.enclosing(first);
  const bool is_labelled = tokens_[first - 1].is(":");
  // The function, or else the label of Swift or the last part of an Objective-C selector.
  const Token& function = tokens_[open].is("(")
                              ? tokens_[open - (tokens_[open - 1].is("!") ? 2 : 1)]
                              : tokens_[is_labelled ? first - 2 : Tokens::kNone];
  const Token& label = is_labelled ? tokens_[first - 2] : function;
  if (formats(function) || formats(label)) {
    // The format is the first string among the arguments.
    const bool is_format =
        !tokens_[first - 1].is(",") || tokens_[first - 2].kind != Token::Kind::String;
    const bool prints = function.is_any({"printf", "fprintf"});
    const bool is_plain_write = function.is("write") && !tokens_[open - 1].is("!");
    return {.handling = is_format && !is_plain_write ? Handling::Altered
                        : prints                     ? Handling::AsItIs
                                                     : Handling::Extended,
            .is_inspected = prints};
  }
  return {.handling = alters(function)    ? Handling::Altered
                      : extends(function) ? Handling::Extended
                                          : Handling::AsItIs,
          .is_inspected = inspects(function),
          .is_compiled = has_any(function, {"ompile", "ibrary"})};
}

/// An element of a list that may be joined, or one of the values for an Objective-C format.
bool StringUses::is_listed(std::size_t first, std::size_t end) const {
  const Token& open = tokens_[tokens_.enclosing(first)];
  return tokens_[first - 1].is_any({"[", "{", ","}) && tokens_[end].is_any({",", "]", "}"}) &&
         !open.is("(") && (joins_lists_ || (language_ == Language::C && open.is("[")));
}

/// A literal that a macro stands before, or that `#if` cuts off.
bool StringUses::adjoins_preprocessor(std::size_t first, std::size_t end) const {
  const Token& before = tokens_[first - 1];
  const bool follows_macro = tokens_[first].kind == Token::Kind::String &&
                             before.kind == Token::Kind::Word && !before.is("return");
  return language_ == Language::C && !tokens_[first].is_in_directive &&
         (tokens_[end].is("#") || tokens_[first - 1].is_in_directive || follows_macro);
}

bool StringUses::streams_to_terminal(std::size_t first) const {
  constexpr std::size_t kReach = 32;
  for (std::size_t at = first; at + kReach > first && !tokens_[at].is_any({";", ""}); --at) {
    if (tokens_[at].is_any({"cout", "cerr", "clog"})) {
      return true;
    }
  }
  return false;
}

StringUse StringUses::at(std::size_t first, std::size_t end) const {
  const Token& before = tokens_[first - 1];
  const Token& after = tokens_[end];
  // A method, in any of the languages.
  const Token& method = tokens_[after.is(".") ? end + 1 : before.is("[") ? end : Tokens::kNone];
  if (after.is("%") || formats(method) || alters(method)) {
    return {Handling::Altered};
  }
  if (after.is("+=") || extends(method)) {
    return {.handling = Handling::Extended, .is_appended_to = true};
  }
  if (before.is_any({"in", "==", "!="}) || after.is_any({"in", "not", "==", "!="}) ||
      (before.is("<<") && streams_to_terminal(first))) {
    return {.is_inspected = true};
  }
  if (before.is_any({"+", "+=", "<<"}) || after.is_any({"+", "<<"}) || is_listed(first, end) ||
      adjoins_preprocessor(first, end)) {
    return {Handling::Extended};
  }
  return as_argument(first);
}

}  // namespace anymetal::cli
