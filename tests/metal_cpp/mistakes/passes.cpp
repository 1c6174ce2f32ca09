// Passes that lack order, and resources that are not resident.
#include <thread>

#include "host.h"

const Cases kOrder = {
    {"read-after-write",
     [](Host& h) {
       auto* x = h.buffer(kUntracked);
       h.pass("fill", {x}, h.update);
       h.pass("twice", {h.buffer(), x}, h.wait);
     }},
    {"write-after-read",
     [](Host& h) {
       auto* x = h.buffer(h.is_sound ? 0 : kUntracked);
       h.pass("twice", {h.buffer(), x});
       h.pass("fill", {x});
     }},
    {"two-command-buffers",
     [](Host& h) {
       auto* x = h.buffer(kUntracked);
       h.pass("fill", {x});
       h.next(h.is_sound);
       h.pass("twice", {h.buffer(), x});
     }},
    {"event",
     [](Host& h) {
       auto* x = h.buffer(kUntracked);
       auto* event = h.device->newEvent();
       h.pass("fill", {x});
       h.commands->encodeSignalEvent(event, 1);
       h.next();
       if (h.is_sound) {
         h.commands->encodeWait(event, 1);
       }
       h.pass("twice", {h.buffer(), x});
     }},
    {"chain",  // Through a fence, an empty pass and a tracked buffer.
     [](Host& h) {
       auto *x = h.buffer(kUntracked), *tracked = h.buffer();
       auto* second = h.device->newFence();
       h.pass("fill", {x}, h.update);
       h.blit([&](auto* encoder) {
         h.waits_if_sound(encoder);
         encoder->updateFence(second);
       });
       h.pass("fill", {tracked}, [&](Encoder* encoder) { encoder->waitForFence(second); });
       h.pass("twice", {tracked, x});
     }},
    {"queue-barrier",
     [](Host& h) {
       auto* x = h.buffer(kUntracked);
       h.blit([&](auto* encoder) { encoder->fillBuffer(x, {0, kBytes}, 1); });
       h.pass("twice", {h.buffer(), x}, [&](Encoder* encoder) {
         if (h.is_sound) {
           encoder->barrierAfterQueueStages(MTL::StageBlit, MTL::StageDispatch);
         }
       });
     }},
    {"interleaved",  // Only the bytes that are touched count, and atomics agree.
     [](Host& h) {
       auto *x = h.device->newBuffer(2 * kBytes, kUntracked), *n = h.buffer(kUntracked);
       h.pass("strided", {x});
       h.pass("strided", {x}, [&](Encoder* e) { e->setBufferOffset(h.is_sound ? 4 : 8, 0); });
       h.pass("count", {n});
       h.pass("count", {n});
     }},
    {"texture",
     [](Host& h) {
       auto* image = h.texture(kUntracked);
       h.pass("paint", {}, [&](Encoder* encoder) {
         encoder->setTexture(image, 0);
         h.updates(encoder);
       });
       h.blit([&](auto* encoder) {
         h.waits_if_sound(encoder);
         encoder->copyFromTexture(image, h.texture());
       });
     }},
    {"attachment",
     [](Host& h) {
       auto* image = h.texture(kUntracked);
       auto* descriptor = MTL::RenderPassDescriptor::renderPassDescriptor();
       auto* color = descriptor->colorAttachments()->object(0);
       color->setTexture(image);
       color->setLoadAction(MTL::LoadActionClear);
       color->setStoreAction(MTL::StoreActionStore);
       auto* render = h.commands->renderCommandEncoder(descriptor);
       render->updateFence(h.fence, MTL::RenderStageFragment);
       render->endEncoding();
       h.through("look", image->gpuResourceID()._impl, [&](Encoder* encoder) {
         encoder->useResource(image, MTL::ResourceUsageRead);
         h.waits_if_sound(encoder);
       });
     }},
    {"aliased",
     [](Host& h) {
       auto* heap = h.heap();
       auto* first = heap->newBuffer(kBytes, 0);
       h.pass("fill", {first}, h.update);
       first->makeAliasable();
       h.pass("fill", {heap->newBuffer(kBytes, 0)}, h.wait);
     }},
    {"placed",
     [](Host& h) {
       auto* heap =
           h.heap(MTL::HeapTypePlacement, h.is_sound ? MTL::ResourceHazardTrackingModeTracked : 0);
       h.pass("fill", {heap->newBuffer(kBytes, 0, 0)});
       h.pass("fill", {heap->newBuffer(256, 0, 0)});
     }},
    {"reused",  // A heap gives bytes out again only when the work on them has ended.
     [](Host& h) {
       auto* heap = h.heap();
       auto* first = heap->newBuffer(kBytes, 0);
       h.pass("fill", {first});
       h.next();
       if (!h.is_sound) {
         first->makeAliasable();
       } else {
         first->release();
       }
       while (heap->maxAvailableSize(0) == 0) {
         std::this_thread::yield();
       }
       auto* second = heap->newBuffer(kBytes, 0);
       if (h.is_sound) {
         second->contents();
       }
       h.pass("fill", {second});
     }},
    {"set-tracks-nothing",
     [](Host& h) {
       auto* x = h.buffer();
       const std::uint64_t address = x->gpuAddress();
       h.queue->addResidencySet(h.set_of(x));
       h.pass("fill", {x});
       h.through("gather", address, [&](Encoder* encoder) {
         if (h.is_sound) {
           encoder->useResource(x, MTL::ResourceUsageRead);
         }
       });
     }},
};

const Cases kResidency = {
    {"not-used",
     [](Host& h) {
       auto *x = h.buffer(), *other = h.buffer();
       x->setLabel(text("weights"));
       h.through("gather", x->gpuAddress(), [&](Encoder* encoder) {
         encoder->useResource(h.is_sound ? x : other, MTL::ResourceUsageRead);
       });
     }},
    {"used-to-read",
     [](Host& h) {
       auto* x = h.buffer();
       h.through("scatter", x->gpuAddress(), [&](Encoder* encoder) {
         encoder->useResource(x, h.is_sound ? MTL::ResourceUsageWrite : MTL::ResourceUsageRead);
       });
     }},
    {"used-elsewhere",
     [](Host& h) {
       auto* x = h.buffer();
       h.pass("fill", {h.buffer()}, [&](Encoder* e) { e->useResource(x, MTL::ResourceUsageRead); });
       h.through("gather", x->gpuAddress(),
                 [&](Encoder* encoder) { encoder->setBuffer(h.is_sound ? x : nullptr, 0, 7); });
     }},
    {"heap-not-used",
     [](Host& h) {
       auto* heap = h.heap();
       auto* x = heap->newBuffer(kBytes, 0);
       h.pass("fill", {x});
       h.next(true);
       h.through("gather", x->gpuAddress(),
                 [&](Encoder* encoder) { encoder->useHeap(h.is_sound ? heap : h.heap()); });
     }},
    {"texture-not-used",
     [](Host& h) {
       auto* image = h.texture();
       const std::vector<std::uint32_t> texels(64, 3);
       image->replaceRegion({0, 64}, 0, texels.data(), 256);
       h.commands->useResidencySet(h.set_of(h.is_sound ? image : h.texture()));
       h.through("look", image->gpuResourceID()._impl);
     }},
    {"set-not-committed",
     [](Host& h) {
       auto* x = h.buffer();
       h.through("gather", x->gpuAddress());
       h.queue->addResidencySet(h.set_of(x, h.is_sound));
     }},
    {"residency-ended",
     [](Host& h) {
       auto* x = h.buffer();
       auto* set = h.set_of(x);
       set->requestResidency();
       h.through("gather", x->gpuAddress());
       if (!h.is_sound) {
         set->endResidency();
       }
     }},
};
