// Turns a triangle, a line or a point into its Edges, its Shape and its Surface.
//
// No triangle is clipped. Each edge is a line on the screen that depends on its two ends alone,
// also where one is far away or behind the eye, so neighbours share it exactly. The three half
// planes meet in the part that is in front of the eye, and the near and far planes are tested by
// sample.

constant constexpr float kSubpixels = 256;

// Within these, in subpixels, an edge crosses a tile in 30 bits.
constant constexpr float kGuardLow = -16384 * kSubpixels;
constant constexpr float kGuardHigh = 32768 * kSubpixels;

struct Primitive {
  Edges edges;
  Shape shape;
  Surface surface;
  int4 box;  // In pixels; empty if nothing is drawn.
  float largest_depth;
  bool is_clipped;  // Whether a side of the view cuts it.
};

// a b - c d, nearly exact, and exactly the opposite of c d - a b.
inline float difference(float a, float b, float c, float d) {
  const float left = a * b;
  const float right = c * d;
  return (left - right) + (fma(a, b, -left) - fma(c, d, -right));
}

inline float3 line_through(float3 p, float3 q) {
  return float3(difference(p.y, q.z, p.z, q.y), difference(p.z, q.x, p.x, q.z),
                difference(p.x, q.y, p.y, q.x));
}

inline float2 scale_of(constant Viewport& view) { return float2(view.scale[0], view.scale[1]); }
inline float2 offset_of(constant Viewport& view) { return float2(view.offset[0], view.offset[1]); }

inline float2 snap(float4 clip, constant Viewport& view) {
  return rint((clip.xy * (1 / clip.w) * scale_of(view) + offset_of(view)) * kSubpixels);
}

inline float3 to_screen(float4 clip, constant Viewport& view) {
  return float3((clip.xy * scale_of(view) + clip.w * offset_of(view)) * kSubpixels, clip.w);
}

// A bit for each side of the view that the point lies beyond. NaN and infinity have one of their
// own.
constant constexpr uint kBeforeNear = 16;
constant constexpr uint kBeyondFar = 32;
constant constexpr uint kNotFinite = 128;

inline uint sides_of(float4 p, bool clamps_depth) {
  const uint depth = (p.z < 0 ? kBeforeNear : 0) | (p.z > p.w ? kBeyondFar : 0);
  return (p.x < -p.w ? 1 : 0) | (p.x > p.w ? 2 : 0) | (p.y < -p.w ? 4 : 0) | (p.y > p.w ? 8 : 0) |
         (clamps_depth ? 0 : depth) | (p.w <= 0 ? 64 : 0) | (all(isfinite(p)) ? 0 : kNotFinite);
}

// A point exactly on the edge is inside only if it is a top or a left edge.
inline void set_edge(thread Edges& edges, uint edge, int2 normal, long c) {
  c -= normal.x > 0 || (normal.x == 0 && normal.y > 0) ? 0 : 1;
  edges.a[edge] = normal.x;
  edges.b[edge] = normal.y;
  edges.c_low[edge] = uint(c);
  edges.c_high[edge] = int(c >> 32);
}

inline long through(int2 normal, int2 point) {
  return -(long(normal.x) * point.x + long(normal.y) * point.y);
}

// The pixels with a sample at `low <= position <= high`, where samples span these subpixels.
inline int4 pixels_between(int2 low, int2 high, int4 samples = 128) {
  return int4((low - samples.zw + 255) >> 8, ((high - samples.xy) >> 8) + 1);
}

inline void set_origin(thread Primitive& result, float2 subpixels) {
  result.shape.origin[0] = result.surface.origin[0] = subpixels.x / kSubpixels;
  result.shape.origin[1] = result.surface.origin[1] = subpixels.y / kSubpixels;
}

// A corner of a triangle. On the screen it is `point`, in homogeneous subpixels.
struct Corner {
  bool is_snapped;
  int2 snapped;
  float3 point;
  float scale;  // From its clip coordinates to those.
  float z;

  Corner(float4 clip, constant Viewport& view) {
    const float2 at = snap(clip, view);
    is_snapped = (clip.w > 0x1p-100f) & all(at >= kGuardLow) & all(at <= kGuardHigh);
    snapped = int2(is_snapped ? at : float2(0));
    point = float3(at, 1);
    scale = 1 / clip.w;
    z = clip.z / clip.w;
    if (!is_snapped) {
      const float largest = fmax(fmax3(abs(clip.x), abs(clip.y), abs(clip.w)), 0x1p-100f);
      scale = as_type<float>(0x7f000000 - min(as_type<uint>(largest) & 0x7f800000, 0x7e800000U));
      point = to_screen(clip * scale, view);
      z = clip.z * scale;
    }
  }
};

inline void set_edge(thread Edges& edges, uint edge, float3 line, Corner p, Corner q) {
  float far = 0;
  if (!(p.is_snapped & q.is_snapped)) {
    const float size = fmax3(abs(line.x), abs(line.y), fmax(abs(line.z) * 0x1p-38f, 0x1p-100f));
    line *= 0x1p22f / size;
    far = line.z;
  }
  const int2 normal = int2(rint(line.xy));
  long c = through(normal, p.is_snapped ? p.snapped : q.snapped);
  if (!(p.is_snapped | q.is_snapped)) {
    c = long(far);
  }
  set_edge(edges, edge, normal, c);
}

struct Triangle {
  Corner corners[3];
  bool is_snapped;
  float2 origin;
  float3 lines[3];  // Opposite each corner, from the origin.
  float area;       // Positive if it is clockwise.

  Triangle(float4 p, float4 q, float4 r, constant Viewport& view)
      : corners{Corner(p, view), Corner(q, view), Corner(r, view)} {
    is_snapped = corners[0].is_snapped & corners[1].is_snapped & corners[2].is_snapped;
    origin = is_snapped ? corners[0].point.xy : float2(0);
    const float3 shift = float3(origin, 0);
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      lines[k] =
          line_through(corners[(k + 1) % 3].point - shift, corners[(k + 2) % 3].point - shift);
    }
    const float3 parts = lines[0] * (corners[0].point - shift);
    area = parts.x + parts.y + parts.z;
  }

  // Of values that the corners have in their own scale. It is exact if all equal `usual` times w.
  Plane plane(float3 values, float usual = 0) const {
    float3 sum = 0;
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      sum += lines[k] * (values[k] - usual * corners[k].point.z);
    }
    sum *= 1 / area;
    return {usual + sum.z, sum.x * kSubpixels, sum.y * kSubpixels};
  }
};

inline void set_up_triangle(thread Primitive& result, thread const Triangle& triangle,
                            thread const float4* clip, int4 samples) {
  thread const Corner* corners = triangle.corners;
#pragma unroll
  for (uint k = 0; k < 3; ++k) {
    set_edge(result.edges, k, triangle.area > 0 ? triangle.lines[k] : -triangle.lines[k],
             corners[(k + 1) % 3], corners[(k + 2) % 3]);
  }
  const float3 z = float3(corners[0].z, corners[1].z, corners[2].z);
  const float3 scale = float3(corners[0].scale, corners[1].scale, corners[2].scale);
  float usual_z = z.x;
  float usual_scale = scale.x;
  result.largest_depth = fmax3(z.x, z.y, z.z);
  result.box =
      pixels_between(min3(corners[0].snapped, corners[1].snapped, corners[2].snapped),
                     max3(corners[0].snapped, corners[1].snapped, corners[2].snapped), samples);
  if (!triangle.is_snapped) {
    float4 farthest = clip[1].w > clip[0].w ? clip[1] : clip[0];
    farthest = clip[2].w > farthest.w ? clip[2] : farthest;
    usual_z = saturate(farthest.z / farthest.w);
    usual_scale = 0;
    result.largest_depth = 1;
    result.box = int4(0, 0, 65535, 65535);
  }
  set_origin(result, triangle.origin);
  result.shape.depth = triangle.plane(z, usual_z);
  result.surface.reciprocal_w = triangle.plane(scale, usual_scale);
  result.surface.weights[0] = triangle.plane(float3(0, scale.y, 0));
  result.surface.weights[1] = triangle.plane(float3(0, 0, scale.z));
}

// A triangle within the view, whose corners are all snapped. It gets the very edges and planes
// that a `Triangle` would give it, without the terms that are then zero.
struct InnerTriangle {
  float2 points[3];
  int2 snapped[3];
  float3 z;
  float3 scale;
  float area;
  bool is_valid = true;

  InnerTriangle(thread const float4* clip, constant Viewport& view) {
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      const float4 p = clip[k];
      points[k] = snap(p, view);
      snapped[k] = int2(points[k]);
      z[k] = p.z / p.w;
      scale[k] = 1 / p.w;
      is_valid &= all(abs(p.xyz) <= p.w) & (p.z >= 0) & (p.w > 0x1p-100f) & (p.w < 0x1p100f) &
                  all(abs(points[k] - (kGuardLow + kGuardHigh) / 2) < (kGuardHigh - kGuardLow) / 2);
    }
    const float2 p = points[1] - points[0];
    const float2 q = points[2] - points[0];
    area = difference(p.x, q.y, p.y, q.x);
  }

  float2 normal(uint k) const {
    const float2 step = points[(k + 2) % 3] - points[(k + 1) % 3];
    return float2(-step.y, step.x);
  }

  Plane plane(float at_origin, float2 sum) const {
    sum *= 1 / area;
    return {at_origin, sum.x * kSubpixels, sum.y * kSubpixels};
  }

  Plane plane(float3 values) const {
    return plane(values.x, normal(1) * (values.y - values.x) + normal(2) * (values.z - values.x));
  }

  void set_box(thread Primitive& result, int4 samples) const {
    result.box = pixels_between(min3(snapped[0], snapped[1], snapped[2]),
                                max3(snapped[0], snapped[1], snapped[2]), samples);
  }

  void set_edges(thread Edges& edges) const {
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      const int2 step = snapped[(k + 2) % 3] - snapped[(k + 1) % 3];
      const int2 inward = area > 0 ? int2(-step.y, step.x) : int2(step.y, -step.x);
      set_edge(edges, k, inward, through(inward, snapped[(k + 1) % 3]));
    }
  }

  void set_planes(thread Primitive& result) const {
    set_origin(result, points[0]);
    result.largest_depth = fmax3(z.x, z.y, z.z);
    result.shape.depth = plane(z);
    result.surface.reciprocal_w = plane(scale);
    result.surface.weights[0] = plane(0, normal(1) * scale.y);
    result.surface.weights[1] = plane(0, normal(2) * scale.z);
  }
};

// Tests the 4x4 pixels from the first of its box, and shrinks the box to those that it covers. Its
// corners must lie just around them, so that the edges fit 16 bits without their 8 low ones.
inline void find_pixels(thread Primitive& result, int2 sample) {
  const uint2 first = uint2(result.box.xy * 256 + sample);
  thread const Edges& edges = result.edges;
  const uint3 a = uint3(edges.a[0], edges.a[1], edges.a[2]);
  const uint3 b = uint3(edges.b[0], edges.b[1], edges.b[2]);
  const uint3 c = uint3(edges.c_low[0], edges.c_low[1], edges.c_low[2]);
  ushort3 row = ushort3((c + a * first.x + b * first.y) >> 8);
  ushort outside = 0;
#pragma nounroll
  for (uint y = 0; y < 4; ++y, row += ushort3(b)) {
    ushort3 values = row;
#pragma unroll
    for (uint x = 0; x < 4; ++x, values += ushort3(a)) {
      outside = outside >> 1 | ((values.x | values.y | values.z) & 0x8000);
    }
  }
  const uint pixels = ~outside & 0xffff;
  const uint columns = (pixels | pixels >> 4 | pixels >> 8 | pixels >> 12) & 15;
  const int2 low = int2(ctz(columns), ctz(pixels) / 4);
  const int2 high = int2(32 - clz(columns), (35 - clz(pixels)) / 4);
  result.box = pixels != 0 ? result.box.xyxy + int4(low, high) : int4(0);
  result.shape.pixels = pixels >> ((low.x + 4 * low.y) & 15);
}

// The end of a line, with the weights of the second and third corner in it.
struct End {
  float4 clip;
  float2 weights;
};

// Cuts the line where it leaves the guard band or the range of depths. False if nothing is left.
inline bool clip_line(thread End& p, thread End& q, constant Viewport& view, bool clamps_depth) {
  float enter = 0;
  float leave = 1;
  const auto keep = [&](float at_p, float at_q) {
    const float crossing = at_p / (at_p - at_q);
    enter = at_p < 0 ? fmax(enter, at_q < 0 ? 2 : crossing) : enter;
    leave = at_q < 0 ? fmin(leave, crossing) : leave;
  };
  const float3 a = to_screen(p.clip, view);
  const float3 b = to_screen(q.clip, view);
  for (uint axis = 0; axis < 2; ++axis) {
    keep(a[axis] - kGuardLow * a.z, b[axis] - kGuardLow * b.z);
    keep(kGuardHigh * a.z - a[axis], kGuardHigh * b.z - b[axis]);
  }
  if (!clamps_depth) {
    keep(p.clip.z, q.clip.z);
    keep(p.clip.w - p.clip.z, q.clip.w - q.clip.z);
  }
  const End step = {q.clip - p.clip, q.weights - p.weights};
  if (leave < 1) {
    q = {p.clip + leave * step.clip, p.weights + leave * step.weights};
  }
  if (enter > 0) {
    p = {p.clip + enter * step.clip, p.weights + enter * step.weights};
  }
  return enter < leave && p.clip.w > 0 && q.clip.w > 0;
}

// One pixel for each step along its longer axis, from its first end up to before its last.
inline void set_up_line(thread Primitive& result, End p, End q, constant Viewport& view,
                        bool clamps_depth) {
  const bool is_seen = clip_line(p, q, view, clamps_depth);
  const int2 from = int2(fmin(fmax(snap(p.clip, view), kGuardLow), kGuardHigh));
  const int2 to = int2(fmin(fmax(snap(q.clip, view), kGuardLow), kGuardHigh));
  const int2 step = to - from;
  const bool is_flat = abs(step.x) >= abs(step.y);
  const int2 half_width = is_flat ? int2(0, 128) : int2(128, 0);
  const int2 normal = int2(-step.y, step.x) * ((is_flat ? step.x > 0 : step.y < 0) ? 1 : -1);
  set_edge(result.edges, 0, normal, through(normal, from - half_width));
  set_edge(result.edges, 1, -normal, through(-normal, from + half_width));
  const int2 last = to - clamp(step, -1, 1);
  const int4 box =
      pixels_between(min(from, last) - 2 * half_width, max(from, last) + 2 * half_width);
  result.box = is_seen && any(step != 0) ? box : int4(0);

  const float2 squares = float2(step) * float2(step);
  const float2 slope = float2(step) * (kSubpixels / (squares.x + squares.y));
  const auto plane = [&](float at_p, float at_q) {
    return Plane{at_p, (at_q - at_p) * slope.x, (at_q - at_p) * slope.y};
  };
  set_origin(result, float2(from));
  result.shape.depth = plane(p.clip.z / p.clip.w, q.clip.z / q.clip.w);
  result.largest_depth = fmax(p.clip.z / p.clip.w, q.clip.z / q.clip.w);
  result.surface.reciprocal_w = plane(1 / p.clip.w, 1 / q.clip.w);
  result.surface.weights[0] = plane(p.weights.x / p.clip.w, q.weights.x / q.clip.w);
  result.surface.weights[1] = plane(p.weights.y / p.clip.w, q.weights.y / q.clip.w);
}

// Its corners are one vertex, so the weights are free to be `point_coord`.
inline void set_up_point(thread Primitive& result, float4 clip, float size,
                         constant Viewport& view) {
  size = fmin(fmax(size, 0.0f), 511.0f);
  const int2 centre = int2(fmin(fmax(snap(clip, view), kGuardLow), kGuardHigh));
  const int radius = int(rint(size * (kSubpixels / 2)));
  result.box = pixels_between(centre - radius, centre + radius - 1);
  const float scale = 1 / clip.w;
  set_origin(result, float2(centre));
  result.largest_depth = clip.z / clip.w;
  result.shape.depth = {result.largest_depth, 0, 0};
  result.surface.reciprocal_w = {scale, 0, 0};
  result.surface.weights[0] = {scale / 2, scale / size, 0};
  result.surface.weights[1] = {scale / 2, 0, scale / size};
}
