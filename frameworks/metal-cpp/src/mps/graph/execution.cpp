// Every way to run a graph or an executable comes down to encoding it into one command buffer.
#include "mps/graph/call.h"
#include "mps/graph/evaluation.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MPS::GraphExecutable> final : MPS::GraphExecutable {
  NS::SharedPtr<MPS::Graph> graph;
  std::vector<const mps::Tensor*> feeds;
  mps::Targets targets;
};

}  // namespace anymetal::metal_cpp

namespace MPS {
namespace {

using namespace anymetal::mps;
using anymetal::Array;
using anymetal::Encoding;
using anymetal::metal_cpp::array_of;
using Data = NS::SharedPtr<GraphTensorData>;

struct Run {
  std::vector<std::pair<const Tensor*, const GraphTensorData*>> feeds;
  Targets targets;
  std::vector<Data> results;  ///< The run makes those that are null.
};

GraphTensorData* data_in(const NS::Object* object) {
  const auto* data = dynamic_cast<const GraphTensorData*>(object);
  if (data == nullptr) {
    refuse("a feed or a result is not an MPSGraphTensorData");
  }
  return const_cast<GraphTensorData*>(data);
}

void store(const Array& to, const Array& value, const Tensor& tensor) {
  if (to.dtype() != value.dtype() || to.size() != value.size()) {
    refuse("'{}' is {} {}, and its result's data is {} {}",
           anymetal::metal_cpp::text_of(tensor.node->name()), name_of(value.dtype()),
           to_string(value.shape()), name_of(to.dtype()), to_string(to.shape()));
  }
  if (to.is_contiguous()) {
    assign(reshape(to, value.shape()), value);
  } else {
    assign(to, reshape(value, to.shape()));
  }
}

void encode_run(Run& run, Commands commands) {
  encode(commands, "MPSGraph", [&](Encoding& encoding) {
    Values feeds;
    for (const auto& [tensor, data] : run.feeds) {
      feeds[tensor] = required(data->mpsndarray(), "a feed's array")->elements().in(encoding);
    }
    Outcome outcome = evaluate(run.targets, feeds, &encoding);
    run.results.resize(outcome.results.size());
    for (std::size_t i = 0; i < run.results.size(); ++i) {
      const Array value = std::move(outcome.results[i]);
      if (run.results[i]) {
        store(required(run.results[i]->mpsndarray(), "a result's array")->elements().in(encoding),
              value, *run.targets.tensors[i]);
      } else {
        const auto array = NS::TransferPtr(
            NDArray::alloc()->init(root_of(commands)->device(), elements_of(value), nullptr));
        run.results[i] = NS::TransferPtr(GraphTensorData::alloc()->init(array.get()));
      }
    }
    for (auto& [memory, value] : outcome.updates) {
      assign(memory->in(encoding), std::exchange(value, {}));
    }
  });
}

template <class Results>
NS::SharedPtr<Results> results_of(const Run& run) {
  NS::SharedPtr<NS::Array> list = array_of(run.results);
  if constexpr (std::is_same_v<Results, NS::Array>) {
    return list;
  } else {
    return NS::TransferPtr(
        NS::Dictionary::alloc()->initWithArrays(list.get(), list_of(run.targets.tensors)));
  }
}

/// A failure that no handler hears of is thrown.
void wait_for(MTL::CommandBuffer* commands, bool has_handler) {
  commands->waitUntilCompleted();
  if (const NS::Error* error = commands->error(); error != nullptr && !has_handler) {
    throw std::runtime_error(
        fmt::format("MPSGraph: {}", anymetal::metal_cpp::text_of(error->localizedDescription())));
  }
}

template <class Results>
Results* encode_with(Run run, Commands commands, const detail::ExecutionDescriptor<Results>* how,
                     bool waits = false) {
  const NS::SharedPtr<MTL::CommandBuffer> root = keep(root_of(commands));
  auto* wrapper = dynamic_cast<CommandBuffer*>(const_cast<NS::Object*>(commands));
  waits = waits || (how != nullptr && how->waitUntilCompleted());
  if (waits && wrapper == nullptr) {
    refuse(
        "MPSGraph: waitUntilCompleted commits the command buffer, so it needs an MPSCommandBuffer");
  }
  if (how != nullptr) {
    for (const auto& [event, value] : how->awaitedEvents()) {
      root->encodeWait(event.get(), value);
    }
  }
  encode_run(run, commands);
  const NS::SharedPtr<Results> results = results_of<Results>(run);
  if (how != nullptr) {
    for (const auto& [event, value] : how->signalledEvents()) {
      root->encodeSignalEvent(event.get(), value);
    }
    if (const auto& handler = how->scheduledHandler()) {
      root->addScheduledHandler(
          [handler, results](MTL::CommandBuffer* /*ended*/) { handler(results.get(), nullptr); });
    }
    if (const auto& handler = how->completionHandler()) {
      root->addCompletedHandler([handler, results](MTL::CommandBuffer* ended) {
        handler(results.get(), ended->error());
      });
    }
  }
  if (waits) {
    wrapper->commitAndContinue();
    wait_for(root.get(), how != nullptr && how->completionHandler());
  }
  return pooled(results);
}

template <class Results>
Results* run_on(MTL::CommandQueue* queue, const std::function<Run()>& describe,
                const detail::ExecutionDescriptor<Results>* how, bool waits) {
  static MTL::CommandQueue* const kOwn = MTL::CreateSystemDefaultDevice()->newCommandQueue();
  NS::SharedPtr<Results> results;
  {
    // Without it, a caller's loop would keep each run's command buffer.
    const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
    CommandBuffer* commands = CommandBuffer::alloc()
                                  ->initFromCommandQueue(queue != nullptr ? queue : kOwn)
                                  ->autorelease();
    const MTL::CommandBuffer* root = commands->rootCommandBuffer();
    results = keep(encode_with(describe(), commands, how, waits));
    if (commands->rootCommandBuffer() == root) {
      commands->rootCommandBuffer()->commit();
    }
  }
  return pooled(results);
}

Run run_of(const Graph* graph, const NS::Dictionary* feeds, const NS::Object* targets,
           const NS::Array* operations) {
  const auto* given = dynamic_cast<const NS::Dictionary*>(targets);
  Run run{.targets = {
              impl(graph).own_tensors(given != nullptr ? given->allKeys()
                                                       : dynamic_cast<const NS::Array*>(targets)),
              impl(graph).own_operations(operations)}};
  for (const Tensor* tensor : impl(graph).own_tensors(feeds->allKeys())) {
    run.feeds.emplace_back(tensor, data_in(feeds->object(tensor)));
  }
  for (const Tensor* tensor : run.targets.tensors) {
    run.results.push_back(given != nullptr ? keep(data_in(given->object(tensor))) : nullptr);
  }
  return run;
}

void check_count(const NS::Array* list, std::size_t count, std::string_view what) {
  if (list->count() != count) {
    refuse("MPSGraphExecutable: it takes {} {}, and is given {}", count, what, list->count());
  }
}

Run run_of(const GraphExecutable* executable, const NS::Array* inputs, const NS::Array* results) {
  const auto& self = impl(executable);
  Run run{.targets = self.targets};
  check_count(inputs, self.feeds.size(), "inputs");
  for (const Tensor* tensor : self.feeds) {
    run.feeds.emplace_back(tensor, data_in(inputs->object(run.feeds.size())));
  }
  if (results != nullptr) {
    check_count(results, self.targets.tensors.size(), "results");
  }
  for (NS::UInteger i = 0; i < results->count(); ++i) {
    run.results.push_back(keep(data_in(results->object(i))));
  }
  return run;
}

}  // namespace

NS::Dictionary* Graph::run(MTL::CommandQueue* queue, const NS::Dictionary* feeds,
                           const NS::Object* targets, const NS::Array* operations,
                           const GraphExecutionDescriptor* descriptor, bool waits) {
  return run_on<NS::Dictionary>(
      queue, [&] { return run_of(this, feeds, targets, operations); }, descriptor, waits);
}

NS::Dictionary* Graph::encodeToCommandBuffer(Commands commands, const NS::Dictionary* feeds,
                                             const NS::Object* targets, const NS::Array* operations,
                                             const GraphExecutionDescriptor* descriptor) {
  return encode_with<NS::Dictionary>(run_of(this, feeds, targets, operations), commands,
                                     descriptor);
}

GraphExecutable* Graph::compile(const NS::Dictionary* feeds, const NS::Array* targets,
                                const NS::Array* operations,
                                const GraphCompilationDescriptor* descriptor) {
  const auto executable = NS::TransferPtr(new anymetal::metal_cpp::Impl<GraphExecutable>);
  executable->graph = keep(this);
  executable->targets = {impl(this).own_tensors(targets), impl(this).own_operations(operations)};
  executable->feeds = impl(this).own_tensors(feeds->allKeys());
  std::ranges::sort(executable->feeds, {}, [](const Tensor* feed) { return feed->node->number; });
  NS::MutableArray* types = NS::MutableArray::array();
  bool is_static = true;
  for (const Tensor* feed : executable->feeds) {
    const auto* type = dynamic_cast<const GraphShapedType*>(feeds->object(feed));
    is_static = is_static && type != nullptr && type->shape() != nullptr &&
                std::ranges::count(integers_in(type->shape()), -1) == 0;
    types->addObject(feeds->object(feed));
  }
  if (is_static) {
    executable->specialize(types);
  }
  if (descriptor != nullptr && descriptor->compilationCompletionHandler()) {
    descriptor->compilationCompletionHandler()(executable.get(), nullptr);
  }
  return pooled(executable);
}

NS::Array* GraphExecutable::feedTensors() const { return list_of(impl(this).feeds); }

NS::Array* GraphExecutable::targetTensors() const { return list_of(impl(this).targets.tensors); }

NS::Array* GraphExecutable::getOutputTypes(const NS::Array* inputTypes) const {
  check_count(inputTypes, impl(this).feeds.size(), "inputs");
  NS::MutableArray* types = NS::MutableArray::array();
  named("MPSGraphExecutable", [&] {
    Values feeds;
    auto tensor = impl(this).feeds.begin();
    for (const auto* type : items_of<GraphShapedType>(inputTypes, "an MPSGraphShapedType")) {
      feeds[*tensor++] = blank(shape_in(type->shape()), dtype_for(type->dataType()));
    }
    for (const Array& result : evaluate(impl(this).targets, feeds, nullptr).results) {
      types->addObject(GraphShapedType::alloc()
                           ->init(numbers_of(result.shape()), data_type_for(result.dtype()))
                           ->autorelease());
    }
  });
  return types;
}

NS::Array* GraphExecutable::run(MTL::CommandQueue* queue, const NS::Array* inputs,
                                const NS::Array* results, const Descriptor* descriptor,
                                bool waits) const {
  return run_on<NS::Array>(queue, [&] { return run_of(this, inputs, results); }, descriptor, waits);
}

NS::Array* GraphExecutable::encodeToCommandBuffer(Commands commands, const NS::Array* inputs,
                                                  const NS::Array* results,
                                                  const Descriptor* descriptor) const {
  return encode_with<NS::Array>(run_of(this, inputs, results), commands, descriptor);
}

}  // namespace MPS
