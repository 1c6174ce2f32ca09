#pragma once

#include <functional>
#include <initializer_list>
#include <type_traits>
#include <variant>

#include "MetalPerformanceShadersGraph/detail/execution.hpp"

namespace MPS {

class Graph;
class GraphOperation;

class ANYMETAL_NS_API GraphTensor : public NS::Referencing<GraphTensor> {
 public:
  /// Null if only a run can tell the rank. An extent that only a run can tell is -1.
  NS::Array* shape() const;
  DataType dataType() const;
  /// Null once the graph has gone.
  GraphOperation* operation() const;
  GraphTensor* copy() { return retain(); }
};

class ANYMETAL_NS_API GraphOperation : public NS::Referencing<GraphOperation> {
 public:
  NS::Array* inputTensors() const;
  NS::Array* outputTensors() const;
  NS::Array* controlDependencies() const;
  Graph* graph() const;
  NS::String* name() const;
  GraphOperation* copy() { return retain(); }
};

/// A number, tensor, array, descriptor or data, under the name that its selector gives it.
struct GraphArgument {
  template <class T>
  GraphArgument(const char* name, T given) : name(name) {
    if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<double>(given);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<std::int64_t>(given);
    } else {
      value = static_cast<const NS::Object*>(given);
    }
  }

  const char* name;
  std::variant<std::int64_t, double, const NS::Object*> value;
};

class ANYMETAL_NS_API Graph : public NS::Referencing<Graph> {
 public:
  using Arguments = std::initializer_list<GraphArgument>;
  using Block = std::function<NS::Array*()>;
  using LoopBody = std::function<NS::Array*(GraphTensor* index, NS::Array* arguments)>;

  static Graph* alloc();
  Graph* init() { return this; }

  ANYMETAL_NS_PROPERTY(GraphOptions, options, setOptions, GraphOptionsDefault)
  NS::Array* placeholderTensors() const;

  /// Adds an operation, as in `record("softMax", {{"tensor", x}, {"axis", 1}})`. Its kind is the
  /// start of its selector.
  GraphOperation* record(const char* kind, Arguments arguments);
  /// The same, for its first result or for all of them.
  GraphTensor* recordTensor(const char* kind, Arguments arguments);
  NS::Array* recordTensors(const char* kind, Arguments arguments) {
    return record(kind, arguments)->outputTensors();
  }

  /// The gradient of the sum of `primary`'s elements, for each of the tensors.
  NS::Dictionary* gradientForPrimaryTensor(const GraphTensor* primary, const NS::Array* tensors);

  NS::Array* controlDependency(const NS::Array* operations, const Block& block);
  /// A run computes both branches, so neither may assign a variable.
  NS::Array* ifWithPredicate(const GraphTensor* predicate, const Block& then,
                             const Block& otherwise);
  /// The body is recorded once for each round, so the bounds must be constants. `first` and `step`
  /// may be null.
  NS::Array* forLoop(const GraphTensor* first, const GraphTensor* end, const GraphTensor* step,
                     NS::Array* arguments, const LoopBody& body);

  GraphExecutable* compile(const NS::Dictionary* feeds, const NS::Array* targets,
                           const NS::Array* operations,
                           const GraphCompilationDescriptor* descriptor);

  /// `targets` is an array of tensors, or a dictionary that has the data to fill for each. The
  /// queue, the operations and the descriptor may be null.
  NS::Dictionary* run(MTL::CommandQueue* queue, const NS::Dictionary* feeds,
                      const NS::Object* targets, const NS::Array* operations,
                      const GraphExecutionDescriptor* descriptor = nullptr, bool waits = true);
  NS::Dictionary* encodeToCommandBuffer(Commands commands, const NS::Dictionary* feeds,
                                        const NS::Object* targets, const NS::Array* operations,
                                        const GraphExecutionDescriptor* descriptor);
};

}  // namespace MPS
