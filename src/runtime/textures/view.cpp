#include "runtime/textures/view.h"

#include <algorithm>

#include "runtime/access.h"
#include "runtime/textures/native.h"
#include "runtime/textures/texture.h"
#include "support/texture_names.h"

namespace anymetal {
namespace runtime {
namespace {

/// A view's type has the same family as its texture's.
TextureType family_of(TextureType type) {
  using enum TextureType;
  if (type == D2Array || is_cube(type)) {
    return D2;
  }
  if (type == D1Array) {
    return D1;
  }
  return type == D2MultisampleArray ? D2Multisample : type;
}

std::string_view without_srgb(std::string_view name) { return name.substr(0, name.find("_srgb")); }

void check_format(const TextureState& texture, const FormatInfo& format) {
  if (!are_interchangeable(texture.format, format)) {
    fail<BindingError>(
        "{} cannot be viewed as {}: a view takes a colour format of the same size, the sRGB twin "
        "of a compressed one, or x32_stencil8 for depth32Float_stencil8",
        texture.describe(), format.name);
  }
  const bool has_same_channels =
      format.bits == texture.format.bits && format.order == texture.format.order;
  if (!has_same_channels && !texture.descriptor.usage.other_formats) {
    fail<BindingError>("{} needs the usage pixelFormatView to be viewed as {}", texture.describe(),
                       format.name);
  }
}

/// How many levels or slices the view has.
std::uint32_t count_of(const TextureState& texture, std::string_view what, std::uint32_t first,
                       std::optional<std::uint32_t> wanted, std::uint32_t total) {
  const std::uint32_t left = total - std::min(first, total);
  const std::uint32_t count = wanted.value_or(left);
  if (count == 0 || count > left) {
    fail<BindingError>("a view of {} {} from {} on does not fit in {}, which has {}", count, what,
                       first, texture.describe(), total);
  }
  return count;
}

TextureDescriptor descriptor_of(const TextureState& texture, const TextureView& view) {
  const TextureDescriptor& whole = texture.descriptor;
  TextureDescriptor result = whole;
  result.format = view.format.value_or(whole.format);
  result.type = view.type.value_or(whole.type);
  check_format(texture, info_of(result.format));
  if (!is_named(result.type) || !std::ranges::all_of(view.swizzles, is_named<Swizzle>)) {
    fail<BindingError>("a view of {} has a type or a swizzle that Metal lacks", texture.describe());
  }
  if (family_of(result.type) != family_of(whole.type)) {
    fail<BindingError>("{} cannot be viewed as a {} texture", texture.describe(),
                       spelling_of(result.type));
  }
  result.levels = count_of(texture, "levels", view.first_level, view.levels, whole.levels);
  result.size = size_at(whole, view.first_level);

  const std::uint32_t faces = is_cube(result.type) ? kCubeFaces : 1;
  const std::uint32_t slices =
      count_of(texture, "slices", view.first_slice,
               is_array(result.type) ? view.slices : view.slices.value_or(faces), slices_of(whole));
  if (is_array(result.type) ? slices % faces != 0 : slices != faces) {
    fail<BindingError>("a {} view of {} cannot have {} slices: it takes {}{}",
                       spelling_of(result.type), texture.describe(), slices,
                       is_array(result.type) ? "a multiple of " : "", faces);
  }
  result.layers = slices / faces;
  std::ranges::transform(view.swizzles, result.swizzles.begin(), [&](Swizzle swizzle) {
    const int component = static_cast<int>(swizzle) - static_cast<int>(Swizzle::Red);
    return component < 0 ? swizzle : whole.swizzles[component];
  });
  check(result);
  return result;
}

Texels part_of(const Texels& texels, const TextureView& view, const TextureDescriptor& descriptor) {
  Texels part = {texels.buffer};
  for (std::uint32_t i = 0; i < descriptor.levels; ++i) {
    LevelLayout level = texels.levels[view.first_level + i];
    const std::size_t slice = level.image * descriptor.samples * size_at(descriptor, i).z;
    level.offset += slice * view.first_slice;
    level.length = slice * slices_of(descriptor);
    part.levels.push_back(level);
  }
  return part;
}

}  // namespace

bool are_interchangeable(const FormatInfo& a, const FormatInfo& b) {
  if (a.block != 1 || b.block != 1) {
    return without_srgb(a.name) == without_srgb(b.name);
  }
  if (a.is_color() && b.is_color()) {
    return a.size == b.size;
  }
  return a.format == b.format || (a.has_stencil() && b.has_stencil() && a.size == b.size);
}

}  // namespace runtime

Texture Texture::view(const TextureView& view) const {
  using runtime::Access;
  const std::shared_ptr<runtime::TextureState>& texture = Access::shared(*this);
  const TextureDescriptor descriptor = runtime::descriptor_of(*texture, view);
  Buffer native;
  if (const backend::NativeTexture* own = runtime::native_of(texture->native)) {
    native = runtime::stand_in_for(texture->device,
                                   own->view(descriptor, view.first_level, view.first_slice));
  }
  return Access::make<Texture>(std::make_shared<runtime::TextureState>(
      texture->device, descriptor, runtime::part_of(texture->stored, view, descriptor),
      runtime::part_of(texture->decoded, view, descriptor), native,
      texture->whole ? texture->whole : texture));
}

}  // namespace anymetal
