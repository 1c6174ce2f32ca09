#include <fmt/ranges.h>

#include <deque>

#include "array/fusion.h"
#include "array/operator.h"
#include "support/near_names.h"
#include "support/process/mutex.h"

/// \file
/// The operators by name, and the functions of the built-in ones.

namespace anymetal {
namespace array {
namespace {

constexpr int kMaxArity = 4;

struct Registry {
  Mutex mutex;
  /// Recipes and kernel keys point to these, so one that is replaced stays here too.
  std::deque<OperatorDefinition> definitions;
  std::vector<const OperatorDefinition*> current;
  std::size_t built_in = 0;

  Registry() {
    struct Row {
      const char* name;
      int arity;
      TypeSet types;
      ResultRule result;
      const char* expression;
      std::optional<Scalar> alpha;
    };
    static const std::initializer_list<Row> kRows = {
#define ANYMETAL_OPERATOR(name, arity, types, rule, expression) \
  {#name, arity, types, ResultRule::rule, expression, {}},
#define ANYMETAL_ALPHA_OPERATOR(name, alpha, expression) \
  {#name, 1, kFloats, ResultRule::Float, expression, alpha},
#include "anymetal/array/operators.def"
    };
    for (const Row& row : kRows) {
      current.push_back(&definitions.emplace_back(
          from_expression(row.name, row.arity, row.types, row.result, row.expression, row.alpha)));
    }
    built_in = current.size();
  }

  auto find(std::string_view name) {
    return std::ranges::find(current, name, &OperatorDefinition::name);
  }
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

bool is_identifier(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos &&
         (name[0] < '0' || name[0] > '9');
}

/// Calls the functor with each of its types, so that a mistake is found now and not at some read.
void check_functor(const OperatorDefinition& op) {
  std::string calls;
  bool with_complex = false;
  for (const DType type : kDTypes) {
    if (op.types.contains(type)) {
      const std::vector arguments(op.arity + (op.alpha ? 1 : 0),
                                  fmt::format("decode<{}>(0)", msl_name_of(widened(type))));
      calls += fmt::format("  convert<float>(op::{}_functor()({}));\n", op.name,
                           fmt::join(arguments, ", "));
      with_complex |= type.is_complex;
    }
  }
  if (calls.empty()) {
    fail("operator '{}' has no types; give it some, such as the floats", op.name);
  }
  Program::compile(fmt::format("{}{}#line 1 \"calls of {}\"\nvoid call_each() {{\n{}}}\n",
                               prelude(with_complex), functor_in("op", op), op.name, calls),
                   precise_math(), "array.metal");
}

}  // namespace

bool is_built_in(const OperatorDefinition& op) {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  return std::cmp_less(std::ranges::find(all.current, &op) - all.current.begin(), all.built_in);
}

OperatorDefinition from_expression(std::string name, int arity, TypeSet types, ResultRule result,
                                   std::string_view expression, std::optional<Scalar> alpha) {
  std::string source = fmt::format(
      "struct {}_functor {{\n  template <typename T>\n  auto operator()({}{}) const {{ return {}; "
      "}}\n}};",
      name, std::array{"T x", "T x, T y", "T x, T y, T z"}.at(arity - 1), alpha ? ", T alpha" : "",
      expression);
  return {std::move(name), std::move(source), arity, types, result, alpha};
}

}  // namespace array

Operator Operator::define(OperatorDefinition definition) {
  if (!array::is_identifier(definition.name)) {
    fail("an operator cannot be named '{}'; use letters, digits and underscores", definition.name);
  }
  if (definition.arity < 1 || definition.arity > array::kMaxArity) {
    fail<LimitError>("operator '{}' has an arity of {}; it must be from 1 to {}", definition.name,
                     definition.arity, array::kMaxArity);
  }
  array::check_functor(definition);
  array::Registry& registry = array::registry();
  const std::scoped_lock lock(registry.mutex);
  if (const auto earlier = registry.find(definition.name); earlier != registry.current.end()) {
    if (std::cmp_less(earlier - registry.current.begin(), registry.built_in)) {
      fail("'{}' is a built-in operator; choose another name", definition.name);
    }
    registry.current.erase(earlier);
  }
  registry.current.push_back(&registry.definitions.emplace_back(std::move(definition)));
  return Operator(registry.current.back());
}

Operator Operator::named(std::string_view name) {
  array::Registry& registry = array::registry();
  const std::scoped_lock lock(registry.mutex);
  if (const auto found = registry.find(name); found != registry.current.end()) {
    return Operator(*found);
  }
  std::vector<std::string> names(registry.current.size());
  std::ranges::transform(registry.current, names.begin(), &OperatorDefinition::name);
  fail("there is no operator '{}'{}", name, suggest_names(name, names, "operators"));
}

std::vector<Operator> Operator::all() {
  array::Registry& registry = array::registry();
  const std::scoped_lock lock(registry.mutex);
  std::vector<Operator> operators;
  operators.reserve(registry.current.size());
  for (const OperatorDefinition* definition : registry.current) {
    operators.push_back(Operator(definition));
  }
  return operators;
}

namespace {

// Out of line, so that each of the functions below is a few instructions.
[[gnu::noinline]] Array call(const Operator& op, std::initializer_list<Operand> operands,
                             const Array& out, std::optional<Scalar> alpha = {}) {
  return op.apply(operands, {alpha, out});
}

}  // namespace

#define ANYMETAL_ARGUMENTS_1 {x}
#define ANYMETAL_ARGUMENTS_2 {x, y}
#define ANYMETAL_ARGUMENTS_3 {x, y, z}
#define ANYMETAL_OPERATOR(name, arity, ...)                   \
  Array name(ANYMETAL_OPERANDS_##arity, const Array& out) {   \
    static const Operator kOperator = Operator::named(#name); \
    return call(kOperator, ANYMETAL_ARGUMENTS_##arity, out);  \
  }
#define ANYMETAL_ALPHA_OPERATOR(name, ...)                              \
  Array name(const Operand& x, const Scalar& alpha, const Array& out) { \
    static const Operator kOperator = Operator::named(#name);           \
    return call(kOperator, {x}, out, alpha);                            \
  }
#include "anymetal/array/operators.def"

}  // namespace anymetal
