#include "backend/apple/memory.h"

#include <utility>
#include <vector>

namespace anymetal::backend::apple {

void Residents::add(const MTL::Resource* buffer) {
  const std::scoped_lock lock(mutex_);
  buffers_.insert(buffer);
}

void Residents::remove(const MTL::Resource* buffer) {
  const std::scoped_lock lock(mutex_);
  buffers_.erase(buffer);
}

void Residents::use_all(MTL::ComputeCommandEncoder& encoder) const {
  const std::scoped_lock lock(mutex_);
  const std::vector<const MTL::Resource*> all(buffers_.begin(), buffers_.end());
  encoder.useResources(all.data(), all.size(), MTL::ResourceUsageRead | MTL::ResourceUsageWrite);
}

MetalMemory::MetalMemory(std::shared_ptr<Residents> residents, NS::SharedPtr<MTL::Buffer> buffer,
                         std::size_t start)
    : residents_(std::move(residents)),
      buffer_(std::move(buffer)),
      start_(start),
      address_(buffer_->gpuAddress() + start) {
  if (buffer_->storageMode() != MTL::StorageModePrivate) {
    contents_ = static_cast<std::byte*>(buffer_->contents()) + start;
  }
  residents_->add(buffer_.get());
}

MetalMemory::~MetalMemory() { residents_->remove(buffer_.get()); }

MetalMemory::Place MetalMemory::place_of(const View& view) {
  if (view.memory == nullptr) {
    return {};
  }
  const auto& memory = static_cast<const MetalMemory&>(*view.memory);
  return {memory.buffer_.get(), memory.start_ + view.offset};
}

}  // namespace anymetal::backend::apple
