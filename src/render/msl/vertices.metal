// Assembles a group of primitives, and runs the vertex function once for each of their vertices.
// The pipeline gives READ_INPUTS, KEEP_OUTPUTS and the sizes of those.

// As `StepFunction`.
enum Step { kConstant, kPerVertex, kPerInstance };

enum Conversion { kAsItIs, kFromSigned, kFromUnsigned };

struct Vertex {
  constant Piece& piece;
  uint id;
  uint instance;  // Without the base.

  template <Step kStep, uint kRate>
  uint element() const {
    return kStep == kPerVertex     ? id
           : kStep == kPerInstance ? piece.base_instance + instance / kRate
                                   : 0;
  }

  // What lies past the buffer reads as zeros.
  template <ulong kTraits, typename Unit, uint kBytes, Conversion kConversion>
  uint4 fetch(uint binding, uint element, uint stride, uint offset) const {
    constant uchar* buffer =
        reinterpret_cast<constant uchar * constant*>(piece.vertex_bindings)[binding];
    const ulong start = ulong(element) * stride + offset;
    uint4 words = 0;
    if (start + kBytes <= piece.vertex_bindings[binding + 1]) {
      constant Unit* units = reinterpret_cast<constant Unit*>(buffer + start);
#pragma unroll
      for (uint byte = 0; byte < kBytes; byte += sizeof(Unit)) {
        words[byte / 4] |= uint(units[byte / sizeof(Unit)]) << (byte % 4 * 8);
      }
    }
    const uint4 value = __am::texels::decode(kTraits, words);
    return kConversion == kAsItIs       ? value
           : kConversion == kFromSigned ? as_type<uint4>(float4(as_type<int4>(value)))
                                        : as_type<uint4>(float4(value));
  }
};

constant constexpr uint kHashes = 8 * kVertexGroup;

// Corner k of the group's primitive i has the number k * kVertexGroup + i.
struct Corners {
  uint ids[3 * kVertexGroup];
  // Of each corner, one with the same vertex, and then that one's place among those to be shaded.
  uint twins[3 * kVertexGroup];
  uint places[3 * kVertexGroup];
  uint shaded[3 * kVertexGroup];
  // By a hash of the vertex, the last corner that had it, with the rest of its id.
  atomic_uint table[kHashes];
};

inline uint hash_of(uint id, uint instance) { return (id + instance * 797) % kHashes; }

inline uint entry_for(uint id, uint corner) { return id / kHashes * kHashes + corner; }

// Fills `ids`. The corners of a primitive that a restart cuts get no twin.
inline void assemble(constant Piece& piece, uint first, uint count, uint lane,
                     threadgroup Corners& corners, bool shares) {
  const uint per_primitive = corners_of(piece);
  const bool is_strip = piece.topology == kLineStrip || piece.topology == kTriangleStrip;
  const bool restarts = is_strip && piece.index_size != 0;
  const bool alternates = piece.topology == kTriangleStrip;
  const uint restart = restart_index(piece.index_size);
  uint parity = 0;
  if (alternates && restarts) {
    const uint position = locate(piece, first).y;
    parity = position - start_of_strip(piece, position, lane);
  }
  for (uint done = 0; done < count; done += kLanes) {
    const uint i = done + lane;
    const uint2 where = locate(piece, first + min(i, count - 1));
    uint turn = where.y;
    if (alternates && restarts) {
      const bool starts =
          where.y == 0 || index_at(piece.indices, piece.index_size, where.y - 1) == restart;
      const uint earlier = lanes_where(starts) << (31 - lane);
      turn = earlier != 0 ? clz(earlier) : parity + lane;
      parity = simd_broadcast(turn, kLanes - 1) + 1;
    }
    const bool is_flipped = alternates && turn % 2 != 0;
    const uint start = is_strip ? where.y : where.y * per_primitive;
    bool is_whole = i < count;
    for (uint k = 0; k < per_primitive && restarts; ++k) {
      is_whole &= index_at(piece.indices, piece.index_size, start + k) != restart;
    }
    for (uint k = 0; k < per_primitive; ++k) {
      const uint position = start + (is_flipped && k != 0 ? 3 - k : k);
      const uint id =
          piece.base_vertex +
          (piece.index_size != 0 ? index_at(piece.indices, piece.index_size, position) : position);
      const uint corner = k * kVertexGroup + i;
      corners.ids[corner] = id;
      corners.twins[corner] = is_whole ? corner : kNothing;
      if (shares && is_whole) {
        atomic_store_explicit(&corners.table[hash_of(id, where.x)], entry_for(id, corner),
                              memory_order_relaxed);
      }
    }
  }
  simdgroup_barrier(mem_flags::mem_threadgroup);
}

// Fills `twins`, `places` and `shaded`, and returns how many vertices there are to shade. A clash
// in the table only has a vertex shaded again.
inline uint choose(constant Piece& piece, uint first, uint count, uint lane,
                   threadgroup Corners& corners, bool shares) {
  uint total = 0;
  for (uint done = 0; done < count; done += kLanes) {
    const uint i = done + lane;
    const uint2 where = locate(piece, first + i);
    for (uint corner = i; corner < corners_of(piece) * kVertexGroup; corner += kVertexGroup) {
      uint twin = corners.twins[corner];
      if (shares && twin != kNothing) {
        const uint id = corners.ids[corner];
        const uint entry =
            atomic_load_explicit(&corners.table[hash_of(id, where.x)], memory_order_relaxed);
        const uint other = entry % kHashes;
        const bool has_same_instance = where.y + other % kVertexGroup - i < piece.instance_length;
        twin = (has_same_instance & (entry == entry_for(id, other))) ? other : corner;
      }
      const uint chosen = lanes_where(twin == corner);
      const uint place = total + popcount(chosen & ((1U << lane) - 1));
      corners.twins[corner] = twin;
      corners.places[corner] = place;
      if (twin == corner) {
        corners.shaded[place] = corner;
      }
      total += popcount(chosen);
    }
  }
  simdgroup_barrier(mem_flags::mem_threadgroup);
  return total;
}

kernel void vertices(Scene scene, uint position [[threadgroup_position_in_grid]],
                     uint lane [[thread_index_in_simdgroup]]) {
  threadgroup Corners corners;
  const uint group = scene.range->first + position;
  constant Piece& piece = scene.pieces[scene.owners[group]];
  const uint first = (group - piece.first_group) * kVertexGroup;
  const uint count = min(piece.count - first, kVertexGroup);
  const uint per_primitive = corners_of(piece);
  const bool shares =
      piece.index_size != 0 || piece.topology == kLineStrip || piece.topology == kTriangleStrip;
  assemble(piece, first, count, lane, corners, shares);
  const uint total = choose(piece, first, count, lane, corners, shares);

  if (scene.frame->counts != 0 && lane == 0) {
    tally(scene, group, kVertices, total);
    tally(scene, group, kVertexOutputs, total * kOutputWords);
  }

  const uint first_word = piece.first_word + first * per_primitive * kVertexWords;
  for (uint done = 0; done < count && kVertexWords != 0; done += kLanes) {
    const auto word_of = [&](uint k) {
      const uint twin = corners.twins[min(k, per_primitive - 1) * kVertexGroup + done + lane];
      return twin != kNothing ? first_word + corners.places[twin] * kVertexWords : kNothing;
    };
    scene.corners[piece.first_corners + first + done + lane] = {word_of(0), word_of(1), word_of(2)};
  }

  for (uint done = 0; done < total; done += kLanes) {
    if (done + lane < total) {
      const uint corner = corners.shaded[done + lane];
      const Vertex v = {piece, corners.ids[corner], locate(piece, first + corner % kVertexGroup).x};
      __am_invoke(kVertex, piece.command, v.id, piece.base_instance + v.instance);
      uint in[kInputWords];
      uint out[kOutputWords];
      __am_take_duty(kRenderer);
      READ_INPUTS
      __am_take_duty(kFunction);
      __am::StageContext context = {nullptr, nullptr, true};
      __am_stage(&context, piece.vertex_bindings, in, out, nullptr);
      [[maybe_unused]] device uint* kept =
          scene.vertices + first_word + (done + lane) * kVertexWords;
      KEEP_OUTPUTS
    }
  }
}
