#include "backend/apple/stream.h"

#include <utility>

#include "backend/apple/byte_blits.h"
#include "backend/apple/pipeline.h"
#include "backend/apple/render_pass.h"
#include "backend/apple/texture.h"

namespace anymetal::backend::apple {
namespace {

// The runtime bounds the command buffers in flight, but one of its own may make many of Metal's.
constexpr NS::UInteger kMostCommandBuffers = 4096;

// Visits commands, opening the kind of encoder that each needs. Metal itself orders one encoder
// after another, since our resources are tracked.
class Encoder {
 public:
  Encoder(MTL::CommandBuffer& commands, const Objects& objects, ByteBlits& byte_blits)
      : commands_(commands), objects_(objects), byte_blits_(byte_blits) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { close(); }

  void operator()(const Dispatch& dispatch) {
    const auto& pipeline = static_cast<const MetalPipeline&>(*dispatch.pipeline);
    MTL::ComputeCommandEncoder& encoder = compute();
    encoder.setComputePipelineState(pipeline.state.get());
    if (pipeline.kernel.may_follow_addresses && !std::exchange(all_resident_, true)) {
      objects_.residents->use_all(encoder);
    }
    const Signature& signature = pipeline.kernel.signature;
    set_arguments(KernelSlots{encoder}, signature, dispatch.arguments, objects_);
    for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
      if (const auto* length = std::get_if<ThreadgroupLength>(&dispatch.arguments[i])) {
        encoder.setThreadgroupMemoryLength(length->bytes, signature.parameters[i].index);
      }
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
      compute_->memoryBarrier(MTL::BarrierScopeBuffers | MTL::BarrierScopeTextures);
    }
  }

  void operator()(GraphicsCommand command) {
    std::visit([this](const auto& work) { take(work); }, command.work->what);
  }

 private:
  void take(const auto& blit_of_texels) { encode(blit(), blit_of_texels); }

  void take(const Pass& pass) {
    close();
    encode(commands_, pass, objects_);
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
  const Objects& objects_;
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
  MetalStream(MTL::Device& device, Objects objects)
      : queue_(NS::TransferPtr(device.newCommandQueue(kMostCommandBuffers))),
        objects_(std::move(objects)) {}

  std::unique_ptr<Work> submit(std::span<const Command> commands,
                               const std::atomic<bool>& /*cancelled*/) override {
    const auto pool = scoped_pool();
    MTL::CommandBuffer* buffer = queue_->commandBuffer();
    {
      Encoder encoder(*buffer, objects_, byte_blits_);
      for (const Command& command : commands) {
        std::visit(encoder, command);
      }
    }
    buffer->commit();
    return std::make_unique<MetalWork>(buffer);
  }

 private:
  NS::SharedPtr<MTL::CommandQueue> queue_;
  Objects objects_;
  ByteBlits byte_blits_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(MTL::Device& device, Objects objects) {
  return std::make_unique<MetalStream>(device, std::move(objects));
}

}  // namespace anymetal::backend::apple
