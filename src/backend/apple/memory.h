#pragma once

#include <mutex>
#include <unordered_set>

#include "backend/apple/metal.h"
#include "backend/backend.h"

namespace anymetal::backend::apple {

/// The live buffers of a device, any of which a kernel may reach through an address.
class Residents {
 public:
  void add(const MTL::Resource* buffer);
  void remove(const MTL::Resource* buffer);

  /// Makes them all resident while the encoder's commands run.
  void use_all(MTL::ComputeCommandEncoder& encoder) const;

 private:
  mutable std::mutex mutex_;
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
