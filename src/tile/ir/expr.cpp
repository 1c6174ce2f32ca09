#include "tile/ir/expr.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "support/fail.h"

namespace anymetal::tile::ir {
namespace {

// Reusing a Value repeats its tree, so a short C++ loop can describe an enormous one.
constexpr std::size_t kLargestExpression = 1 << 15;

std::int64_t wrapped(DataType type, std::int64_t value) {
  if (type == DataType::Bool) {
    return value != 0 ? 1 : 0;
  }
  const auto spare = 64 - 8 * size_of(type);
  const std::uint64_t high = static_cast<std::uint64_t>(value) << spare;
  return is_signed(type) ? static_cast<std::int64_t>(high) >> spare
                         : static_cast<std::int64_t>(high >> spare);
}

// The node's value where it follows from constant operands alone.
std::optional<Expr> folded(const Node& node) {
  const Exprs& x = node.operands;
  if (x.empty() || is_floating_point(x[0].type())) {
    return std::nullopt;
  }
  const auto a = as_integer(x[0]);
  if (node.op == Op::Select && a) {
    return x[*a != 0 ? 1 : 2];
  }
  if (node.op == Op::Not && a) {
    return Expr(*a == 0);
  }
  if (node.op == Op::Cast && a && x[0].type() != DataType::UInt64) {
    return constant(node.type, *a);
  }
  if (node.op == Op::Negate && a) {
    return constant(node.type, fold(Op::Subtract, 0, *a).value());
  }
  if (x.size() != 2) {
    return std::nullopt;
  }
  const auto b = as_integer(x[1]);
  const bool shifts = node.op == Op::ShiftLeft || node.op == Op::ShiftRight;
  if (a && b && x[0].type() != DataType::UInt64 && !(shifts && *b >= 32)) {
    if (const auto value = fold(node.op, *a, *b)) {
      return constant(node.type, *value);
    }
  }
  switch (node.op) {
    case Op::Add:
      return a == 0 ? x[1] : (b == 0 ? std::optional(x[0]) : std::nullopt);
    case Op::Subtract:
    case Op::ShiftLeft:
    case Op::ShiftRight:
      return b == 0 ? std::optional(x[0]) : std::nullopt;
    case Op::Divide:
    case Op::FloorDivide:
      return b == 1 ? std::optional(x[0]) : std::nullopt;
    case Op::Multiply:
      return a == 1 || b == 0 ? x[1] : (b == 1 || a == 0 ? std::optional(x[0]) : std::nullopt);
    case Op::And:
      return a == 1 || b == 0 ? x[1] : (b || a ? std::optional(x[0]) : std::nullopt);
    case Op::Or:
      return a == 0 || b == 1 ? x[1] : (b || a ? std::optional(x[0]) : std::nullopt);
    default:
      return std::nullopt;
  }
}

}  // namespace

Expr make(Node node) {
  node.size = 1;
  node.newest = node.op == Op::Symbol ? node.integer : 0;
  for (const Expr& operand : node.operands) {
    if (operand->op == Op::Invalid) {
      return operand;
    }
    node.size += operand->size;
    node.newest = std::max(node.newest, operand->newest);
  }
  if (node.size > kLargestExpression) {
    fail<LimitError>("a tile expression has more than {} operations: name its parts with let()",
                     kLargestExpression);
  }
  if (auto value = folded(node)) {
    return *std::move(value);
  }
  return Expr(std::make_shared<const Node>(std::move(node)));
}

Expr with_operands(const Expr& e, Exprs operands) {
  Node node = *e.operator->();
  node.operands = std::move(operands);
  return make(std::move(node));
}

Expr invalid(std::string message) { return make({.op = Op::Invalid, .text = std::move(message)}); }

Expr constant(DataType type, std::int64_t value) {
  if (is_floating_point(type)) {
    return make({.type = type, .real = static_cast<float>(value)});
  }
  return make({.type = type, .integer = wrapped(type, value)});
}

Expr symbol(std::string name, Origin origin, DataType type, int lanes) {
  static std::atomic<std::int64_t> serial = 0;
  return make({.op = Op::Symbol,
               .type = type,
               .integer = ++serial,
               .text = std::move(name),
               .origin = origin,
               .lanes = lanes});
}

Expr call(std::string function, DataType type, Exprs arguments, Op op) {
  return make(
      {.op = op, .type = type, .operands = std::move(arguments), .text = std::move(function)});
}

Expr verbatim(std::string text) { return make({.op = Op::Text, .text = std::move(text)}); }

Expr within(const Expr& index, const Expr& limit) {
  return make({.op = Op::Within, .type = DataType::Bool, .operands = {index, limit}});
}

Expr element(const BufferPtr& buffer, const Exprs& indices) {
  Exprs operands = {true};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return make({.op = Op::Element,
               .type = buffer->type,
               .operands = std::move(operands),
               .buffer = buffer,
               .lanes = buffer->lanes});
}

Expr lane(const Expr& packet, const Expr& position) {
  return make({.op = Op::Lane, .type = packet.type(), .operands = {packet, position}});
}

Expr address_of(const Expr& element) {
  return make({.op = Op::Address, .type = element.type(), .operands = {element}});
}

Expr with_guard(const Expr& element, const Expr& guard) {
  Exprs operands = element->operands;
  operands[0] = guard;
  return with_operands(element, std::move(operands));
}

Expr guarded(const Expr& condition, const Expr& value) {
  if (value->op == Op::Element) {
    return with_guard(value, condition && guard_of(value));
  }
  return where(condition, value, constant(value.type(), 0));
}

Expr as_index(const Expr& value) {
  if (value->op != Op::Invalid && is_floating_point(value.type())) {
    return invalid(fmt::format("an index or extent is a {}: cast() it to an integer",
                               msl_name_of(value.type())));
  }
  return cast(DataType::Int32, value);
}

DataType promoted(DataType type) {
  if (is_floating_point(type)) {
    return DataType::Float32;
  }
  return size_of(type) < 4 ? DataType::Int32 : type;
}

std::optional<std::int64_t> fold(Op op, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  const bool divisible = b != 0 && (b != -1 || a != std::numeric_limits<std::int64_t>::min());
  const bool shiftable = y < 64;
  switch (op) {
    case Op::Add:
      return x + y;
    case Op::Subtract:
      return x - y;
    case Op::Multiply:
      return x * y;
    case Op::Divide:
      return divisible ? std::optional(a / b) : std::nullopt;
    case Op::Remainder:
      return divisible ? std::optional(a % b) : std::nullopt;
    case Op::FloorDivide:
      return divisible ? std::optional(a / b - (a % b != 0 && (a ^ b) < 0 ? 1 : 0)) : std::nullopt;
    case Op::Modulo:
      return divisible ? std::optional(a % b + (a % b != 0 && (a ^ b) < 0 ? b : 0)) : std::nullopt;
    case Op::Min:
      return std::min(a, b);
    case Op::Max:
      return std::max(a, b);
    case Op::BitAnd:
      return a & b;
    case Op::BitOr:
      return a | b;
    case Op::BitXor:
      return a ^ b;
    case Op::ShiftLeft:
      return shiftable ? std::optional(a << b) : std::nullopt;
    case Op::ShiftRight:
      return shiftable ? std::optional(a >> b) : std::nullopt;
    case Op::Less:
      return a < b;
    case Op::LessEqual:
      return a <= b;
    case Op::Equal:
      return a == b;
    case Op::NotEqual:
      return a != b;
    case Op::Within:
      return 0 <= a && a < b;
    default:
      return std::nullopt;
  }
}

std::optional<std::int64_t> as_integer(const Expr& e) {
  if (e->op != Op::Constant || is_floating_point(e->type)) {
    return std::nullopt;
  }
  return e->integer;
}

std::optional<Expr> source_element(const Expr& value) {
  if (value->op == Op::Element) {
    return value;
  }
  // The first operand of a Select is a guard, which may read other tensors.
  for (std::size_t i = value->op == Op::Select ? 1 : 0; i < value->operands.size(); ++i) {
    if (auto found = source_element(value->operands[i])) {
      return found;
    }
  }
  return std::nullopt;
}

std::string source_of(const Expr& value) {
  const auto found = source_element(value);
  return found ? (*found)->buffer->name : "values";
}

Exprs conjuncts(const Expr& condition) {
  if (condition->op != Op::And) {
    return is_true(condition) ? Exprs{} : Exprs{condition};
  }
  Exprs all = conjuncts(condition->operands[0]);
  const Exprs rest = conjuncts(condition->operands[1]);
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

bool same(const Expr& a, const Expr& b) {
  if (a.operator->() == b.operator->()) {
    return true;
  }
  return a->op == b->op && a->size == b->size && a->newest == b->newest && a->type == b->type &&
         a->integer == b->integer && a->buffer == b->buffer && a->lanes == b->lanes &&
         std::bit_cast<std::uint64_t>(a->real) == std::bit_cast<std::uint64_t>(b->real) &&
         a->text == b->text && std::ranges::equal(a->operands, b->operands, same);
}

bool any_of(const Expr& e, const std::function<bool(const Expr&)>& test) {
  return test(e) ||
         std::ranges::any_of(e->operands, [&](const Expr& x) { return any_of(x, test); });
}

bool mentions(const Expr& e, const Expr& part) {
  return e->newest >= part->newest && any_of(e, [&](const Expr& x) { return same(x, part); });
}

bool is_stable(const Expr& e) {
  return !any_of(e, [](const Expr& x) {
    return x->op == Op::CrossLane || (x->op == Op::Element && x->buffer->writable);
  });
}

void visit(const Expr& e, const std::function<void(const Expr&)>& function) {
  for (const Expr& operand : e->operands) {
    visit(operand, function);
  }
  function(e);
}

Expr map_operands(const Expr& e, const std::function<Expr(const Expr&)>& function) {
  Exprs operands;
  operands.reserve(e->operands.size());
  bool changed = false;
  for (const Expr& operand : e->operands) {
    operands.push_back(function(operand));
    changed = changed || operands.back().operator->() != operand.operator->();
  }
  return changed ? with_operands(e, std::move(operands)) : e;
}

Expr transform(const Expr& e, const std::function<Expr(const Expr&)>& function) {
  return function(map_operands(e, [&](const Expr& x) { return transform(x, function); }));
}

Expr substitute(const Expr& e, const Substitution& substitution) {
  return transform(e, [&](const Expr& x) {
    if (x->op == Op::Symbol) {
      for (const auto& [from, to] : substitution) {
        if (from->integer == x->integer) {
          return to;
        }
      }
    }
    return x;
  });
}

}  // namespace anymetal::tile::ir
