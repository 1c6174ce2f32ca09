#include "runtime/textures/usage.h"

#include "runtime/access.h"
#include "runtime/textures/texture.h"
#include "support/texture_names.h"

namespace anymetal::runtime {
namespace {

using Numbers = FormatInfo::Numbers;

std::string_view components_for(const FormatInfo& format) {
  if (!format.is_integer()) {
    return "float or half";
  }
  return format.numbers == Numbers::Sint ? "int or short" : "uint or ushort";
}

bool suits(DataType component, const FormatInfo& format) {
  if (is_floating_point(component)) {
    return !format.is_integer();
  }
  return format.numbers == (is_signed(component) ? Numbers::Sint : Numbers::Uint);
}

/// Empty if functions may write it.
std::string_view why_unwritable(const TextureState& texture) {
  const FormatInfo& format = texture.format;
  if (!format.is_color() || format.block != 1) {
    return "Metal writes no depth, stencil or compressed format that way";
  }
  if (format.size == 2 && format.bits[2] != 0) {
    return "Metal writes no packed 16-bit format that way";
  }
  if (texture.descriptor.swizzles != kUnswizzled) {
    return "it is swizzled; bind a view that is not";
  }
  if (!texture.stored.buffer.is_writable()) {
    return "its buffer is read-only";
  }
  return texture.descriptor.usage.write ? "" : "it lacks the usage shaderWrite";
}

}  // namespace

bool may_write(const Type& type) {
  return type.kind == Type::Kind::Texture && type.texture.access >= TextureTraits::Access::Write;
}

bool is_too_narrow(const Type& type, const FormatInfo& format) {
  return type.kind == Type::Kind::Texture && size_of(type.scalar) == 2 && format.is_color() &&
         format.bits[0] == 32;
}

void check_usage(const Texture& texture, const Type& type, const Place& place) {
  const TextureState& state = state_of(texture);
  const TextureTraits& wanted = type.texture;
  if (state.descriptor.is_memoryless) {
    place.refuse("{} is memoryless, so it can only be an attachment; make it private",
                 state.describe());
  }
  if (state.descriptor.type != wanted.type) {
    place.refuse("{} takes a texture of type {}, not {}; bind such a texture, or a view", type.name,
                 spelling_of(wanted.type), state.describe());
  }
  if (wanted.is_depth && !state.format.has_depth()) {
    place.refuse("{} takes a depth format, not {}", type.name, state.describe());
  }
  if (!suits(type.scalar, state.format)) {
    place.refuse("{} has {} components, and {} needs {}", type.name, msl_name_of(type.scalar),
                 state.describe(), components_for(state.format));
  }
  if (wanted.access != TextureTraits::Access::Write && !state.descriptor.usage.read) {
    place.refuse("{} may read {}, but it lacks the usage shaderRead", type.name, state.describe());
  }
  if (const std::string_view reason = may_write(type) ? why_unwritable(state) : "";
      !reason.empty()) {
    place.refuse("{} may write {}, but {}", type.name, state.describe(), reason);
  }
}

}  // namespace anymetal::runtime
