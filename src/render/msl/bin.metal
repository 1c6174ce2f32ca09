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
  const int4 seen = int4(view.box[0], view.box[1], view.box[2], view.box[3]);
  const bool clamps = piece.clamps_depth != 0;
  const uint3 sides =
      uint3(sides_of(clip[0], clamps), sides_of(clip[1], clamps), sides_of(clip[2], clamps));
  const uint any_side = sides.x | sides.y | sides.z;
  is_drawn = ((sides.x & sides.y & sides.z) | (any_side & kNotFinite)) == 0;

  result.is_clipped = any_side != 0;

  bool is_line = piece.topology != kPoints;
  if (piece.topology >= kTriangles) {
    const Triangle triangle(clip[0], clip[1], clip[2], view);
    const bool is_back = (triangle.area > 0) != (piece.is_front_clockwise != 0);
    is_drawn &= (abs(triangle.area) > 0) & (piece.cull != (is_back ? kCullBack : kCullFront));
    result.shape.flags |= is_back ? kIsBack : 0;
    is_line = piece.is_wireframe != 0;
    if (!is_line) {
      constant int* span = binning.samples;
      set_up_triangle(result, triangle, clip, int4(span[0], span[1], span[2], span[3]));
      const int4 box = result.box;
      const bool has_one_sample = span[0] == span[2] && span[1] == span[3];
      if (has_one_sample & all(box.zw - box.xy <= 4) & all(box.xy >= seen.xy) &
          all(box.zw <= seen.zw)) {
        find_pixels(result, int2(span[0], span[1]));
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

  const int4 box = int4(max(result.box.xy, seen.xy), min(result.box.zw, seen.zw));
  result.box = (is_drawn & all(box.xy < box.zw)) ? box : int4(0);
  result.shape.box[0] = result.box.x | result.box.y << 16;
  result.shape.box[1] = result.box.z | result.box.w << 16;
  result.surface.corners[0] = corners.x;
  result.surface.corners[1] = corners.y;
  result.surface.corners[2] = corners.z;
  result.surface.primitive_id = locate(piece, primitive).y;
  result.surface.flags = result.shape.flags;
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

kernel void bin(Scene scene, constant Binning& binning,
                uint cluster [[threadgroup_position_in_grid]],
                uint lane [[thread_index_in_simdgroup]]) {
  __am_take_duty(kRenderer);
  constant Piece& piece = scene.pieces[scene.owners[cluster]];
  const uint slot = (cluster - piece.first_cluster) * kCluster + lane;
  const Primitive primitive = set_up(scene, piece, binning, slot);
  const uint4 box = uint4(primitive.box);
  const bool is_drawn = box.z != 0;
  if (scene.frame->counts != 0) {
    tally(scene, cluster, kPrimitives, slot < piece.count * (piece.is_wireframe != 0 ? 3 : 1));
    tally(scene, cluster, kBinned, is_drawn);
    tally(scene, cluster, kClipped, is_drawn && primitive.is_clipped);
  }
  uint drawn = lanes_where(is_drawn);
  if (drawn == 0) {
    return;
  }
  scene.shapes[ulong(cluster) * kCluster + lane] = primitive.shape;
  scene.surfaces[ulong(cluster) * kCluster + lane] = primitive.surface;
  if (simd_any(is_drawn && primitive.shape.pixels == 0)) {
    Columns<Edges>(scene.edges, cluster, lane).write(primitive.edges);
  }

  const uint2 shifts = uint2(binning.tile_shifts[0], binning.tile_shifts[1]);
  const uint2 first = box.xy >> shifts;
  const uint2 last = (box.zw - 1) >> shifts;
  const uint layer = primitive.shape.flags >> kLayerShift;
  const uint2 low = simd_min(is_drawn ? first : uint2(kNothing));
  const uint2 high = simd_max(is_drawn ? last : uint2(0));
  const uint2 span = high - low + 1;
  const uint2 own = last - first + 1;
  // A mark too many costs a tile a look at the cluster's boxes.
  const uint apart = simd_sum(is_drawn ? own.x * own.y : 0);
  if (scene.frame->layers == 1 && span.x * span.y <= max(apart / 2, 12U)) {
    mark(scene, cluster, low, high, 0, lane);
    return;
  }
  while (drawn != 0) {
    const ushort other = pop(drawn);
    mark(scene, cluster, simd_broadcast(first, other), simd_broadcast(last, other),
         simd_broadcast(layer, other), lane);
  }
}
