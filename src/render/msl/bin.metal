// Sets up a cluster of primitives, a lane for each, and marks the tiles that it may touch.

// As `CullMode`.
enum Cull { kCullNone, kCullFront, kCullBack };

inline float4 position_of(thread const Scene& scene, uint word) {
  return as_type<float4>(
      uint4(*reinterpret_cast<const device packed_uint4*>(scene.vertices + word)));
}

// From normalised depth to the viewport's, with the bias and the planes that may cut it.
inline void finish_depth(thread Primitive& result, constant Piece& piece, constant Viewport& view,
                         uint sides, float unit) {
  thread Plane& depth = result.shape.depth;
  const float scale = view.scale[2];
  depth = {depth.at_origin * scale + view.offset[2], depth.along_x * scale, depth.along_y * scale};
  const uint near = scale >= 0 ? kClipsLow : kClipsHigh;
  result.shape.flags |= ((sides & kBeforeNear) != 0 ? near : 0) |
                        ((sides & kBeyondFar) != 0 ? near ^ (kClipsLow | kClipsHigh) : 0);
  if (piece.topology >= kTriangles && (piece.depth_bias != 0 || piece.depth_slope_scale != 0)) {
    const float largest = saturate(result.largest_depth * scale + view.offset[2]);
    const float step =
        unit != 0 ? unit : as_type<float>(as_type<uint>(largest) & 0x7f800000) * 0x1p-23f;
    const float bias = piece.depth_bias * step +
                       piece.depth_slope_scale * fmax(abs(depth.along_x), abs(depth.along_y));
    const float limit = piece.depth_bias_clamp;
    result.shape.depth_bias = limit > 0 ? fmin(bias, limit) : limit < 0 ? fmax(bias, limit) : bias;
  }
}

inline int4 box_of(constant Viewport& view) {
  return int4(view.box[0], view.box[1], view.box[2], view.box[3]);
}

inline int4 samples_of(constant Binning& binning) {
  return int4(binning.samples[0], binning.samples[1], binning.samples[2], binning.samples[3]);
}

// Notes which way a triangle faces, and returns whether it is drawn.
inline bool face(thread Primitive& result, constant Piece& piece, float area) {
  const bool is_back = (area > 0) != (piece.is_front_clockwise != 0);
  result.shape.flags |= is_back ? kIsBack : 0;
  return (abs(area) > 0) & (piece.cull != (is_back ? kCullBack : kCullFront));
}

// Whether `find_pixels` can take a triangle with this box.
inline bool is_small(int4 box, int4 seen, int4 samples) {
  return all(samples.xy == samples.zw) & all(box.zw - box.xy <= 4) & all(box.xy >= seen.xy) &
         all(box.zw <= seen.zw);
}

inline void finish(thread Primitive& result, constant Piece& piece, uint primitive, uint3 corners,
                   int4 seen, bool is_drawn) {
  const int4 box = int4(max(result.box.xy, seen.xy), min(result.box.zw, seen.zw));
  result.box = (is_drawn & all(box.xy < box.zw)) ? box : int4(0);
  result.shape.box[0] = result.box.x | result.box.y << 16;
  result.shape.box[1] = result.box.z | result.box.w << 16;
  result.surface.corners[0] = corners.x;
  result.surface.corners[1] = corners.y;
  result.surface.corners[2] = corners.z;
  result.surface.primitive_id = locate(piece, primitive).y;
  result.surface.flags = result.shape.flags;
}

inline Primitive set_up(thread const Scene& scene, constant Piece& piece, constant Binning& binning,
                        uint slot) {
  // Each side of a wireframe's triangle has a slot of its own.
  const uint primitive = piece.is_wireframe != 0 ? slot / 3 : slot;
  uint3 corners = scene.corners[piece.first_corners + min(primitive, piece.count - 1)];
  bool is_drawn = (primitive < piece.count) & (corners.x != kNothing);
  Primitive result = {};
  if (!is_drawn) {
    return result;
  }
  const float4 clip[3] = {position_of(scene, corners.x), position_of(scene, corners.y),
                          position_of(scene, corners.z)};
  float point_size = 1;
  uint viewport = 0;
  if (piece.has_extras != 0) {
    const device uint* first = scene.vertices + corners.x;
    point_size = as_type<float>(first[kPointSize]);
    viewport = first[kViewport] < piece.viewport_count ? first[kViewport] : 0;
    const uint layer = first[kLayer] < scene.frame->layers ? first[kLayer] : 0;
    result.shape.flags = viewport << kViewportShift | layer << kLayerShift;
  }
  constant Viewport& view = piece.viewports[viewport];
  const int4 seen = box_of(view);
  const bool clamps = piece.clamps_depth != 0;
  const uint3 sides =
      uint3(sides_of(clip[0], clamps), sides_of(clip[1], clamps), sides_of(clip[2], clamps));
  const uint any_side = sides.x | sides.y | sides.z;
  is_drawn = ((sides.x & sides.y & sides.z) | (any_side & kNotFinite)) == 0;

  result.is_clipped = any_side != 0;

  bool is_line = piece.topology != kPoints;
  if (piece.topology >= kTriangles) {
    const Triangle triangle(clip[0], clip[1], clip[2], view);
    is_drawn &= face(result, piece, triangle.area);
    is_line = piece.is_wireframe != 0;
    if (!is_line) {
      const int4 samples = samples_of(binning);
      set_up_triangle(result, triangle, clip, samples);
      if (is_small(result.box, seen, samples)) {
        find_pixels(result, samples.xy);
      }
    }
  }
  if (is_line) {
    const uint side = piece.is_wireframe != 0 ? slot % 3 : 0;
    const auto end = [&](uint k) {
      return End{k == 0 ? clip[0] : k == 1 ? clip[1] : clip[2], float2(k == 1, k == 2)};
    };
    set_up_line(result, end(side), end((side + 1) % 3), view, clamps);
  } else if (piece.topology == kPoints) {
    set_up_point(result, clip[0], point_size, view);
  }
  finish_depth(result, piece, view, is_line ? 0 : any_side, binning.depth_unit);
  finish(result, piece, primitive, corners, seen, is_drawn);
  return result;
}

// Lanes share out the tiles from `first` to `last`.
inline void mark(thread const Scene& scene, uint cluster, uint2 first, uint2 last, uint layer,
                 uint lane) {
  constant Frame& frame = *scene.frame;
  for (uint y = first.y; y <= last.y; ++y) {
    const uint row = (layer * frame.rows + y) * frame.columns;
    for (uint x = first.x + lane; x <= last.x; x += kLanes) {
      device uint* word = scene.masks + ulong(row + x) * frame.mask_words + cluster / 32;
      atomic_fetch_or_explicit(reinterpret_cast<device atomic_uint*>(word), 1U << cluster % 32,
                               memory_order_relaxed);
    }
  }
}

// Marks the tiles for the lanes that are `drawn`.
inline void mark(thread const Scene& scene, constant Binning& binning, uint cluster, uint4 box,
                 uint layer, uint drawn, uint lane) {
  const bool is_drawn = box.z != 0;
  const uint2 shifts = uint2(binning.tile_shifts[0], binning.tile_shifts[1]);
  const uint2 first = box.xy >> shifts;
  const uint2 last = (box.zw - 1) >> shifts;
  const uint2 low = simd_min(is_drawn ? first : uint2(kNothing));
  const uint2 high = simd_max(is_drawn ? last : uint2(0));
  const uint2 span = high - low + 1;
  const uint2 own = last - first + 1;
  // A mark too many costs a tile a look at the cluster's boxes.
  const uint tiles = span.x * span.y;
  if (scene.frame->layers == 1 &&
      (tiles <= 12 || tiles <= simd_sum(is_drawn ? own.x * own.y : 0) / 2)) {
    mark(scene, cluster, low, high, 0, lane);
    return;
  }
  while (drawn != 0) {
    const ushort other = pop(drawn);
    mark(scene, cluster, simd_broadcast(first, other), simd_broadcast(last, other),
         simd_broadcast(layer, other), lane);
  }
}

// Bins the cluster and stores its records, all but the edges. False if nothing of it is drawn.
inline bool keep(thread const Scene& scene, constant Piece& piece, constant Binning& binning,
                 thread const Primitive& primitive, uint cluster, uint lane) {
  const bool is_drawn = primitive.box.z != 0;
  if (scene.frame->counts != 0) {
    const uint slot = (cluster - piece.first_cluster) * kCluster + lane;
    tally(scene, cluster, kPrimitives, slot < piece.count * (piece.is_wireframe != 0 ? 3 : 1));
    tally(scene, cluster, kBinned, is_drawn);
    tally(scene, cluster, kClipped, is_drawn && primitive.is_clipped);
  }
  const uint drawn = lanes_where(is_drawn);
  if (drawn == 0) {
    return false;
  }
  // An atomic operation may wait for the stores before it.
  mark(scene, binning, cluster, uint4(primitive.box), primitive.shape.flags >> kLayerShift, drawn,
       lane);
  scene.shapes[ulong(cluster) * kCluster + lane] = primitive.shape;
  scene.surfaces[ulong(cluster) * kCluster + lane] = primitive.surface;
  return true;
}

// The usual cluster, of filled triangles that no side of the view cuts. False if it is another.
inline bool bin_inner_triangles(thread const Scene& scene, constant Piece& piece,
                                constant Binning& binning, uint cluster, uint lane) {
  if (piece.topology < kTriangles || piece.is_wireframe != 0 || piece.has_extras != 0) {
    return false;
  }
  // The corners are there for a whole cluster, and are kNothing past the last primitive.
  const uint primitive = (cluster - piece.first_cluster) * kCluster + lane;
  const uint3 corners = (scene.corners + piece.first_corners)[primitive];
  if (simd_any(corners.x == kNothing)) {
    return false;
  }
  const float4 clip[3] = {position_of(scene, corners.x), position_of(scene, corners.y),
                          position_of(scene, corners.z)};
  constant Viewport& view = *piece.viewports;
  const InnerTriangle triangle(clip, view);
  if (!simd_all(triangle.is_valid)) {
    return false;
  }
  Primitive result = {};
  const bool is_drawn = face(result, piece, triangle.area);
  const int4 samples = samples_of(binning);
  triangle.set_box(result, samples);
  const bool small = is_small(result.box, box_of(view), samples);
  if (simd_any(is_drawn & !small)) {
    Edges edges;
    triangle.set_edges(edges);
    Columns<Edges>(scene.edges, cluster, lane).write(edges);
  }
  if (simd_any(is_drawn & small)) {
    Primitive shrunk = result;
    triangle.set_edges(shrunk.edges);
    find_pixels(shrunk, samples.xy);
    result.box = small ? shrunk.box : result.box;
    result.shape.pixels = small ? shrunk.shape.pixels : 0;
  }
  triangle.set_planes(result);
  finish_depth(result, piece, view, 0, binning.depth_unit);
  finish(result, piece, primitive, corners, box_of(view), is_drawn);
  keep(scene, piece, binning, result, cluster, lane);
  return true;
}

kernel void bin(Scene scene, constant Binning& binning,
                uint cluster [[threadgroup_position_in_grid]],
                uint lane [[thread_index_in_simdgroup]]) {
  __am_take_duty(kRenderer);
  constant Piece& piece = scene.pieces[scene.owners[cluster]];
  if (bin_inner_triangles(scene, piece, binning, cluster, lane)) {
    return;
  }
  const uint slot = (cluster - piece.first_cluster) * kCluster + lane;
  const Primitive primitive = set_up(scene, piece, binning, slot);
  if (keep(scene, piece, binning, primitive, cluster, lane) &&
      simd_any(primitive.box.z != 0 && primitive.shape.pixels == 0)) {
    Columns<Edges>(scene.edges, cluster, lane).write(primitive.edges);
  }
}
