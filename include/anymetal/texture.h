#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>

#include "anymetal/buffer.h"
#include "anymetal/device_info.h"
#include "anymetal/export.h"
#include "anymetal/handle.h"
#include "anymetal/pixel_format.h"
#include "anymetal/signature.h"
#include "anymetal/size.h"

/// \file
/// Textures and samplers. Every enumeration has Metal's values.

namespace anymetal {

struct TextureUsage {
  bool read = true;
  bool write = true;
  bool render = true;
  bool other_formats = true;  ///< Whether a view may have other channels than the texture's.
  bool atomic = true;
};

enum class Swizzle { Zero, One, Red, Green, Blue, Alpha };

using Swizzles = std::array<Swizzle, 4>;

inline constexpr Swizzles kUnswizzled = {Swizzle::Red, Swizzle::Green, Swizzle::Blue,
                                         Swizzle::Alpha};

struct TextureDescriptor {
  TextureType type = TextureType::D2;
  PixelFormat format = PixelFormat::RGBA8Unorm;
  Size size;
  std::uint32_t layers = 1;  ///< The length of an array. A cube has six slices for each.
  std::uint32_t levels = 1;
  std::uint32_t samples = 1;
  Storage storage = Storage::Shared;
  bool is_memoryless = false;  ///< Whether it has contents only within a render pass.
  TextureUsage usage;
  Swizzles swizzles = kUnswizzled;
};

/// What is not set stays as in the texture.
struct TextureView {
  std::optional<PixelFormat> format;
  std::optional<TextureType> type;
  std::uint32_t first_level = 0;
  std::optional<std::uint32_t> levels;
  std::uint32_t first_slice = 0;
  std::optional<std::uint32_t> slices;
  Swizzles swizzles = kUnswizzled;
};

/// A box of texels in one level of one slice.
struct TextureRegion {
  std::uint32_t level = 0;
  std::uint32_t slice = 0;
  Size origin = {0, 0, 0};
  std::optional<Size> size;  ///< By default, up to the far corner.
};

/// How the texels of a region lie in plain memory.
struct TexelRows {
  /// Of a format with both, what is copied. Depth takes 4 bytes, stencil 1, and both together 8.
  enum class Aspect { All, Depth, Stencil };

  std::size_t row = 0;    ///< Bytes from one row, of texels or blocks, to the next; 0 for no gap.
  std::size_t image = 0;  ///< The same along z.
  Aspect aspect = Aspect::All;
};

/// A view is a Texture too, and keeps the whole alive.
class ANYMETAL_API Texture : public runtime::Handle<runtime::TextureState> {
 public:
  /// Rows of a texture over a buffer start at multiples of this.
  static constexpr std::size_t kRowAlignment = 16;

  Device device() const;
  const TextureDescriptor& descriptor() const;
  Size size(std::uint32_t level = 0) const;
  std::uint32_t slices() const;

  /// Throws BindingError for a view that Metal refuses.
  Texture view(const TextureView& view) const;

  /// What stands for it in an argument buffer. Hand it to `CommandBuffer::use` too.
  std::uint64_t id() const;

  /// Copies texels out, whatever the storage. Wait for the work that writes them first.
  void read(std::span<std::byte> to, const TextureRegion& region = {},
            const TexelRows& rows = {}) const;

  void write(std::span<const std::byte> from, const TextureRegion& region = {},
             const TexelRows& rows = {}) const;

  /// A name for messages and profiles.
  std::string label() const;
  void set_label(std::string label) const;
};

/// The bytes that such a texture takes in a heap or a buffer.
ANYMETAL_API std::size_t size_of(const TextureDescriptor& descriptor);

enum class Compare { Never, Less, Equal, LessEqual, Greater, NotEqual, GreaterEqual, Always };

struct ANYMETAL_API Sampler {
  enum class Filter { Nearest, Linear };
  enum class MipFilter { None, Nearest, Linear };
  enum class Address {
    ClampToEdge,
    MirrorClampToEdge,
    Repeat,
    MirrorRepeat,
    ClampToZero,
    ClampToBorder,
  };
  enum class Border { TransparentBlack, OpaqueBlack, OpaqueWhite };

  Filter min_filter = Filter::Nearest;
  Filter mag_filter = Filter::Nearest;
  MipFilter mip_filter = MipFilter::None;
  std::array<Address, 3> address = {};
  Border border = Border::TransparentBlack;
  Compare compare = Compare::Never;
  bool is_normalized = true;
  float min_lod = 0;
  float max_lod = std::numeric_limits<float>::max();
  std::uint32_t max_anisotropy = 1;

  /// What stands for it in an argument buffer. Throws BindingError for a state that Metal refuses.
  std::uint64_t id() const;
};

}  // namespace anymetal
