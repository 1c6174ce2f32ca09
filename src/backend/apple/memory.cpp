#include "backend/apple/memory.h"

#include <algorithm>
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

void Residents::add(std::uint64_t id, MTL::Texture* texture, bool is_writable) {
  const std::scoped_lock lock(mutex_);
  textures_.emplace(id, Reachable{texture, is_writable});
}

void Residents::remove(std::uint64_t id, const MTL::Texture* texture) {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = textures_.equal_range(id);
  const auto found =
      std::find_if(first, end, [&](const auto& entry) { return entry.second.texture == texture; });
  if (found != end) {
    textures_.erase(found);
  }
}

MTL::Texture* Residents::texture(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = textures_.find(id);
  return found != textures_.end() ? found->second.texture : nullptr;
}

template <typename Use>
void Residents::for_each_usage(std::span<const MTL::Resource* const> except, Use use) const {
  const std::scoped_lock lock(mutex_);
  std::vector<const MTL::Resource*> written(buffers_.begin(), buffers_.end());
  std::vector<const MTL::Resource*> read;
  for (const auto& [id, one] : textures_) {
    if (std::ranges::count(except, static_cast<const MTL::Resource*>(one.texture)) == 0) {
      (one.is_writable ? written : read).push_back(one.texture);
    }
  }
  if (!written.empty()) {
    use(written, MTL::ResourceUsageRead | MTL::ResourceUsageWrite);
  }
  if (!read.empty()) {
    use(read, MTL::ResourceUsageRead);
  }
}

void Residents::use_all(MTL::ComputeCommandEncoder& encoder) const {
  for_each_usage({}, [&](const auto& all, MTL::ResourceUsage usage) {
    encoder.useResources(all.data(), all.size(), usage);
  });
}

void Residents::use_all(MTL::RenderCommandEncoder& encoder,
                        std::span<const MTL::Resource* const> attachments) const {
  for_each_usage(attachments, [&](const auto& all, MTL::ResourceUsage usage) {
    encoder.useResources(all.data(), all.size(), usage,
                         MTL::RenderStageVertex | MTL::RenderStageFragment | MTL::RenderStageTile);
  });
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
