#include "pass.h"

#include "indirect_commands.h"
#include "metal/counters.h"
#include "metal/residency.h"
#include "metal/textures/texture.h"

namespace anymetal::metal_cpp {
namespace {

template <class Resource>
void use(const MTL::CommandEncoder* encoder, const Resource& resource) {
  encode(encoder, [&](CommandBuffer& batch) {
    pass_of(encoder).precede(batch, [resource](CommandBuffer& to) { to.use(resource); });
  });
}

void declare_usage(const MTL::CommandEncoder* encoder, const MTL::Allocation* allocation,
                   bool writes) {
  if (!is_nil(allocation) && !is_nil(encoder) && impl(encoder->device()).is_validating) {
    encode(encoder, {allocation}, [&](CommandBuffer& batch) {
      if (writes) {
        pass_of(encoder).precede(batch, [memory = bytes_in(allocation)](CommandBuffer& to) {
          declare_write(to, memory);
        });
      }
    });
  }
}

const Fence& fence_of(const MTL::Fence* fence) {
  if (fence == nullptr) {
    fail("a fence is null");
  }
  return impl(fence).held;
}

}  // namespace

Pass::Pass(const MTL::CommandEncoder* encoder, const MTL::CommandBuffer* commands, PassKind kind,
           Ordering ordering)
    : commands(keep(commands)), kind(kind), ordering(ordering) {
  impl(commands).require_idle("a new encoder");
  impl(commands).held.barrier().set_ordering(ordering);
  begin_pass(impl(commands).held, kind);
  impl(commands).has_work = true;
  impl(commands).encoding_thread = std::this_thread::get_id();
  impl(commands).open_encoder = encoder;
  if (impl(commands).reports_encoders()) {
    impl(commands).encoders.emplace_back();
  }
}

Pass::~Pass() {
  if (is_open) {
    stop_on_misuse("an encoder was released while it was open; call endEncoding on it first");
  }
}

void Pass::bind(const MTL::Buffer* buffer) {
  if (Impl<MTL::CommandBuffer>& owner = impl(commands.get()); owner.needs && buffer != nullptr) {
    need(buffer);
    precede(owner.held,
            [memory = impl(buffer).held](CommandBuffer& to) { make_resident(to, memory); });
  }
}

void Pass::time(CommandBuffer& batch, const MTL::CounterSampleBuffer* samples, std::size_t start,
                std::size_t end) {
  encode_sample(batch, samples, start);
  last_samples.emplace_back(keep(samples), end);
}

void use_resources(const MTL::CommandEncoder* encoder, std::span<const MTL::Resource* const> all,
                   MTL::ResourceUsage usage) {
  for (const MTL::Resource* resource : all) {
    declare_usage(encoder, resource, (usage & MTL::ResourceUsageWrite) != 0);
    if (const Impl<MTL::Buffer>* buffer = as_buffer(resource)) {
      use(encoder, buffer->held);
    } else if (const Impl<MTL::Texture>* texture = as_texture(resource)) {
      use(encoder, texture->held);
    } else if (const auto* commands =
                   dynamic_cast<const Impl<MTL::IndirectCommandBuffer>*>(resource);
               commands != nullptr && commands->encoded) {
      use(encoder, commands->encoded);
    }
  }
}

void use_heaps(const MTL::CommandEncoder* encoder, std::span<const MTL::Heap* const> all) {
  for (const MTL::Heap* heap : all) {
    declare_usage(encoder, heap, true);
    if (heap != nullptr) {
      use(encoder, impl(heap).held.buffer_at(0, heap->size()));
    }
  }
}

void use_residency_sets(const MTL::CommandEncoder* encoder) {
  const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  const auto use_all = [&](std::span<const NS::SharedPtr<MTL::ResidencySet>> sets) {
    for (const auto& set : sets) {
      const NS::Array* all = set->allAllocations();
      for (NS::UInteger i = 0; i < all->count(); ++i) {
        const auto* resource = dynamic_cast<const MTL::Resource*>(all->object(i));
        const auto* heap = dynamic_cast<const MTL::Heap*>(all->object(i));
        use_resources(encoder, {&resource, 1}, MTL::ResourceUsageRead);
        use_heaps(encoder, {&heap, 1});
      }
    }
  };
  const Impl<MTL::CommandBuffer>& commands = impl(pass_of(encoder).commands.get());
  use_all(commands.residency_sets);
  const std::scoped_lock lock(impl(commands.queue.get()).mutex);
  use_all(impl(commands.queue.get()).residency_sets);
}

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;
using Batch = anymetal::CommandBuffer;

void CommandEncoder::sampleCountersInBuffer(const CounterSampleBuffer* /*samples*/,
                                            NS::UInteger /*index*/, bool /*barrier*/) {
  if (!is_nil(this)) {
    anymetal::stop_on_misuse(
        "sampleCountersInBuffer is not supported on Apple silicon; give the pass's descriptor a "
        "sample buffer attachment");
  }
}

void CommandEncoder::insertDebugSignpost(const NS::String* text) {
  if (is_nil(this) || text == nullptr || !pass_of(this).is_open) {
    return;
  }
  Impl<CommandBuffer>& commands = impl(pass_of(this).commands.get());
  const std::scoped_lock lock(commands.mutex);
  if (EncoderRecord* record = commands.record()) {
    record->signposts.push_back(string_of(text_of(text)));
  }
}

void CommandEncoder::endEncoding() {
  encode(this, [&](Batch& /*batch*/) {
    Pass& pass = pass_of(this);
    Impl<CommandBuffer>& commands = impl(pass.commands.get());
    commands.attempt([&](Batch& batch) {
      pass.finish(batch);
      for (const auto& [samples, index] : pass.last_samples) {
        encode_sample(batch, samples.get(), index);
      }
    });
    pass.is_open = false;
    if (commands.open_encoder == this) {
      if (EncoderRecord* record = commands.record()) {
        record->label = keep(label());
      }
      end_pass(commands.held, text_of(label()));
      commands.open_encoder = nullptr;
    }
  });
}

void CommandEncoder::updateFence(const Fence* fence) {
  encode(this, {fence}, [&](Batch& batch) {
    pass_of(this).updated_fences.push_back(fence_of(fence));
    pass_of(this).follow(batch, [held = fence_of(fence)](Batch& to) { to.update(held); });
  });
}

void CommandEncoder::waitForFence(const Fence* fence) {
  encode(this, {fence}, [&](Batch& batch) {
    Pass& pass = pass_of(this);
    // A render pass may do that between its stages.
    if (pass.kind != anymetal::PassKind::Render &&
        std::ranges::count(pass.updated_fences, fence_of(fence)) != 0) {
      report_doubt(
          impl(device()).held,
          "a pass waits for a fence that it has updated, which can hang a GPU; wait first, "
          "and order its own commands with memoryBarrier");
    }
    pass.precede(batch, [held = fence_of(fence)](Batch& to) { to.wait_for(held); });
  });
}

void CommandEncoder::barrierAfterQueueStages(Stages /*after*/, Stages /*before*/) {
  encode(this, [&](Batch& batch) { pass_of(this).precede(batch, anymetal::follow_queue); });
}

}  // namespace MTL
