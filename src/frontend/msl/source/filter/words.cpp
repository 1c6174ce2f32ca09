// Keywords and names: those of C++ that MSL lacks, and those that only MSL or a later version has.

#include <fmt/format.h>

#include "frontend/msl/decl_hooks.h"
#include "frontend/msl/source/filter/filter.h"

namespace anymetal::frontend {
namespace {

bool expects_operand(const clang::Token& token) {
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

}  // namespace

void TokenFilter::other(const Token& token) {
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
  } else if (token.is(tok::kw_new) && previous != tok::kw_operator && at(next_).is(tok::l_paren) &&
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
void TokenFilter::placement_new(const Token& keyword) {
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

void TokenFilter::identifier(const Token& token) {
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
bool TokenFilter::is_stage_keyword(const Token& token) {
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

void TokenFilter::require(int version, const Token& word) {
  if (version_ < version && is_users(word)) {
    diagnostics_.forbid(word.getLocation(), needs_version(word_of(word), version));
  }
}

// It is the user's own name if the file declares it, which shows at its first mention.
void TokenFilter::later_type(const Token& token) {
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
bool TokenFilter::is_coherent_qualifier() const {
  const std::size_t after = at(next_).is(tok::l_paren) ? after_brackets(next_) : next_;
  return !word_of(at(after)).empty() || word_of(at(next_ - 2)) == "device";
}

// The name of the parameter whose type is being read. Empty in a cast, an alias or a member.
llvm::StringRef TokenFilter::parameter_ahead() const {
  std::size_t end = next_;
  for (int depth = 0; !at(end).isOneOf(tok::semi, tok::eof) && depth >= 0; ++end) {
    if (depth == 0 && at(end).isOneOf(tok::comma, tok::r_paren, tok::l_square)) {
      return open_parentheses_.empty() ? "" : word_of(at(end - 1));
    }
    depth += static_cast<int>(at(end).is(tok::less)) - static_cast<int>(at(end).is(tok::greater));
  }
  return "";
}

}  // namespace anymetal::frontend
