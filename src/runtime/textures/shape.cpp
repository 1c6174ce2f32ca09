#include "runtime/textures/shape.h"

#include <algorithm>
#include <bit>

#include "support/fail.h"
#include "support/rounding.h"
#include "support/texture_names.h"

namespace anymetal {
namespace runtime {
namespace {

using enum TextureType;

constexpr std::uint64_t kLongestSide = 16384;
constexpr std::uint64_t kLongestSideIn3D = 2048;
constexpr std::uint64_t kLongestTextureBuffer = std::uint64_t{1} << 28;
constexpr std::uint32_t kMostSlices = 2048;
constexpr std::size_t kLevelAlignment = 64;

int rank_of(TextureType type) {
  if (type == D1 || type == D1Array || type == Buffer) {
    return 1;
  }
  return type == D3 ? 3 : 2;
}

void check_size(const TextureDescriptor& descriptor, std::string_view type) {
  const Size& size = descriptor.size;
  if (std::min({size.x, size.y, size.z}) == 0 || descriptor.layers == 0) {
    fail<LimitError>("a texture of {} with {} layers is empty; each must be at least 1",
                     extents(size), descriptor.layers);
  }
  const int rank = rank_of(descriptor.type);
  if ((rank < 2 && size.y != 1) || (rank < 3 && size.z != 1)) {
    fail<BindingError>("a {} texture has {} of 1, and this one is {}; choose another type", type,
                       rank == 1 ? "a height and a depth" : "a depth", extents(size));
  }
  std::uint64_t longest = rank == 3 ? kLongestSideIn3D : kLongestSide;
  if (descriptor.type == Buffer) {
    longest = kLongestTextureBuffer;
  }
  if (std::max({size.x, size.y, size.z}) > longest) {
    fail<LimitError>("a {} texture of {} is too large: the limit is {} on each side", type,
                     extents(size), longest);
  }
  if (is_cube(descriptor.type) && size.x != size.y) {
    fail<BindingError>("the faces of a cube texture are square, not {}", extents(size));
  }
  if (!is_array(descriptor.type) && descriptor.layers != 1) {
    fail<BindingError>("a {} texture has 1 layer, not {}; choose an array type", type,
                       descriptor.layers);
  }
  if (const std::uint32_t most = kMostSlices / (is_cube(descriptor.type) ? kCubeFaces : 1);
      descriptor.layers > most) {
    fail<LimitError>("a {} texture has {} layers, and the limit is {}", type, descriptor.layers,
                     most);
  }
}

void check_levels_and_samples(const TextureDescriptor& descriptor, std::string_view type) {
  const Size& size = descriptor.size;
  const bool has_samples = is_multisampled(descriptor.type);
  const int most = has_samples || descriptor.is_memoryless || rank_of(descriptor.type) == 1
                       ? 1
                       : std::bit_width(std::max({size.x, size.y, size.z}));
  if (descriptor.levels == 0 || std::cmp_greater(descriptor.levels, most)) {
    fail<LimitError>("a {}{} texture of {} has {}, not {}",
                     descriptor.is_memoryless ? "memoryless " : "", type, extents(size),
                     most == 1 ? "1 level" : fmt::format("1 to {} levels", most),
                     descriptor.levels);
  }
  if (has_samples && descriptor.samples != 2 && descriptor.samples != 4) {
    fail<LimitError>("a {} texture has 2 or 4 samples, not {}", type, descriptor.samples);
  }
  if (!has_samples && descriptor.samples != 1) {
    fail<BindingError>("a {} texture has 1 sample, not {}; choose a multisample type", type,
                       descriptor.samples);
  }
}

void check_format(const TextureDescriptor& descriptor, std::string_view type) {
  const FormatInfo& format = info_of(descriptor.format);
  const int rank = rank_of(descriptor.type);
  if (!format.is_color() && rank != 2) {
    fail<BindingError>(
        "a {} texture cannot have the format {}: depth and stencil are for 2D and "
        "cube types",
        type, format.name);
  }
  if (format.block != 1 && (rank == 1 || is_multisampled(descriptor.type))) {
    fail<BindingError>("a {} texture cannot have the compressed format {}", type, format.name);
  }
  if (descriptor.is_memoryless && (rank != 2 || format.block != 1)) {
    fail<BindingError>(
        "a {} texture of {} cannot be memoryless, which is for uncompressed 2D attachments; make "
        "it private",
        type, format.name);
  }
}

}  // namespace

bool is_array(TextureType type) {
  return type == D1Array || type == D2Array || type == CubeArray || type == D2MultisampleArray;
}

bool is_cube(TextureType type) { return type == Cube || type == CubeArray; }

bool is_multisampled(TextureType type) {
  return type == D2Multisample || type == D2MultisampleArray;
}

std::uint32_t slices_of(const TextureDescriptor& descriptor) {
  return descriptor.layers * (is_cube(descriptor.type) ? kCubeFaces : 1);
}

Size size_at(const TextureDescriptor& descriptor, std::uint32_t level) {
  const auto along = [&](int axis) {
    return std::max<std::uint64_t>(descriptor.size[axis] >> level, 1);
  };
  return {along(0), along(1), along(2)};
}

std::string extents(const Size& size) {
  return size.z == 1 ? fmt::format("{}x{}", size.x, size.y)
                     : fmt::format("{}x{}x{}", size.x, size.y, size.z);
}

void check(const TextureDescriptor& descriptor) {
  if (!is_named(descriptor.type)) {
    fail<BindingError>("{} is not a type of texture", static_cast<int>(descriptor.type));
  }
  if (!std::ranges::all_of(descriptor.swizzles, is_named<Swizzle>)) {
    fail<BindingError>("a texture's swizzle must be zero, one, red, green, blue or alpha");
  }
  const std::string_view type = spelling_of(descriptor.type);
  check_size(descriptor, type);
  check_levels_and_samples(descriptor, type);
  check_format(descriptor, type);
}

std::vector<LevelLayout> dense_levels(const TextureDescriptor& descriptor,
                                      const FormatInfo& format) {
  std::vector<LevelLayout> levels;
  std::size_t offset = 0;
  for (std::uint32_t level = 0; level < descriptor.levels; ++level) {
    const Size size = size_at(descriptor, level);
    const std::size_t row = ceil_div(size.x, format.block) * format.size;
    const std::size_t image = ceil_div(size.y, format.block) * row;
    const std::size_t length = image * size.z * slices_of(descriptor) * descriptor.samples;
    levels.push_back({offset, row, image, length});
    offset += round_up(length, kLevelAlignment);
  }
  return levels;
}

}  // namespace runtime

std::size_t size_of(const TextureDescriptor& descriptor) {
  runtime::check(descriptor);
  const runtime::LevelLayout last =
      runtime::dense_levels(descriptor, info_of(descriptor.format)).back();
  return descriptor.is_memoryless ? 0 : last.offset + last.length;
}

}  // namespace anymetal
