#include "anymetal/tile/value.h"

#include <fmt/format.h>

#include <algorithm>

#include "tile/emit/names.h"
#include "tile/ir/expr.h"

namespace anymetal::tile {
namespace {

using ir::Op;

DataType common_type(const Value& a, const Value& b) {
  // Among the promoted types, DataType is in the order of C's conversions.
  return std::max(ir::promoted(a.type()), ir::promoted(b.type()));
}

Value apply(Op op, DataType operands, DataType result, const Value& a, const Value& b) {
  return ir::make({.op = op, .type = result, .operands = {cast(operands, a), cast(operands, b)}});
}

Value arithmetic(Op op, const Value& a, const Value& b) {
  return apply(op, common_type(a, b), common_type(a, b), a, b);
}

Value integral(Op op, const char* spelling, const Value& a, const Value& b) {
  if (is_floating_point(common_type(a, b))) {
    return ir::invalid(fmt::format("'{}' takes integers, not {} and {}", spelling,
                                   msl_name_of(a.type()), msl_name_of(b.type())));
  }
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  const DataType type = shifts ? ir::promoted(a.type()) : common_type(a, b);
  return apply(op, type, type, a, b);
}

Value compare(Op op, const Value& a, const Value& b) {
  return apply(op, common_type(a, b), DataType::Bool, a, b);
}

Value logical(Op op, const Value& a, const Value& b) {
  return apply(op, DataType::Bool, DataType::Bool, a, b);
}

Value math(const char* function, ir::Exprs arguments) {
  for (Value& argument : arguments) {
    argument = cast(DataType::Float32, argument);
  }
  return ir::call(function, DataType::Float32, std::move(arguments));
}

}  // namespace

Value::Value(double number)
    : Value(ir::make({.type = DataType::Float32, .real = static_cast<float>(number)})) {}

Value::Value(DataType type, std::int64_t number) : Value(ir::constant(type, number)) {}

DataType Value::type() const { return node_->type; }

Value operator+(const Value& a, const Value& b) { return arithmetic(Op::Add, a, b); }
Value operator-(const Value& a, const Value& b) { return arithmetic(Op::Subtract, a, b); }
Value operator*(const Value& a, const Value& b) { return arithmetic(Op::Multiply, a, b); }
Value operator/(const Value& a, const Value& b) { return arithmetic(Op::Divide, a, b); }
Value operator%(const Value& a, const Value& b) { return integral(Op::Remainder, "%", a, b); }
Value operator&(const Value& a, const Value& b) { return integral(Op::BitAnd, "&", a, b); }
Value operator|(const Value& a, const Value& b) { return integral(Op::BitOr, "|", a, b); }
Value operator^(const Value& a, const Value& b) { return integral(Op::BitXor, "^", a, b); }
Value operator<<(const Value& a, const Value& b) { return integral(Op::ShiftLeft, "<<", a, b); }
Value operator>>(const Value& a, const Value& b) { return integral(Op::ShiftRight, ">>", a, b); }
Value operator<(const Value& a, const Value& b) { return compare(Op::Less, a, b); }
Value operator<=(const Value& a, const Value& b) { return compare(Op::LessEqual, a, b); }
Value operator>(const Value& a, const Value& b) { return b < a; }
Value operator>=(const Value& a, const Value& b) { return b <= a; }
Value operator==(const Value& a, const Value& b) { return compare(Op::Equal, a, b); }
Value operator!=(const Value& a, const Value& b) { return compare(Op::NotEqual, a, b); }
Value operator&&(const Value& a, const Value& b) { return logical(Op::And, a, b); }
Value operator||(const Value& a, const Value& b) { return logical(Op::Or, a, b); }

Value operator-(const Value& a) {
  const DataType type = ir::promoted(a.type());
  return ir::make({.op = Op::Negate, .type = type, .operands = {cast(type, a)}});
}

Value operator!(const Value& a) {
  return ir::make({.op = Op::Not, .type = DataType::Bool, .operands = {cast(DataType::Bool, a)}});
}

Value cast(DataType type, const Value& x) {
  if (x.type() == type) {
    return x;
  }
  if (x->op == Op::Constant && x.type() == DataType::Float32 && is_floating_point(type)) {
    return ir::make({.type = type, .real = x->real});
  }
  // MSL converts between bfloat and the other types only by way of float.
  const bool detours = (type == DataType::BFloat16 || x.type() == DataType::BFloat16) &&
                       type != DataType::Float32 && x.type() != DataType::Float32;
  if (detours) {
    return cast(type, cast(DataType::Float32, x));
  }
  return ir::make({.op = Op::Cast, .type = type, .operands = {x}});
}

Value as_type(DataType type, const Value& x) {
  if (x->op == Op::Invalid || x.type() == type) {
    return x;
  }
  if (size_of(type) != size_of(x.type()) || type == DataType::Bool || x.type() == DataType::Bool) {
    return ir::invalid(fmt::format("as_type cannot read a {} as a {}: use cast() to convert it",
                                   msl_name_of(x.type()), msl_name_of(type)));
  }
  return ir::make({.op = Op::AsType, .type = type, .operands = {x}});
}

Value where(const Value& condition, const Value& a, const Value& b) {
  const DataType type = a.type() == b.type() ? a.type() : common_type(a, b);
  return ir::make({.op = Op::Select,
                   .type = type,
                   .operands = {cast(DataType::Bool, condition), cast(type, a), cast(type, b)}});
}

Value ceil_div(const Value& a, const Value& b) {
  return integral(Op::Divide, "ceil_div", a + (b - 1), b);
}

Value floor_div(const Value& a, const Value& b) {
  return arithmetic(is_signed(common_type(a, b)) ? Op::FloorDivide : Op::Divide, a, b);
}

Value modulo(const Value& a, const Value& b) {
  return arithmetic(is_signed(common_type(a, b)) ? Op::Modulo : Op::Remainder, a, b);
}

Value call_metal(std::string_view function, DataType type, const std::vector<Value>& arguments) {
  if (!ir::is_function_name(function)) {
    return ir::invalid(fmt::format("'{}' is not the name of a function", function));
  }
  return ir::call(std::string(function), type, arguments);
}

Value min(const Value& a, const Value& b) { return arithmetic(Op::Min, a, b); }
Value max(const Value& a, const Value& b) { return arithmetic(Op::Max, a, b); }

Value abs(const Value& x) {
  const DataType type = ir::promoted(x.type());
  return ir::call("abs", type, {cast(type, x)});
}

Value floor(const Value& x) { return math("floor", {x}); }
Value rint(const Value& x) { return math("rint", {x}); }
Value sqrt(const Value& x) { return math("sqrt", {x}); }
Value rsqrt(const Value& x) { return math("rsqrt", {x}); }
Value exp(const Value& x) { return math("exp", {x}); }
Value exp2(const Value& x) { return math("exp2", {x}); }
Value log(const Value& x) { return math("log", {x}); }
Value log2(const Value& x) { return math("log2", {x}); }
Value sin(const Value& x) { return math("sin", {x}); }
Value cos(const Value& x) { return math("cos", {x}); }
// The fast tanh is built on exp, which overflows for large arguments.
Value tanh(const Value& x) { return math("precise::tanh", {x}); }
Value pow(const Value& x, const Value& y) { return math("pow", {x, y}); }
Value fma(const Value& a, const Value& b, const Value& c) { return math("fma", {a, b, c}); }

}  // namespace anymetal::tile
