#include "cli/images/texture_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "cli/flags.h"
#include "cli/images/conversion.h"
#include "support/fail.h"
#include "support/png/png_file.h"
#include "support/texel_element.h"
#include "support/texture_names.h"

namespace anymetal::cli {
namespace {

struct Source {
  std::string text;  ///< Without what follows here.
  std::optional<PixelFormat> format;
  bool has_mipmaps = false;
};

Source source_of(const std::string& text) {
  Source source = {text};
  for (std::size_t colon = 0; (colon = source.text.rfind(':')) != std::string::npos;
       source.text.resize(colon)) {
    const std::string word = source.text.substr(colon + 1);
    if (word == "mipmaps") {
      source.has_mipmaps = true;
    } else if (!source.format && pixel_format_named(word)) {
      source.format = pixel_format_named(word);
    } else {
      break;
    }
  }
  return source;
}

using Element = TexelElement;

Element element_of(const FormatInfo& format) {
  const std::optional<Element> element = texel_element(format);
  if (!element) {
    fail<UsageError>("the command line takes no texture of {}; use Python or C++", format.name);
  }
  return *element;
}

PixelFormat format_for(const Element& element, const Type& type, const std::string& text) {
  const auto order = type.texture.is_depth ? FormatInfo::Order::Depth : FormatInfo::Order::RGBA;
  for (const FormatInfo& format : pixel_formats()) {
    if (format.order == order && format.block == 1 && format.bits[0] % 8 == 0 &&
        format.is_integer() != is_floating_point(type.scalar) && element_of(format) == element) {
      return format.format;
    }
  }
  fail<BindingError>(
      "{} has {} of {}, and no format of that kind suits {}; Metal's have 1, 2 or 4 channels, so "
      "convert the array, or name a format after a colon",
      text, count_of(element.channels, "channel"), name_of(element.type), type.name);
}

/// Of an array of texels, without the channels.
std::size_t rank_of(TextureType type) {
  using enum TextureType;
  if (type == D1 || type == Buffer) {
    return 1;
  }
  return type == D1Array || type == D2 || type == D2Multisample ? 2 : 3;
}

DeviceArray allocate(const Device& device, const std::string& name, const Type& type,
                     const Source& source, std::vector<std::size_t> shape) {
  using enum TextureType;
  TextureDescriptor descriptor = {.type = type.texture.type, .format = source.format.value()};
  if (descriptor.type == D2Multisample || descriptor.type == D2MultisampleArray) {
    fail<UsageError>("'{}' is a multisample texture, which the command line cannot fill", name);
  }
  std::vector<std::size_t> size(shape.rbegin(), shape.rend());
  if (descriptor.type != D3 && (descriptor.type == D1Array || size.size() == 3)) {
    const std::size_t faces = descriptor.type == Cube || descriptor.type == CubeArray ? 6 : 1;
    if (size.back() % faces != 0) {
      fail<BindingError>("'{}' needs 6 slices for each cube, not {}", name, size.back());
    }
    descriptor.layers = std::min<std::size_t>(size.back() / faces, UINT32_MAX);
    size.pop_back();
  }
  size.resize(3, 1);
  descriptor.size = {size[0], size[1], size[2]};
  descriptor.levels = source.has_mipmaps ? std::bit_width(std::ranges::max(size)) : 1;
  const FormatInfo& format = info_of(descriptor.format);
  const Element element = element_of(format);
  const Texture texture = device.texture(descriptor);
  texture.set_label(name);
  if (element.channels != 1) {
    shape.push_back(element.channels);
  }
  const std::size_t length = descriptor.size.volume() * texture.slices() * format.size;
  return {device.buffer(length, fastest_storage(device)).as(element.type), shape, texture};
}

DeviceArray from_png(const Device& device, const std::string& name, const Type& type,
                     Source source) {
  const bool is_array = type.texture.type == TextureType::D2Array;
  if (type.texture.is_depth || (type.texture.type != TextureType::D2 && !is_array)) {
    fail<BindingError>("'{}' is a {}, which takes a .npy file, not a PNG image", name, type.name);
  }
  const HostTensor image = read_png(source.text);
  source.format = source.format ? source.format : format_for({image.type, 4}, type, source.text);
  std::vector<std::size_t> shape = {1, image.shape[0], image.shape[1]};
  shape.erase(shape.begin(), shape.begin() + (is_array ? 0 : 1));
  DeviceArray array = allocate(device, name, type, source, shape);
  convert(image, array.texture, source.text);
  return array;
}

DeviceArray from_array(const Device& device, const std::string& name, const Type& type,
                       Source source) {
  HostTensor texels = load_array(device, name, source.text).read();
  const std::size_t rank = rank_of(type.texture.type);
  if (texels.shape.size() != rank && texels.shape.size() != rank + 1) {
    fail<BindingError>("'{}' is a {}, which takes {} axes and one of channels; {} has {}", name,
                       type.name, rank, source.text, texels.shape.size());
  }
  const Element given = {texels.type, texels.shape.size() > rank ? texels.shape.back() : 1};
  source.format = source.format ? source.format : format_for(given, type, source.text);
  const FormatInfo& format = info_of(*source.format);
  if (const Element wanted = element_of(format); wanted != given) {
    fail<BindingError>("a texel of {} is {} of {}, and {} has {} of {}", format.name,
                       wanted.channels, name_of(wanted.type), source.text, given.channels,
                       name_of(given.type));
  }
  texels.shape.resize(rank);
  DeviceArray array = allocate(device, name, type, source, texels.shape);
  array.buffer.write(texels.data);
  array.store();
  return array;
}

DeviceArray generate(const Device& device, const std::string& name, const Type& type,
                     Source source) {
  const std::vector<std::string> parts = CLI::detail::split(source.text, ':');
  if (parts.size() != 3 || (parts[0] != "zeros" && parts[0] != "random") ||
      !pixel_format_named(parts[1]) || source.format) {
    fail<UsageError>(
        "the texture '{}' cannot be '{}'; give a .png or .npy file, with :FORMAT or :mipmaps after "
        "it if you like, or zeros:FORMAT:SIZE, as in zeros:rgba8Unorm:640x480",
        name, source.text);
  }
  source.format = pixel_format_named(parts[1]);
  std::vector<std::size_t> shape = extents_from(parts[2], "a texture's size");
  if (const std::size_t rank = rank_of(type.texture.type); shape.size() != rank) {
    fail<UsageError>("'{}' is a {}, whose size has {}, not {}", name, type.name,
                     count_of(rank, "extent"), parts[2]);
  }
  std::ranges::reverse(shape);
  DeviceArray array = allocate(device, name, type, source, shape);
  if (parts[0] == "random") {
    const std::string text = fmt::format("random:{}:{}", name_of(array.buffer.type().value()),
                                         fmt::join(array.shape, "x"));
    array.buffer.write(load_array(device, name, text).read().data);
  }
  array.store();
  return array;
}

template <typename Enum>
bool set_named(std::string_view word, Enum& value) {
  const auto all = names_of(value);
  const auto found = std::ranges::find(all, word);
  value = found != all.end() ? static_cast<Enum>(found - all.begin()) : value;
  return found != all.end();
}

const Type* part_of(const Type& type, std::string_view path) {
  if (path.empty()) {
    return &type;
  }
  const std::string_view step = path.substr(1, path.find('.', 1) - 1);
  for (std::size_t i = 0; i < type.fields.size(); ++i) {
    if (type.kind == Type::Kind::Array || type.fields[i].name == step ||
        std::to_string(i) == step) {
      return part_of(type.fields[i].type, path.substr(1 + step.size()));
    }
  }
  return nullptr;
}

}  // namespace

bool names_texture_file(const std::string& text) {
  const std::string path = source_of(text).text;
  return extension_of(path) == ".png" || names_array_file(path);
}

DeviceArray load_texture(const Device& device, const std::string& name, const std::string& text,
                         const Type& type) {
  const Source source = source_of(text);
  auto* const from_file = extension_of(source.text) == ".png" ? from_png : from_array;
  DeviceArray array = (names_texture_file(text) ? from_file : generate)(device, name, type, source);
  if (array.texture.descriptor().levels > 1) {
    device.queue().commands().generate_mipmaps(array.texture).commit().wait();
  }
  return array;
}

Sampler sampler_from(const std::string& name, const std::string& text) {
  Sampler sampler;
  for (const std::string& word : CLI::detail::split(text, ',')) {
    if (word == "mipNearest" || word == "mipLinear") {
      sampler.mip_filter =
          word == "mipLinear" ? Sampler::MipFilter::Linear : Sampler::MipFilter::Nearest;
    } else if (word == "pixel") {
      sampler.is_normalized = false;
    } else if (!set_named(word, sampler.min_filter) && !set_named(word, sampler.address[0]) &&
               !set_named(word, sampler.border) && !set_named(word, sampler.compare)) {
      fail<UsageError>(
          "the sampler '{}' cannot have '{}'; put commas between any of: {}; mipNearest, "
          "mipLinear; pixel; {}; {}; {}",
          name, word, fmt::join(names_of(sampler.min_filter), ", "),
          fmt::join(names_of(sampler.address[0]), ", "), fmt::join(names_of(sampler.border), ", "),
          fmt::join(names_of(sampler.compare), ", "));
    }
  }
  sampler.mag_filter = sampler.min_filter;
  sampler.address[1] = sampler.address[2] = sampler.address[0];
  return sampler;
}

const Type* type_at(const Signature& signature, const std::string& name) {
  for (const Parameter& parameter : signature.parameters) {
    if (name == parameter.name || name.starts_with(parameter.name + '.')) {
      return part_of(parameter.type, std::string_view(name).substr(parameter.name.size()));
    }
  }
  return nullptr;
}

bool is_written(const Parameter& parameter) {
  return parameter.is_writable || (parameter.type.kind == Type::Kind::Texture &&
                                   parameter.type.texture.access >= TextureTraits::Access::Write);
}

}  // namespace anymetal::cli
