#include "render/drivers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "render/stage_lists.h"
#include "support/embedded.h"
#include "support/fail.h"
#include "support/texel_traits.h"

namespace anymetal::render {
namespace {

using Role = StageVariable::Role;

std::string text_of(std::string_view name) {
  const auto found = std::ranges::find(render_files(), name, &EmbeddedFile::name);
  ensure(found != render_files().end(), "a file of the renderer is not embedded");
  return fmt::format("#line 1 \"render/{}\"\n{}", name, found->text);
}

class Source {
 public:
  Source() : text_(text_of("records.h") + text_of("scene.metal")) {}

  Source& constant(std::string_view name, std::uint32_t value) {
    return line(fmt::format("constant constexpr uint {} = {}U;", name, value));
  }

  Source& macro(std::string_view name, std::string_view body) {
    return line(fmt::format("#define {} {}", name, body));
  }

  Source& line(std::string_view text) {
    text_.append(text).push_back('\n');
    return *this;
  }

  Source& file(std::string_view stem) { return line(text_of(fmt::format("{}.metal", stem))); }

  Driver with_kernel(std::string_view kernel) { return {kernel, std::move(text_)}; }

 private:
  std::string text_;
};

Source source_for(const Target& target, bool is_unordered = false) {
  const Planes planes(target);
  std::vector<std::string> traits;
  traits.reserve(target.colors.size());
  for (const PixelFormat format : target.colors) {
    traits.push_back(
        fmt::format("{}UL", format != PixelFormat::Invalid ? traits_of(info_of(format)) : 0));
  }
  std::vector<std::string> positions;
  for (const auto& [x, y] : target.positions) {
    positions.push_back(fmt::format("{{{} / 16.0f, {} / 16.0f}}", x, y));
  }
  Source source;
  source.line(
      fmt::format("constant constexpr __am::TileLayout kLayout = {{{{{}}}, {{{}}}, {}, {}, {}, {}, "
                  "{}, {{{}}}}};",
                  fmt::join(traits, ", "), fmt::join(planes.colors, ", "), 4 * planes.imageblock,
                  target.sample_length, target.tile_width, target.tile_height, target.samples,
                  fmt::join(positions, ", ")));
  source.constant("kTileWidth", target.tile_width)
      .constant("kTileHeight", target.tile_height)
      .constant("kSamples", target.samples)
      .constant("kStrips", target.strips)
      .constant("kDepthBits",
                target.depth != PixelFormat::Invalid ? info_of(target.depth).bits[0] : 0)
      .constant("kHasStencil", target.stencil != PixelFormat::Invalid ? 1 : 0)
      .constant("kDepthPlane", planes.depth)
      .constant("kStencilPlane", planes.stencil)
      .constant("kIdPlane", planes.ids)
      .constant("kWrittenPlane", planes.written)
      .constant("kIsUnordered", is_unordered)
      .constant("kChecks", target.checks)
      .constant("kCounts", target.counts)
      .constant("kKeptWord", planes.kept)
      .constant("kTouchedWord", planes.touched)
      .constant("kTileWords", planes.end)
      .file("raster");
  return source;
}

Driver vertex_driver(const Pipeline& pipeline) {
  return Source()
      .constant("kInputWords", Words(pipeline.vertex.inputs).length())
      .constant("kOutputWords", Words(pipeline.vertex.outputs).length())
      .constant("kVertexWords", pipeline.kept_words.size())
      .macro("READ_INPUTS", vertex_inputs(pipeline))
      .macro("KEEP_OUTPUTS", vertex_outputs(pipeline))
      .file("indices")
      .file("vertices")
      .with_kernel("vertices");
}

Source& add_fragment(Source& source, const Pipeline& pipeline, const Target& target) {
  const Words outputs(pipeline.fragment.outputs);
  const auto word_of = [&](Role role) {
    const Words::Entry* output = outputs.find(role);
    return output != nullptr ? output->word : UINT32_MAX;
  };
  const Words::Entry* depth = outputs.find(Role::Depth);
  const Words::Entry* first = outputs.find(Role::Color, 0);
  const bool has_alpha = first != nullptr && first->variable.type.length == 4;
  return source.constant("kInputWords", Words(pipeline.fragment.inputs).length())
      .constant("kOutputWords", outputs.length())
      .constant("kUsesQuads", pipeline.facts.uses_quads)
      .constant("kShadesSamples", pipeline.shades_samples)
      .constant("kTestsEarly", pipeline.tests_early)
      .constant("kRejectsEarly", pipeline.rejects_early)
      .constant("kDepthWord", word_of(Role::Depth))
      .constant("kDepthPromise", depth != nullptr ? depth->variable.index : 0)
      .constant("kStencilWord", word_of(Role::Stencil))
      .constant("kMaskWord", word_of(Role::SampleMask))
      .constant("kAlphaWord",
                pipeline.alpha_to_coverage && has_alpha ? first->word + 3 : UINT32_MAX)
      .macro("HAS_FUNCTION", pipeline.fragment.name.empty() ? "0" : "1")
      .macro("READ_INPUTS", fragment_inputs(pipeline, target))
      .macro("WRITE_OUTPUTS", fragment_outputs(pipeline, target))
      .macro("IS_CLIPPED", clip_test(pipeline))
      .file("blend")
      .file("fragment");
}

}  // namespace

Driver restarts_driver() { return Source().file("indices").with_kernel("find_restarts"); }

Driver bin_driver() { return Source().file("setup").file("bin").with_kernel("bin"); }

Driver visibility_driver(const Target& target) {
  return source_for(target).file("visibility").with_kernel("visibility");
}

Driver driver_for(Linked kind, const Pipeline& pipeline, const Target& target) {
  if (kind == Linked::Vertices) {
    return vertex_driver(pipeline);
  }
  Source source = source_for(target, pipeline.facts.is_unordered);
  if (kind == Linked::Shade) {
    return add_fragment(source, pipeline, target).file("shade").with_kernel("shade");
  }
  const bool keeps = std::ranges::count(pipeline.fragment.parameters, AddressSpace::Threadgroup,
                                        &Parameter::space) != 0;
  source.constant("kKeptBytes", keeps ? target.kept_bytes : 0).file("kept_memory");
  if (kind == Linked::Tile) {
    return source.file("tile").with_kernel("tile");
  }
  return add_fragment(source, pipeline, target)
      .file("ordered")
      .with_kernel(kind == Linked::Ordered ? "ordered" : "every_pixel");
}

Aspect Aspect::raw() const {
  using enum PixelFormat;
  constexpr std::array kBySize = {R8Uint, R16Uint, R32Uint, RG32Uint, RGBA32Uint};
  return {kBySize.at(std::countr_zero(info_of(format).size)), texel_bytes, offset};
}

Aspect Aspect::color(PixelFormat format) {
  return {format, static_cast<std::uint32_t>(info_of(format).size)};
}

Aspect Aspect::depth(PixelFormat format) {
  return {format == PixelFormat::Depth16Unorm ? PixelFormat::R16Unorm : PixelFormat::R32Float,
          color(format).texel_bytes};
}

Aspect Aspect::stencil(PixelFormat format) {
  const std::uint32_t bytes = color(format).texel_bytes;
  return {PixelFormat::R8Uint, bytes, bytes / 2};
}

Driver attachment_driver(std::string_view kernel, const Aspect& aspect, std::uint32_t samples,
                         bool follows_undrawn) {
  const FormatInfo& format = info_of(aspect.format);
  return Source()
      .line(fmt::format("using Unit = {};", unit_of(format.size)))
      .line(fmt::format("constant constexpr ulong kTraits = {}UL;", traits_of(format)))
      .constant("kWords", words_of(aspect.format))
      .constant("kTexelBytes", aspect.texel_bytes)
      .constant("kOffset", aspect.offset)
      .constant("kSamples", samples)
      .constant("kFollowsUndrawn", follows_undrawn)
      .file("attachment")
      .with_kernel(kernel);
}

}  // namespace anymetal::render
