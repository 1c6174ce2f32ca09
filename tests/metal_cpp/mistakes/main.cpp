// `main NAME faulty|sound`: a host's mistake, or its sound twin. See ../test_rules.py.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>

#include "host.h"

namespace {

void run_indirectly(Host& h, bool supports, bool uses) {
  auto* descriptor = fresh<MTL::ComputePipelineDescriptor>();
  descriptor->setComputeFunction(h.function("fill"));
  descriptor->setSupportIndirectCommandBuffers(supports);
  auto* kind = fresh<MTL::IndirectCommandBufferDescriptor>();
  kind->setCommandTypes(MTL::IndirectCommandTypeConcurrentDispatchThreads);
  kind->setMaxKernelBufferBindCount(1);
  auto* recorded = h.device->newIndirectCommandBuffer(kind, 1, 0);
  auto* command = recorded->indirectComputeCommand(0);
  auto* x = h.buffer();
  command->setComputePipelineState(
      h.device->newComputePipelineState(descriptor, MTL::PipelineOptionNone, nullptr, nullptr));
  command->setKernelBuffer(x, 0, 0);
  command->concurrentDispatchThreads(kAll, kAll);
  Encoder* encoder = h.commands->computeCommandEncoder();
  if (uses) {
    encoder->useResource(x, MTL::ResourceUsageWrite);
  }
  encoder->executeCommandsInBuffer(recorded, {0, 1});
  encoder->endEncoding();
}

const Cases kLifetimes = {
    {"released-before-commit",
     [](Host& h) {
       auto* x = h.buffer();
       if (!h.is_sound) {
         h.commands = h.queue->commandBufferWithUnretainedReferences();
       }
       h.pass("fill", {x});
       x->release();
     }},
    {"released-in-flight",
     [](Host& h) {
       auto* x = h.buffer();
       auto* event = h.device->newSharedEvent();
       h.commands = h.queue->commandBufferWithUnretainedReferences();
       h.commands->encodeWait(event, h.is_sound ? 0 : 1);
       h.blit([&](auto* encoder) { encoder->fillBuffer(x, {0, kBytes}, 1); });
       h.next(h.is_sound);
       x->release();
       event->setSignaledValue(1);
     }},
    {"released-pipeline",
     [](Host& h) {
       auto* state = h.pipeline("fill");
       MTL::CommandBuffer* dropped = h.commands;
       h.commands = h.queue->commandBufferWithUnretainedReferences();
       h.pass("fill", {h.buffer()}, [&](Encoder* e) { e->setComputePipelineState(state); });
       state->release();
       if (h.is_sound) {
         h.commands = dropped;
       }
     }},
    {"volatile-at-commit",
     [](Host& h) {
       auto* x = h.buffer();
       x->setPurgeableState(MTL::PurgeableStateVolatile);
       h.pass("fill", {x});
       x->setPurgeableState(h.is_sound ? MTL::PurgeableStateNonVolatile
                                       : MTL::PurgeableStateKeepCurrent);
     }},
    {"emptied-in-flight",
     [](Host& h) {
       auto* x = h.buffer();
       auto* event = h.device->newSharedEvent();
       h.commands->encodeWait(event, h.is_sound ? 0 : 1);
       h.pass("fill", {x});
       h.next(h.is_sound);
       x->setPurgeableState(MTL::PurgeableStateEmpty);
       event->setSignaledValue(1);
     }},
    {"over-released",
     [](Host& h) {
       auto* x = h.is_sound ? h.buffer()->retain() : h.buffer();
       x->release();
       x->release();
     }},
    {"released-argument",
     [](Host& h) {
       auto* x = h.is_sound ? h.buffer()->retain() : h.buffer();
       x->release();
       h.pass("fill", {x});
     }},
    {"released-and-pooled",
     [](Host& h) {
       auto* pool = NS::AutoreleasePool::alloc()->init();
       NS::String* name = text("borrowed");
       (h.is_sound ? name->retain() : name)->release();
       pool->release();
     }},
    {"drained",
     [](Host& h) {
       auto* pool = NS::AutoreleasePool::alloc()->init();
       h.commands = h.is_sound ? h.queue->commandBuffer()->retain() : h.queue->commandBuffer();
       pool->release();
     }},
    {"queue-full",  // Another thread's commit makes room.
     [](Host& h) {
       auto* queue = h.device->newCommandQueue(2);
       auto* first = queue->commandBuffer();
       queue->commandBuffer();
       std::thread other([&] {
         std::this_thread::sleep_for(std::chrono::milliseconds(50));
         if (h.is_sound) {
           first->commit();
         }
       });
       queue->commandBuffer();
       other.join();
     }},
};

const Cases kCalls = {
    {"bytes-to-writable",
     [](Host& h) {
       const std::vector<std::uint32_t> x(64);
       h.pass(h.is_sound ? "twice" : "loose", {h.buffer()},
              [&](Encoder* encoder) { encoder->setBytes(x.data(), 256, 1); });
     }},
    {"null-buffer",
     [](Host& h) { h.pass("maybe", {h.buffer(), h.is_sound ? h.buffer() : nullptr}); }},
    {"offset-at-end",
     [](Host& h) {
       h.pass("fill", {h.buffer()},
              [&](Encoder* e) { e->setBuffer(h.buffer(), h.is_sound ? kBytes - 1 : kBytes, 3); });
     }},
    {"empty-dispatch", [](Host& h) { h.pass("fill", {h.buffer()}, {}, {64, h.is_sound, 1}); }},
    {"scalar-size",
     [](Host& h) {
       const MTL::Size size = h.is_sound ? kAll : MTL::Size(8, 8, 1);
       h.pass("width", {h.buffer()}, {}, size, size);
     }},
    {"broken-promise",
     [](Host& h) {
       auto* descriptor = fresh<MTL::ComputePipelineDescriptor>();
       descriptor->setComputeFunction(h.function("fill"));
       descriptor->setThreadGroupSizeIsMultipleOfThreadExecutionWidth(true);
       auto* state =
           h.device->newComputePipelineState(descriptor, MTL::PipelineOptionNone, nullptr, nullptr);
       h.pass("fill", {h.buffer()}, [&](Encoder* e) { e->setComputePipelineState(state); }, kAll,
              {h.is_sound ? 32U : 16U, 1, 1});
     }},
    {"unspecialised",
     [](Host& h) {
       auto* descriptor = MTL::FunctionDescriptor::functionDescriptor();
       descriptor->setName(text("scale"));
       h.device->newComputePipelineState(
           h.is_sound ? h.library->newFunction(descriptor, nullptr) : h.function("scale"), nullptr);
     }},
    {"null-values",
     [](Host& h) {
       h.library->newFunction(text("scale"),
                              h.is_sound ? fresh<MTL::FunctionConstantValues>() : nullptr, nullptr);
     }},
    {"indirect-pipeline", [](Host& h) { run_indirectly(h, h.is_sound, true); }},
    {"indirect-buffer", [](Host& h) { run_indirectly(h, true, h.is_sound); }},
    {"own-fence",
     [](Host& h) {
       h.pass("fill", {h.buffer()}, [&](Encoder* encoder) {
         encoder->updateFence(h.is_sound ? h.device->newFence() : h.fence);
         encoder->waitForFence(h.fence);
       });
     }},
    {"empty-fill",
     [](Host& h) { h.blit([&](auto* e) { e->fillBuffer(h.buffer(), {0, h.is_sound}, 1); }); }},
    {"empty-copy",
     [](Host& h) {
       h.blit(
           [&](auto* e) { e->copyFromBuffer(h.buffer(), 0, h.buffer(), h.is_sound ? 0 : 999, 0); });
     }},
    {"overlapping-copy",
     [](Host& h) {
       auto* x = h.buffer();
       h.blit([&](auto* encoder) { encoder->copyFromBuffer(x, 0, x, h.is_sound ? 64 : 60, 64); });
     }},
    {"not-managed",
     [](Host& h) {
       auto* x = h.buffer(h.is_sound ? MTL::ResourceStorageModeManaged : 0);
       h.blit([&](auto* encoder) { encoder->synchronizeResource(x); });
     }},
    {"private-contents",
     [](Host& h) { h.buffer(h.is_sound ? 0 : MTL::ResourceStorageModePrivate)->contents(); }},
    {"private-without-copy",
     [](Host& h) {
       alignas(16384) static char page[16384];
       h.device->newBuffer(page, sizeof(page), h.is_sound ? 0 : MTL::ResourceStorageModePrivate,
                           {});
     }},
    {"empty-buffer", [](Host& h) { h.device->newBuffer(h.is_sound, 0); }},
    {"not-in-a-heap",
     [](Host& h) { (h.is_sound ? h.heap()->newBuffer(kBytes, 0) : h.buffer())->makeAliasable(); }},
    {"heap-tracking",
     [](Host& h) {
       h.heap()->newBuffer(kBytes,
                           h.is_sound ? kUntracked : MTL::ResourceHazardTrackingModeTracked);
     }},
    {"heap-cache-mode",
     [](Host& h) {
       h.heap()->newBuffer(kBytes, h.is_sound ? 0 : MTL::ResourceCPUCacheModeWriteCombined);
     }},
    {"heap-alignment", [](Host& h) { h.heap()->maxAvailableSize(h.is_sound ? 64 : 48); }},
    {"many-sets",
     [](Host& h) {
       for (int i = h.is_sound ? 1 : 0; i < 33; ++i) {
         h.queue->addResidencySet(h.set_of(h.buffer()));
       }
     }},
    {"memoryless-in-set",
     [](Host& h) {
       auto* shape =
           MTL::TextureDescriptor::texture2DDescriptor(MTL::PixelFormatR8Unorm, 8, 8, false);
       shape->setUsage(MTL::TextureUsageRenderTarget);
       shape->setStorageMode(h.is_sound ? MTL::StorageModePrivate : MTL::StorageModeMemoryless);
       h.set_of(h.device->newTexture(shape));
     }},
};

}  // namespace

int main(int /*count*/, char** words) {
  NS::AutoreleasePool::alloc()->init();
  Host host{std::strcmp(words[2], "sound") == 0};
  for (const Cases* cases : {&kOrder, &kResidency, &kLifetimes, &kCalls}) {
    if (const auto found = cases->find(words[1]); found != cases->end()) {
      found->second(host);
      host.commands->commit();
      host.commands->waitUntilCompleted();
      std::puts(host.commands->status() == MTL::CommandBufferStatusCompleted ? "ran" : "failed");
    }
  }
}
