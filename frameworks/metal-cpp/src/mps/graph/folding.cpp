// Shapes and axes may be given as tensors. A run cannot wait for the device to compute them, so the
// host does, for the operations that programs make them with.
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_list_of_integers(const Tensor& tensor) {
  return kIntegers.contains(tensor.type) && tensor.probes[0].value_or(Shape()).size() <= 1;
}

std::int64_t combine(std::string_view kind, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  if (kind == "division") {
    return b == 0 ? 0 : (b == -1 ? static_cast<std::int64_t>(-x) : a / b);
  }
  return static_cast<std::int64_t>(kind == "addition" ? x + y
                                                      : (kind == "subtraction" ? x - y : x * y));
}

/// Of a node whose operands have at most one axis.
std::optional<Integers> computed(const Node& node, const std::vector<Integers>& operands,
                                 const Measure& measure) {
  const std::string_view kind = node.definition->name;
  const Integers& x = operands[0];
  Integers result;
  if (is_one_of(kind,
                {"identity", "cast", "reshape", "squeeze", "expandDims", "concat", "stack"})) {
    for (const Integers& part : operands) {
      result.insert(result.end(), part.begin(), part.end());
    }
  } else if (kind == "slice") {
    const Array view = apply(node, {blank({std::ssize(x)}, int32)}, measure, nullptr)[0];
    for (std::int64_t i = 0; i < view.size(); ++i) {
      result.push_back(x[view.offset() + (view.ndim() > 0 ? i * view.strides()[0] : 0)]);
    }
  } else if (kind == "gather") {
    for (const std::int64_t index : operands[1]) {
      result.push_back(index >= 0 && index < std::ssize(x) ? x[index] : 0);
    }
  } else if (kind == "reductionProduct") {
    result = {std::accumulate(x.begin(), x.end(), std::int64_t{1},
                              [&](auto a, auto b) { return combine("multiplication", a, b); })};
  } else if (is_one_of(kind, {"addition", "subtraction", "multiplication", "division"})) {
    const Integers& y = operands[1];
    for (std::size_t i = 0; !x.empty() && !y.empty() && i < std::max(x.size(), y.size()); ++i) {
      result.push_back(combine(kind, x[i % x.size()], y[i % y.size()]));
    }
  } else {
    return std::nullopt;
  }
  return result;
}

using Known = std::unordered_map<const Tensor*, Integers>;

Integers folded(const Node& node, const Measure& measure, Known& known) {
  if (node.integers) {
    return *node.integers;
  }
  if (node.definition->name == "shape") {
    const Shape shape = measure(*node.operands[0].get());
    return {shape.begin(), shape.end()};
  }
  std::vector<Integers> operands;
  for (const auto& operand : node.operands) {
    if (is_list_of_integers(*operand.get())) {
      if (!known.contains(operand.get())) {
        known[operand.get()] = folded(*operand->node, measure, known);
      }
      operands.push_back(known[operand.get()]);
    }
  }
  if (!operands.empty() && operands.size() == node.operands.size()) {
    if (const auto result = computed(node, operands, measure);
        result && result->size() <= kMostFolded) {
      return *result;
    }
  }
  refuse(
      "a shape, size or axis comes from a {} that only the device could compute; make it of "
      "integer "
      "constants and shapeOfTensor",
      node.definition->name);
}

}  // namespace

Integers fold(const Tensor& tensor, const Measure& measure) {
  Known known;
  return folded(*tensor.node, measure, known);
}

void collect_measured(const Tensor& tensor, Tensors& measured) {
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> waiting = {tensor.node}; !waiting.empty();) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    measured.insert(measured.end(), node.measured.begin(), node.measured.end());
    for (const auto& operand : node.operands) {
      if (node.definition->name == "shape") {
        measured.push_back(operand);
      } else if (is_list_of_integers(*operand.get()) && seen.insert(operand->node).second) {
        waiting.push_back(operand->node);
      }
    }
  }
}

}  // namespace anymetal::mps
