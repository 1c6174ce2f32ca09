// The compute and blit encoders.
#include "dispatch_state.h"
#include "indirect_commands.h"
#include "metal/counters.h"
#include "metal/textures/texture.h"
#include "pass.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::ComputeCommandEncoder> final : MTL::ComputeCommandEncoder, Pass {
  Impl(const MTL::CommandBuffer* commands, Ordering ordering)
      : Pass(this, commands, PassKind::Compute, ordering) {}

  void dispatch(CommandBuffer& batch, const Launch& launch) {
    if (const Size& size = launch.grid != Launch::kUnset ? launch.grid : launch.groups;
        std::min({size.x, size.y, size.z}) == 0 && state.pipeline() != nullptr) {
      const Kernel& kernel = impl(state.pipeline()).kernel;
      tolerate(kernel.device(),
               fmt::format("kernel '{}' is dispatched with no {}; leave such a dispatch out",
                           kernel.name(), &size == &launch.grid ? "threads" : "threadgroups"));
      return;
    }
    state.dispatch(batch, state.pipeline(), launch);
  }

  void finish(CommandBuffer& /*batch*/) override { state = {}; }

  DispatchState state;
};

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::Ordering;
using Batch = anymetal::CommandBuffer;

template <class Change>
void set(const ComputeCommandEncoder* encoder, Change change) {
  encode(encoder, [&](Batch& /*batch*/) { change(impl(encoder).state); });
}

void copy(Batch& batch, const anymetal::Buffer& from, const anymetal::Buffer& to) {
  if (std::max(from.address(), to.address()) >=
      std::min(from.address(), to.address()) + from.length()) {
    batch.copy(from, to);
    return;
  }
  const anymetal::Device device = from.device();
  report_doubt(device,
               "copyFromBuffer is given ranges that overlap, which Metal leaves undefined; copy "
               "through another buffer");
  const anymetal::Buffer between =
      device.uninitialized_buffer(from.length(), anymetal::Storage::Private);
  batch.copy(from, between).copy(between, to);
}

template <class Encoder, class Descriptor>
Encoder* timed(Encoder* encoder, const Descriptor* descriptor) {
  for (const detail::SampleAttachment* attachment : Builder::attachments(descriptor)) {
    encode(encoder, [&](Batch& batch) {
      impl(encoder).time(batch, attachment->sampleBuffer(), attachment->startOfEncoderSampleIndex(),
                         attachment->endOfEncoderSampleIndex());
    });
  }
  return encoder;
}

}  // namespace

ComputeCommandEncoder* CommandBuffer::computeCommandEncoder(DispatchType type) {
  const Ordering ordering = type == DispatchTypeSerial ? Ordering::Serial : Ordering::Concurrent;
  return is_nil(this) ? nullptr
                      : make<ComputeCommandEncoder>(device(), this, ordering)->autorelease();
}

ComputeCommandEncoder* CommandBuffer::computeCommandEncoder(
    const ComputePassDescriptor* descriptor) {
  return timed(computeCommandEncoder(descriptor->dispatchType()), descriptor);
}

BlitCommandEncoder* CommandBuffer::blitCommandEncoder(const BlitPassDescriptor* descriptor) {
  return is_nil(this) ? nullptr
                      : timed(make<BlitCommandEncoder>(device(), this)->autorelease(), descriptor);
}

DispatchType ComputeCommandEncoder::dispatchType() const {
  return is_nil(this) || impl(this).ordering == Ordering::Serial ? DispatchTypeSerial
                                                                 : DispatchTypeConcurrent;
}

void ComputeCommandEncoder::setComputePipelineState(const ComputePipelineState* state) {
  set(this, [&](DispatchState& tables) {
    impl(this).need(state);
    tables.set_pipeline(state);
  });
}

void ComputeCommandEncoder::setBuffer(const Buffer* buffer, NS::UInteger offset,
                                      NS::UInteger index) {
  set(this, [&](DispatchState& tables) {
    impl(this).bind(buffer);
    tables.set_buffer(buffer, offset, index);
  });
}

void ComputeCommandEncoder::setBuffers(const Buffer* const buffers[], const NS::UInteger offsets[],
                                       NS::Range range) {
  for (NS::UInteger i = 0; i < range.length; ++i) {
    setBuffer(buffers[i], offsets[i], range.location + i);
  }
}

void ComputeCommandEncoder::setBufferOffset(NS::UInteger offset, NS::UInteger index) {
  set(this, [&](DispatchState& tables) { tables.set_offset(offset, index); });
}

void ComputeCommandEncoder::setBytes(const void* bytes, NS::UInteger length, NS::UInteger index) {
  set(this,
      [&](DispatchState& tables) { tables.set_bytes(impl(device()).held, bytes, length, index); });
}

void ComputeCommandEncoder::setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index) {
  set(this, [&](DispatchState& tables) { tables.set_threadgroup_memory({length}, index); });
}

void ComputeCommandEncoder::setTextures(const Texture* const textures[], NS::Range range) {
  set(this, [&](DispatchState& tables) {
    impl(this).need(textures, range.length);
    tables.set_textures(textures, range);
  });
}

void ComputeCommandEncoder::setSamplerStates(const SamplerState* const samplers[],
                                             const float lodMins[], const float lodMaxes[],
                                             NS::Range range) {
  set(this, [&](DispatchState& tables) {
    impl(this).need(samplers, range.length);
    tables.set_samplers(samplers, lodMins, lodMaxes, range);
  });
}

void ComputeCommandEncoder::dispatchThreads(Size threads, Size threadsPerThreadgroup) {
  encode(this, [&](Batch& batch) {
    impl(this).dispatch(batch,
                        {.grid = size_of(threads), .threadgroup = size_of(threadsPerThreadgroup)});
  });
}

void ComputeCommandEncoder::dispatchThreadgroups(Size threadgroups, Size threadsPerThreadgroup) {
  encode(this, [&](Batch& batch) {
    impl(this).dispatch(
        batch, {.groups = size_of(threadgroups), .threadgroup = size_of(threadsPerThreadgroup)});
  });
}

void ComputeCommandEncoder::dispatchThreadgroups(const Buffer* counts, NS::UInteger offset,
                                                 Size threadsPerThreadgroup) {
  encode(this, {counts}, [&](Batch& batch) {
    impl(this).dispatch(batch, {.indirect = view_of(counts, offset),
                                .threadgroup = size_of(threadsPerThreadgroup)});
  });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands,
                                                    NS::Range range) {
  encode(this, {commands}, [&](Batch& batch) {
    encode_indirect(commands, range, impl(this).state, batch);
    batch.barrier().set_ordering(impl(this).ordering);
  });
}

void ComputeCommandEncoder::executeCommandsInBuffer(const IndirectCommandBuffer* commands,
                                                    const Buffer* range, NS::UInteger offset) {
  encode(this, {commands, range}, [&](Batch& batch) {
    encode_indirect(commands, view_of(range, offset, sizeof(IndirectCommandBufferExecutionRange)),
                    impl(this).state, batch);
    batch.barrier().set_ordering(impl(this).ordering);
  });
}

void ComputeCommandEncoder::useResources(const Resource* const resources[], NS::UInteger count,
                                         ResourceUsage usage) {
  use_resources(this, {resources, count}, usage);
}

void ComputeCommandEncoder::useHeaps(const Heap* const heaps[], NS::UInteger count) {
  use_heaps(this, {heaps, count});
}

void ComputeCommandEncoder::memoryBarrier(BarrierScope /*scope*/) {
  encode(this, [](Batch& batch) { batch.barrier(); });
}

void BlitCommandEncoder::copyFromBuffer(const Buffer* from, NS::UInteger fromOffset,
                                        const Buffer* to, NS::UInteger toOffset,
                                        NS::UInteger length) {
  encode(this, {from, to}, [&](Batch& batch) {
    // A Mac skips such a copy before it looks at anything.
    if (length == 0) {
      if (fromOffset > from->length() || toOffset > to->length()) {
        report_misuse(impl(device()).held,
                      "copyFromBuffer is given no bytes, at an offset past the end of a buffer");
      }
      return;
    }
    const anymetal::Buffer source = part_of(from, {fromOffset, length}, "copyFromBuffer");
    const anymetal::Buffer target = part_of(to, {toOffset, source.length()}, "copyFromBuffer");
    copy(batch, source.view(0, target.length()), target);
  });
}

void BlitCommandEncoder::fillBuffer(const Buffer* buffer, NS::Range range, std::uint8_t value) {
  encode(this, {buffer}, [&](Batch& batch) {
    if (range.length == 0) {
      tolerate(impl(device()).held, "fillBuffer is given an empty range; leave such a fill out");
      return;
    }
    batch.fill(part_of(buffer, range, "fillBuffer"), value);
  });
}

void BlitCommandEncoder::synchronizeResource(const Resource* resource) {
  if (const Texture* texture = as_texture(resource)) {
    synchronizeTexture(texture, 0, 0);
    return;
  }
  encode(this, {resource}, [&](Batch& batch) {
    batch.synchronize(view_of(as_buffer(resource), 0));
    if (resource->storageMode() != StorageModeManaged) {
      tolerate(impl(device()).held,
               "synchronizeResource is given a buffer that is not managed; leave the call out");
    }
  });
}

void BlitCommandEncoder::resolveCounters(const CounterSampleBuffer* samples, NS::Range range,
                                         const Buffer* to, NS::UInteger offset) {
  encode(this, {samples, to},
         [&](Batch& batch) { encode_resolve(batch, samples, range, to, offset); });
}

void BlitCommandEncoder::resetCommandsInBuffer(const IndirectCommandBuffer* commands,
                                               NS::Range range) {
  encode(this, [&](Batch& batch) {
    if (const anymetal::Buffer encoded = reset_indirect(commands, range)) {
      batch.fill(encoded, 0);
    }
  });
}

void BlitCommandEncoder::copyIndirectCommandBuffer(const IndirectCommandBuffer* from,
                                                   NS::Range range, const IndirectCommandBuffer* to,
                                                   NS::UInteger index) {
  encode(this, [&](Batch& batch) { copy_indirect(from, range, to, index, batch); });
}

}  // namespace MTL
