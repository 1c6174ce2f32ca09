// What the planner of a pass and its kernels tell each other. This file is both MSL and C++.

#ifndef __METAL_VERSION__
#pragma once
#endif

#ifdef __METAL_VERSION__
#define RENDER_POINTER(Type) constant Type*
#define RENDER_CONSTANT constant constexpr
#else
#define RENDER_POINTER(Type) unsigned long
#define RENDER_CONSTANT inline constexpr
#endif

namespace anymetal::render::records {

/// Primitives in a row from one draw, which are binned together.
RENDER_CONSTANT unsigned kCluster = 32;

/// Primitives among which a vertex is shaded only once.
RENDER_CONSTANT unsigned kVertexGroup = 256;

/// Indices for which `find_restarts` keeps the last restart.
RENDER_CONSTANT unsigned kRestartChunk = 4096;

/// Words of a shaded vertex. The last three are there only if the piece `has_extras`.
enum VertexWord { kPosition = 0, kPointSize = 4, kLayer = 5, kViewport = 6, kExtrasEnd = 7 };

/// As `Primitive`.
enum Topology { kPoints, kLines, kLineStrip, kTriangles, kTriangleStrip };

struct Frame {
  unsigned width;
  unsigned height;
  unsigned layers;
  unsigned columns;  // Of tiles.
  unsigned rows;
  unsigned mask_words;  // For each tile, with a bit for each cluster of the batch.
  unsigned counts;      // Whether the profiler wants the counts below.
  unsigned undefined;   // A bit for each attachment that was neither loaded nor cleared.
};

/// After those of the colours.
enum AttachmentBit { kDepthBit = 1 << 8, kStencilBit = 1 << 9, kImageblockBit = 1 << 10 };

/// A sample has a set of the attachments that were written, and this far above it of those that
/// were read before that.
RENDER_CONSTANT unsigned kNeededShift = 16;

/// Threadgroups spread their counts over slots, each in a cache line of its own. After these, the
/// first slot says for each colour whether the pass needs what it loads.
enum Count {
  kVertices,
  kVertexOutputs,
  kPrimitives,
  kBinned,
  kClipped,
  kCovered,
  kShaded,
  kHelpers,
  kCountKinds
};
RENDER_CONSTANT unsigned kCountSlots = 64;
RENDER_CONSTANT unsigned kSlotWords = 16;

/// The clusters, or the vertex groups, that one dispatch works through.
struct Range {
  unsigned first;
  unsigned end;
  unsigned shader;  // Which pieces a `shade` dispatch is for.
};

struct Binning {
  int samples[4];           // The subpixels that the samples of a pixel span.
  unsigned tile_shifts[2];  // The logarithms of a tile's sides.
  float depth_unit;         // Of a normalised depth format; 0 for floats.
};

struct Viewport {
  float scale[3];
  float offset[3];
  float depths[2];  // The least and the greatest.
  float bounds[2];  // The same, within 0 and 1.
  int box[4];       // Pixels within the viewport, the scissor and the target: x0, y0, x1, y1.
};

struct StencilFace {
  unsigned compare;
  unsigned operations[3];  // If stencil fails, if depth fails, if both pass.
  unsigned read_mask;
  unsigned write_mask;
  unsigned reference;
};

/// The part of a draw that lies in one batch.
struct Piece {
  // A word for each parameter. Then, for each buffer of attributes, its address and its length.
  RENDER_POINTER(unsigned long) vertex_bindings;
  RENDER_POINTER(unsigned long) fragment_bindings;
  RENDER_POINTER(Viewport) viewports;
  RENDER_POINTER(unsigned char) indices;
  RENDER_POINTER(unsigned) restarts;

  unsigned command;  // Its number in the pass.
  unsigned topology;
  unsigned index_size;  // 0 without indices.
  unsigned base_vertex;
  unsigned base_instance;
  unsigned instance_length;  // In primitives.
  unsigned first_instance;
  unsigned first_primitive;  // Within that instance.
  unsigned count;

  // Its places in the batch.
  unsigned first_group;
  unsigned first_corners;
  unsigned first_word;
  unsigned first_cluster;
  unsigned end_cluster;
  unsigned vertex_words;
  unsigned has_extras;
  unsigned shader;  // kNoShader if it leaves the colours alone.

  unsigned viewport_count;
  unsigned is_wireframe;
  unsigned is_front_clockwise;
  unsigned cull;
  unsigned clamps_depth;
  float depth_bias;
  float depth_slope_scale;
  float depth_bias_clamp;

  unsigned depth_compare;
  unsigned writes_depth;
  unsigned uses_stencil;
  StencilFace faces[2];  // Front and back.
  unsigned visibility;
  unsigned counter;  // The word of the visibility buffer.
  float blend_color[4];
};

RENDER_CONSTANT unsigned kNoShader = ~0U;

/// A value over the screen, from a primitive's origin.
struct Plane {
  float at_origin;
  float along_x;
  float along_y;
};

/// The bits of a primitive's `flags`. Its viewport and its layer follow.
enum Flag { kIsBack = 1, kClipsLow = 2, kClipsHigh = 4, kViewportShift = 4, kLayerShift = 8 };

/// Within its box, a primitive covers the points at which a x + b y + c is not negative for all
/// three of these, in 256ths of a pixel.
struct Edges {
  int a[3];
  int b[3];
  unsigned c_low[3];
  int c_high[3];
};

/// Where a primitive lies.
struct Shape {
  unsigned box[2];  // x | y << 16 of its first pixel, and of the one past its last.
  // Of a small one, in place of its edges: a bit for each of 4x4 pixels from the first, row by row.
  unsigned pixels;
  unsigned flags;
  float origin[2];
  Plane depth;
  float depth_bias;
};

/// What a fragment needs of its primitive.
struct Surface {
  float origin[2];
  Plane reciprocal_w;
  Plane weights[2];     // Of the second and third corner, over w.
  unsigned corners[3];  // The first words of their vertices.
  unsigned primitive_id;
  unsigned flags;
};

/// An attachment, or the texture that it resolves to.
struct Image {
  unsigned long image;  // Bytes from one sample, or from the last of a layer, to the next.
  unsigned long row;
  unsigned tile_width;
  unsigned tile_height;
  unsigned tile_words;
  unsigned first_plane;
  unsigned depth_plane;  // For a stencil that follows the resolved depth.
  unsigned filter;       // As `ResolveFilter`.
  unsigned written_plane;
  unsigned bit;  // Of the attachment, in that plane.
  unsigned follows_depth;
  unsigned clear[4];
};

}  // namespace anymetal::render::records

#undef RENDER_POINTER
#undef RENDER_CONSTANT
