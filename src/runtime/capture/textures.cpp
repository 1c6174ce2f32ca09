#include "runtime/capture/textures.h"

#include <algorithm>
#include <cstring>

#include "support/fail.h"
#include "support/texel_element.h"
#include "support/texel_traits.h"
#include "support/texture_names.h"

namespace anymetal::runtime::capture {
namespace {

/// Without the channels.
std::vector<std::size_t> shape_of(const layout::TextureRecord& record, TextureType type) {
  using enum TextureType;
  switch (type) {
    case D1:
    case Buffer:
      return {record.width};
    case D1Array:
      return {record.layers, record.width};
    case D2:
      return {record.height, record.width};
    case D3:
      return {record.depth, record.height, record.width};
    default:
      return {record.layers * std::size_t{type == D2Array ? 1U : 6U}, record.height, record.width};
  }
}

}  // namespace

SavedTexture texture_of(std::uint64_t id, const Parameter& parameter, const Reader& read) {
  layout::TextureRecord record{};
  std::memcpy(&record, read(id, sizeof record).data(), sizeof record);
  const TextureTraits& traits = parameter.type.texture;
  const auto formats = pixel_formats();
  const auto format = std::ranges::find_if(formats, [&](const FormatInfo& each) {
    return texel_element(each) && traits_of(each) == record.traits &&
           (each.order == FormatInfo::Order::Depth) == traits.is_depth;
  });
  if (record.levels != 1 || record.samples != 1 || format == formats.end()) {
    fail("the texture '{}' has mipmaps, samples, swizzles or a format that a launch file lacks",
         parameter.name);
  }
  const TexelElement element = texel_element(*format).value();
  HostTensor texels = {element.type, shape_of(record, traits.type)};
  const layout::TextureLevel& level = record.level[0];
  const std::size_t images = texels.shape.size() == 3 ? texels.shape[0] : record.layers;
  const std::size_t row = std::size_t{record.width} * format->size;
  for (std::size_t image = 0; image < images; ++image) {
    const std::string rows = read(record.texels + level.offset + image * level.image,
                                  std::size_t{record.height - 1} * level.row + row);
    for (std::size_t y = 0; y < record.height; ++y) {
      std::ranges::copy(std::as_bytes(std::span(rows)).subspan(y * level.row, row),
                        std::back_inserter(texels.data));
    }
  }
  texels.shape.push_back(element.channels);
  return {std::move(texels), format->name};
}

std::string sampler_of(std::uint64_t id, const Parameter& parameter, const Signature& signature) {
  namespace state = layout::state;
  const auto field = [&](layout::Bits bits) { return layout::get(id, bits); };
  const bool has_volume = std::ranges::any_of(signature.parameters, [](const Parameter& each) {
    return each.type.kind == Type::Kind::Texture && each.type.texture.type == TextureType::D3;
  });
  const unsigned address = field(state::address(0));
  if (field(state::min_linear()) != field(state::mag_linear()) || field(state::anisotropy()) != 0 ||
      field(state::address(1)) != address || (has_volume && field(state::address(2)) != address)) {
    fail(
        "the sampler '{}' has anisotropy, two filters or two address modes, unlike a launch file's",
        parameter.name);
  }
  return fmt::format("{},{},{},{}{}", spelling_of(Sampler::Filter(field(state::min_linear()))),
                     spelling_of(Sampler::Address(address)),
                     spelling_of(Sampler::Border(field(state::border()))),
                     spelling_of(Compare(field(state::compare()))),
                     field(state::in_pixels()) != 0 ? ",pixel" : "");
}

}  // namespace anymetal::runtime::capture
