#pragma once

#include <map>
#include <set>
#include <string>

#include "tile/emit/scope.h"

namespace anymetal::tile::ir {

/// MSL's type for a packet of elements, or for one.
std::string type_name(DataType type, int lanes = 1);

/// Whether such a packet is a vector of words, since MSL has no vector that long.
constexpr bool is_packed(int lanes) { return lanes > 4; }

/// Spells lowered expressions in MSL, and notes what they need from outside the body.
class ExprPrinter {
 public:
  explicit ExprPrinter(const Scope& scope) : scope_(scope) {}

  std::string print(const Expr& e) { return print(e, 0); }

  /// The statement `target = value`, without its semicolon.
  std::string assignment(const Expr& target, const Expr& value);

  const std::set<std::string>& functions() const { return functions_; }
  /// By name, with whether each has three axes.
  const std::map<std::string, bool>& thread_inputs() const { return thread_inputs_; }

 private:
  std::string print(const Expr& e, int weakest);
  std::string binary(const Expr& e);
  std::string primary(const Expr& e);
  std::string function(const std::string& name, const Exprs& arguments);
  std::string thread_input(const Expr& e);
  std::string atomic(const Expr& e);
  std::string address(const Expr& element);
  std::string element(const Expr& e);
  std::string lane(const Expr& e);

  const Scope& scope_;
  std::set<std::string> functions_;
  std::map<std::string, bool> thread_inputs_;
};

}  // namespace anymetal::tile::ir
