#pragma once

#include "backend/apple/memory.h"
#include "backend/graphics.h"

namespace anymetal::backend::apple {

class MetalTexture final : public NativeTexture {
 public:
  /// The texture that owns some texels, which has no swizzle, and where they start in it. Views are
  /// made of it and blits work on it, so nothing depends on how Metal composes views.
  struct Owner {
    NS::SharedPtr<MTL::Texture> texture;
    std::uint32_t level = 0;
    std::uint32_t slice = 0;
  };

  MetalTexture(std::shared_ptr<Residents> residents, Owner owner, const TextureDescriptor& shape,
               bool is_view);
  MetalTexture(const MetalTexture&) = delete;
  MetalTexture& operator=(const MetalTexture&) = delete;
  ~MetalTexture() override;

  /// Null for null.
  static MTL::Texture* of(const NativeTexture* texture) {
    return texture != nullptr ? static_cast<const MetalTexture*>(texture)->texture_.get() : nullptr;
  }

  const Owner& owner() const { return owner_; }

  std::uint64_t address() const override { return id_; }
  std::unique_ptr<NativeTexture> view(const TextureDescriptor& shape, std::uint32_t first_level,
                                      std::uint32_t first_slice) const override;
  void set_label(const std::string& label) override;

 private:
  std::shared_ptr<Residents> residents_;
  Owner owner_;
  NS::SharedPtr<MTL::Texture> texture_;
  std::uint64_t id_ = 0;  ///< A memoryless texture has none.
};

/// These two throw as `Graphics::texture` does.
NS::SharedPtr<MTL::Texture> new_texture(MTL::Device& gpu, const TextureDescriptor& descriptor);
NS::SharedPtr<MTL::Texture> new_texture(MTL::Device& gpu, const TextureDescriptor& descriptor,
                                        const View& texels, std::size_t row);

void encode(MTL::BlitCommandEncoder& encoder, const TextureCopy& copy);
void encode(MTL::BlitCommandEncoder& encoder, const TexelTransfer& transfer);
void encode(MTL::BlitCommandEncoder& encoder, const MipmapGeneration& generation);

}  // namespace anymetal::backend::apple
