#include "frontend/msl/source/refusals.h"

#include <fmt/format.h>

#include <map>

#include "frontend/msl/source/token_writer.h"
#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {
namespace {

namespace tok = clang::tok;
using clang::Token;

// Whether the host could ask for it by name.
bool is_entry(const Extent& extent) {
  return extent.stage && !extent.names.empty() && !extent.is_template &&
         (extent.body || extent.is_instantiation);
}

// As `name_of` would spell the instance `k<float, 2>`.
std::string instance_name(llvm::ArrayRef<Token> tokens, const clang::Preprocessor& preprocessor) {
  std::string name = word_of(tokens[0]).str();
  int angles = 0;
  for (const Token& token : tokens.drop_front()) {
    if (angles <= 0 && token.isNot(tok::less)) {
      break;
    }
    angles += angle_step(token);
    name += preprocessor.getSpelling(token) + (token.is(tok::comma) ? " " : "");
  }
  return name;
}

// `kernel void name()`, under the name that the host knows.
void write_signature(TokenWriter& out, const Extent& extent, llvm::ArrayRef<Token> tokens,
                     const clang::Preprocessor& preprocessor) {
  const std::size_t name = extent.names.front();
  const bool is_instance = extent.is_instantiation || tokens[name + 1].is(tok::less);
  const llvm::StringRef written = word_of(tokens[extent.stage.value_or(name)]);
  const llvm::StringRef stage = stage_named(written) ? written : "kernel";
  if (extent.host_name || is_instance) {
    out << tok::l_square << tok::l_square;
    if (const std::optional<std::size_t> at = extent.host_name) {
      llvm::append_range(out.tokens(), tokens.slice(*at, after_brackets(tokens, *at + 1) - *at));
    } else {
      const std::string text = instance_name(tokens.drop_front(name), preprocessor);
      out << "host_name" << tok::l_paren;
      out.literal(tok::string_literal, '"' + clang::Lexer::Stringify(text) + '"') << tok::r_paren;
    }
    out << tok::r_square << tok::r_square << stage << "void"
        << fmt::format("__am_refused_{}", name);
  } else {
    out << stage << "void" << tokens[name];
  }
  out << tok::l_paren << tok::r_paren;
}

}  // namespace

void Refusals::make_outline() {
  if (extents_.empty() && !tokens_.empty()) {
    extents_ = outline_of(tokens_);
    for (const auto& [index, token] : llvm::enumerate(tokens_)) {
      indices_.try_emplace(token.getLocation(), index);
    }
  }
}

void Refusals::remember_names(const Extent& extent, const Refusal& refusal) {
  for (const std::size_t name : extent.names) {
    names_.try_emplace(word_of(tokens_[name]), refusal);
  }
}

void Refusals::apply(const Repairs& repairs, clang::Preprocessor& preprocessor,
                     Diagnostics& diagnostics, std::vector<Token>& tokens) {
  tokens_ = tokens;
  std::map<std::size_t, Refusal> refused;
  for (const Repair& repair : repairs) {
    refuses_any_ |= repair.kind == Repair::Kind::RefuseAny;
    if (repair.kind == Repair::Kind::Refuse) {
      make_outline();
      refused.emplace(indices_.lookup(clang::SourceLocation::getFromRawEncoding(repair.first)),
                      repair.refusal);
    }
  }
  if (refused.empty()) {
    return;
  }
  TokenWriter out(preprocessor);
  const llvm::ArrayRef<Token> in = tokens_;
  std::size_t next = 0;
  for (const Extent& extent : extents_) {
    const bool is_whole = refused.contains(extent.begin);
    const auto found = refused.find(is_whole ? extent.begin : extent.body.value_or(extent.begin));
    if (found == refused.end() || extent.begin < next) {
      continue;
    }
    const auto& [start, refusal] = *found;
    llvm::append_range(out.tokens(), in.slice(next, start - next));
    next = extent.end;
    const Token& name = in[extent.names.empty() ? start : extent.names.front()];
    out.move_to((is_whole ? name : in[start]).getLocation());
    if (is_whole) {
      remember_names(extent, refusal);
    }
    if (is_whole && is_entry(extent)) {
      write_signature(out, extent, in, preprocessor);
    }
    if (!is_whole || is_entry(extent)) {
      out << tok::l_brace;
      bodies_.try_emplace(out.tokens().back().getLocation(), refusal);
      out << "__builtin_unreachable" << tok::l_paren << tok::r_paren << tok::semi << tok::r_brace;
    }
    if (extent.body && !extent.stage) {
      diagnostics.report(Problem::Warning, name.getLocation(),
                         fmt::format("this function is not checked, and no kernel can use it: {}",
                                     refusal.message));
      diagnostics.note(clang::SourceLocation::getFromRawEncoding(refusal.location), "used here");
    }
  }
  llvm::append_range(out.tokens(), in.drop_front(next));
  tokens = std::move(out.tokens());
}

// The innermost declaration that can be left out by itself, which a struct's field cannot.
const Extent* Refusals::extent_at(std::size_t token) const {
  const auto after = llvm::partition_point(extents_, [&](auto& e) { return e.begin <= token; });
  const Extent* extent = after == extents_.begin() ? nullptr : &*std::prev(after);
  while (extent != nullptr && (extent->end <= token || extent->is_field)) {
    extent = extent->parent ? &extents_[*extent->parent] : nullptr;
  }
  return extent;
}

std::optional<Refusal> Refusals::cause_in(std::size_t begin, std::size_t end, const Extent& extent,
                                          const Symptom& error) const {
  // Clang stumbles over the arguments of a template that it does not know before it misses that.
  for (std::size_t index = begin; index < end; ++index) {
    const llvm::StringRef word = word_of(tokens_[index]);
    if (extent.is_instantiation && names_.contains(word)) {
      return names_.at(word);
    }
    const bool is_feature =
        (!error.unknown_name.empty() || error.problem == Problem::Unsupported) &&
        tokens_[index + 1].is(tok::less) && !is_common_word(word);
    if (const auto message = is_feature ? refusal_of(word) : std::nullopt) {
      return Refusal{tokens_[index].getLocation().getRawEncoding(), *message};
    }
  }
  if (const auto name = names_.find(error.unknown_name); name != names_.end()) {
    return name->second;
  }
  if (error.problem == Problem::Unsupported || refuses_any_) {
    return Refusal{error.location.getRawEncoding(), error.message};
  }
  return std::nullopt;
}

std::optional<Repair> Refusals::explain(const Symptom& error) {
  if (error.problem != Problem::Unsupported && error.unknown_name.empty() && extents_.empty() &&
      !refuses_any_) {
    return std::nullopt;
  }
  make_outline();
  const auto token = indices_.find(error.location);
  const Extent* extent = token == indices_.end() ? nullptr : extent_at(token->second);
  if (extent == nullptr) {
    return std::nullopt;
  }
  const bool is_in_body = extent->body && token->second > *extent->body;
  const std::size_t start = is_in_body ? *extent->body : extent->begin;
  for (const std::size_t known : {extent->begin, start}) {
    if (const auto found = found_.find(known); found != found_.end()) {
      return found->second;
    }
  }
  const std::size_t end = is_in_body ? extent->end : extent->body.value_or(extent->end);
  const std::optional<Refusal> cause = cause_in(start, end, *extent, error);
  if (!cause) {
    return std::nullopt;
  }
  if (!is_in_body) {
    remember_names(*extent, *cause);
  }
  const Repair repair{Repair::Kind::Refuse, tokens_[start].getLocation().getRawEncoding(),
                      tokens_[extent->end - 1].getLocation().getRawEncoding(), *cause};
  return found_.try_emplace(start, repair).first->second;
}

void Refusals::finish() {
  tokens_ = std::vector<Token>();
  extents_.clear();
  indices_.shrink_and_clear();
}

const Refusal* Refusals::of_body(clang::SourceLocation brace) const {
  const auto found = bodies_.find(brace);
  return found == bodies_.end() ? nullptr : &found->second;
}

}  // namespace anymetal::frontend
