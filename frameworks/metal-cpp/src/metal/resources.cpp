// Buffers and heaps.
#include <bit>

#include "objects.h"
#include "residency.h"
#include "support/fail.h"
#include "textures/texture.h"

namespace anymetal::metal_cpp {

Buffer view_of(const MTL::Buffer* buffer, std::size_t offset, std::optional<std::size_t> length) {
  if (buffer == nullptr) {
    fail<BindingError>("a buffer is null; did its allocation fail?");
  }
  return impl(buffer).held.view(offset, length);
}

Buffer part_of(const MTL::Buffer* buffer, NS::Range range, std::string_view call) {
  const Buffer rest = view_of(buffer, range.location);
  if (range.length > rest.length()) {
    tolerate(rest.device(),
             fmt::format("{} is given {} bytes from offset {}, and the buffer has {}", call,
                         range.length, range.location, buffer->length()));
  }
  return rest.view(0, std::min(range.length, rest.length()));
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::fail;

anymetal::Storage storage_of(ResourceOptions options) {
  switch (options & 0xf0) {
    case ResourceStorageModeShared:
      return anymetal::Storage::Shared;
    case ResourceStorageModeManaged:
      return anymetal::Storage::Managed;
    case ResourceStorageModePrivate:
      return anymetal::Storage::Private;
    default:
      fail(
          "the storage mode of a buffer is shared, managed or private; memoryless is for textures");
  }
}

/// The buffer that the resource is, or lies in.
Impl<Buffer>* buffer_under(const Resource* resource) {
  const Impl<Texture>* texture = as_texture(resource);
  return as_buffer(texture != nullptr ? texture->backing.get() : resource);
}

Impl<Buffer>* adopt(const Device* device, const anymetal::Buffer& held, ResourceOptions options) {
  Impl<Buffer>* buffer = make<Buffer>(device, held);
  Builder::describe(*buffer, held.length(),
                    with_tracking(options, ResourceHazardTrackingModeTracked));
  buffer->charge.emplace(device, held.length());
  declare(held, buffer);
  return buffer;
}

// Programs free their caches and try again when memory runs out, so that alone is not printed.
template <class Make>
auto or_null(const Device* device, NS::UInteger length, Make make) {
  return validated(device, [&]() -> decltype(make()) {
    if (length == 0) {
      fail("a buffer or a heap cannot have 0 bytes, and is null instead");
    }
    try {
      return make();
    } catch (const anymetal::LimitError&) {
      return nullptr;
    }
  });
}

Impl<Buffer>* cut(Heap* heap, HeapType type, ResourceOptions options,
                  const std::function<std::optional<anymetal::Buffer>()>& place) {
  if (heap->type() != type) {
    fail("a placement heap's newBuffer takes an offset, and an automatic heap's takes none");
  }
  if (storage_of(options) != impl(heap).held.storage()) {
    fail("a buffer must have the storage mode of its heap");
  }
  const anymetal::Device& device = impl(heap->device()).held;
  if ((options & 0xf) != heap->cpuCacheMode()) {
    tolerate(device, "a resource must have the CPU cache mode of its heap");
  }
  if ((options & 0xf00) == ResourceHazardTrackingModeTracked &&
      heap->hazardTrackingMode() != HazardTrackingModeTracked) {
    tolerate(
        device,
        "a resource of an untracked heap cannot be tracked; make the heap tracked, or use fences");
  }
  const std::optional<anymetal::Buffer> held = place();
  if (!held) {
    return nullptr;
  }
  Impl<Buffer>* buffer = adopt(heap->device(), *held, heap->resourceOptions());
  buffer->home = keep(heap);
  const std::size_t size = heap->device()->heapBufferSizeAndAlign(held->length(), options).size;
  Builder::describe(*buffer, size, heap->resourceOptions());
  buffer->charge.reset();
  if (type == HeapTypePlacement) {
    buffer->charge.emplace(impl(heap).placed, size);
  }
  return buffer;
}

}  // namespace

Buffer* Device::newBuffer(NS::UInteger length, ResourceOptions options) {
  return or_null(this, length, [&] {
    return adopt(this, impl(this).held.buffer(length, storage_of(options)), options);
  });
}

Buffer* Device::newBuffer(const void* bytes, NS::UInteger length, ResourceOptions options) {
  return or_null(this, length, [&] {
    if (storage_of(options) == anymetal::Storage::Private) {
      tolerate(impl(this).held,
               "a private buffer cannot start from bytes; copy into it with a blit encoder");
    }
    const anymetal::HostArray array = {.data = const_cast<void*>(bytes), .length = length};
    return adopt(this, impl(this).held.buffer(array, storage_of(options)), options);
  });
}

Buffer* Device::newBuffer(const void* memory, NS::UInteger length, ResourceOptions options,
                          const std::function<void(void*, NS::UInteger)>& deallocator) {
  return or_null(this, length, [&] {
    if (storage_of(options) == anymetal::Storage::Private) {
      tolerate(impl(this).held, "a buffer without a copy cannot be private; make it shared");
    }
    void* data = const_cast<void*>(memory);
    // The memory stays the caller's unless the buffer is made.
    auto release = std::make_shared<std::function<void(void*, NS::UInteger)>>();
    const std::shared_ptr<void> owner(data, [release, length](void* lent) {
      if (*release) {
        (*release)(lent, length);
      }
    });
    Buffer* buffer = adopt(this, impl(this).held.wrap(data, length, owner), options);
    *release = deallocator;
    return buffer;
  });
}

Heap* Resource::heap() const {
  const Impl<Buffer>* buffer = buffer_under(this);
  return buffer != nullptr ? buffer->home.get() : nullptr;
}

NS::UInteger Resource::heapOffset() const {
  return heap() != nullptr ? buffer_under(this)->heap_offset : 0;
}

void Resource::makeAliasable() {
  validated(device(), [&] {
    const Texture* texture = as_texture(this);
    if (heap() == nullptr || texture->parentTexture() != nullptr) {
      fail("makeAliasable is called on {}, and is only for what a heap has made", name_of(this));
    }
    // A texture over a buffer leaves that buffer as it is.
    if (heap()->type() == HeapTypeAutomatic && texture->buffer() == nullptr &&
        !buffer_under(this)->is_aliasable.exchange(true)) {
      buffer_under(this)->held.make_aliasable();
    }
  });
}

bool Resource::isAliasable() {
  return heap() != nullptr &&
         (heap()->type() == HeapTypePlacement || buffer_under(this)->is_aliasable);
}

NS::UInteger Buffer::length() const { return is_nil(this) ? 0 : impl(this).held.length(); }

void* Buffer::contents() {
  if (is_nil(this)) {
    return nullptr;
  }
  if (storageMode() == StorageModePrivate) {
    report_misuse(impl(device()).held,
                  "contents is called on a private buffer, and gives null; copy it to a shared one "
                  "with a blit encoder");
    return nullptr;
  }
  const anymetal::Buffer& held = impl(this).held;
  const auto start_of = [](const anymetal::Buffer& part) {
    return or_error(nullptr, [&] { return part.contents().data(); });
  };
  // After a hazard has been printed the program still gets its pointer: it may wait before it
  // reads.
  void* start = start_of(held);
  return start != nullptr || held.length() == 0 ? start : start_of(held.view(0, 0));
}

void Buffer::didModifyRange(NS::Range range) {
  validated(device(), [&] { part_of(this, range, "didModifyRange").did_modify(); });
}

std::uint64_t Buffer::gpuAddress() const {
  if (is_nil(this)) {
    return 0;
  }
  expose(this);
  return impl(this).held.address();
}

SizeAndAlign Device::heapBufferSizeAndAlign(NS::UInteger length, ResourceOptions /*options*/) {
  if (is_nil(this)) {
    return {};
  }
  constexpr NS::UInteger kAlign = anymetal::Heap::kAlignment;
  return {.size = (length + kAlign - 1) / kAlign * kAlign, .align = kAlign};
}

Heap* Device::newHeap(const HeapDescriptor* descriptor) {
  return or_null(this, descriptor->size(), [&] {
    const ResourceOptions options = descriptor->resourceOptions();
    const anymetal::Heap held = impl(this).held.heap(descriptor->size(), storage_of(options));
    Impl<Heap>* heap = make<Heap>(this, held, descriptor->type());
    heap->charge.emplace(this, held.size());
    Builder::describe(*heap, held.size(),
                      with_tracking(options, ResourceHazardTrackingModeUntracked));
    declare(bytes_in(heap), heap);
    return heap;
  });
}

HeapType Heap::type() const { return is_nil(this) ? HeapType() : impl(this).kind; }

NS::UInteger Heap::usedSize() const {
  return is_nil(this) ? 0 : std::min(impl(this).held.used() + impl(this).placed, size());
}

NS::UInteger Heap::maxAvailableSize(NS::UInteger alignment) {
  if (is_nil(this)) {
    return 0;
  }
  if (alignment != 0 && !std::has_single_bit(alignment)) {
    report_misuse(
        impl(device()).held,
        fmt::format(
            "maxAvailableSize is given an alignment of {}, which is neither 0 nor a power of 2",
            alignment));
  }
  return impl(this).held.available();
}

Buffer* Heap::newBuffer(NS::UInteger length, ResourceOptions options) {
  return or_null(device(), length, [&] {
    return cut(this, HeapTypeAutomatic, options, [&] { return impl(this).held.buffer(length); });
  });
}

Buffer* Heap::newBuffer(NS::UInteger length, ResourceOptions options, NS::UInteger offset) {
  return or_null(device(), length, [&] {
    Impl<Buffer>* buffer = cut(this, HeapTypePlacement, options,
                               [&] { return impl(this).held.buffer_at(offset, length); });
    buffer->heap_offset = offset;
    return buffer;
  });
}

}  // namespace MTL
