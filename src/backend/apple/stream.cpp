#include "backend/apple/stream.h"

#include <utility>

#include "backend/apple/byte_blits.h"
#include "backend/apple/pipeline.h"

namespace anymetal::backend::apple {
namespace {

// The runtime bounds the command buffers in flight, but one of its own may make many of Metal's.
constexpr NS::UInteger kMostCommandBuffers = 4096;

MTL::Size to_metal(const Size& size) { return {size.x, size.y, size.z}; }

// Visits commands, opening the kind of encoder that each needs. Metal itself orders one encoder
// after another, since our buffers are tracked.
class Encoder {
 public:
  Encoder(MTL::CommandBuffer& commands, const Residents& residents, ByteBlits& byte_blits)
      : commands_(commands), residents_(residents), byte_blits_(byte_blits) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { close(); }

  void operator()(const Dispatch& dispatch) {
    const auto& pipeline = static_cast<const MetalPipeline&>(*dispatch.pipeline);
    MTL::ComputeCommandEncoder& encoder = compute();
    encoder.setComputePipelineState(pipeline.state.get());
    if (pipeline.may_follow_addresses && !std::exchange(all_resident_, true)) {
      residents_.use_all(encoder);
    }
    for (std::size_t i = 0; i < pipeline.signature.parameters.size(); ++i) {
      bind(dispatch.arguments[i], pipeline.signature.parameters[i].index);
    }
    const MTL::Size threadgroup = to_metal(dispatch.grid.threadgroup);
    if (const auto [counts, offset] = MetalMemory::place_of(dispatch.indirect); counts != nullptr) {
      encoder.dispatchThreadgroups(counts, offset, threadgroup);
    } else {
      encoder.dispatchThreads(to_metal(dispatch.grid.threads), threadgroup);
    }
  }

  void operator()(const Copy& copy) {
    const auto from = MetalMemory::place_of(copy.from);
    const auto to = MetalMemory::place_of(copy.to);
    if (ByteBlits::are_needed(from.offset | to.offset | copy.from.length)) {
      byte_blits_.encode(compute(), from, to, copy.from.length, 0);
    } else {
      blit().copyFromBuffer(from.buffer, from.offset, to.buffer, to.offset, copy.from.length);
    }
  }

  void operator()(const Fill& fill) {
    const auto to = MetalMemory::place_of(fill.to);
    if (ByteBlits::are_needed(to.offset | fill.to.length)) {
      byte_blits_.encode(compute(), {}, to, fill.to.length, fill.value);
    } else {
      blit().fillBuffer(to.buffer, NS::Range(to.offset, fill.to.length), fill.value);
    }
  }

  void operator()(const Synchronize& synchronize) {
    const auto [buffer, offset] = MetalMemory::place_of(synchronize.view);
    if (synchronize.to_host) {
      blit().synchronizeResource(buffer);
    } else {
      buffer->didModifyRange(NS::Range(offset, synchronize.view.length));
    }
  }

  void operator()(Barrier /*barrier*/) {
    if (compute_ != nullptr) {
      compute_->memoryBarrier(MTL::BarrierScopeBuffers);
    }
  }

  void operator()(GraphicsCommand /*command*/) {}

 private:
  void bind(const Argument& argument, NS::UInteger index) {
    if (const auto* view = std::get_if<View>(&argument)) {
      const auto [buffer, offset] = MetalMemory::place_of(*view);
      compute_->setBuffer(buffer, offset, index);
    } else if (const auto* bytes = std::get_if<InlineBytes>(&argument)) {
      compute_->setBytes(bytes->data(), bytes->size(), index);
    } else {
      compute_->setThreadgroupMemoryLength(std::get<ThreadgroupLength>(argument).bytes, index);
    }
  }

  MTL::ComputeCommandEncoder& compute() {
    if (compute_ == nullptr) {
      close();
      compute_ = commands_.computeCommandEncoder(MTL::DispatchTypeConcurrent);
    }
    return *compute_;
  }

  MTL::BlitCommandEncoder& blit() {
    if (blit_ == nullptr) {
      close();
      blit_ = commands_.blitCommandEncoder();
    }
    return *blit_;
  }

  void close() {
    if (compute_ != nullptr) {
      std::exchange(compute_, nullptr)->endEncoding();
    }
    if (blit_ != nullptr) {
      std::exchange(blit_, nullptr)->endEncoding();
    }
    all_resident_ = false;
  }

  MTL::CommandBuffer& commands_;
  const Residents& residents_;
  ByteBlits& byte_blits_;
  MTL::ComputeCommandEncoder* compute_ = nullptr;
  MTL::BlitCommandEncoder* blit_ = nullptr;
  bool all_resident_ = false;
};

class MetalWork final : public Work {
 public:
  explicit MetalWork(MTL::CommandBuffer* commands) : commands_(NS::RetainPtr(commands)) {}

  Outcome wait() override {
    const auto pool = scoped_pool();
    commands_->waitUntilCompleted();
    Outcome outcome = {.seconds = commands_->GPUEndTime() - commands_->GPUStartTime()};
    if (commands_->status() == MTL::CommandBufferStatusError) {
      const NS::Error* error = commands_->error();
      const bool timed_out = error != nullptr && error->code() == MTL::CommandBufferErrorTimeout;
      outcome.findings.push_back(
          {.kind = timed_out ? "timeout" : "fault",
           .message = "Metal failed the command buffer: " + message_of(error)});
    }
    return outcome;
  }

 private:
  NS::SharedPtr<MTL::CommandBuffer> commands_;
};

class MetalStream final : public Stream {
 public:
  MetalStream(MTL::Device& device, std::shared_ptr<const Residents> residents)
      : queue_(NS::TransferPtr(device.newCommandQueue(kMostCommandBuffers))),
        residents_(std::move(residents)) {}

  std::unique_ptr<Work> submit(std::span<const Command> commands,
                               const std::atomic<bool>& /*cancelled*/) override {
    const auto pool = scoped_pool();
    MTL::CommandBuffer* buffer = queue_->commandBuffer();
    {
      Encoder encoder(*buffer, *residents_, byte_blits_);
      for (const Command& command : commands) {
        std::visit(encoder, command);
      }
    }
    buffer->commit();
    return std::make_unique<MetalWork>(buffer);
  }

 private:
  NS::SharedPtr<MTL::CommandQueue> queue_;
  std::shared_ptr<const Residents> residents_;
  ByteBlits byte_blits_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(MTL::Device& device,
                                    std::shared_ptr<const Residents> residents) {
  return std::make_unique<MetalStream>(device, std::move(residents));
}

}  // namespace anymetal::backend::apple
