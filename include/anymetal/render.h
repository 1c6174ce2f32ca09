#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/export.h"
#include "anymetal/handle.h"
#include "anymetal/kernel.h"
#include "anymetal/render_state.h"
#include "anymetal/texture.h"

namespace anymetal {

struct RenderPipelineDescriptor {
  Kernel vertex;
  Kernel fragment;  ///< May be empty.
  /// A kernel or a fragment function, in place of those two, for a TileDispatch.
  Kernel tile;
  std::vector<VertexAttribute> attributes;
  std::vector<VertexLayout> layouts;
  std::vector<ColorTarget> colors;  ///< By index; a gap has no format.
  PixelFormat depth = PixelFormat::Invalid;
  PixelFormat stencil = PixelFormat::Invalid;
  std::uint32_t samples = 1;
  bool alpha_to_coverage = false;
  bool alpha_to_one = false;
  bool rasterizes = true;
  std::string label;
};

/// Stage functions that were checked against each other. Machine code is built at first use.
class ANYMETAL_API RenderPipeline : public runtime::Handle<runtime::RenderPipelineState> {
 public:
  const RenderPipelineDescriptor& descriptor() const;

  /// What stands for it in an argument buffer, for as long as it lives.
  std::uint64_t id() const;

  /// Bytes that its functions need for each sample of the imageblock.
  std::size_t imageblock_sample_length() const;
};

/// Arguments go by name or index, as to a kernel. The buffers that attributes are read from go
/// among the vertex function's, by index.
struct Draw {
  RenderPipeline pipeline;
  Primitive primitive = Primitive::Triangle;
  std::uint32_t first = 0;  ///< The first vertex, or the first index.
  std::uint32_t count = 0;
  std::uint32_t instances = 1;
  std::uint32_t base_instance = 0;
  Buffer indices;
  IndexType index_type = IndexType::UInt32;
  std::int32_t base_vertex = 0;
  /// Metal's four words, or five with indices, in place of those numbers. They are read when the
  /// pass starts.
  Buffer indirect;
  std::vector<Argument> vertex;
  std::vector<Argument> fragment;
  RasterState raster;
  DepthStencil depth_stencil;
  std::array<float, 4> blend_color = {};
  Visibility visibility = Visibility::Disabled;
  std::size_t visibility_offset = 0;
};

/// One threadgroup for each tile, between the draws before it and those after it.
struct TileDispatch {
  RenderPipeline pipeline;
  Size threads;
  std::vector<Argument> arguments;
};

/// What a kernel's `command_buffer` is set to, with room for so many draws. All are empty.
ANYMETAL_API Buffer encoded_draw_buffer(const Device& device, std::uint32_t count);

ANYMETAL_API std::size_t encoded_draw_count(const Buffer& commands);

/// The bytes of some of its draws. Filling them with zeros resets those, and they may be copied.
ANYMETAL_API Buffer encoded_draws_in(const Buffer& commands, std::uint32_t first,
                                     std::uint32_t count);

/// Draws that kernels have encoded. They are read when the pass starts, and the command buffer must
/// by then use each buffer that they name.
struct EncodedDraws {
  Buffer commands;
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  Buffer range;  ///< If set, two words in place of those numbers.
  /// Their state, and the pipeline and the arguments that they do not set themselves.
  Draw inherited;
};

struct Attachment {
  Texture texture;  ///< Empty if there is none.
  std::uint32_t level = 0;
  std::uint32_t slice = 0;  ///< Or the plane of a 3D texture.
  LoadAction load = LoadAction::Clear;
  StoreAction store = StoreAction::Store;
  std::array<double, 4> clear = {};  ///< Depth and stencil take the first.
  Texture resolve;
  std::uint32_t resolve_level = 0;
  std::uint32_t resolve_slice = 0;
  ResolveFilter resolve_filter = ResolveFilter::Sample0;  ///< Colours are always averaged.
};

using RenderCommand = std::variant<Draw, TileDispatch, EncodedDraws>;

struct RenderPass {
  std::vector<Attachment> colors;
  Attachment depth = {.clear = {1}};
  Attachment stencil;
  std::uint32_t width = 0;  ///< 0 for that of the smallest attachment.
  std::uint32_t height = 0;
  std::uint32_t layers = 0;   ///< From 1 on, `[[render_target_array_index]]` chooses a slice.
  std::uint32_t samples = 0;  ///< For a pass with no attachment.
  std::vector<std::array<float, 2>> sample_positions;  ///< None for the standard ones.
  std::uint32_t tile_width = 0;                        ///< 0 for the largest that fits.
  std::uint32_t tile_height = 0;
  std::size_t imageblock_sample_length = 0;
  std::size_t threadgroup_memory = 0;  ///< That each tile keeps throughout the pass.
  Buffer visibility;
  std::vector<RenderCommand> commands;
  std::string label;
};

/// The size of the pass's tiles. Throws as `CommandBuffer::render` would for its attachments.
ANYMETAL_API Size tile_size_of(const RenderPass& pass);

}  // namespace anymetal
