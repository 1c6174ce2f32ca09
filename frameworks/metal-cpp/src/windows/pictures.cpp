#include "pictures.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/fail.h"
#include "support/png/png_file.h"

namespace anymetal::metal_cpp {
namespace {

/// What lies outside 0 to 1 is cut, as on a screen of standard range.
double value_of_half(std::uint64_t code) {
  constexpr std::uint64_t kOne = 0x3c00;
  constexpr std::uint64_t kInfinity = 0x7c00;
  if (code >= kOne) {
    return code <= kInfinity ? 1 : 0;
  }
  const int exponent = static_cast<int>(code >> 10);
  return std::ldexp((code & 1023) + (exponent != 0 ? 1024 : 0), std::max(exponent, 1) - 25);
}

}  // namespace

void save_picture(const Texture& picture, bool is_opaque, const std::filesystem::path& path) {
  using Numbers = FormatInfo::Numbers;
  const FormatInfo& format = info_of(picture.descriptor().format);
  const bool is_half = format.format == PixelFormat::RGBA16Float;
  const bool is_bgra = format.order == FormatInfo::Order::BGRA;
  const bool is_plain = format.numbers == Numbers::Unorm || format.numbers == Numbers::Srgb;
  if (!is_half && !(is_plain && format.size == 4 && format.bits[3] != 0)) {
    fail("a drawable of {} cannot be shown; give its layer bgra8Unorm or rgba16Float", format.name);
  }
  const Size size = picture.size();
  std::vector<std::byte> texels(size.volume() * format.size);
  picture.read(texels);
  HostTensor image = {DataType::UInt8, {size.y, size.x, 4}};
  image.data.assign(size.volume() * 4, std::byte{UINT8_MAX});
  for (std::size_t i = 0; i < size.volume(); ++i) {
    std::uint64_t texel = 0;
    std::memcpy(&texel, &texels[i * format.size], format.size);
    for (std::size_t channel = 0; channel < (is_opaque ? 3U : 4U); ++channel) {
      const std::uint64_t most = (std::uint64_t{1} << format.bits[channel]) - 1;
      const double value = is_half ? value_of_half(texel & most) : 1.0 * (texel & most) / most;
      image.data[4 * i + (is_bgra && channel < 3 ? 2 - channel : channel)] =
          static_cast<std::byte>(std::lround(value * UINT8_MAX));
      texel >>= format.bits[channel];
    }
  }
  write_png(path, image);
}

}  // namespace anymetal::metal_cpp
