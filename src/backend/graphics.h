#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "anymetal/render.h"
#include "backend/backend.h"

/// \file
/// For a device that has textures and a rasteriser of its own, and takes them whole. For any other,
/// the runtime keeps texels in buffers and lowers a pass to dispatches. All that arrives here has
/// passed the same checks as there.

namespace anymetal::backend {

/// It is memory whose address is its id, so that commands keep it alive as they keep a buffer. No
/// View of it is ever bound or copied.
class NativeTexture : public Memory {
 public:
  std::byte* contents() const final { return nullptr; }

  /// `shape` is the view's, with its swizzles composed. The view does not need this one alive.
  virtual std::unique_ptr<NativeTexture> view(const TextureDescriptor& shape,
                                              std::uint32_t first_level,
                                              std::uint32_t first_slice) const = 0;

  virtual void set_label(const std::string& label) = 0;
};

class NativeRenderPipeline {
 public:
  virtual ~NativeRenderPipeline() = default;
};

/// Where a box of texels begins.
struct Corner {
  const NativeTexture* texture = nullptr;
  std::uint32_t level = 0;
  std::uint32_t slice = 0;
  Size origin;
};

/// The textures that own the two boxes have the same format, unless they have several samples.
struct TextureCopy {
  Corner from;
  Corner to;
  Size size;
};

/// Between a texture and a buffer. Depth and stencil never go together.
struct TexelTransfer {
  Corner corner;
  Size size;
  View memory;
  TexelRows rows;  ///< With both distances set, and an aspect only if the texture has two.
  bool to_texture = false;
};

struct MipmapGeneration {
  const NativeTexture* texture = nullptr;
};

/// With Metal's values.
enum class Topology { Any, Points, Lines, Triangles };

/// The fixed functions are those of `descriptor`, whose kernels are not for a back end.
struct RenderPrograms {
  const RenderPipelineDescriptor& descriptor;
  const Program* vertex = nullptr;  ///< Null for a tile pipeline.
  const Program* pixel = nullptr;   ///< The fragment or tile function, if there is one.
  Topology topology = Topology::Any;
};

/// A draw or a tile dispatch.
struct PassCommand {
  struct VertexBuffer {
    std::uint32_t index = 0;
    Argument argument;
  };
  struct TileMemory {
    std::uint32_t index = 0;
    ThreadgroupMemory range;
  };

  const NativeRenderPipeline* pipeline = nullptr;
  /// As for a dispatch, but threadgroup parameters are described by `tile_memory`.
  std::vector<Argument> vertex;
  std::vector<Argument> pixel;
  std::vector<VertexBuffer> attributes;
  std::vector<TileMemory> tile_memory;
  std::optional<Size> tile_threads;

  /// Its numbers and its state, with a scissor for each of at least one viewport, and no test of an
  /// aspect that the pass lacks. It has no pipeline, buffers or arguments.
  Draw draw;
  View indices;
  View indirect;
};

struct PassAttachment {
  const NativeTexture* texture = nullptr;  ///< Null if there is none.
  const NativeTexture* resolve = nullptr;
  Attachment actions;  ///< Without its textures.
};

struct Pass {
  std::vector<PassAttachment> colors;
  PassAttachment depth;
  PassAttachment stencil;
  /// Without attachments, buffer and commands. Its size and its samples are set, and so is the size
  /// of its tiles if a function can tell.
  RenderPass settings;
  View visibility;
  std::vector<PassCommand> commands;
  std::vector<std::shared_ptr<const void>> pipelines;  ///< What keeps theirs alive.
};

struct GraphicsWork {
  std::variant<TextureCopy, TexelTransfer, MipmapGeneration, Pass> what;
};

/// What such a device implements besides `Device`. Its streams then take a `GraphicsCommand`, and
/// the ids in arguments are its own. Any thread may call it.
class Graphics {
 public:
  virtual ~Graphics() = default;

  /// Null unless the device has it.
  static Graphics* of(Device& device) { return dynamic_cast<Graphics*>(&device); }

  /// With unspecified texels, which only commands reach. Throws LimitError if there is no room.
  virtual std::unique_ptr<NativeTexture> texture(const TextureDescriptor& descriptor) = 0;

  /// Over rows in a buffer. Throws BindingError if the device wants them aligned further.
  virtual std::unique_ptr<NativeTexture> texture(const TextureDescriptor& descriptor,
                                                 const View& texels, std::size_t row) = 0;

  /// It stays valid for as long as the device.
  virtual std::uint64_t sampler_id(const Sampler& sampler) = 0;

  /// Throws CompileError.
  virtual std::unique_ptr<NativeRenderPipeline> render_pipeline(const RenderPrograms& programs) = 0;
};

}  // namespace anymetal::backend
