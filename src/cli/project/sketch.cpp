#include "cli/project/sketch.h"

#include <algorithm>
#include <optional>

namespace anymetal::cli {
namespace {

/// The attributes that only an entry's parameters have.
bool starts_with_input(std::string_view text) {
  const auto names = {"buffer",
                      "texture",
                      "stage_in",
                      "vertex_id",
                      "position",
                      "color",
                      "thread_position_in_",
                      "thread_index_in_",
                      "threadgroup_position_in_"};
  return std::ranges::any_of(names, [&](const char* name) { return text.starts_with(name); });
}

/// The parameters of OpenCL's kernels start alike.
bool has_only_metals_words(const Tokens& tokens, std::size_t open) {
  for (std::size_t i = open; i < tokens.closing(open); ++i) {
    if (tokens[i].is_any({"global", "__global", "local", "__local", "read_only", "__read_only"}) &&
        tokens[i + 1].kind == Token::Kind::Word) {
      return false;
    }
  }
  return true;
}

/// The bracket before the parameters, if this token is a sign of an entry.
std::optional<std::size_t> parameters_near(const Tokens& tokens, std::size_t i) {
  if (tokens[i].is("kernel") && tokens[i + 1].is("void")) {
    // The name may be pasted together, or be a hole.
    for (std::size_t open = i + 3; open < i + 12; ++open) {
      if (tokens[open].is("(")) {
        return open;
      }
    }
  }
  if (tokens[i].is("[") && tokens[i + 1].is("[")) {
    // Other attributes may follow.
    for (std::size_t type = i + 5; tokens[i + 2].is("kernel") && type < i + 48; ++type) {
      if (tokens[type].is("void") && tokens[type + 2].is("(")) {
        return type + 2;
      }
    }
    if (starts_with_input(tokens[i + 2].text) && tokens[i - 1].kind == Token::Kind::Word &&
        tokens[i - 1].text != "in" && tokens[tokens.enclosing(i)].is("(")) {
      return tokens.enclosing(i);
    }
  }
  return std::nullopt;
}

std::optional<IncludeLine> include_at(std::string_view text, const Token& token) {
  const std::string_view rest = text.substr(token.offset);
  const std::size_t end = rest.find_first_of(rest.starts_with('"') ? "\"\n" : ">\n", 1);
  if ((token.kind != Token::Kind::String && !token.is("<")) || end == std::string_view::npos) {
    return std::nullopt;
  }
  return IncludeLine{std::string(rest.substr(1, end - 1)), rest.starts_with('"')};
}

bool hides_include(const Tokens& tokens, std::size_t i) {
  const Token& token = tokens[i];
  return (token.is("#") && tokens[i + 1].is_any({"include_next", "embed"})) ||
         token.is_any({"__has_include_next", "__has_embed"}) ||
         (token.is("__has_include") && !tokens[i + 1].is("(") &&
          !tokens[i - 1].is_any({"(", "defined", "ifdef"})) ||
         (token.is("%") && tokens[i + 1].is(":"));
}

/// `%s`, `$name`, `{name}` on a line of its own, or `{{ name }}`.
bool is_placeholder(const Tokens& tokens, std::size_t i) {
  const bool is_tight = tokens[i + 1].offset == tokens[i].offset + 1;
  return (is_tight && tokens[i].is("%") && tokens[i + 1].is_any({"s", "d", "u", "@"})) ||
         tokens[i].is("$") ||
         (is_tight && tokens[i].is("{") && tokens[i].starts_line && tokens.closing(i) == i + 2 &&
          tokens[i + 3].starts_line) ||
         (is_tight && tokens[i].is("{") && tokens[i + 1].is("{") && tokens.closing(i + 1) == i + 3);
}

bool starts_code(const Token& token) {
  return token.is_any({"#",     "[",      "(",         "{",         "}",       ";",
                       "=",     "using",  "namespace", "template",  "typedef", "struct",
                       "class", "enum",   "constant",  "constexpr", "static",  "inline",
                       "void",  "vertex", "fragment"});
}

}  // namespace

bool IncludeLine::is_standard() const {
  const bool has_extension = name.find('.') != std::string::npos;
  return (name.starts_with("metal_") && !has_extension) || name.starts_with("simd/") ||
         name.starts_with("MetalPerformancePrimitives/") || name == "TargetConditionals.h";
}

bool Sketch::is_msl() const {
  const auto is_metals = [](const IncludeLine& line) { return line.name == "metal_stdlib"; };
  return has_entry || (has_code && std::ranges::any_of(includes, is_metals));
}

bool has_entry(const Tokens& tokens) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::optional<std::size_t> open = parameters_near(tokens, i);
    if (!open || !has_only_metals_words(tokens, *open)) {
      continue;
    }
    // If a bracket is missing, that is for the compiler to say.
    if (const std::size_t next = tokens.closing(*open) + 1;
        tokens[next].is_any({"{", "["}) || tokens[next + 1].is("{") ||
        (!tokens.are_balanced() && tokens[tokens.size() - 1].is_any({"{", "}", ";"}))) {
      return true;
    }
  }
  return false;
}

Sketch sketch_of(std::string_view text) {
  const Tokens tokens(text, Language::C);
  Sketch sketch = {
      .has_entry = has_entry(tokens),
      .starts_as_code = starts_code(tokens[0]) || starts_code(tokens[1]) ||
                        (tokens[2].is_any({"(", "="}) && tokens[1].kind == Token::Kind::Word),
      .is_balanced = tokens.are_balanced()};
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const bool is_directive = tokens[i].is("#") && tokens[i].starts_line;
    if ((is_directive && tokens[i + 1].is_any({"include", "import"})) ||
        (tokens[i].is("__has_include") && tokens[i + 1].is("("))) {
      std::optional<IncludeLine> line = include_at(text, tokens[i + 2]);
      sketch.has_hidden_includes |= !line;
      if (line) {
        sketch.includes.push_back(std::move(*line));
      }
    }
    sketch.has_hidden_includes |= hides_include(tokens, i);
    sketch.has_placeholders |= is_placeholder(tokens, i);
    sketch.names_a_stage |= tokens[i].is_any({"kernel", "vertex", "fragment"});
    sketch.has_code |= tokens[i].is_any({"{", "="}) || (is_directive && tokens[i + 1].is("define"));
  }
  return sketch;
}

bool may_define(std::string_view text, std::string_view name) {
  const Tokens tokens(text.find(name) == std::string_view::npos ? "" : text, Language::C);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const Token& next = tokens[tokens[i + 1].is("(") ? tokens.closing(i + 1) + 1 : i + 1];
    const bool is_in_function = tokens[tokens.enclosing(i) - 1].is(")");
    if (tokens[i].is(name) && !is_in_function && !next.is(";")) {
      return true;
    }
  }
  return false;
}

bool may_hold_msl(std::string_view text) {
  // Each word starts with a rare character, which makes the search fast.
  const auto has = [&](std::string_view word, auto goes_on) {
    for (std::size_t at = 0; (at = text.find(word, at)) != std::string_view::npos;) {
      at += word.size();
      if (goes_on(text.substr(std::min(text.find_first_not_of(" \t\r\n", at), text.size())))) {
        return true;
      }
    }
    return false;
  };
  const auto is_call = [](std::string_view rest) { return rest.starts_with('('); };
  const bool calls_mlx = (has("kernel", is_call) && text.find("metal_kernel") != text.npos) ||
                         (has("Kernel", is_call) && text.find("metalKernel") != text.npos);
  return has("kernel", [](auto rest) { return rest.starts_with("void"); }) || calls_mlx ||
         has("<metal_stdlib", [](auto) { return true; }) ||
         has("[[", [](auto rest) { return rest.starts_with("kernel") || starts_with_input(rest); });
}

}  // namespace anymetal::cli
