#pragma once

#include <concepts>
#include <functional>
#include <span>

#include "mps/formulas.h"
#include "mps/graph/node.h"

/// \file
/// What an operation's definition sees of a node: arrays for its tensors, and its other arguments
/// under the names that the selector's table gives them.

namespace anymetal::mps {

using Measure = std::function<Shape(const Tensor&)>;

class Call {
 public:
  /// Without an encoding, the operands are stand-ins that only have a shape and a type.
  Call(const Node& node, ArrayList operands, const Measure& measure, Encoding* encoding)
      : node(node), operands(std::move(operands)), encoding(encoding), measure_(measure) {}

  const Array& operator[](int place) const;
  const Array& operator[](std::string_view role) const;

  /// An operand, or a setting. One that was nil is neither.
  bool has(std::string_view name) const;

  Shape integers(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::int64_t usual) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  double number(std::string_view name, double usual = 0) const;
  /// Those of a float32 constant, which has so many.
  std::span<const float> floats(std::string_view name, std::size_t count) const;
  /// An operand, or a number as a float32 array.
  Array value(std::string_view name) const;
  /// That of `dataType`.
  DType type(DType usual = float32) const;

  /// Counted from the front.
  int axis(int rank, std::string_view name = "axis", std::int64_t usual = -1) const;
  /// Those of `axes`, each once and in their order. Nil stands for all.
  Shape axes(int rank) const;

  /// Null if it is of another class.
  template <class Descriptor>
  const Descriptor* find_descriptor() const {
    return dynamic_cast<const Descriptor*>(setting("descriptor").object.get());
  }
  template <class Descriptor>
  const Descriptor& descriptor() const {
    return *required(find_descriptor<Descriptor>(), "the descriptor");
  }

  /// Whether the gradient is that of this operand.
  bool is_for(std::string_view role) const { return node.roles[operand] == role; }

  const Node& node;
  ArrayList operands;
  Encoding* encoding;

  // For a gradient: whose it is, and the result that it comes through, with that one's gradient.
  int operand = 0;
  int result = 0;
  Array y;
  Array dy;

 private:
  const Setting& setting(std::string_view name) const;

  const Measure& measure_;
};

/// A function of a call that gives one array, or a list.
class Step {
 public:
  Step() = default;

  template <std::invocable<const Call&> Function>
  Step(Function function) {
    using Result = std::invoke_result_t<Function, const Call&>;
    using Pointer = Result (*)(const Call&);
    // As a pointer where it can be, so that all those share one instance of std::function.
    using Held = std::conditional_t<std::convertible_to<Function, Pointer>, Pointer, Function>;
    if constexpr (std::same_as<Result, Array>) {
      one_ = static_cast<Held>(function);
    } else {
      many_ = static_cast<Held>(function);
    }
  }

  explicit operator bool() const { return one_ || many_; }
  bool gives_list() const { return static_cast<bool>(many_); }
  ArrayList operator()(const Call& call) const;

 private:
  std::function<Array(const Call&)> one_;
  std::function<ArrayList(const Call&)> many_;
};

/// One kind of operation.
struct Definition {
  std::string_view name;
  Step run;
  /// Gives stand-ins for the results, and encodes nothing. Where `run` only makes views and pending
  /// arrays, it serves.
  Step outline;
  /// That of `Call::operand`, which may still be broadcast or of another type. Null stands for
  /// zeros.
  Step gradient;
  /// Completes a new node.
  void (*prepare)(Node&) = nullptr;
};

using Definitions = std::vector<Definition>;

Definitions arithmetic_operations();
Definitions source_operations();
Definitions shape_operations();
Definitions part_operations();
Definitions gather_operations();
Definitions resize_operations();
Definitions reduction_operations();
Definitions layer_operations();
Definitions window_operations();

/// Refuses a name that has none.
const Definition& definition_named(std::string_view name);

/// The node's results. A mistake's message starts with the node's kind and name.
ArrayList apply(const Node& node, ArrayList operands, const Measure& measure, Encoding* encoding);

inline constexpr int kMostFolded = 64;

/// The elements of a small tensor that only depends on constants and shapes. Refuses any other.
Integers fold(const Tensor& tensor, const Measure& measure);

/// The operands of `shapeOfTensor` that `fold` would measure.
void collect_measured(const Tensor& tensor, Tensors& measured);

// For definitions.

const Device& graph_device();
/// Zeros, which take no memory.
Array blank(const Shape& shape, DType type);
inline Array blank_like(const Array& x) { return blank(x.shape(), x.dtype()); }
/// The outline of a result that is like an operand.
template <int kOperand>
Array like(const Call& call) {
  return call[kOperand];
}

int axis_among(std::int64_t axis, int rank);
/// 0, 1, 2 and so on along the axis of an array of this rank, whose other extents are 1.
Array coordinates(std::int64_t extent, int axis, int rank, DType type = int32);
/// Refuses operands of several types, as MPSGraph does.
void require_one_type(std::span<const Array> operands);
/// The sum over the axes along which an array of this shape was broadcast.
Array summed_to(const Array& x, const Shape& shape);

/// `x` at the indices along an axis, and 0 where one is outside it. The other axes broadcast.
Array gathered(const Array& x, const Array& indices, int axis);
/// A copy of `x` with the updates at those indices, but for any outside it.
Array scattered(const Array& x, const Array& indices, const Array& updates, int axis,
                MPS::GraphScatterMode mode = MPS::GraphScatterModeAdd);

}  // namespace anymetal::mps
