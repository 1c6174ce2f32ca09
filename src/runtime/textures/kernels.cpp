#include "runtime/textures/kernels.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "runtime/access.h"
#include "runtime/attachments.h"
#include "support/embedded.h"
#include "support/texel_traits.h"

namespace anymetal::runtime {
namespace {

constexpr Size kThreadgroup = {32, 4, 1};
constexpr std::size_t kWidestUnit = 16;
// Up to this many plain copies cost less than one dispatch, and need nothing compiled.
constexpr std::size_t kMostPlainCopies = 16;

using Files = std::initializer_list<std::string_view>;

class Libraries : public Attachment {
 public:
  using Attachment::Attachment;

  /// The files make one source, in their order. Their names must outlive this.
  Library library(Files files) {
    const std::string_view name = *std::rbegin(files);
    std::unique_lock lock(mutex_);
    if (const auto found = by_file_.find(name); found != by_file_.end()) {
      return found->second;
    }
    lock.unlock();
    std::string source;
    for (const std::string_view file : files) {
      source += fmt::format("#line 1 \"{}\"\n{}", file,
                            std::ranges::find(texture_files(), file, &EmbeddedFile::name)->text);
    }
    Library made = device().compile(source, {.math_mode = MathMode::Safe}, name);
    lock.lock();
    return by_file_.emplace(name, std::move(made)).first->second;
  }

 private:
  Mutex mutex_;
  std::map<std::string_view, Library> by_file_;
};

Kernel kernel_for(const Buffer& buffer, Files files, std::string_view name,
                  const Constants& constants = {}) {
  const Device device = buffer.device();
  return attached<Libraries>(device).library(files).kernel(name, constants);
}

Buffer bytes_of(const Buffer& buffer, const Lattice& lattice) {
  return buffer.view(lattice.offset, lattice.span()).as(std::nullopt);
}

/// The distances along each axis, in units of this many bytes.
List strides_of(const Lattice& lattice, std::size_t unit) {
  return {{lattice.step / unit, lattice.row / unit, lattice.image / unit}};
}

/// The same bytes in pieces of another size. The rows have no gaps.
Lattice recut(Lattice lattice, std::size_t size) {
  lattice.count.x = lattice.count.x * lattice.size / size;
  lattice.size = lattice.step = size;
  return lattice;
}

void dispatch_copy(CommandBuffer& commands, const Buffer& from, Lattice source, const Buffer& to,
                   Lattice target) {
  if (source.step == source.size && target.step == target.size) {
    const std::size_t all = kWidestUnit | source.count.x * source.size | source.row | target.row |
                            source.image | target.image | (from.address() + source.offset) |
                            (to.address() + target.offset);
    const std::size_t unit = std::size_t{1} << std::countr_zero(all);
    source = recut(source, unit);
    target = recut(target, unit);
  }
  commands.dispatch(kernel_for(to, {"copy.metal"}, fmt::format("copy_texels_{}", source.size)),
                    {.grid = source.count, .threadgroup = kThreadgroup},
                    {{"from", bytes_of(from, source)},
                     {"to", bytes_of(to, target)},
                     {"source", strides_of(source, source.size)},
                     {"target", strides_of(target, target.size)}});
}

}  // namespace

void encode_copy(CommandBuffer& commands, const Buffer& from, const Lattice& source,
                 const Buffer& to, const Lattice& target) {
  const Size& count = source.count;
  if (source.is_dense() && target.is_dense()) {
    commands.copy(bytes_of(from, source), bytes_of(to, target));
  } else if (source.step == source.size && target.step == target.size &&
             count.y * count.z <= kMostPlainCopies) {
    const std::size_t length = count.x * source.size;
    for (std::size_t z = 0; z < count.z; ++z) {
      for (std::size_t y = 0; y < count.y; ++y) {
        commands.copy(from.view(source.at(y, z), length), to.view(target.at(y, z), length));
      }
    }
  } else {
    dispatch_copy(commands, from, source, to, target);
  }
}

void encode_decompression(CommandBuffer& commands, const Box& box) {
  const TextureState& texture = box.texture;
  if (texture.format.block == 1) {
    return;
  }
  // The names of the compressed formats begin with those of their kernels: "bc1" to "bc7".
  const std::string name = fmt::format("decode_{}", texture.format.name.substr(0, 3));
  const bool has_sign = texture.format.numbers == FormatInfo::Numbers::Snorm ||
                        texture.format.format == PixelFormat::BC6H_RGBFloat;
  const Lattice blocks = box.stored();
  const Lattice texels = box.decoded();
  const Kernel kernel = kernel_for(texture.stored.buffer, {"bptc_tables.metal", "decode.metal"},
                                   name, {{"has_sign", has_sign}});
  commands.barrier().dispatch(kernel, {.grid = texels.count, .threadgroup = kThreadgroup},
                              {{"blocks", bytes_of(texture.stored.buffer, blocks)},
                               {"texels", bytes_of(texture.decoded.buffer, texels)},
                               {"source", strides_of(blocks, blocks.size)},
                               {"target", strides_of(texels, texels.size)}});
}

void encode_reduction(CommandBuffer& commands, const TextureState& texture, std::uint32_t level) {
  const auto size_of_level = [&](std::uint32_t index) {
    const Size size = size_at(texture.descriptor, index);
    return Size{size.x, size.y, size.z * slices_of(texture.descriptor)};
  };
  const auto texels_of = [&](std::uint32_t index) {
    const LevelLayout& at = texture.stored.levels[index];
    return texture.stored.buffer.view(at.offset, at.length);
  };
  const Size large = size_of_level(level - 1);
  const Size small = size_of_level(level);
  commands.dispatch(kernel_for(texture.stored.buffer, {"reduce.metal"}, "generate_mipmaps",
                               {{"traits", traits_of(texture.format)}}),
                    {.grid = small, .threadgroup = kThreadgroup},
                    {{"from", texels_of(level - 1)},
                     {"to", texels_of(level)},
                     {"large", List{{large.x, large.y, large.z}}},
                     {"small", List{{small.x, small.y, small.z}}}});
}

}  // namespace anymetal::runtime
