#pragma once

#include <Metal/Metal.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

inline constexpr const char* kSource = R"(
#define I uint i [[thread_position_in_grid]]
kernel void fill(device uint* o, I) { o[i] = i + 1; }
kernel void twice(device uint* o, const device uint* x, I) { o[i] = 2 * x[i]; }
kernel void loose(device uint* o, device uint* x, I) { o[i] = *x; }
kernel void strided(device uint* o, I) { o[2 * i] = i; }
kernel void count(device metal::atomic_uint* n) {
  metal::atomic_fetch_add_explicit(n, 1, metal::memory_order_relaxed);
}
kernel void maybe(device uint* o, const device uint* x, I) { o[i] = i > 99 ? *x : 0; }
struct Table { device uint* x; };
kernel void gather(device uint* o, constant Table& t, I) { o[i] = t.x[i]; }
kernel void scatter(device uint* o, constant Table& t, I) { t.x[i] = o[i]; }
struct Images { metal::texture2d<uint> x; };
kernel void look(device uint* o, constant Images& t, I) { o[i] = t.x.read(uint2(i, 0)).x; }
kernel void paint(metal::texture2d<uint, metal::access::write> t, I) { t.write(i, uint2(i, 0)); }
kernel void width(device uint* o, uint n [[threads_per_threadgroup]],
                  uint i [[thread_index_in_threadgroup]]) { o[i] = n; }
constant uint gain [[function_constant(0)]];
kernel void scale(device uint* o) { *o = is_function_constant_defined(gain) ? gain : 1; })";

inline constexpr NS::UInteger kBytes = 512;
inline constexpr MTL::ResourceOptions kUntracked = MTL::ResourceHazardTrackingModeUntracked;
inline const MTL::Size kAll(64, 1, 1);

template <class Class>
Class* fresh() {
  return Class::alloc()->init()->autorelease();
}

inline NS::String* text(const char* words) {
  return NS::String::string(words, NS::UTF8StringEncoding);
}

using Encoder = MTL::ComputeCommandEncoder;

struct Host {
  MTL::Function* function(const char* name) const { return library->newFunction(text(name)); }

  MTL::ComputePipelineState* pipeline(const char* name) const {
    return device->newComputePipelineState(function(name), nullptr);
  }

  MTL::Buffer* buffer(MTL::ResourceOptions options = 0) const {
    return device->newBuffer(kBytes, options);
  }

  MTL::Heap* heap(MTL::HeapType type = MTL::HeapTypeAutomatic,
                  MTL::ResourceOptions options = 0) const {
    auto* descriptor = fresh<MTL::HeapDescriptor>();
    descriptor->setSize(kBytes);
    descriptor->setType(type);
    descriptor->setResourceOptions(options);
    return device->newHeap(descriptor);
  }

  MTL::Texture* texture(MTL::ResourceOptions options = 0) const {
    auto* shape =
        MTL::TextureDescriptor::texture2DDescriptor(MTL::PixelFormatR32Uint, 64, 1, false);
    shape->setResourceOptions(options);
    shape->setUsage(MTL::TextureUsageUnknown);
    return device->newTexture(shape);
  }

  MTL::ResidencySet* set_of(const MTL::Allocation* member, bool commits = true) const {
    auto* set = device->newResidencySet(fresh<MTL::ResidencySetDescriptor>(), nullptr);
    set->addAllocation(member);
    if (commits) {
      set->commit();
    }
    return set;
  }

  /// A pass of one dispatch. `more` comes before the dispatch.
  void pass(const char* kernel, const std::vector<MTL::Buffer*>& buffers,
            const std::function<void(Encoder*)>& more = {}, MTL::Size threads = kAll,
            MTL::Size group = kAll) const {
    Encoder* encoder = commands->computeCommandEncoder();
    encoder->setLabel(text(kernel));
    encoder->setComputePipelineState(pipeline(kernel));
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      encoder->setBuffer(buffers[i], 0, i);
    }
    if (more) {
      more(encoder);
    }
    encoder->dispatchThreads(threads, group);
    encoder->endEncoding();
  }

  /// A pass that reaches the resource only by its address or id.
  void through(const char* kernel, std::uint64_t address,
               const std::function<void(Encoder*)>& more = {}) const {
    pass(kernel, {buffer()}, [&](Encoder* encoder) {
      encoder->setBytes(&address, sizeof(address), 1);
      if (more) {
        more(encoder);
      }
    });
  }

  void blit(const std::function<void(MTL::BlitCommandEncoder*)>& work) const {
    MTL::BlitCommandEncoder* encoder = commands->blitCommandEncoder();
    work(encoder);
    encoder->endEncoding();
  }

  void updates(MTL::CommandEncoder* encoder) const { encoder->updateFence(fence); }

  void waits_if_sound(MTL::CommandEncoder* encoder) const {
    if (is_sound) {
      encoder->waitForFence(fence);
    }
  }

  /// Commits, and takes the next command buffer. The first is waited for if `waits`.
  void next(bool waits = false) {
    commands->commit();
    if (waits) {
      commands->waitUntilCompleted();
    }
    commands = queue->commandBuffer();
  }

  bool is_sound;
  MTL::Device* device = MTL::CreateSystemDefaultDevice();
  MTL::Library* library = device->newLibrary(text(kSource), nullptr, nullptr);
  MTL::CommandQueue* queue = device->newCommandQueue();
  MTL::CommandBuffer* commands = queue->commandBuffer();
  MTL::Fence* fence = device->newFence();
  std::function<void(Encoder*)> update = [this](Encoder* encoder) { updates(encoder); };
  std::function<void(Encoder*)> wait = [this](Encoder* encoder) { waits_if_sound(encoder); };
};

using Cases = std::map<std::string, void (*)(Host&)>;

extern const Cases kOrder;
extern const Cases kResidency;
