#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "MetalPerformanceShadersGraph/MetalPerformanceShadersGraph.hpp"
#include "mps/elements.h"
#include "support.h"

/// \file
/// A graph as it is recorded. Its nodes are in an order in which they can run.

namespace anymetal::mps {

struct Definition;
using Tensor = metal_cpp::Impl<MPS::GraphTensor>;
using Node = metal_cpp::Impl<MPS::GraphOperation>;
using Tensors = std::vector<NS::SharedPtr<Tensor>>;
using metal_cpp::impl;

/// An argument that no kernel reads.
struct Setting {
  std::string name;
  Integers integers;
  double number = 0;
  NS::SharedPtr<Tensor> tensor;  ///< Gives the integers, which the host works out.
  NS::SharedPtr<NS::Object> object;
};

/// The gradient of one of a node's operands, through one of its results.
struct Derivative {
  const Node* of;
  int operand;
  int result;
};

/// In the pool.
template <class Object>
NS::Array* list_of(const std::vector<Object*>& items) {
  const std::vector<const NS::Object*> objects(items.begin(), items.end());
  return NS::Array::array(objects.data(), objects.size());
}

}  // namespace anymetal::mps

namespace anymetal::metal_cpp {

template <>
struct Impl<MPS::GraphTensor> final : MPS::GraphTensor {
  bool is_static() const { return probes[0] && probes[0] == probes[1]; }

  DType type;
  /// Its shape if each of the placeholders' unknown extents is one number, and if it is another.
  std::array<std::optional<Shape>, 2> probes;
  mps::Node* node = nullptr;
};

template <>
struct Impl<MPS::GraphOperation> final : MPS::GraphOperation {
  const mps::Setting* setting(std::string_view name) const;
  /// Null unless it has one.
  const mps::Tensor* operand(std::string_view role) const;
  /// The variable that takes its result, if any.
  const mps::Tensor* assigned() const { return operand("assigned"); }

  const mps::Definition* definition = nullptr;
  MPS::Graph* owner = nullptr;
  std::size_t number = 0;
  NS::SharedPtr<NS::String> label;

  /// A derivative has those of its node, and then that result and its gradient.
  mps::Tensors operands;
  std::vector<std::string> roles;  ///< The name of each operand's argument.
  std::vector<mps::Setting> settings;
  mps::Tensors measured;  ///< The tensors whose shapes the settings depend on.
  std::vector<Impl*> after;
  std::optional<mps::Derivative> derivative;
  mps::Tensors results;

  std::optional<mps::Elements> memory;          ///< A constant's or a variable's.
  std::optional<mps::Integers> integers;        ///< Those of a small constant.
  std::vector<float> floats;                    ///< Or its floats.
  mutable std::atomic<std::uint64_t> uses = 0;  ///< What runs have drawn, or done.
};

template <>
struct Impl<MPS::Graph> final : MPS::Graph {
  ~Impl() override;

  /// Finds the node's results, and appends it. Refuses operands that cannot fit.
  mps::Node* add(NS::SharedPtr<mps::Node> node);

  /// Refuses null, and a tensor of another graph.
  mps::Tensor* own(const NS::Object* tensor) const;
  std::vector<const mps::Tensor*> own_tensors(const NS::Array* tensors) const;
  std::vector<mps::Node*> own_operations(const NS::Array* operations) const;

  std::vector<NS::SharedPtr<mps::Node>> nodes;
  std::vector<mps::Node*> dependencies;  ///< Of the nodes that are being added.
};

}  // namespace anymetal::metal_cpp
