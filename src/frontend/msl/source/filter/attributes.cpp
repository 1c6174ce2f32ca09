// Checks MSL's `[[attributes]]`, and writes them as annotations.

#include <fmt/format.h>
#include <llvm/Support/SaveAndRestore.h>

#include "frontend/msl/decl_hooks.h"
#include "frontend/msl/source/filter/filter.h"

namespace anymetal::frontend {

// Takes `[[a, b(x)]]` apart. Anything malformed is left for Clang to report.
void TokenFilter::attributes() {
  std::vector<std::pair<std::size_t, std::size_t>> items;
  std::size_t index = next_ + 1;
  while (!word_of(at(index)).empty()) {
    const std::size_t start = index;
    index += at(index + 1).is(tok::coloncolon) ? 3 : 1;
    index = at(index).is(tok::l_paren) ? after_brackets(index) : index;
    items.emplace_back(start, index);
    index += at(index).is(tok::comma) ? 1 : 0;
  }
  if (at(index).isNot(tok::r_square) || at(index + 1).isNot(tok::r_square)) {
    out_ << at(next_ - 1);
    return;
  }
  const Token& subject = at(next_ - 2);
  const auto is_cpp = [&](std::size_t start) {
    return is_standard_attribute(word_of(at(start))) || at(start + 1).is(tok::coloncolon);
  };
  for (const auto& [start, end] : items) {
    if (is_cpp(start)) {
      out_ << tok::l_square << tok::l_square;
      llvm::append_range(out_.tokens(), in_.slice(start, end - start));
      out_ << tok::r_square << tok::r_square;
    }
  }
  // In `name [[id(0)]] [2]`, what we write has to come after the bounds.
  next_ = index + 2;
  while (subject.is(tok::identifier) && at(next_).is(tok::l_square) && !opens_attribute(next_)) {
    copy_until(after_brackets(next_));
  }
  const std::size_t rest = next_;
  for (const auto& [start, end] : items) {
    if (word_of(at(start)) == "raster_order_group") {
      facts.raster_ordered.insert(subject.is(tok::identifier) ? word_of(subject) : "");
    }
    if (!is_cpp(start) && !is_idle_attribute(word_of(at(start)), open_parentheses_.empty())) {
      check_placement(at(start), subject, at(rest));
      msl_attribute(start, end, subject);
    }
  }
  next_ = rest;
}

void TokenFilter::annotation_name(llvm::StringRef name) {
  out_.literal(tok::string_literal, ("\"" + kAnnotationPrefix + name + "\"").str());
}

// Clang takes what we write for an attribute in more places than Apple's compiler takes it.
void TokenFilter::check_placement(const Token& name, const Token& before, const Token& after) {
  if (word_of(before) == "kernel" || (before.is(tok::r_paren) && after.is(tok::l_brace))) {
    diagnostics_.error(name.getLocation(),
                       fmt::format("the attribute '{}' cannot stand here; put it at the start of "
                                   "the declaration",
                                   word_of(name).str()));
  }
}

bool TokenFilter::is_valid_attribute(const Token& name, bool has_arguments) {
  const std::string word = word_of(name).str();
  const std::optional<unsigned> arity = attribute_arity(word);
  if (const std::optional<std::string> refusal =
          arity ? std::nullopt : refusal_of_attribute(word)) {
    diagnostics_.report(Problem::Unsupported, name.getLocation(), *refusal);
  } else if (!arity) {
    // Apple's compiler only warns, and shipped kernels count on that. A misspelling is a bug.
    const std::string suggestion = suggest_attribute(word);
    diagnostics_.report(suggestion.empty() ? Problem::Warning : Problem::Invalid,
                        name.getLocation(),
                        fmt::format("unknown attribute '{}'{}", word,
                                    suggestion.empty() ? " is ignored" : suggestion));
  } else if ((*arity > 0) != has_arguments && word != "imageblock_data") {
    diagnostics_.error(name.getLocation(), fmt::format("the attribute '{}' takes {} argument{}",
                                                       word, *arity, *arity == 1 ? "" : "s"));
  } else {
    require(later_.attributes.lookup(word), name);
    return true;
  }
  return false;
}

// Tells a function constant from a struct's optional member, which has the same attribute.
bool TokenFilter::declares_constant(std::size_t attribute) const {
  if (function_constants_.contains(word_of(at(attribute + 2)))) {
    return false;
  }
  for (std::size_t i = attribute; !at(i).isOneOf(tok::semi, tok::l_brace, tok::eof); --i) {
    if (word_of(at(i)) == "constant") {
      return true;
    }
  }
  return at(attribute + 2).isNot(tok::identifier) || at(attribute + 3).isNot(tok::r_paren) ||
         word_of(at(attribute + 6)) == "constant";
}

// After `constant int n = c + 1`, `n` is as much a function constant as `c`.
void TokenFilter::note_dependent_constant() {
  std::optional<std::size_t> name;
  for (std::size_t i = next_ - 1; !at(i).isOneOf(tok::semi, tok::l_brace, tok::r_brace, tok::eof);
       --i) {
    name = at(i).is(tok::equal) ? i - 1 : name;
    if (name && word_of(at(i)) == "constant" && !word_of(at(*name - 1)).empty()) {
      function_constants_.insert(word_of(at(*name)));
      return;
    }
  }
}

// An annotation takes only expressions, so a bare word becomes a string and a type a pointer.
void TokenFilter::attribute_argument(llvm::StringRef name, std::size_t end, bool names_constant) {
  const llvm::SaveAndRestore inside(is_in_attribute_, true);
  if (name == "user" || name == "depth") {
    std::string text;
    for (; next_ < end; ++next_) {
      text += preprocessor_.getSpelling(at(next_));
    }
    out_.literal(tok::string_literal, '"' + clang::Lexer::Stringify(text) + '"');
  } else if (name == "imageblock_data") {
    out_ << "static_cast" << tok::less;
    copy_until(end);
    out_ << tok::star << tok::greater << tok::l_paren << "nullptr" << tok::r_paren;
  } else {
    if (names_constant) {
      out_ << tok::amp;
    }
    copy_until(end);
  }
}

void TokenFilter::msl_attribute(std::size_t start, std::size_t end, const Token& subject) {
  const llvm::StringRef name = word_of(at(start));
  const bool has_arguments = end > start + 3;
  if (!is_valid_attribute(at(start), has_arguments)) {
    return;
  }
  const bool is_function_constant = name == "function_constant";
  const bool defines_constant =
      is_function_constant && open_parentheses_.empty() && declares_constant(start);
  // An annotation takes only constant expressions. A function constant is not, but its address
  // is.
  const bool is_name = llvm::all_of(
      in_.slice(start + 2, has_arguments ? end - start - 3 : 0),
      [](const Token& token) { return token.isOneOf(tok::identifier, tok::coloncolon); });
  const bool names_constant = is_name && ((is_function_constant && !defines_constant) ||
                                          function_constants_.contains(word_of(at(end - 2))));
  out_.move_to(at(start).getLocation());
  gnu_attribute("annotate", [&] {
    annotation_name(name);
    if (has_arguments) {
      out_ << tok::comma;
      next_ = start + 2;
      attribute_argument(name, end - 1, names_constant);
    }
  });
  if (defines_constant) {
    hook(kFunctionConstantHook);
    if (subject.is(tok::identifier)) {
      function_constants_.insert(word_of(subject));
    }
  } else if (name == "color") {
    hook(kColorHook);
  } else if ((name == "buffer" || name == "texture" || name == "sampler") &&
             open_parentheses_.empty()) {
    // At program scope this too is a declaration, which the checker then refuses by name.
    hook(kFunctionConstantHook);
  } else if (stage_named(name) || name == "host_name") {
    hook(kKernelHook);
  }
}

}  // namespace anymetal::frontend
