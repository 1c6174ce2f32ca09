#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "anymetal/pixel_format.h"
#include "anymetal/texture.h"

/// \file
/// The fixed functions of a render pass. Every enumeration has Metal's values.

namespace anymetal {

/// An attribute in memory is a texel: one of `bits`, from the lowest bit on, for each component.
struct VertexFormat {
  FormatInfo::Numbers numbers = FormatInfo::Numbers::Float;
  std::array<std::uint8_t, 4> bits = {32, 32, 32, 32};
  bool is_bgra = false;
};

/// By Swift's name, such as "float3" or "uchar4Normalized", or by the value of `MTLVertexFormat`.
ANYMETAL_API std::optional<VertexFormat> vertex_format_named(std::string_view name);
ANYMETAL_API std::optional<VertexFormat> vertex_format_numbered(std::uint64_t value);

struct VertexAttribute {
  std::uint32_t index = 0;  ///< `[[attribute(n)]]`.
  VertexFormat format;
  std::uint32_t offset = 0;
  std::uint32_t buffer = 0;
};

enum class StepFunction { Constant, PerVertex, PerInstance };

struct VertexLayout {
  std::uint32_t buffer = 0;
  std::uint32_t stride = 0;
  StepFunction step = StepFunction::PerVertex;
  std::uint32_t step_rate = 1;
};

enum class BlendFactor {
  Zero,
  One,
  SourceColor,
  OneMinusSourceColor,
  SourceAlpha,
  OneMinusSourceAlpha,
  DestinationColor,
  OneMinusDestinationColor,
  DestinationAlpha,
  OneMinusDestinationAlpha,
  SourceAlphaSaturated,
  BlendColor,
  OneMinusBlendColor,
  BlendAlpha,
  OneMinusBlendAlpha,
  Source1Color,
  OneMinusSource1Color,
  Source1Alpha,
  OneMinusSource1Alpha,
};

enum class BlendOperation { Add, Subtract, ReverseSubtract, Min, Max };

struct Blend {
  BlendFactor source = BlendFactor::One;
  BlendFactor destination = BlendFactor::Zero;
  BlendOperation operation = BlendOperation::Add;
};

struct ColorTarget {
  PixelFormat format = PixelFormat::Invalid;
  bool blends = false;
  Blend rgb;
  Blend alpha;
  std::array<bool, 4> writes = {true, true, true, true};
};

enum class Primitive { Point, Line, LineStrip, Triangle, TriangleStrip };
enum class IndexType { UInt16, UInt32 };
enum class CullMode { None, Front, Back };
enum class Winding { Clockwise, CounterClockwise };
enum class Visibility { Disabled, Boolean, Counting };

struct Viewport {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
  double near = 0;
  double far = 1;
};

struct Scissor {
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
};

struct RasterState {
  std::vector<Viewport> viewports;  ///< None for the whole target.
  std::vector<Scissor> scissors;    ///< The same.
  CullMode cull = CullMode::None;
  Winding front = Winding::Clockwise;
  bool is_wireframe = false;
  bool clamps_depth = false;  ///< In place of clipping.
  float depth_bias = 0;
  float depth_slope_scale = 0;
  float depth_bias_clamp = 0;
};

enum class StencilOperation {
  Keep,
  Zero,
  Replace,
  IncrementClamp,
  DecrementClamp,
  Invert,
  IncrementWrap,
  DecrementWrap,
};

struct Stencil {
  Compare compare = Compare::Always;
  StencilOperation on_stencil_failure = StencilOperation::Keep;
  StencilOperation on_depth_failure = StencilOperation::Keep;
  StencilOperation on_pass = StencilOperation::Keep;
  std::uint8_t read_mask = 255;
  std::uint8_t write_mask = 255;
  std::uint8_t reference = 0;
};

struct DepthStencil {
  Compare compare = Compare::Always;
  bool writes_depth = false;
  Stencil front;
  Stencil back;
};

enum class LoadAction { DontCare, Load, Clear };
enum class StoreAction { DontCare, Store, Resolve, StoreAndResolve };

/// For depth and stencil. `DepthResolved` takes the stencil of the sample that gave the depth.
enum class ResolveFilter { Sample0, Min, Max, DepthResolved };

}  // namespace anymetal
