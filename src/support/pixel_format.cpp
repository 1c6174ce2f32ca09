#include "anymetal/pixel_format.h"

#include <algorithm>
#include <vector>

#include "support/fail.h"

namespace anymetal {
namespace {

std::vector<FormatInfo> list_formats() {
  std::vector<FormatInfo> formats;
  const auto plain = [&](FormatInfo info) {
    info.size = (info.bits[0] + info.bits[1] + info.bits[2] + info.bits[3]) / 8;
    info.decoded = info.format;
    formats.push_back(info);
  };
  const auto compressed = [&](PixelFormat format, std::string_view name, PixelFormat decoded,
                              std::size_t size) {
    FormatInfo info = *std::ranges::find(formats, decoded, &FormatInfo::format);
    info.format = format;
    info.name = name;
    info.size = size;
    info.block = 4;
    formats.push_back(info);
  };
#define ANYMETAL_FORMAT(enumerator, name, value, numbers, order, ...) \
  plain({PixelFormat::enumerator,                                     \
         #name,                                                       \
         FormatInfo::Numbers::numbers,                                \
         FormatInfo::Order::order,                                    \
         {__VA_ARGS__}});
#define ANYMETAL_COMPRESSED(enumerator, name, value, decoded, size) \
  compressed(PixelFormat::enumerator, #name, PixelFormat::decoded, size);
#include "anymetal/pixel_formats.def"
  return formats;
}

}  // namespace

std::span<const FormatInfo> pixel_formats() {
  static const std::vector<FormatInfo> formats = list_formats();
  return formats;
}

const FormatInfo& info_of(PixelFormat format) {
  const auto found = std::ranges::find(pixel_formats(), format, &FormatInfo::format);
  if (found == pixel_formats().end()) {
    fail("the pixel format {} is not supported; the uncompressed formats and BC are",
         static_cast<int>(format));
  }
  return *found;
}

std::optional<PixelFormat> pixel_format_named(std::string_view name) {
  const auto found = std::ranges::find(pixel_formats(), name, &FormatInfo::name);
  return found == pixel_formats().end() ? std::nullopt : std::optional(found->format);
}

}  // namespace anymetal
