#pragma once

#include <llvm/ADT/DenseSet.h>

#include "frontend/msl/source/outline.h"
#include "frontend/msl/source/token_filter.h"
#include "frontend/msl/source/token_writer.h"
#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {

namespace tok = clang::tok;

/// One walk over the tokens. Each kind of token has a file with its rules. A rule is called with
/// `next_` just past its token, and may copy or skip what follows.
class TokenFilter {
 public:
  using Token = clang::Token;

  TokenFilter(llvm::ArrayRef<Token> in, clang::Preprocessor& preprocessor, Diagnostics& diagnostics,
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

  template <typename Arguments>
  void gnu_attribute(llvm::StringRef name, Arguments arguments) {
    out_ << "__attribute__" << tok::l_paren << tok::l_paren << name << tok::l_paren;
    arguments();
    out_ << tok::r_paren << tok::r_paren << tok::r_paren;
  }

  void hook(llvm::StringRef name) {
    gnu_attribute(name, [] {});
  }

  /// Gives each token before `end` to its rule.
  void copy_until(std::size_t end);

  // In words.cpp.
  void other(const Token& token);
  void placement_new(const Token& keyword);
  void identifier(const Token& token);
  bool is_stage_keyword(const Token& token);
  void require(int version, const Token& word);
  void later_type(const Token& token);
  bool is_coherent_qualifier() const;
  llvm::StringRef parameter_ahead() const;

  // In address_spaces.cpp.
  static std::optional<unsigned> space_named(llvm::StringRef word);
  void address_space(unsigned space);
  void space_attribute(unsigned space);
  std::size_t after_gnu_attributes(std::size_t index) const;
  void copy_pointee();
  std::size_t end_of_pointee() const;
  bool qualify_member_function(unsigned space);
  void decay_array_parameter();

  // In literals.cpp.
  void number(const Token& token);
  void string(const Token& token);

  // In attributes.cpp.
  void attributes();
  void annotation_name(llvm::StringRef name);
  void check_placement(const Token& name, const Token& before, const Token& after);
  bool is_valid_attribute(const Token& name, bool has_arguments);
  bool declares_constant(std::size_t attribute) const;
  void note_dependent_constant();
  void attribute_argument(llvm::StringRef name, std::size_t end, bool names_constant);
  void msl_attribute(std::size_t start, std::size_t end, const Token& subject);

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

}  // namespace anymetal::frontend
