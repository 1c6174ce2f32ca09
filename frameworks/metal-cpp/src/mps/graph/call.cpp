#include "mps/graph/call.h"

#include <unordered_map>

namespace anymetal::mps {
namespace {

ArrayList differentiate(const Derivative& derivative, ArrayList operands, const Measure& measure,
                        Encoding* encoding) {
  const Array operand = operands[derivative.operand];
  if (encoding == nullptr) {
    return {operand};
  }
  Call call(*derivative.of, {operands.begin(), operands.end() - 2}, measure, encoding);
  call.operand = derivative.operand;
  call.result = derivative.result;
  call.y = operands.end()[-2];
  call.dy = operands.back();
  const Array gradient = derivative.of->definition->gradient(call)[0];
  return {gradient.is_null() ? blank_like(operand)
                             : astype(summed_to(gradient, operand.shape()), operand.dtype())};
}

}  // namespace

const Array& Call::operator[](int place) const {
  if (place >= std::ssize(operands)) {
    refuse("it needs at least {} tensors, and has {}", place + 1, operands.size());
  }
  return operands[place];
}

const Array& Call::operator[](std::string_view role) const {
  const auto found = std::ranges::find(node.roles, role);
  if (found == node.roles.end()) {
    refuse("{} is nil", role);
  }
  return operands[found - node.roles.begin()];
}

bool Call::has(std::string_view name) const {
  return node.setting(name) != nullptr || node.operand(name) != nullptr;
}

const Setting& Call::setting(std::string_view name) const {
  return *required(node.setting(name), name);
}

Shape Call::integers(std::string_view name) const {
  const Setting& found = setting(name);
  return found.tensor ? fold(*found.tensor.get(), measure_) : found.integers;
}

std::int64_t Call::integer(std::string_view name) const {
  const Shape all = integers(name);
  if (all.size() != 1) {
    refuse("{} is {}; it must be one number", name, to_string(all));
  }
  return all[0];
}

std::int64_t Call::integer(std::string_view name, std::int64_t usual) const {
  return has(name) ? integer(name) : usual;
}

double Call::number(std::string_view name, double usual) const {
  return has(name) ? setting(name).number : usual;
}

std::span<const float> Call::floats(std::string_view name, std::size_t count) const {
  const std::vector<float>& all = required(setting(name).tensor.get(), name)->node->floats;
  if (all.size() != count) {
    refuse("{} must be {} float32s from constantWithData", name, count);
  }
  return all;
}

Array Call::value(std::string_view name) const {
  return node.operand(name) != nullptr
             ? (*this)[name]
             : full({}, number(name), {.dtype = float32, .device = graph_device()});
}

DType Call::type(DType usual) const {
  return has("dataType") ? dtype_for(static_cast<MPS::DataType>(integer("dataType"))) : usual;
}

int Call::axis(int rank, std::string_view name, std::int64_t usual) const {
  return axis_among(integer(name, usual), rank);
}

Shape Call::axes(int rank) const {
  Shape axes;
  for (int axis = 0; !has("axes") && axis < rank; ++axis) {
    axes.push_back(axis);
  }
  for (const std::int64_t given : has("axes") ? integers("axes") : Shape()) {
    const int axis = axis_among(given, std::max(rank, 1));
    if (rank > 0 && std::ranges::count(axes, axis) == 0) {
      axes.push_back(axis);
    }
  }
  return axes;
}

ArrayList Step::operator()(const Call& call) const {
  return one_ ? ArrayList{one_(call)} : many_(call);
}

const Definition& definition_named(std::string_view name) {
  static const auto& all = *[] {
    auto* by_name = new std::unordered_map<std::string_view, Definition>;
    for (const auto list : {arithmetic_operations, source_operations, shape_operations,
                            part_operations, gather_operations, resize_operations,
                            reduction_operations, layer_operations, window_operations}) {
      for (const Definition& definition : list()) {
        by_name->emplace(definition.name, definition);
      }
    }
    return by_name;
  }();
  const auto found = all.find(name);
  if (found == all.end()) {
    refuse("MPSGraph has no operation '{}' here", name);
  }
  return found->second;
}

ArrayList apply(const Node& node, ArrayList operands, const Measure& measure, Encoding* encoding) {
  const Definition& definition = *node.definition;
  const std::string_view label = metal_cpp::text_of(node.label.get());
  ArrayList results;
  named(fmt::format("{}{}{}", node.derivative ? "the gradient of " : "", definition.name,
                    label.empty() ? "" : fmt::format(" '{}'", label)),
        [&] {
          if (node.derivative) {
            results = differentiate(*node.derivative, std::move(operands), measure, encoding);
          } else {
            const bool outlines = encoding == nullptr && definition.outline;
            results = (outlines ? definition.outline : definition.run)(
                Call(node, std::move(operands), measure, encoding));
          }
        });
  return results;
}

const Device& graph_device() { return device_of(MTL::CreateSystemDefaultDevice()); }

Array blank(const Shape& shape, DType type) {
  return zeros(checked(shape), {.dtype = type, .device = graph_device()});
}

int axis_among(std::int64_t axis, int rank) {
  // An unsigned parameter takes negative axes too, which may have passed through 32 bits.
  axis = axis > INT32_MAX && axis <= UINT32_MAX ? static_cast<std::int32_t>(axis) : axis;
  if (axis < -rank || axis >= rank) {
    refuse("axis {} is outside a tensor of rank {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Array coordinates(std::int64_t extent, int axis, int rank, DType type) {
  Integers shape(rank, 1);
  shape[axis] = extent;
  return reshape(arange(0, extent, 1, {.dtype = type, .device = graph_device()}), shape);
}

void require_one_type(std::span<const Array> operands) {
  for (const Array& x : operands) {
    if (x.dtype() != operands[0].dtype()) {
      refuse("the operands are {} and {}; give them one type with castTensor",
             name_of(operands[0].dtype()), name_of(x.dtype()));
    }
  }
}

Array summed_to(const Array& x, const Shape& shape) {
  const Array all = broadcast_arrays({x, blank(shape, x.dtype())})[0];
  Shape axes;
  for (int axis = -all.ndim(); axis < 0; ++axis) {
    if (all.shape()[axis] != (-axis > shape.size() ? 1 : shape[axis])) {
      axes.push_back(axis);
    }
  }
  return reshape(axes.empty() ? all : sum(all, axes), shape);
}

}  // namespace anymetal::mps
