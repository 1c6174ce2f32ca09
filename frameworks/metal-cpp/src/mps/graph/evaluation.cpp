#include "mps/graph/evaluation.h"

#include <map>

#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

/// A feed as its tensor wants it. Programs give a scalar the shape [1], or a flat array any shape.
Array fitted(const Tensor& tensor, const Array& feed) {
  const auto& [first, second] = tensor.probes;
  bool fits = !first || first->size() == feed.ndim();
  for (int axis = 0; fits && first && axis < feed.ndim(); ++axis) {
    fits = (*first)[axis] != (*second)[axis] || (*first)[axis] == feed.shape()[axis];
  }
  const bool can_reshape = tensor.is_static() && first->volume() == feed.size();
  if (feed.dtype() != tensor.type || (!fits && !can_reshape)) {
    refuse("the feed of '{}' is {} {}, and the tensor is {} {}",
           metal_cpp::text_of(tensor.node->name()), name_of(feed.dtype()), to_string(feed.shape()),
           name_of(tensor.type),
           first ? to_string(Shape(integers_in(tensor.shape()))) : "of any shape");
  }
  return fits ? feed : reshape(feed, *first);
}

class Evaluation {
 public:
  Evaluation(const Targets& targets, const Values& feeds, Encoding* encoding)
      : encoding_(encoding) {
    for (const auto& [tensor, feed] : feeds) {
      values_[tensor] = fitted(*tensor, feed);
    }
    waiting_.assign(targets.operations.begin(), targets.operations.end());
    std::ranges::for_each(targets.tensors, [&](const Tensor* tensor) { need(tensor); });
    while (!waiting_.empty()) {
      const Node* node = waiting_.back();
      waiting_.pop_back();
      if (nodes_.emplace(node->number, node).second) {
        each_input(*node, [&](const Tensor* tensor) { need(tensor); });
        waiting_.insert(waiting_.end(), node->after.begin(), node->after.end());
      }
    }
  }

  Outcome finish(const Targets& targets) {
    for (const auto& [number, node] : nodes_) {
      step(*node);
    }
    Outcome outcome;
    for (const Tensor* tensor : targets.tensors) {
      outcome.results.push_back(copy(values_.at(tensor)));
    }
    for (const auto& [number, variable] : assigned_) {
      outcome.updates.emplace_back(&*variable->node->memory, copy(values_.at(variable)));
    }
    return outcome;
  }

 private:
  template <class Visit>
  static void each_input(const Node& node, const Visit& visit) {
    for (const Tensors* list : {&node.operands, &node.measured}) {
      for (const auto& tensor : *list) {
        visit(tensor.get());
      }
    }
  }

  void need(const Tensor* tensor) {
    if (uses_[tensor]++ == 0 && !values_.contains(tensor)) {
      waiting_.push_back(tensor->node);
    }
  }

  void step(const Node& node) {
    ArrayList operands;
    for (const auto& operand : node.operands) {
      operands.push_back(values_.at(operand.get()));
    }
    const Measure measure = [&](const Tensor& tensor) { return values_.at(&tensor).shape(); };
    ArrayList results = apply(node, std::move(operands), measure, encoding_);
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = encoding_ != nullptr ? results[i] : blank_like(results[i]);
      if (uses_.contains(node.results.at(i).get())) {
        values_.try_emplace(node.results[i].get(), results[i]);
      }
    }
    if (const Tensor* variable = node.assigned()) {
      values_[variable] = results[0];
      assigned_[variable->node->number] = variable;
      ++uses_[variable];
    }
    // A pending array that nothing holds is never computed by itself.
    each_input(node, [&](const Tensor* tensor) {
      if (--uses_[tensor] == 0) {
        values_.erase(tensor);
      }
    });
  }

  Encoding* encoding_;
  Values values_;
  std::unordered_map<const Tensor*, int> uses_;
  std::vector<const Node*> waiting_;
  std::map<std::size_t, const Node*> nodes_;
  std::map<std::size_t, const Tensor*> assigned_;
};

}  // namespace

Outcome evaluate(const Targets& targets, const Values& feeds, Encoding* encoding) {
  return Evaluation(targets, feeds, encoding).finish(targets);
}

}  // namespace anymetal::mps
