#include "runtime/textures/texture.h"

#include <algorithm>
#include <mutex>

#include "backend/checked_memory.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/textures/native.h"
#include "support/texel_traits.h"
#include "support/texture_names.h"

namespace anymetal {
namespace runtime {
namespace {

/// The host never has a pointer to a texture's own memory, so on a discrete GPU it can stay there.
Storage storage_on(const DeviceState& device, Storage wanted) {
  return device.info.unified_memory && wanted != Storage::Private ? Storage::Shared
                                                                  : Storage::Private;
}

Buffer record_of(const TextureState& texture) {
  const TextureDescriptor& descriptor = texture.descriptor;
  if (descriptor.is_memoryless) {
    return {};
  }
  if (texture.native) {
    return texture.native;
  }
  layout::TextureRecord record = {.traits = texture.traits,
                                  .texels = texture.decoded.buffer.address(),
                                  .width = static_cast<unsigned>(descriptor.size.x),
                                  .height = static_cast<unsigned>(descriptor.size.y),
                                  .depth = static_cast<unsigned>(descriptor.size.z),
                                  .layers = descriptor.layers,
                                  .levels = descriptor.levels,
                                  .samples = descriptor.samples};
  std::ranges::transform(texture.decoded.levels, record.level, [](const LevelLayout& level) {
    return layout::TextureLevel{level.offset, level.image, static_cast<unsigned>(level.row)};
  });
  return Access::make<Device>(texture.device)
      .buffer(HostArray::of(std::span(&record, 1)), storage_on(*texture.device, Storage::Shared));
}

std::vector<Buffer> reach_of(const Texels& texels, bool is_view) {
  std::vector<Buffer> parts;
  if (texels.buffer && !is_view) {
    parts.push_back(texels.buffer);
  } else if (texels.buffer) {
    for (const LevelLayout& level : texels.levels) {
      parts.push_back(texels.buffer.view(level.offset, level.length));
    }
  }
  return parts;
}

/// Null unless the device checks accesses, and the memory is the texture's own.
backend::CheckedMemory* checked_memory_of(const Texels& texels) {
  return texels.is_own ? dynamic_cast<backend::CheckedMemory*>(state_of(texels.buffer).memory())
                       : nullptr;
}

Texels allocate(const Device& device, const TextureDescriptor& descriptor,
                const FormatInfo& format) {
  Texels texels = {.levels = dense_levels(descriptor, format)};
  if (!descriptor.is_memoryless) {
    texels.buffer = device.buffer(texels.levels.back().offset + texels.levels.back().length,
                                  storage_on(state_of(device), descriptor.storage));
    texels.is_own = true;
  }
  if (backend::CheckedMemory* memory = checked_memory_of(texels)) {
    for (std::size_t i = 0; const LevelLayout& level : texels.levels) {
      memory->expect_write(level.offset, level.length, fmt::format("level {}", i++));
    }
  }
  return texels;
}

void check_new(const TextureDescriptor& descriptor) {
  check(descriptor);
  if (descriptor.format == PixelFormat::X32_Stencil8) {
    fail<BindingError>("x32_stencil8 is only for views; make a texture of depth32Float_stencil8");
  }
}

Texture make(const Device& device, const TextureDescriptor& descriptor, const Texels& stored) {
  const FormatInfo& format = info_of(descriptor.format);
  return Access::make<Texture>(std::make_shared<TextureState>(
      Access::shared(device), descriptor, stored,
      format.block == 1 ? stored : allocate(device, descriptor, info_of(format.decoded)),
      Buffer()));
}

/// The device decodes compressed texels itself.
Texture make_native(const Device& device, const TextureDescriptor& descriptor, const Texels& stored,
                    const Buffer& native) {
  return Access::make<Texture>(
      std::make_shared<TextureState>(Access::shared(device), descriptor, stored, stored, native));
}

Texture allocate_native(const Device& device, backend::Graphics& graphics,
                        const TextureDescriptor& descriptor) {
  const Buffer native =
      stand_in_for(Access::shared(device), graphics.texture(descriptor), size_of(descriptor));
  Texture texture = make_native(device, descriptor,
                                {descriptor.is_memoryless ? Buffer() : native,
                                 dense_levels(descriptor, info_of(descriptor.format))},
                                native);
  clear_native(texture);
  return texture;
}

LevelLayout linear_level(const TextureDescriptor& descriptor, std::size_t row) {
  const FormatInfo& format = info_of(descriptor.format);
  const bool is_2d = descriptor.type == TextureType::D2;
  if ((!is_2d && descriptor.type != TextureType::Buffer) || descriptor.levels != 1) {
    fail<BindingError>(
        "a texture over a buffer's rows is 2D or a textureBuffer, with 1 level; this one is {}, "
        "with {}",
        spelling_of(descriptor.type), descriptor.levels);
  }
  if (!format.is_color() || format.block != 1) {
    fail<BindingError>("a texture over a buffer's rows needs an uncompressed colour format, not {}",
                       format.name);
  }
  if (const std::size_t least = descriptor.size.x * format.size; row < least) {
    fail<BindingError>("rows of {} bytes are too short for {} texels of {}, which take {}", row,
                       descriptor.size.x, format.name, least);
  }
  if (is_2d && row % Texture::kRowAlignment != 0) {
    fail<BindingError>("the rows of a texture over a buffer take a multiple of {} bytes, not {}",
                       Texture::kRowAlignment, row);
  }
  if (is_2d && row > UINT32_MAX) {
    fail<LimitError>("a texture's rows are {} bytes apart, and the limit is {}", row, UINT32_MAX);
  }
  return {0, row, row * descriptor.size.y, row * descriptor.size.y};
}

}  // namespace

TextureState::TextureState(std::shared_ptr<DeviceState> device, const TextureDescriptor& descriptor,
                           Texels stored, Texels decoded, Buffer native,
                           std::shared_ptr<const TextureState> whole)
    : device(std::move(device)),
      descriptor(descriptor),
      format(info_of(descriptor.format)),
      stored(std::move(stored)),
      decoded(std::move(decoded)),
      whole(std::move(whole)),
      traits(traits_of(info_of(format.decoded), descriptor.swizzles) |
             put(layout::trait::has_levels(), descriptor.levels > 1 ? 1 : 0)),
      native(std::move(native)),
      record(record_of(*this)),
      reach(reach_of(this->decoded, this->whole != nullptr)) {
  set_label({});
}

std::string TextureState::label() const {
  const std::lock_guard lock(mutex_);
  return label_;
}

void TextureState::set_label(std::string label) {
  {
    const std::lock_guard lock(mutex_);
    label_ = std::move(label);
  }
  if (backend::CheckedMemory* memory = checked_memory_of(decoded)) {
    memory->set_name(describe());
  }
  if (backend::NativeTexture* texture = native_of(native)) {
    texture->set_label(this->label());
  }
}

std::string TextureState::describe() const {
  const std::string name = label();
  return fmt::format("the texture {}({}, {}, {})", name.empty() ? "" : fmt::format("'{}' ", name),
                     spelling_of(descriptor.type), extents(descriptor.size), format.name);
}

Surface surface_of(const Texture& texture, std::uint32_t level, std::uint32_t slice) {
  const TextureState& state = state_of(texture);
  const LevelLayout& at = state.stored.levels.at(level);
  const std::size_t skipped = at.image * slice * state.descriptor.samples;
  ensure(skipped < at.length, "a surface lies outside its texture");
  return {state.stored.buffer ? state.stored.buffer.view(at.offset + skipped, at.length - skipped)
                              : Buffer(),
          at.row, at.image};
}

}  // namespace runtime

using runtime::Access;
using runtime::state_of;

Texture Device::texture(const TextureDescriptor& descriptor) const {
  runtime::check_new(descriptor);
  if (backend::Graphics* graphics = runtime::graphics_of(state_of(*this))) {
    return runtime::allocate_native(*this, *graphics, descriptor);
  }
  return runtime::make(*this, descriptor,
                       runtime::allocate(*this, descriptor, info_of(descriptor.format)));
}

Texture Device::texture(const TextureDescriptor& descriptor, const Buffer& buffer,
                        std::optional<std::size_t> row) const {
  runtime::check_new(descriptor);
  if (buffer.device() != *this) {
    fail<BindingError>("the buffer belongs to another device ('{}') than the texture ('{}')",
                       buffer.device().name(), name());
  }
  if (descriptor.is_memoryless) {
    fail<BindingError>("a memoryless texture cannot lie in a buffer or a heap");
  }
  const std::vector<runtime::LevelLayout> levels =
      row ? std::vector{runtime::linear_level(descriptor, *row)}
          : runtime::dense_levels(descriptor, info_of(descriptor.format));
  const std::size_t length = levels.back().offset + levels.back().length;
  if (buffer.length() < length) {
    fail<BindingError>("a texture of {} needs {} bytes, and the buffer has {}",
                       runtime::extents(descriptor.size), length, buffer.length());
  }
  if (buffer.address() % Texture::kRowAlignment != 0) {
    fail<BindingError>(
        "a texture starts at a multiple of {} bytes, not at offset {} (address {:#x})",
        Texture::kRowAlignment, buffer.offset(), buffer.address());
  }
  TextureDescriptor placed = descriptor;
  placed.storage = buffer.storage();
  const runtime::Texels texels = {buffer.view(0, length).as(std::nullopt), levels};
  backend::Graphics* graphics = runtime::graphics_of(state_of(*this));
  if (graphics == nullptr) {
    return runtime::make(*this, placed, texels);
  }
  // Without rows the layout is the device's secret, so nothing can tell where the texels are.
  return row ? runtime::make_native(
                   *this, placed, texels,
                   runtime::stand_in_for(Access::shared(*this),
                                         graphics->texture(placed, runtime::view_of(buffer), *row)))
             : runtime::allocate_native(*this, *graphics, placed);
}

Device Texture::device() const { return Access::make<Device>(state_of(*this).device); }

const TextureDescriptor& Texture::descriptor() const { return state_of(*this).descriptor; }

Size Texture::size(std::uint32_t level) const {
  if (level >= descriptor().levels) {
    fail<BindingError>("{} has no level {}; its last is {}", state_of(*this).describe(), level,
                       descriptor().levels - 1);
  }
  return runtime::size_at(descriptor(), level);
}

std::uint32_t Texture::slices() const { return runtime::slices_of(descriptor()); }

std::uint64_t Texture::id() const {
  const runtime::TextureState& state = state_of(*this);
  if (!state.record) {
    fail<BindingError>("{} is memoryless, so no function can reach it; make it private",
                       state.describe());
  }
  return state.record.address();
}

std::string Texture::label() const { return state_of(*this).label(); }

void Texture::set_label(std::string label) const { state_of(*this).set_label(std::move(label)); }

}  // namespace anymetal
