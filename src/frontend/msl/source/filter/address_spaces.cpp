// Writes `device`, `constant` and `threadgroup` as attributes, in places where Clang takes those.

#include <llvm/ADT/StringSwitch.h>

#include "frontend/msl/decl_hooks.h"
#include "frontend/msl/source/filter/filter.h"
#include "frontend/msl/target.h"

namespace anymetal::frontend {

std::optional<unsigned> TokenFilter::space_named(llvm::StringRef word) {
  return llvm::StringSwitch<std::optional<unsigned>>(word)
      .Case("thread", ir::kThreadSpace)
      .Case("device", ir::kDeviceSpace)
      .Case("constant", ir::kConstantSpace)
      .Case("threadgroup", ir::kThreadgroupSpace)
      .Case("threadgroup_imageblock", kImageblockSpace)
      .Default(std::nullopt);
}

void TokenFilter::address_space(unsigned space) {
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

void TokenFilter::space_attribute(unsigned space) {
  if (space == kImageblockSpace) {
    out_ << "__attribute__" << tok::l_paren << tok::l_paren << "opencl_global" << tok::r_paren
         << tok::r_paren;
    return;
  }
  gnu_attribute("address_space",
                [&] { out_.literal(tok::numeric_constant, std::to_string(space)); });
}

std::size_t TokenFilter::after_gnu_attributes(std::size_t index) const {
  while (at(index).is(tok::kw___attribute) && at(index + 1).is(tok::l_paren)) {
    index = after_brackets(index + 1);
  }
  return index;
}

// Attributes that come before the type are written after it.
void TokenFilter::copy_pointee() {
  const std::size_t end = end_of_pointee();
  std::vector<Token>& tokens = out_.tokens();
  const std::size_t attributes = tokens.size();
  copy_until(std::min(end, after_gnu_attributes(next_)));
  const std::size_t type = tokens.size();
  copy_until(end);
  std::rotate(tokens.begin() + attributes, tokens.begin() + type, tokens.end());
}

// The index of the `*` or `&` after the type that starts here, or else the present one.
std::size_t TokenFilter::end_of_pointee() const {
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
bool TokenFilter::qualify_member_function(unsigned space) {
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
void TokenFilter::decay_array_parameter() {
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

}  // namespace anymetal::frontend
