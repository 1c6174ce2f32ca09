#include "frontend/msl/source/token_filter.h"

#include <fmt/format.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/SaveAndRestore.h>

#include "frontend/msl/decl_hooks.h"
#include "frontend/msl/source/outline.h"
#include "frontend/msl/source/token_writer.h"
#include "frontend/msl/source/vocabulary.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {
namespace {

namespace tok = clang::tok;
using clang::Token;

std::optional<unsigned> space_named(llvm::StringRef word) {
  return llvm::StringSwitch<std::optional<unsigned>>(word)
      .Case("thread", ir::kThreadSpace)
      .Case("device", ir::kDeviceSpace)
      .Case("constant", ir::kConstantSpace)
      .Case("threadgroup", ir::kThreadgroupSpace)
      .Case("threadgroup_imageblock", kImageblockSpace)
      .Default(std::nullopt);
}

// Whether the letters at the end of a floating-point literal, if any, are a suffix that MSL has.
bool has_float_suffix(llvm::StringRef literal) {
  const std::string suffix = literal.substr(literal.find_last_of("0123456789.") + 1).lower();
  return llvm::is_contained<llvm::StringRef>({"", "f", "h", "bf", "l"}, suffix);
}

bool expects_operand(const Token& token) {
  return token.isOneOf(tok::l_paren, tok::equal, tok::comma, tok::kw_return, tok::exclaim,
                       tok::less, tok::question, tok::colon, tok::pipepipe);
}

// For a C++ keyword that MSL lacks, the end of the message.
const char* why_missing(tok::TokenKind keyword) {
  switch (keyword) {
    case tok::kw_double:
      return "; use 'float'";
    case tok::kw_virtual:
      return ", which has no virtual functions or bases";
    case tok::kw_new:
    case tok::kw_delete:
      return ", which has no dynamic allocation";
    case tok::kw_try:
    case tok::kw_catch:
    case tok::kw_throw:
      return ", which has no exceptions";
    case tok::kw_dynamic_cast:
    case tok::kw_typeid:
      return ", which has no run-time type information";
    case tok::kw_goto:
    case tok::kw_register:
    case tok::kw_thread_local:
    case tok::kw___thread:
    case tok::kw__Thread_local:
    case tok::kw___int128:
    case tok::kw___float128:
    case tok::kw__BitInt:
    case tok::kw__ExtInt:
    case tok::kw__Complex:
      return "";
    default:
      return nullptr;
  }
}

// Clang's built-ins that reach into a CPU's stack, or can take all memory at compile time.
bool is_unsafe_builtin(llvm::StringRef word) {
  constexpr std::array kPrefixes = {"__builtin_alloca",         "__builtin_setjmp",
                                    "__builtin_longjmp",        "__builtin_frame_address",
                                    "__builtin_return_address", "__builtin_va_",
                                    "__builtin_coro_",          "__builtin_eh_",
                                    "__make_integer_seq"};
  return word.starts_with("__") &&
         llvm::any_of(kPrefixes, [&](const char* prefix) { return word.starts_with(prefix); });
}

class Filter {
 public:
  Filter(llvm::ArrayRef<Token> in, clang::Preprocessor& preprocessor, Diagnostics& diagnostics,
         int version)
      : in_(in),
        out_(preprocessor),
        preprocessor_(preprocessor),
        diagnostics_(diagnostics),
        version_(version),
        later_(version) {
    out_.tokens().reserve(in.size() + in.size() / 2);
  }

  std::vector<Token> run() {
    copy_until(in_.size());
    return std::move(out_.tokens());
  }

  TokenFacts facts;

 private:
  struct Parenthesis {
    std::size_t position;  ///< In the output.
    bool wants_text;       ///< Whether a string in it is for the compiler, as in `static_assert`.
  };

  bool is_in_text() const {
    return is_in_attribute_ || (!open_parentheses_.empty() && open_parentheses_.back().wants_text);
  }

  // The input ends with an end-of-file token, which also stands for anything out of range.
  const Token& at(std::size_t index) const { return in_[std::min(index, in_.size() - 1)]; }

  bool is_users(const Token& token) const {
    return !preprocessor_.getSourceManager().isInSystemHeader(token.getLocation());
  }

  bool opens_attribute(std::size_t index) const {
    return at(index).is(tok::l_square) && at(index + 1).is(tok::l_square);
  }

  std::size_t after_brackets(std::size_t open) const { return frontend::after_brackets(in_, open); }

  std::size_t after_gnu_attributes(std::size_t index) const {
    while (at(index).is(tok::kw___attribute) && at(index + 1).is(tok::l_paren)) {
      index = after_brackets(index + 1);
    }
    return index;
  }

  void copy_until(std::size_t end) {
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

  template <typename Arguments>
  void gnu_attribute(llvm::StringRef name, Arguments arguments) {
    out_ << "__attribute__" << tok::l_paren << tok::l_paren << name << tok::l_paren;
    arguments();
    out_ << tok::r_paren << tok::r_paren << tok::r_paren;
  }

  void hook(llvm::StringRef name) {
    gnu_attribute(name, [] {});
  }

  void space_attribute(unsigned space) {
    if (space == kImageblockSpace) {
      out_ << "__attribute__" << tok::l_paren << tok::l_paren << "opencl_global" << tok::r_paren
           << tok::r_paren;
      return;
    }
    gnu_attribute("address_space",
                  [&] { out_.literal(tok::numeric_constant, std::to_string(space)); });
  }

  void annotation_name(llvm::StringRef name) {
    out_.literal(tok::string_literal, ("\"" + kAnnotationPrefix + name + "\"").str());
  }

  void other(const Token& token) {
    const tok::TokenKind previous = at(next_ - 2).getKind();
    const bool deletes_function = token.is(tok::kw_delete) && previous == tok::equal;
    if (token.is(tok::l_paren)) {
      const llvm::StringRef head = word_of(at(next_ - 2));
      const bool wants_text = head.ends_with_insensitive("static_assert") ||
                              head == "__attribute__" || head == "__declspec" || head == "delete" ||
                              head.starts_with("__builtin_") || previous == tok::kw_asm ||
                              (previous == tok::kw_volatile && at(next_ - 3).is(tok::kw_asm));
      open_parentheses_.push_back({out_.tokens().size(), wants_text || is_in_text()});
    } else if (token.is(tok::r_paren) && !open_parentheses_.empty()) {
      last_parentheses_ = open_parentheses_.pop_back_val().position;
    } else if (token.is(tok::kw_template) && previous != tok::kw_extern &&
               (opens_attribute(next_) || stage_named(word_of(at(next_))))) {
      facts.instantiations.push_back(token.getLocation());
      out_ << "extern" << token;
      hook(kKernelHook);
      return;
    } else if (token.is(tok::kw_new) && previous != tok::kw_operator &&
               at(next_).is(tok::l_paren) &&
               (!word_of(at(after_brackets(next_))).empty() ||
                at(after_brackets(next_)).is(tok::coloncolon))) {
      placement_new(token);
      return;
    } else if (token.is(tok::kw_long) && previous == tok::kw_long && is_users(token)) {
      diagnostics_.error(token.getLocation(), "'long long' is not part of MSL; 'long' has 64 bits");
    } else if (token.is(tok::kw_long)) {
      require(kLongVersion, token);
    } else if (token.is(tok::kw_noexcept) && expects_operand(at(next_ - 2)) && is_users(token)) {
      diagnostics_.forbid(token.getLocation(), "the operator 'noexcept' is not part of MSL");
    } else if (const char* reason = why_missing(token.getKind());
               reason != nullptr && !deletes_function && is_users(token)) {
      diagnostics_.error(token.getLocation(),
                         fmt::format("'{}' is not part of MSL{}", word_of(token).str(), reason));
    }
    out_ << token;
  }

  // Clang constructs objects only in the generic space, so `new (p) device T(x)` becomes
  // `__am_to_device(new (p) T(x))`.
  void placement_new(const Token& keyword) {
    if (version_ < kGenericVersion) {
      diagnostics_.error(keyword.getLocation(), "placement 'new' needs -std=metal4.1 or later");
    }
    std::size_t end = after_brackets(next_);
    std::optional<std::size_t> space;
    for (int angles = 0; !at(end).isOneOf(tok::semi, tok::eof); ++end) {
      const llvm::StringRef word = word_of(at(end));
      if (angles <= 0 && word.empty() && !at(end).isOneOf(tok::coloncolon, tok::less, tok::star)) {
        break;
      }
      angles += angle_step(at(end));
      if (angles <= 0 && (word == "device" || word == "threadgroup")) {
        space = end;
      } else if (angles <= 0 && at(end).is(tok::star)) {
        space.reset();
      }
    }
    if (!space) {
      out_ << keyword;
      return;
    }
    while (at(end).isOneOf(tok::l_square, tok::l_paren, tok::l_brace)) {
      end = after_brackets(end);
    }
    if (at(next_ - 2).is(tok::coloncolon)) {
      out_.tokens().pop_back();
    }
    out_ << ("__am_to_" + word_of(at(*space))).str() << tok::l_paren << keyword;
    copy_until(*space);
    ++next_;
    copy_until(end);
    out_ << tok::r_paren;
  }

  void identifier(const Token& token) {
    const llvm::StringRef word = word_of(token);
    if (const std::optional<unsigned> space = space_named(word)) {
      address_space(*space);
    } else if (is_stage_keyword(token)) {
      gnu_attribute("annotate", [&] { annotation_name(word); });
      hook(kKernelHook);
    } else if (word == "coherent" && is_coherent_qualifier()) {
      require(kCoherentVersion, token);
      next_ = at(next_).is(tok::l_paren) ? after_brackets(next_) : next_;
      facts.coherent.insert(parameter_ahead());
    } else if (later_.types.contains(word) && is_users(token)) {
      later_type(token);
    } else if (is_unsafe_builtin(word) && is_users(token)) {
      diagnostics_.error(token.getLocation(), fmt::format("'{}' is not part of MSL", word.str()));
    } else {
      if (function_constants_.contains(word)) {
        note_dependent_constant();
      }
      out_ << token;
    }
  }

  // An archive's source may have `vertex` and `fragment` as its own names.
  bool is_stage_keyword(const Token& token) {
    const llvm::StringRef word = word_of(token);
    if (word == "kernel" || !stage_named(word) || !is_users(token)) {
      return word == "kernel";
    }
    const Token& previous = at(next_ - 2);
    const bool declares_type =
        previous.isOneOf(tok::kw_struct, tok::kw_class, tok::kw_union, tok::kw_using) ||
        (previous.is(tok::r_brace) && at(next_).is(tok::semi));
    return !(is_declared_[word] |= declares_type) && open_parentheses_.empty() &&
           (!word_of(at(next_)).empty() || at(next_).is(tok::coloncolon) || opens_attribute(next_));
  }

  // After `constant int n = c + 1`, `n` is as much a function constant as `c`.
  void note_dependent_constant() {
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

  void require(int version, const Token& word) {
    if (version_ < version && is_users(word)) {
      diagnostics_.forbid(word.getLocation(), needs_version(word_of(word), version));
    }
  }

  // It is the user's own name if the file declares it, which shows at its first mention.
  void later_type(const Token& token) {
    const llvm::StringRef word = word_of(token);
    const Token& previous = at(next_ - 2);
    const bool declares = previous.isOneOf(tok::kw_struct, tok::kw_class, tok::kw_union) ||
                          (at(next_).isOneOf(tok::semi, tok::equal, tok::kw___attribute) &&
                           !previous.isOneOf(tok::equal, tok::coloncolon));
    if (is_declared_.try_emplace(word, declares).first->second) {
      out_ << (kHiddenPrefix + word).str();
    } else {
      require(later_.types.lookup(word), token);
      out_ << token;
    }
  }

  // All memory is coherent here. The word is an ordinary name anywhere but next to a type.
  bool is_coherent_qualifier() const {
    const std::size_t after = at(next_).is(tok::l_paren) ? after_brackets(next_) : next_;
    return !word_of(at(after)).empty() || word_of(at(next_ - 2)) == "device";
  }

  // The name of the parameter whose type is being read. Empty in a cast, an alias or a member.
  llvm::StringRef parameter_ahead() const {
    std::size_t end = next_;
    for (int depth = 0; !at(end).isOneOf(tok::semi, tok::eof) && depth >= 0; ++end) {
      if (depth == 0 && at(end).isOneOf(tok::comma, tok::r_paren, tok::l_square)) {
        return open_parentheses_.empty() ? "" : word_of(at(end - 1));
      }
      depth += static_cast<int>(at(end).is(tok::less)) - static_cast<int>(at(end).is(tok::greater));
    }
    return "";
  }

  void address_space(unsigned space) {
    if (qualify_member_function(space)) {
      return;
    }
    if (space == ir::kThreadSpace) {
      facts.after_thread.push_back(at(next_).getLocation());
      facts.has_thread_argument |= at(next_ - 2).isOneOf(tok::less, tok::comma) &&
                                   end_of_pointee() == next_ && is_users(at(next_));
      return;
    }
    if (space == ir::kConstantSpace) {
      out_ << "const";
    } else if (at(next_ - 2).is(tok::l_paren)) {
      // Clang takes `(__attribute__` for the start of a declarator, even in `if (T(((device U*)p)`.
      copy_pointee();
    }
    space_attribute(space);
    if (space != ir::kDeviceSpace && space != kImageblockSpace) {
      hook(kLocalHook);
    }
    if (!open_parentheses_.empty()) {
      decay_array_parameter();
    }
  }

  // Attributes that come before the type are written after it.
  void copy_pointee() {
    const std::size_t end = end_of_pointee();
    std::vector<Token>& tokens = out_.tokens();
    const std::size_t attributes = tokens.size();
    copy_until(std::min(end, after_gnu_attributes(next_)));
    const std::size_t type = tokens.size();
    copy_until(end);
    std::rotate(tokens.begin() + attributes, tokens.begin() + type, tokens.end());
  }

  // The index of the `*` or `&` after the type that starts here, or else the present one.
  std::size_t end_of_pointee() const {
    int angles = 0;
    for (std::size_t index = next_;
         !at(index).isOneOf(tok::eof, tok::semi, tok::l_brace, tok::r_paren);) {
      if (angles == 0 && at(index).isOneOf(tok::star, tok::amp, tok::ampamp, tok::l_paren) &&
          !at(index - 1).isOneOf(tok::kw_decltype, tok::kw_typeof, tok::kw___attribute)) {
        return index;
      }
      if (angles == 0 && at(index).isOneOf(tok::comma, tok::l_square, tok::equal)) {
        break;
      }
      angles += angle_step(at(index));
      index = at(index).is(tok::l_paren) ? after_brackets(index) : index + 1;
    }
    return next_;
  }

  // In `f() const device {` the space is that of `this`.
  bool qualify_member_function(unsigned space) {
    const auto is_qualifier = [&](std::size_t index) {
      return at(index).isOneOf(tok::kw_const, tok::kw_volatile, tok::amp, tok::ampamp,
                               tok::kw_noexcept);
    };
    std::size_t before = next_ - 2;
    std::size_t after = next_;
    while (is_qualifier(before)) {
      --before;
    }
    while (is_qualifier(after)) {
      ++after;
    }
    if (at(before).isNot(tok::r_paren) ||
        !at(after).isOneOf(tok::l_brace, tok::colon, tok::semi, tok::equal, tok::arrow)) {
      return false;
    }
    copy_until(after);
    if (at(after).is(tok::arrow)) {
      // After a trailing return type the attribute would belong to that type, so it follows the
      // name.
      std::vector<Token>& tokens = out_.tokens();
      const std::size_t end = tokens.size();
      out_.attribute_after_name(kHookScope, kThisHooks[space]);
      std::rotate(tokens.begin() + last_parentheses_, tokens.begin() + end, tokens.end());
    } else {
      hook(kThisHooks[space]);
    }
    return true;
  }

  // Clang sees the space of the parameter `threadgroup T a[N]` before the array decays, and refuses
  // it. So this writes `T (*a)`.
  void decay_array_parameter() {
    std::size_t index = after_gnu_attributes(next_);
    for (int angles = 0;
         angles > 0 || !word_of(at(index)).empty() || at(index).isOneOf(tok::coloncolon, tok::less);
         index = after_gnu_attributes(index + 1)) {
      if (at(index).isOneOf(tok::eof, tok::semi, tok::l_brace, tok::l_paren, tok::r_paren) ||
          space_named(word_of(at(index)))) {
        return;
      }
      angles += angle_step(at(index));
    }
    if (at(index).isNot(tok::l_square) || opens_attribute(index) || index < next_ + 2 ||
        at(index - 1).isNot(tok::identifier)) {
      return;
    }
    const std::size_t end = after_brackets(index);
    // In a lambda that is an argument, this may be a local variable.
    if (at(end).is(tok::semi)) {
      return;
    }
    copy_until(index - 1);
    out_ << tok::l_paren << tok::star << at(index - 1) << tok::r_paren;
    next_ = end;
  }

  // MSL has no double: a literal without a suffix is a float, even inside a template.
  void number(const Token& token) {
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
  void string(const Token& token) {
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

  // Takes `[[a, b(x)]]` apart. Anything malformed is left for Clang to report.
  void attributes() {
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

  // Clang takes what we write for an attribute in more places than Apple's compiler takes it.
  void check_placement(const Token& name, const Token& before, const Token& after) {
    if (word_of(before) == "kernel" || (before.is(tok::r_paren) && after.is(tok::l_brace))) {
      diagnostics_.error(name.getLocation(),
                         fmt::format("the attribute '{}' cannot stand here; put it at the start of "
                                     "the declaration",
                                     word_of(name).str()));
    }
  }

  bool is_valid_attribute(const Token& name, bool has_arguments) {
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
  bool declares_constant(std::size_t attribute) const {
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

  // An annotation takes only expressions, so a bare word becomes a string and a type a pointer.
  void attribute_argument(llvm::StringRef name, std::size_t end, bool names_constant) {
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

  void msl_attribute(std::size_t start, std::size_t end, const Token& subject) {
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

  llvm::ArrayRef<Token> in_;
  std::size_t next_ = 0;
  TokenWriter out_;
  clang::Preprocessor& preprocessor_;
  Diagnostics& diagnostics_;
  int version_;
  LaterNames later_;
  llvm::SmallVector<Parenthesis> open_parentheses_;
  bool is_in_attribute_ = false;
  std::size_t last_parentheses_ = 0;  ///< Where the last closed pair began.
  llvm::DenseSet<llvm::StringRef> function_constants_;
  llvm::DenseMap<llvm::StringRef, bool> is_declared_;
};

}  // namespace

TokenFacts filter_tokens(std::vector<Token>& tokens, clang::Preprocessor& preprocessor,
                         Diagnostics& diagnostics, int version) {
  Filter filter(tokens, preprocessor, diagnostics, version);
  tokens = filter.run();
  return std::move(filter.facts);
}

}  // namespace anymetal::frontend
