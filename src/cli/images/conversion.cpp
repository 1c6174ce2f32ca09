#include "cli/images/conversion.h"

#include "cli/output.h"
#include "support/fail.h"
#include "support/texture_names.h"

namespace anymetal::cli {
namespace {

using Numbers = FormatInfo::Numbers;

constexpr std::string_view kSource = R"(
#include <metal_stdlib>
using namespace metal;
kernel void convert_image(texture2d<T, access::read> from, texture2d<T, access::write> to,
                          uint2 at [[thread_position_in_grid]]) {
  to.write(from.read(at), at);
}
)";

PixelFormat image_format(DataType type, bool is_integer) {
  using enum PixelFormat;
  if (type == DataType::UInt16) {
    return is_integer ? RGBA16Uint : RGBA16Unorm;
  }
  return is_integer ? RGBA8Uint : RGBA8Unorm;
}

Texture codes_of(const Texture& texture, const Swizzles& swizzles = kUnswizzled) {
  const std::string_view name = info_of(texture.descriptor().format).name;
  return texture.view({.format = pixel_format_named(name.substr(0, name.find("_srgb"))),
                       .type = TextureType::D2,
                       .levels = 1,
                       .swizzles = swizzles});
}

void run_conversion(const Texture& from, const Texture& to) {
  const bool is_integer = info_of(to.descriptor().format).is_integer();
  to.device()
      .compile(kSource, {.defines = {{"T", is_integer ? "uint" : "float"}}})
      .kernel("convert_image")
      .run({.grid = to.size(), .threadgroup = {32, 4}}, {{"from", from}, {"to", to}});
}

bool is_flat(const Texture& texture) {
  const TextureType type = texture.descriptor().type;
  return (type == TextureType::D2 || type == TextureType::D2Array) && texture.slices() == 1;
}

}  // namespace

void convert(const HostTensor& image, const Texture& to, const std::string& file) {
  const FormatInfo& format = info_of(to.descriptor().format);
  const bool is_packed_in_16 = format.size == 2 && format.bits[2] != 0;
  if (!format.is_color() || format.numbers == Numbers::Sint || is_packed_in_16 ||
      (format.is_integer() && format.bits[0] < 8 * size_of(image.type))) {
    fail<UsageError>("{} cannot be converted to {}; give the texels in a .npy file", file,
                     format.name);
  }
  const Texture codes = codes_of(to);
  const PixelFormat own = image_format(image.type, format.is_integer());
  if (codes.descriptor().format == own) {
    codes.write(image.data);
    return;
  }
  const Texture from = to.device().texture({.format = own, .size = to.size()});
  from.write(image.data);
  run_conversion(from, codes);
}

void check_is_image(const Texture& texture, const std::string& name) {
  const FormatInfo& format = info_of(texture.descriptor().format);
  if (!is_flat(texture) || format.numbers == Numbers::Sint ||
      (format.is_integer() && format.bits[0] > 16)) {
    fail<UsageError>("'{}' is a {} texture of {}, which a PNG image cannot hold; save it as .npy",
                     name, spelling_of(texture.descriptor().type), format.name);
  }
}

HostTensor image_of(const Texture& texture) {
  using enum Swizzle;
  const FormatInfo& format = info_of(texture.descriptor().format);
  const bool is_deep = (format.numbers == Numbers::Unorm || format.is_integer()) &&
                       format.bits[0] > 8 && format.bits[0] <= 16;
  const Size size = texture.size();
  HostTensor image = {is_deep ? DataType::UInt16 : DataType::UInt8, {size.y, size.x, 4}};
  image.data.resize(size.volume() * 4 * size_of(image.type));
  const bool is_grey =
      (format.bits[1] == 0 || format.has_depth()) && format.order != FormatInfo::Order::A;
  Texture codes = codes_of(texture, is_grey ? Swizzles{Red, Red, Red, One} : kUnswizzled);
  if (const PixelFormat own = image_format(image.type, format.is_integer());
      codes.descriptor().format != own) {
    const Texture converted = texture.device().texture({.format = own, .size = size});
    run_conversion(codes, converted);
    codes = converted;
  }
  codes.read(image.data);
  // Integers without alpha read it as 1, which would be all but transparent.
  if (const std::size_t width = size_of(image.type); format.is_integer() && format.bits[3] == 0) {
    for (std::size_t at = 3 * width; at < image.data.size(); at += 4 * width) {
      std::fill_n(&image.data[at], width, std::byte{UINT8_MAX});
    }
  }
  return image;
}

}  // namespace anymetal::cli
