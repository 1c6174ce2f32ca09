#pragma once

#include <mutex>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "backend/apple/metal.h"
#include "backend/backend.h"

namespace anymetal::backend::apple {

/// The live buffers and textures of a device, any of which a function may reach through an address
/// or an id.
class Residents {
 public:
  void add(const MTL::Resource* buffer);
  void remove(const MTL::Resource* buffer);

  void add(std::uint64_t id, MTL::Texture* texture, bool is_writable);
  void remove(std::uint64_t id, const MTL::Texture* texture);

  /// Null if none has that id.
  MTL::Texture* texture(std::uint64_t id) const;

  /// Makes them all resident while the encoder's commands run. Attachments are so already, and
  /// declaring them would make a pass depend on itself.
  void use_all(MTL::ComputeCommandEncoder& encoder) const;
  void use_all(MTL::RenderCommandEncoder& encoder,
               std::span<const MTL::Resource* const> attachments) const;

 private:
  struct Reachable {
    MTL::Texture* texture = nullptr;
    bool is_writable = false;
  };

  template <typename Use>
  void for_each_usage(std::span<const MTL::Resource* const> except, Use use) const;

  mutable std::mutex mutex_;
  std::unordered_multimap<std::uint64_t, Reachable> textures_;  ///< Equal views may share an id.
  std::unordered_set<const MTL::Resource*> buffers_;
};

class MetalMemory final : public Memory {
 public:
  /// The memory begins `start` bytes into the buffer.
  MetalMemory(std::shared_ptr<Residents> residents, NS::SharedPtr<MTL::Buffer> buffer,
              std::size_t start = 0);
  MetalMemory(const MetalMemory&) = delete;
  MetalMemory& operator=(const MetalMemory&) = delete;
  ~MetalMemory() override;

  std::byte* contents() const override { return contents_; }
  std::uint64_t address() const override { return address_; }

  /// A view as Metal takes it.
  struct Place {
    MTL::Buffer* buffer = nullptr;
    std::size_t offset = 0;
  };
  static Place place_of(const View& view);

 private:
  std::shared_ptr<Residents> residents_;
  NS::SharedPtr<MTL::Buffer> buffer_;
  std::size_t start_;
  std::byte* contents_ = nullptr;
  std::uint64_t address_;
};

}  // namespace anymetal::backend::apple
