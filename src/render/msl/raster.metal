// Walks the primitives of a tile in the order of their submission, and tests their samples.
// The target gives kLayout and the other constants of a tile.
//
// A SIMD group owns a strip of the tile for a whole dispatch, and a lane the same pixel in each
// block of 8x4. So nothing here needs a lock, and the fragments of a pixel run in order.

constant constexpr uint kTilePixels = kTileWidth * kTileHeight;
constant constexpr uint kBlocksAcross = kTileWidth / 8;
constant constexpr uint kAllSamples = (1U << kSamples) - 1;

// As `Visibility`.
enum Counting { kNoCount, kAnyPassed, kCountPassed };

struct Strip {
  device uint* tile;
  uint index;  // Of the tile.
  uint layer;
  int2 origin;  // Of the tile, in the target.
  int4 box;     // In the target.
  uint number;
  uint lane;
  uint undefined;

  Strip(thread const Scene& scene, uint3 position, uint number, uint lane)
      : layer(position.z), number(number), lane(lane) {
    index = (position.z * scene.frame->rows + position.y) * scene.frame->columns + position.x;
    tile = scene.tiles + ulong(index) * kTileWords;
    origin = int2(position.xy * uint2(kTileWidth, kTileHeight));
    const int2 size = int2(kTileWidth, kTileHeight / kStrips);
    const int2 first = origin + int2(0, kStrips > 1 ? number * size.y : 0);
    box = int4(first, first + size);
    undefined = scene.frame->undefined;
  }

  void count(thread const Scene& scene, Count kind, bool holds) const {
    if (kCounts) {
      tally(scene, index, kind, holds);
    }
  }
};

// A lane's pixel in one block.
struct Pixel {
  uint block;
  uint in_tile;
  int2 at;            // In the target.
  device uint* word;  // Its word in the first plane.
  uint undefined;

  // The same one for all lanes.
  Pixel(thread const Strip& strip, uint2 place)
      : block(place.y / 4 * kBlocksAcross + place.x / 8),
        in_tile(block * kLanes + lane_at(place)),
        at(strip.origin + int2(place)),
        word(strip.tile + in_tile),
        undefined(strip.undefined) {}

  Pixel(thread const Strip& strip, uint block)
      : block(block), in_tile(block * kLanes + strip.lane) {
    const uint2 corner = uint2(block % kBlocksAcross * 8, block / kBlocksAcross * 4);
    at = strip.origin + int2(corner) + place_of(strip.lane);
    word = strip.tile + in_tile;
    undefined = strip.undefined;
  }

  device uint& plane(uint plane) const { return word[plane * kTilePixels]; }

  // On `sanitize`, a sample that was neither loaded, cleared nor written is replaced by a variable
  // that was never set. That is then followed like any other, and reported if it has an effect.
  bool lacks(uint attachment, uint sample) const {
    return kChecks && (undefined & attachment & ~plane(kWrittenPlane + sample)) != 0;
  }

  void wrote(uint attachment, uint sample, bool did) const {
    if ((kChecks || kCounts) && did) {
      plane(kWrittenPlane + sample) |= attachment;
    }
  }

  void needs(uint attachment, uint sample) const {
    if (kCounts) {
      device uint& written = plane(kWrittenPlane + sample);
      written |= (attachment & ~written) << kNeededShift;
    }
  }
};

inline float2 sample_position(uint sample) {
  return float2(kLayout.positions[sample][0], kLayout.positions[sample][1]);
}

// A bit for each block of the strip that the shape's box meets.
inline uint blocks_of(thread const Shape& shape, thread const Strip& strip) {
  const int4 whole = box_of(shape);
  const int4 box =
      int4(max(whole.xy, strip.box.xy), min(whole.zw, strip.box.zw)) - strip.origin.xyxy;
  const uint4 blocks = uint4(box + int4(0, 0, 7, 3)) >> uint4(3, 2, 3, 2);
  const uint in_row = (1U << blocks.z % 32) - (1U << blocks.x % 32);
  const uint rows = ~0U << blocks.y * kBlocksAcross % 32 & ~0U >> -(blocks.w * kBlocksAcross) % 32;
  const bool meets = all(box.xy < box.zw) & (shape.flags >> kLayerShift == strip.layer);
  return meets ? in_row * (~0U / ((1U << kBlocksAcross) - 1)) & rows : 0;
}

// Calls `visit(piece, id, shape, blocks)` for each primitive of the range whose box meets the
// strip.
template <typename Visit>
void for_each_primitive(thread const Scene& scene, thread const Strip& strip, Visit visit) {
  const device uint* mask = scene.masks + ulong(strip.index) * scene.frame->mask_words;
  const uint first = scene.range->first;
  const uint end = scene.range->end;
  for (uint chunk = first / 32; chunk * 32 < end; chunk += kLanes) {
    // The masks have room for lanes past their end.
    const bool is_marked = ((mask + chunk)[strip.lane] != 0) & ((chunk + strip.lane) * 32 < end);
    for (uint words = lanes_where(is_marked); words != 0;) {
      const uint word = chunk + pop(words);
      for (uint clusters = mask[word]; clusters != 0;) {
        const uint cluster = word * 32 + pop(clusters);
        if (cluster < first || cluster >= end) {
          continue;
        }
        constant Piece& piece = scene.pieces[scene.owners[cluster]];
        const Shape shape = scene.shapes[ulong(cluster) * kCluster + strip.lane];
        const uint blocks = blocks_of(shape, strip);
        for (uint lanes = lanes_where(blocks != 0); lanes != 0;) {
          const uint lane = pop(lanes);
          visit(piece, cluster * kCluster + lane, Shape(scene.shapes[cluster * kCluster + lane]),
                simd_broadcast(blocks, lane));
        }
      }
    }
  }
}

inline void announce(thread const Scene& scene, uint id, Pixel pixel) {
  if (kChecks) {
    __am_invoke(kIsUnordered ? kUnorderedFragment : kFragment,
                scene.pieces[scene.owners[id / kCluster]].command, scene.surfaces[id].primitive_id,
                pixel.at.x | pixel.at.y << 16);
    __am_take_duty(kRenderer);
  }
}

// A primitive's edges across one tile. Samples of one number lie whole pixels apart, so the 8 low
// bits of an edge decide nothing, and the rest fit a word.
struct TileEdges {
  int a[3];
  int b[3];
  int at_origin[kSamples][3];

  void set(Edges edges, int2 origin) {
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      a[k] = edges.a[k];
      b[k] = edges.b[k];
      const long c = long(ulong(edges.c_high[k]) << 32 | edges.c_low[k]);
#pragma unroll
      for (uint sample = 0; sample < kSamples; ++sample) {
        const int2 at = origin * 256 + int2(sample_position(sample) * 256);
        const long value = (c + long(a[k]) * at.x + long(b[k]) * at.y) >> 8;
        at_origin[sample][k] = int(clamp(value, -(1L << 30), 1L << 30));
      }
    }
  }

  // Whether one of them has the whole tile outside it.
  bool miss() const {
    int signs = 0;
#pragma unroll
    for (uint k = 0; k < 3; ++k) {
      // A pixel more on each side covers the other samples.
      signs |= at_origin[0][k] + a[k] * (a[k] > 0 ? int(kTileWidth) : -1) +
               b[k] * (b[k] > 0 ? int(kTileHeight) : -1);
    }
    return signs < 0;
  }

  // A bit for each sample. The pixel is outside if `signs` is negative.
  uint cover(int2 in_tile, int signs) const {
    uint covered = 0;
#pragma unroll
    for (uint sample = 0; sample < kSamples; ++sample) {
      int all_signs = signs;
#pragma unroll
      for (uint k = 0; k < 3; ++k) {
        all_signs |= at_origin[sample][k] + (a[k] * in_tile.x + b[k] * in_tile.y);
      }
      covered |= all_signs >= 0 ? 1U << sample : 0;
    }
    return covered;
  }
};

// Calls `visit(pixel, covered)`, with a bit for each sample, for each of the blocks that the
// primitive touches.
template <typename Visit>
void for_each_block(thread const Scene& scene, thread const Strip& strip, uint id,
                    thread const Shape& shape, uint blocks, Visit visit) {
  const int4 box = box_of(shape);
  TileEdges edges = {};
  if (shape.pixels == 0) {
    edges.set(Columns<Edges>(scene.edges, id / kCluster, id % kCluster).read(), strip.origin);
    blocks = edges.miss() ? 0 : blocks;
  }
  while (blocks != 0) {
    const Pixel pixel(strip, pop(blocks));
    const int2 in_box = pixel.at - box.xy;
    uint covered = 0;
    if (shape.pixels != 0) {
      // All samples of a pixel lie in one place.
      const uint bit = shape.pixels >> ((in_box.x + 4 * in_box.y) & 15) & 1;
      covered = uint(in_box.x | in_box.y) < 4 ? bit * kAllSamples : 0;
    } else {
      const int2 signs = in_box | (box.zw - 1 - pixel.at);
      covered = edges.cover(pixel.at - strip.origin, signs.x | signs.y);
      if (!simd_any(covered != 0)) {
        continue;
      }
    }
    announce(scene, id, pixel);
    visit(pixel, covered);
  }
}

inline constant Viewport& viewport_of(constant Piece& piece, uint flags) {
  return piece.viewports[flags >> kViewportShift & 15];
}

inline float unbiased_depth(thread const Shape& shape, int2 pixel, float2 within) {
  return evaluate(shape.depth, float2(pixel) + (within - float2(shape.origin[0], shape.origin[1])));
}

inline float clamp_depth(float depth, constant Viewport& view) {
  // The bounds are not negative, so integers order them, and any depth against them.
  const int2 bounds = as_type<int2>(float2(view.bounds[0], view.bounds[1]));
  return as_type<float>(min(max(as_type<int>(depth), bounds.x), bounds.y));
}

// Gives each sample its depth, and returns those that the near and far planes leave.
inline uint find_depths(constant Piece& piece, thread const Shape& shape, Pixel pixel, uint covered,
                        thread float* depths) {
  constant Viewport& view = viewport_of(piece, shape.flags);
#pragma unroll
  for (uint sample = 0; sample < kSamples; ++sample) {
    const float depth = unbiased_depth(shape, pixel.at, sample_position(sample));
    if ((shape.flags & (kClipsLow | kClipsHigh)) != 0) {
      const bool is_cut = (((shape.flags & kClipsLow) != 0) & !(depth >= view.depths[0])) |
                          (((shape.flags & kClipsHigh) != 0) & !(depth <= view.depths[1]));
      covered &= is_cut ? ~(1U << sample) : ~0U;
    }
    depths[sample] = clamp_depth(depth + shape.depth_bias, view);
  }
  return covered;
}

// The bits of `Compare` are less, equal and greater.
template <typename T>
bool compares(uint function, T given, T stored) {
  return (function & (given < stored ? 1 : given == stored ? 2 : 4)) != 0;
}

inline bool looks(uint function) { return function != 0 && function != 7; }

// In the order of `StencilOperation`.
inline uint after_operation(uint operation, uint stored, uint reference) {
  const uint results[] = {
      stored,  0,          reference, min(stored + 1, 255U), max(stored, 1U) - 1,
      ~stored, stored + 1, stored - 1};
  uint result = stored;
#pragma unroll
  for (uint i = 1; i < 8; ++i) {
    result = operation == i ? results[i] : result;
  }
  return result;
}

// Returns the samples that pass. `reference` is kNothing unless the fragment function gave one.
inline uint test_samples(constant Piece& piece, uint flags, Pixel pixel, uint covered,
                         thread const float* depths, bool updates, uint reference = kNothing) {
  uint passed = 0;
#pragma unroll
  for (uint sample = 0; sample < kSamples; ++sample) {
    const bool is_covered = (covered >> sample & 1) != 0;
    bool passes = true;
    uint depth = 0;
    uint stored_depth = 0;
    if (kDepthBits != 0) {
      stored_depth = pixel.plane(kDepthPlane + sample);
      depth = kDepthBits == 16 ? uint(rint(depths[sample] * 65535)) : as_type<uint>(depths[sample]);
      uint rival = stored_depth;
      if (pixel.lacks(kDepthBit, sample) && is_covered && looks(piece.depth_compare)) {
        uint depth_after_load_action_dont_care;
        rival = depth_after_load_action_dont_care;
      }
      passes = kDepthBits == 16
                   ? compares(piece.depth_compare, depth, rival)
                   : compares(piece.depth_compare, depths[sample], as_type<float>(rival));
    }
    if (kHasStencil && piece.uses_stencil != 0) {
      constant StencilFace& face = piece.faces[flags & kIsBack];
      const uint given = reference != kNothing ? reference : face.reference;
      device uint& stencil = pixel.plane(kStencilPlane + sample);
      const uint stored = stencil & 255;
      uint rival = stored;
      if (pixel.lacks(kStencilBit, sample) && is_covered && looks(face.compare)) {
        uint stencil_after_load_action_dont_care;
        rival = stencil_after_load_action_dont_care;
      }
      const bool agrees = compares(face.compare, given & face.read_mask, rival & face.read_mask);
      const uint3 operations = uint3(face.operations[0], face.operations[1], face.operations[2]);
      const uint operation = !agrees ? operations.x : passes ? operations.z : operations.y;
      const uint changed = is_covered ? face.write_mask : 0;
      if (updates) {
        stencil = (stored & ~changed) | (after_operation(operation, stored, given) & changed);
        pixel.wrote(kStencilBit, sample, is_covered && operation != 0);
      }
      passes &= agrees;
    }
    passes &= is_covered;
    if (kDepthBits != 0 && updates && piece.writes_depth != 0 && simd_any(passes)) {
      pixel.plane(kDepthPlane + sample) = passes ? depth : stored_depth;
      pixel.wrote(kDepthBit, sample, passes);
    }
    passed |= passes ? 1U << sample : 0;
  }
  return passed;
}

inline void count_visible(thread const Scene& scene, constant Piece& piece, uint passed,
                          uint lane) {
  if (piece.visibility == kNoCount) {
    return;
  }
  const uint count = simd_sum(popcount(passed));
  device atomic_uint* low = scene.counters + piece.counter;
  if (lane == 0 && count != 0) {
    if (piece.visibility == kAnyPassed) {
      atomic_fetch_or_explicit(low, 1, memory_order_relaxed);
    } else if (atomic_fetch_add_explicit(low, count, memory_order_relaxed) > ~count) {
      atomic_fetch_add_explicit(low + 1, 1, memory_order_relaxed);
    }
  }
}

// What `visibility` leaves for `shade`: for each strip, a bit for each block that has ids, and one
// for each shader, modulo 32, that they may belong to.
inline device uint2& touched(thread const Strip& strip) {
  return reinterpret_cast<device uint2*>(strip.tile + kTouchedWord)[strip.number];
}
