// Adding nodes to a graph, and what programs may ask of them.
#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

// What an unknown extent is in the two probes. Many numbers divide both.
constexpr std::int64_t kProbes[] = {840, 1680};

// A tensor under one of these names is a setting.
constexpr std::string_view kSettings[] = {"axes",     "axis",     "ends",       "k",
                                          "shape",    "sizes",    "starts",     "strides",
                                          "numLower", "numUpper", "scaleOffset"};
// Only these may be nil.
constexpr std::string_view kOptional[] = {
    "axes",          "beta", "betaGradient",    "gamma", "mask",
    "gammaGradient", "name", "maximumVelocity", "shape"};

bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

void add_object(Node& node, const metal_cpp::Impl<MPS::Graph>& graph, const std::string& name,
                const NS::Object* object) {
  if (const auto* operation = dynamic_cast<const MPS::GraphOperation*>(object)) {
    object = operation->outputTensors()->firstObject();
  }
  const auto* list = dynamic_cast<const NS::Array*>(object);
  const auto add_operand = [&](const NS::Object* tensor) {
    node.operands.push_back(keep(graph.own(tensor)));
    node.roles.push_back(name);
  };
  if (const auto* label = dynamic_cast<const NS::String*>(object)) {
    node.label = NS::detail::freeze(label);
  } else if (const auto* descriptor = dynamic_cast<const MPS::detail::Cloneable*>(object)) {
    node.settings.push_back({.name = name, .object = NS::TransferPtr(descriptor->copy())});
  } else if (dynamic_cast<const NS::Data*>(object) != nullptr) {
    node.settings.push_back({.name = name, .object = keep(object)});
  } else if (list != nullptr && name == "tensors") {
    std::ranges::for_each(items_of<NS::Object>(list, "a tensor"), add_operand);
  } else if (list != nullptr) {
    node.settings.push_back({.name = name, .integers = integers_in(list)});
  } else if (is_among(name, kSettings)) {
    node.settings.push_back({.name = name, .tensor = keep(graph.own(object))});
    collect_measured(*graph.own(object), node.measured);
  } else {
    add_operand(object);
  }
}

void add_argument(Node& node, const metal_cpp::Impl<MPS::Graph>& graph,
                  const MPS::GraphArgument& argument) {
  const std::string name = argument.name;
  if (const auto* integer = std::get_if<std::int64_t>(&argument.value)) {
    node.settings.push_back({name, {*integer}, static_cast<double>(*integer)});
  } else if (const auto* number = std::get_if<double>(&argument.value)) {
    node.settings.push_back({.name = name, .number = *number});
  } else if (const NS::Object* object = std::get<const NS::Object*>(argument.value)) {
    add_object(node, graph, name, object);
  } else if (!is_among(name, kOptional)) {
    refuse("{} is nil", name);
  }
}

ArrayList outline(const Node& node, const Measure& measure) {
  ArrayList operands;
  for (const auto& operand : node.operands) {
    operands.push_back(blank(measure(*operand.get()), operand->type));
  }
  return apply(node, operands, measure, nullptr);
}

/// None if the node cannot take these shapes, though it may take those of a run.
ArrayList attempt(const Node& node, const Measure& measure) {
  try {
    return outline(node, measure);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

/// The shape with -1 where the probes differ.
std::optional<Shape> known_shape(const Tensor& tensor) {
  const auto& [first, second] = tensor.probes;
  if (!first || !second || first->size() != second->size()) {
    return std::nullopt;
  }
  Shape shape = *first;
  std::ranges::transform(*first, *second, shape.begin(),
                         [](std::int64_t a, std::int64_t b) { return a == b ? a : -1; });
  return shape;
}

/// Stand-ins whose types are the results', for operands of which too little is known.
ArrayList guess(const Node& node) {
  for (const std::int64_t extent : {1, 120}) {
    for (const int rank : {4, 2, 1}) {
      ArrayList results = attempt(node, [&](const Tensor& tensor) {
        Shape shape = known_shape(tensor).value_or(Integers(rank, -1));
        std::ranges::replace(shape, -1, extent);
        return shape;
      });
      if (!results.empty()) {
        return results;
      }
    }
  }
  if (node.definition->run.gives_list() && !node.derivative) {
    refuse("{}: its results cannot be told from these operands; give their placeholders a shape",
           node.definition->name);
  }
  const Measure none;
  return {blank({}, Call(node, {}, none, nullptr)
                        .type(node.operands.empty() ? float32 : node.operands[0]->type))};
}

void add_result(Node& node, DType type, const std::optional<Shape>& first,
                const std::optional<Shape>& second) {
  Tensor& tensor = *node.results.emplace_back(NS::TransferPtr(new Tensor)).get();
  tensor.type = type;
  tensor.probes = {first, second};
  tensor.node = &node;
}

void add_placeholder_result(Node& node) {
  std::array<std::optional<Shape>, 2> probes;
  if (const Setting* shape = node.setting("shape")) {
    for (int probe = 0; probe < 2; ++probe) {
      std::ranges::replace(probes[probe].emplace(shape->integers), -1, kProbes[probe]);
    }
    Shape least = shape->integers;
    std::ranges::replace(least, -1, 1);
    checked(least);
  }
  const Measure none;
  add_result(node, Call(node, {}, none, nullptr).type(), probes[0], probes[1]);
}

void add_results(Node& node) {
  Tensors inputs = node.operands;
  inputs.insert(inputs.end(), node.measured.begin(), node.measured.end());
  const auto probing = [](int probe) -> Measure {
    return [probe](const Tensor& tensor) { return *tensor.probes[probe]; };
  };
  ArrayList first;
  ArrayList second;
  if (std::ranges::all_of(inputs, [](const auto& x) { return x->is_static(); })) {
    first = second = outline(node, probing(0));
  } else if (std::ranges::all_of(inputs,
                                 [](const auto& x) { return known_shape(*x.get()).has_value(); })) {
    first = attempt(node, probing(0));
    second = attempt(node, probing(1));
  }
  if (first.empty() || first.size() != second.size()) {
    for (const Array& result : guess(node)) {
      add_result(node, result.dtype(), {}, {});
    }
    return;
  }
  for (std::size_t i = 0; i < first.size(); ++i) {
    add_result(node, first[i].dtype(), first[i].shape(), second[i].shape());
  }
}

}  // namespace
}  // namespace anymetal::mps

namespace anymetal::metal_cpp {

using namespace mps;

const Setting* Node::setting(std::string_view name) const {
  const auto found = std::ranges::find(settings, name, &Setting::name);
  return found != settings.end() ? &*found : nullptr;
}

const Tensor* Node::operand(std::string_view role) const {
  const auto found = std::ranges::find(roles, role);
  return found != roles.end() ? operands[found - roles.begin()].get() : nullptr;
}

// Programs may keep tensors and operations for longer.
Impl<MPS::Graph>::~Impl() {
  for (const auto& node : nodes) {
    node->owner = nullptr;
    node->after.clear();
    for (const auto& result : node->results) {
      result->node = nullptr;
    }
  }
}

Node* Impl<MPS::Graph>::add(NS::SharedPtr<Node> node) {
  node->owner = this;
  node->number = nodes.size();
  node->after = dependencies;
  if (node->definition->name == "placeholder") {
    add_placeholder_result(*node.get());
  } else {
    add_results(*node.get());
  }
  return nodes.emplace_back(std::move(node)).get();
}

Tensor* Impl<MPS::Graph>::own(const NS::Object* tensor) const {
  const auto* found = dynamic_cast<const Tensor*>(required(tensor, "a tensor"));
  if (found == nullptr || found->node == nullptr || found->node->owner != this) {
    refuse("{} is no tensor of this graph", text_of(tensor->description()));
  }
  return const_cast<Tensor*>(found);
}

std::vector<const Tensor*> Impl<MPS::Graph>::own_tensors(const NS::Array* tensors) const {
  std::vector<const Tensor*> found;
  for (const NS::Object* item : items_of<NS::Object>(tensors, "a tensor")) {
    found.push_back(own(item));
  }
  return found;
}

std::vector<Node*> Impl<MPS::Graph>::own_operations(const NS::Array* operations) const {
  std::vector<Node*> found = items_of<Node>(operations, "an MPSGraphOperation");
  if (std::ranges::any_of(found, [&](const Node* node) { return node->owner != this; })) {
    refuse("an operation is of another graph");
  }
  return found;
}

}  // namespace anymetal::metal_cpp

namespace MPS {

using namespace anymetal::mps;
using anymetal::metal_cpp::array_of;

NS::Array* GraphTensor::shape() const {
  const auto shape = known_shape(impl(this));
  return shape ? numbers_of(*shape) : nullptr;
}

DataType GraphTensor::dataType() const { return data_type_for(impl(this).type); }

GraphOperation* GraphTensor::operation() const { return impl(this).node; }

NS::Array* GraphOperation::inputTensors() const { return pooled(array_of(impl(this).operands)); }

NS::Array* GraphOperation::outputTensors() const { return pooled(array_of(impl(this).results)); }

NS::Array* GraphOperation::controlDependencies() const { return list_of(impl(this).after); }

Graph* GraphOperation::graph() const { return impl(this).owner; }

NS::String* GraphOperation::name() const {
  const Node& node = impl(this);
  return node.label ? node.label.get()
                    : anymetal::metal_cpp::pooled_string(
                          fmt::format("{}_{}", node.definition->name, node.number));
}

Graph* Graph::alloc() { return new anymetal::metal_cpp::Impl<Graph>; }

NS::Array* Graph::placeholderTensors() const {
  Tensors found;
  for (const auto& node : impl(this).nodes) {
    if (node->definition->name == "placeholder") {
      found.push_back(node->results[0]);
    }
  }
  return pooled(array_of(found));
}

GraphOperation* Graph::record(const char* kind, Arguments arguments) {
  const auto node = NS::TransferPtr(new Node);
  node->definition = &definition_named(kind);
  named(kind, [&] {
    for (const GraphArgument& argument : arguments) {
      add_argument(*node.get(), impl(this), argument);
    }
    if (node->definition->prepare != nullptr) {
      node->definition->prepare(*node.get());
    }
  });
  return impl(this).add(node);
}

GraphTensor* Graph::recordTensor(const char* kind, Arguments arguments) {
  return impl(record(kind, arguments)).results.at(0).get();
}

}  // namespace MPS
