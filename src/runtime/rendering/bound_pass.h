#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "anymetal/render.h"
#include "render/msl/records.h"
#include "runtime/rendering/framebuffer.h"
#include "runtime/rendering/pipeline.h"
#include "runtime/submission/recording.h"

/// \file
/// A pass whose state and arguments have been checked. The recording that it was bound to holds its
/// bytes, and keeps all that it refers to alive.

namespace anymetal::runtime {

struct BoundFunction {
  /// One for each parameter, and then for each buffer of attributes. A threadgroup parameter has
  /// its offset in place of its length.
  std::vector<backend::Argument> arguments;
  Known known;
};

/// The numbers of a draw. With indices they are in the order of Metal's indirect arguments.
struct DrawRange {
  std::uint32_t count = 0;
  std::uint32_t instances = 1;
  std::uint32_t first = 0;
  std::uint32_t base_vertex = 0;
  std::uint32_t base_instance = 0;
};

struct BoundCommand {
  std::size_t number = 0;                ///< In the pass.
  std::optional<std::uint32_t> encoded;  ///< Among the encoded draws that it is one of.
  std::shared_ptr<RenderPipelineState> pipeline;
  BoundFunction vertex;
  BoundFunction fragment;  ///< Or the tile function.
  Size threads;            ///< Of a tile dispatch.

  render::records::Piece state = {};  ///< Without its range, its places and its pointers.
  std::vector<render::records::Viewport> viewports;
  DrawRange range;
  Buffer indices;
  Buffer indirect;

  // Encoded draws have these, their first in `range`, and any range of their own as `indirect`.
  Buffer records;
  std::optional<Draw> inherited;
};

struct BoundPass {
  /// Throws BindingError or LimitError.
  BoundPass(const RenderPass& pass, const DeviceState& device, Recording& recording);

  /// Binds the command that the function gives, which may throw too, and appends it.
  void add(BoundCommand numbers, Recording& recording, const std::function<Draw()>& draw);

  /// For messages.
  std::string place_of(const BoundCommand& command) const;

  /// Throws BindingError if its range reaches past its indices.
  void check_range(const BoundCommand& draw) const;

  const DeviceState& device;
  Framebuffer framebuffer;
  std::vector<BoundCommand> commands;
  Buffer visibility;
  Buffer counts;  ///< Empty unless the profiler watches.
};

}  // namespace anymetal::runtime
