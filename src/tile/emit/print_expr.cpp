#include "tile/emit/print_expr.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "support/fail.h"

namespace anymetal::tile::ir {
namespace {

enum Precedence {
  kSelect = 1,
  kOr,
  kAnd,
  kBitwise,
  kCompare,
  kShift,
  kSum,
  kProduct,
  kUnary,
  kAtom
};

struct Operator {
  Op op;
  const char* spelling;
  Precedence precedence;
};

constexpr Operator kOperators[] = {
    {Op::Add, "+", kSum},           {Op::Subtract, "-", kSum},
    {Op::Multiply, "*", kProduct},  {Op::Divide, "/", kProduct},
    {Op::Remainder, "%", kProduct}, {Op::BitAnd, "&", kBitwise},
    {Op::BitOr, "|", kBitwise},     {Op::BitXor, "^", kBitwise},
    {Op::ShiftLeft, "<<", kShift},  {Op::ShiftRight, ">>", kShift},
    {Op::Less, "<", kCompare},      {Op::LessEqual, "<=", kCompare},
    {Op::Equal, "==", kCompare},    {Op::NotEqual, "!=", kCompare},
    {Op::And, "&&", kAnd},          {Op::Or, "||", kOr},
};

const Operator* operator_of(const Expr& e) {
  const auto* found = std::ranges::find(kOperators, e->op, &Operator::op);
  return found == std::end(kOperators) ? nullptr : found;
}

int precedence_of(const Expr& e) {
  if (const Operator* op = operator_of(e)) {
    return op->precedence;
  }
  if (e->op == Op::Select) {
    return kSelect;
  }
  const bool has_sign = e->op == Op::Constant && (e->integer < 0 || std::signbit(e->real));
  return has_sign || e->op == Op::Not || e->op == Op::Negate ? kUnary : kAtom;
}

std::string float_literal(float value) {
  if (!std::isfinite(value)) {
    return std::isnan(value) ? "NAN" : (value < 0 ? "-INFINITY" : "INFINITY");
  }
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string literal(const Expr& e) {
  const std::int64_t n = e->integer;
  if (e->lanes > 1) {
    const bool takes_int = is_packed(e->lanes) || e.type() != DataType::BFloat16;
    return fmt::format("{}({})", type_name(e.type(), e->lanes), takes_int ? "0" : "bfloat(0.0f)");
  }
  switch (e.type()) {
    case DataType::Bool:
      return n != 0 ? "true" : "false";
    case DataType::Int32:
      return n == INT32_MIN ? "INT_MIN" : fmt::format("{}", n);
    case DataType::UInt32:
      return fmt::format("{}u", n);
    case DataType::Int64:
      return n == INT64_MIN ? "LONG_MIN" : fmt::format("{}L", n);
    case DataType::UInt64:
      return fmt::format("{}uL", static_cast<std::uint64_t>(n));
    case DataType::Float32:
      return float_literal(static_cast<float>(e->real));
    default:
      return fmt::format("{}({})", msl_name_of(e.type()),
                         is_floating_point(e.type()) ? float_literal(static_cast<float>(e->real))
                                                     : fmt::format("{}", n));
  }
}

const char* address_space(const Buffer& buffer) {
  return buffer.space == Space::Device ? "device" : "threadgroup";
}

}  // namespace

std::string type_name(DataType type, int lanes) {
  if (is_packed(lanes)) {
    return fmt::format("uint{}", lanes * size_of(type) / 4);
  }
  return lanes == 1 ? std::string(msl_name_of(type))
                    : fmt::format("{}{}", msl_name_of(type), lanes);
}

std::string ExprPrinter::print(const Expr& e, int weakest) {
  const std::string text = operator_of(e) != nullptr ? binary(e) : primary(e);
  return precedence_of(e) < weakest ? '(' + text + ')' : text;
}

std::string ExprPrinter::binary(const Expr& e) {
  const Operator& op = *operator_of(e);
  const Expr& a = e->operands[0];
  const Expr& b = e->operands[1];
  // Few readers know how these rank, and Clang warns about it.
  int left = op.precedence;
  if (op.precedence == kBitwise || op.precedence == kShift) {
    left = kUnary;
  } else if (op.precedence == kCompare || (op.precedence == kOr && a->op != Op::Or)) {
    left = op.precedence == kOr ? kBitwise : kSum;
  }
  const bool regroups = (e->op == Op::Add && !is_floating_point(e.type())) || e->op == Op::And;
  const int right =
      std::max(op.precedence == kOr ? kBitwise : left, op.precedence + (regroups ? 0 : 1));
  const std::int64_t small = as_integer(b).value_or(-1);
  const bool needs_no_suffix = small >= 0 && small <= INT32_MAX && b.type() != DataType::Bool;
  return fmt::format("{} {} {}", print(a, left), op.spelling,
                     needs_no_suffix ? std::to_string(small) : print(b, right));
}

std::string ExprPrinter::function(const std::string& name, const Exprs& arguments) {
  functions_.insert(name);
  std::vector<std::string> texts;
  texts.reserve(arguments.size());
  for (const Expr& argument : arguments) {
    texts.push_back(print(argument));
  }
  return fmt::format("{}({})", name, fmt::join(texts, ", "));
}

std::string ExprPrinter::thread_input(const Expr& e) {
  const std::size_t dot = e->text.find('.');
  thread_inputs_.emplace(e->text.substr(0, dot), dot != std::string::npos);
  return e->text;
}

std::string ExprPrinter::primary(const Expr& e) {
  const Exprs& x = e->operands;
  switch (e->op) {
    case Op::Constant:
      return literal(e);
    case Op::Symbol:
      return e->origin == Origin::Metal ? "int(" + thread_input(e) + ')' : scope_.name_of(e);
    case Op::Text:
      return e->text;
    case Op::FloorDivide:
    case Op::Modulo:
      return function(e->op == Op::Modulo ? "modulo" : "floor_div", x);
    case Op::Not:
    case Op::Negate:
      return (e->op == Op::Not ? '!' : '-') + print(x[0], kAtom);
    case Op::Min:
    case Op::Max:
      return function(e->op == Op::Min ? "min" : "max", x);
    case Op::Select:
      return fmt::format("{} ? {} : {}", print(x[0], kOr), print(x[1], kOr), print(x[2], kOr));
    case Op::Cast:
      return x[0]->origin == Origin::Metal && e.type() == DataType::UInt32
                 ? thread_input(x[0])
                 : function(type_name(e.type()), x);
    case Op::AsType:
      return function(fmt::format("as_type<{}>", type_name(e.type())), x);
    case Op::Call:
    case Op::CrossLane:
      return function(e->text, x);
    case Op::Method:
      return print(x[0]) + '.' + function(e->text, {x.begin() + 1, x.end()});
    case Op::Element:
      return element(e);
    case Op::Lane:
      return lane(e);
    case Op::Address:
      return address(x[0]);
    case Op::Atomic:
      return atomic(e);
    default:
      fail<InternalError>("internal error: a tile expression was not lowered");
  }
}

std::string ExprPrinter::atomic(const Expr& e) {
  Exprs arguments = e->operands;
  const Expr& target = e->operands[0];
  arguments[0] = verbatim(fmt::format("({} atomic_{}*){}", address_space(*target->buffer),
                                      type_name(e.type()), address(target)));
  arguments.push_back(verbatim("memory_order_relaxed"));
  return function(e->text, arguments);
}

std::string ExprPrinter::address(const Expr& element) {
  return fmt::format("&{}[{}]", scope_.name_of(*element->buffer), print(element->operands[1]));
}

std::string ExprPrinter::element(const Expr& e) {
  const Buffer& buffer = *e->buffer;
  if (buffer.in_memory() && e->lanes > 1) {
    const std::string type = type_name(e.type(), e->lanes);
    if (buffer.writable) {
      return fmt::format("*({} {}*){}", address_space(buffer), type, address(e));
    }
    functions_.insert("vector_at");
    return fmt::format("vector_at<{}>({})", type, address(e));
  }
  std::string text = scope_.name_of(buffer);
  const Exprs indices = indices_of(e);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (buffer.in_memory() || !buffer.object_type.empty() || buffer.shape[i]->integer != 1) {
      text += '[' + print(indices[i]) + ']';
    }
  }
  return text;
}

std::string ExprPrinter::lane(const Expr& e) {
  const Expr& whole = e->operands[0];
  if (is_packed(whole->lanes)) {
    functions_.insert("unpack");
    return function(fmt::format("unpack<{}>", type_name(e.type())), e->operands);
  }
  return fmt::format("{}{}[{}]", print(whole, kAtom), whole->lanes == 1 ? ".thread_elements()" : "",
                     print(e->operands[1]));
}

std::string ExprPrinter::assignment(const Expr& target, const Expr& value) {
  if (target->op == Op::Lane && is_packed(target->operands[0]->lanes)) {
    return function("pack", {target->operands[0], target->operands[1], value});
  }
  const Operator* op = operator_of(value);
  if (op != nullptr && op->precedence >= kSum && same(value->operands[0], target)) {
    return fmt::format("{} {}= {}", print(target), op->spelling, print(value->operands[1]));
  }
  return fmt::format("{} = {}", print(target), print(value));
}

}  // namespace anymetal::tile::ir
