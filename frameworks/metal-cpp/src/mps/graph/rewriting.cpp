// Gradients and control flow, which are recorded as further plain nodes.
#include <unordered_map>
#include <unordered_set>

#include "mps/graph/call.h"

namespace MPS {
namespace {

using namespace anymetal::mps;

constexpr std::int64_t kMostRounds = 10000;

/// The tensors that the sources reach through floats.
std::unordered_set<const Tensor*> reached_from(const std::vector<const Tensor*>& sources,
                                               const Graph* graph) {
  std::unordered_set<const Tensor*> reached(sources.begin(), sources.end());
  for (const auto& node : impl(graph).nodes) {
    const bool is_reached = std::ranges::any_of(
        node->operands, [&](const auto& operand) { return reached.contains(operand.get()); });
    for (const auto& result : node->results) {
      if (is_reached && !node->memory && anymetal::kInexact.contains(result->type)) {
        reached.insert(result.get());
      }
    }
  }
  return reached;
}

Tensor* derivative(Graph* graph, const Derivative& which, Tensor* gradient) {
  const Node& of = *which.of;
  if (!of.definition->gradient || of.derivative || gradient->type.is_complex ||
      of.operands[which.operand]->type.is_complex) {
    refuse("gradientForPrimaryTensor: there is no gradient for {}{}{}",
           of.derivative ? "the gradient of " : "", of.definition->name,
           of.definition->gradient && !of.derivative ? " of complex numbers" : "");
  }
  const auto node = NS::TransferPtr(new Node);
  node->definition = of.definition;
  node->label = of.label;
  node->derivative = which;
  node->measured = of.measured;
  node->operands = of.operands;
  node->operands.insert(node->operands.end(), {of.results[which.result], keep(gradient)});
  return impl(graph).add(node)->results[0].get();
}

/// Among the nodes from this one on.
void refuse_assignments(const Graph* graph, std::size_t first, std::string_view what) {
  for (const auto& node : std::span(impl(graph).nodes).subspan(first)) {
    if (node->assigned() != nullptr) {
      refuse("{}: a block cannot assign a variable; assign its result instead", what);
    }
  }
}

template <class Function>
void require_block(const Function& block) {
  if (!block) {
    refuse("a block is nil");
  }
}

}  // namespace

NS::Dictionary* Graph::gradientForPrimaryTensor(const GraphTensor* primary,
                                                const NS::Array* tensors) {
  const std::vector<const Tensor*> sources = impl(this).own_tensors(tensors);
  const auto filled = [&](const Tensor* like, double value) {
    return &impl(recordTensor("filled", {{"tensor", like}, {"scalar", value}}));
  };
  const std::unordered_set<const Tensor*> reached = reached_from(sources, this);
  const Tensor* end = impl(this).own(primary);
  std::unordered_map<const Tensor*, Tensor*> gradients = {{end, filled(end, 1)}};
  for (std::size_t number = end->node->number + 1; number-- > 0;) {
    const Node& node = *impl(this).nodes[number].get();
    for (int result = 0; result < std::ssize(node.results) && !node.memory; ++result) {
      const auto found = gradients.find(node.results[result].get());
      Tensor* incoming = found != gradients.end() ? found->second : nullptr;
      for (int operand = 0; incoming != nullptr && operand < std::ssize(node.operands); ++operand) {
        if (reached.contains(node.operands[operand].get())) {
          Tensor* part = derivative(this, {&node, operand, result}, incoming);
          Tensor*& total = gradients[node.operands[operand].get()];
          total = total == nullptr
                      ? part
                      : &impl(recordTensor("addition", {{"primary", total}, {"secondary", part}}));
        }
      }
    }
  }
  NS::MutableDictionary* all = NS::MutableDictionary::dictionary();
  for (const Tensor* source : sources) {
    all->setObject(gradients.contains(source) ? gradients[source] : filled(source, 0), source);
  }
  return all;
}

NS::Array* Graph::controlDependency(const NS::Array* operations, const Block& block) {
  std::vector<Node*>& dependencies = impl(this).dependencies;
  const auto restore = [count = dependencies.size()](std::vector<Node*>* list) {
    list->resize(count);
  };
  const std::unique_ptr<std::vector<Node*>, decltype(restore)> scope(&dependencies, restore);
  for (Node* node : impl(this).own_operations(operations)) {
    dependencies.push_back(node);
  }
  require_block(block);
  std::vector<const Tensor*> results = impl(this).own_tensors(block());
  // The block may hand on a tensor from before it.
  for (auto& result : results) {
    result = &impl(recordTensor("identity", {{"tensor", result}}));
  }
  return list_of(results);
}

NS::Array* Graph::ifWithPredicate(const GraphTensor* predicate, const Block& then,
                                  const Block& otherwise) {
  const std::size_t first = impl(this).nodes.size();
  require_block(then);
  std::vector<const Tensor*> results = impl(this).own_tensors(then());
  const std::vector<const Tensor*> others =
      impl(this).own_tensors(otherwise ? otherwise() : nullptr);
  refuse_assignments(this, first, "ifWithPredicateTensor");
  if (results.size() != others.size()) {
    refuse("ifWithPredicateTensor: one branch gives {} tensors, and the other {}", results.size(),
           others.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = &impl(recordTensor(
        "if", {{"predicate", predicate}, {"ifTrue", results[i]}, {"ifFalse", others[i]}}));
  }
  return list_of(results);
}

NS::Array* Graph::forLoop(const GraphTensor* first, const GraphTensor* end, const GraphTensor* step,
                          NS::Array* arguments, const LoopBody& body) {
  const auto bound = [&](const GraphTensor* tensor) {
    Integers value;
    named("forLoop", [&] {
      value = fold(*impl(this).own(tensor), [](const Tensor& measured) {
        if (!measured.is_static()) {
          refuse("a bound depends on a shape that only a run knows");
        }
        return *measured.probes[0];
      });
    });
    if (value.size() != 1 || value[0] < INT32_MIN || value[0] > INT32_MAX) {
      refuse("forLoop: a bound or a step must be one number of 32 bits");
    }
    return value[0];
  };
  const std::int64_t start = first != nullptr ? bound(first) : 0;
  const std::int64_t stop = bound(end);
  const std::int64_t stride = step != nullptr ? bound(step) : 1;
  if (stride <= 0 || (stop - start) / stride > kMostRounds) {
    refuse(
        "forLoop: from {} to {} in steps of {}; the step must be positive, and the rounds at most "
        "{}",
        start, stop, stride, kMostRounds);
  }
  require_block(body);
  const std::size_t nodes = impl(this).nodes.size();
  for (std::int64_t index = start; index < stop; index += stride) {
    arguments = body(recordTensor("constant", {{"scalar", index}, {"dataType", end->dataType()}}),
                     arguments);
  }
  refuse_assignments(this, nodes, "forLoop");
  return arguments;
}

}  // namespace MPS
