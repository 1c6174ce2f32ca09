#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "anymetal/texture.h"

/// \file
/// How messages, Python and the command line spell the enumerations of textures and samplers: as
/// Swift does, in the order of the values.

namespace anymetal {

template <typename... Names>
constexpr std::array<std::string_view, sizeof...(Names)> names(Names... all) {
  return {all...};
}

constexpr auto names_of(Stage /*tag*/) { return names("kernel", "vertex", "fragment"); }

constexpr auto names_of(TextureType /*tag*/) {
  return names("1D", "1DArray", "2D", "2DArray", "2DMultisample", "cube", "cubeArray", "3D",
               "2DMultisampleArray", "textureBuffer");
}

constexpr auto names_of(TextureTraits::Access /*tag*/) {
  return names("sample", "read", "write", "read_write");
}

constexpr auto names_of(Swizzle /*tag*/) {
  return names("zero", "one", "red", "green", "blue", "alpha");
}

constexpr auto names_of(TexelRows::Aspect /*tag*/) { return names("all", "depth", "stencil"); }

constexpr auto names_of(Compare /*tag*/) {
  return names("never", "less", "equal", "lessEqual", "greater", "notEqual", "greaterEqual",
               "always");
}

constexpr auto names_of(Sampler::Filter /*tag*/) { return names("nearest", "linear"); }

constexpr auto names_of(Sampler::MipFilter /*tag*/) {
  return names("notMipmapped", "nearest", "linear");
}

constexpr auto names_of(Sampler::Address /*tag*/) {
  return names("clampToEdge", "mirrorClampToEdge", "repeat", "mirrorRepeat", "clampToZero",
               "clampToBorderColor");
}

constexpr auto names_of(Sampler::Border /*tag*/) {
  return names("transparentBlack", "opaqueBlack", "opaqueWhite");
}

/// Whether the number in the enumeration is one of its values.
template <typename Enum>
constexpr bool is_named(Enum value) {
  return static_cast<std::size_t>(value) < names_of(value).size();
}

template <typename Enum>
constexpr std::string_view spelling_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace anymetal
