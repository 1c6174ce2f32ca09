#include "runtime/textures/region.h"

#include "runtime/access.h"
#include "support/rounding.h"
#include "support/texture_names.h"

namespace anymetal::runtime {
namespace {

using Aspect = TexelRows::Aspect;

std::size_t multiply_add(std::size_t a, std::size_t b, std::size_t c) {
  std::size_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)
             ? SIZE_MAX
             : result;
}

Lattice lattice_of(const Box& box, const Texels& texels, const FormatInfo& format) {
  const LevelLayout& level = texels.levels[box.level];
  const std::size_t samples = box.texture.descriptor.samples;
  return {.count = {ceil_div(box.size.x, format.block), ceil_div(box.size.y, format.block),
                    box.size.z * samples},
          .size = format.size,
          .offset = level.offset + (box.slice * samples + box.origin.z) * level.image +
                    box.origin.y / format.block * level.row +
                    box.origin.x / format.block * format.size,
          .step = format.size,
          .row = level.row,
          .image = level.image};
}

}  // namespace

Lattice Lattice::dense(const Size& count, std::size_t size) {
  return {count, size, 0, size, count.x * size, count.y * count.x * size};
}

std::size_t Lattice::span() const {
  return count.volume() == 0
             ? 0
             : multiply_add(count.z - 1, image,
                            multiply_add(count.y - 1, row, (count.x - 1) * step + size));
}

Box Box::of(const Texture& texture, const TextureRegion& region, std::string_view verb) {
  const TextureState& state = state_of(texture);
  if (state.descriptor.is_memoryless) {
    fail<BindingError>("cannot {} {}: it is memoryless, and has texels only within a render pass",
                       verb, state.describe());
  }
  const Size whole = texture.size(region.level);
  if (region.slice >= texture.slices()) {
    fail<BindingError>("{} has no slice {}; its last is {}", state.describe(), region.slice,
                       texture.slices() - 1);
  }
  const Size& origin = region.origin;
  const auto rest = [&](int axis) { return whole[axis] - std::min(origin[axis], whole[axis]); };
  const Size size = region.size.value_or(Size{rest(0), rest(1), rest(2)});
  for (int axis = 0; axis < 3; ++axis) {
    const auto refuse = [&](std::string_view why) {
      fail<BindingError>("cannot {} {}: a region of {} at ({}, {}, {}) {} level {}, which is {}",
                         verb, state.describe(), extents(size), origin.x, origin.y, origin.z, why,
                         region.level, extents(whole));
    };
    if (origin[axis] > whole[axis] || size[axis] > rest(axis)) {
      refuse("does not fit in");
    }
    const std::uint32_t block = axis < 2 ? state.format.block : 1;
    if (origin[axis] % block != 0 || (size[axis] % block != 0 && size[axis] != rest(axis))) {
      refuse("cuts through the 4x4 blocks of");
    }
  }
  return {state, region.level, region.slice, origin, size};
}

Lattice Box::stored(Aspect aspect) const {
  const FormatInfo& format = texture.format;
  Lattice lattice = lattice_of(*this, texture.stored, format);
  if (aspect == Aspect::All) {
    return lattice;
  }
  if (!(aspect == Aspect::Depth ? format.has_depth() : format.has_stencil())) {
    fail<BindingError>("{} has no {} to copy", texture.describe(), spelling_of(aspect));
  }
  const std::size_t first_channel = format.bits[0] / 8;
  lattice.size = aspect == Aspect::Depth ? first_channel : 1;
  if (aspect == Aspect::Stencil && format.bits[1] != 0) {
    lattice.offset += first_channel;
  }
  return lattice;
}

Lattice Box::decoded() const {
  return lattice_of(*this, texture.decoded, info_of(texture.format.decoded));
}

Lattice Box::in_memory(const TexelRows& rows, std::size_t length) const {
  if (texture.descriptor.samples != 1) {
    fail<BindingError>(
        "{} has several samples, which cannot be copied to or from plain memory; "
        "resolve it, or read it in a kernel",
        texture.describe());
  }
  const Lattice texels = stored(rows.aspect);
  Lattice lattice = Lattice::dense(texels.count, texels.size);
  // A stride that is never taken may be anything.
  const auto widen = [&](std::size_t& stride, std::size_t wanted, int axis, const char* what) {
    if (wanted == 0 || texels.count[axis] <= 1) {
      return;
    }
    if (wanted < stride || wanted % texels.size != 0) {
      fail<BindingError>(
          "{} of {} bytes do not suit a region of {} of {}: they take at least {}, "
          "in multiples of {}",
          what, wanted, extents(size), texture.describe(), stride, texels.size);
    }
    stride = wanted;
  };
  widen(lattice.row, rows.row, 1, "rows");
  lattice.image = multiply_add(lattice.row, lattice.count.y, 0);
  widen(lattice.image, rows.image, 2, "images");
  if (lattice.span() > length) {
    fail<BindingError>("a region of {} of {} takes {} bytes of memory, and {} are given",
                       extents(size), texture.describe(), lattice.span(), length);
  }
  return lattice;
}

}  // namespace anymetal::runtime
