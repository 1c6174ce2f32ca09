// Devices must agree on coverage and depth, and so must two kernels that draw the same primitive.
#pragma METAL fp contract(off)

using namespace metal;
using namespace anymetal::render::records;

constant constexpr uint kLanes = 32;
constant constexpr uint kNothing = ~0U;

// One batch of a pass, as all its kernels see it.
struct Scene {
  constant Frame* frame;
  constant Range* range;
  constant Piece* pieces;
  constant uint* owners;  // The piece of each vertex group, or of each cluster.
  device uint* vertices;
  device packed_uint3* corners;
  device Shape* shapes;
  device uint* edges;  // For `Columns`.
  device Surface* surfaces;
  device uint* masks;
  device uint* tiles;
  device atomic_uint* counters;  // The visibility buffer.
  device atomic_uint* counts;
};

// Tells `sanitize` what the lane is at: a vertex and its instance, or a primitive and x | y << 16.
enum Invocation { kVertex = 1, kFragment, kUnorderedFragment };
extern "C" void __am_invoke(uint /*kind*/, uint /*command*/, uint /*number*/, uint /*place*/) {}

// Tells it whose work the lane does from here on.
enum Duty { kFunction, kHelper, kRenderer };
extern "C" void __am_take_duty(uint /*duty*/) {}

inline uint lanes_where(bool holds) { return uint(simd_vote::vote_t(simd_ballot(holds))); }

// Adds what the active lanes give.
inline void tally(thread const Scene& scene, uint threadgroup_number, Count kind, uint amount) {
  const uint sum = simd_sum(amount);
  if (simd_is_first()) {
    device atomic_uint* slot = scene.counts + threadgroup_number % kCountSlots * kSlotWords;
    atomic_fetch_add_explicit(slot + kind, sum, memory_order_relaxed);
  }
}

// Takes the lowest bit out of a set.
inline uint pop(thread uint& bits) {
  const uint lowest = ctz(bits);
  bits &= bits - 1;
  return lowest;
}

// Records that lie cluster by cluster, with the same word of all its primitives side by side.
template <typename Record>
struct Columns {
  static constant constexpr uint kWords = sizeof(Record) / sizeof(uint);

  device uint* first;

  Columns(device uint* all, uint cluster, uint lane)
      : first(all + ulong(cluster) * kWords * kCluster + lane) {}

  Record read() const {
    Record record;
#pragma unroll
    for (uint i = 0; i < kWords; ++i) {
      reinterpret_cast<thread uint*>(&record)[i] = first[i * kCluster];
    }
    return record;
  }

  void write(Record record) const {
#pragma unroll
    for (uint i = 0; i < kWords; ++i) {
      first[i * kCluster] = reinterpret_cast<thread uint*>(&record)[i];
    }
  }
};

inline int4 box_of(thread const Shape& shape) {
  return int4(shape.box[0] & 0xffff, shape.box[0] >> 16, shape.box[1] & 0xffff, shape.box[1] >> 16);
}

// Where a lane lies in its block of 8x4 pixels.
inline int2 place_of(uint lane) {
  return int2((lane & 1) | (lane >> 1 & 6), (lane >> 1 & 1) | (lane >> 3 & 2));
}

inline uint lane_at(uint2 place) {
  return (place.x & 1) | (place.x & 6) << 1 | (place.y & 1) << 1 | (place.y & 2) << 3;
}

inline float evaluate(Plane plane, float2 from_origin) {
  return fma(plane.along_x, from_origin.x, fma(plane.along_y, from_origin.y, plane.at_origin));
}

// An instance, and a primitive in it.
inline uint2 locate(constant Piece& piece, uint primitive) {
  const uint from_start = piece.first_primitive + primitive;
  if (piece.first_primitive + piece.count <= piece.instance_length) {
    return uint2(piece.first_instance, from_start);
  }
  const uint instances = from_start / piece.instance_length;
  return uint2(piece.first_instance + instances, from_start - instances * piece.instance_length);
}

inline uint corners_of(constant Piece& piece) {
  return piece.topology == kPoints ? 1 : piece.topology < kTriangles ? 2 : 3;
}
