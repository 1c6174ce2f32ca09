// What all kernels of linear algebra share. Settings: kIsComplex, kThreads and VECTOR_LANES.

#include <metal_stdlib>
using namespace metal;

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define KERNEL [[max_total_threads_per_threadgroup(kThreads)]] kernel

// A GPU keeps a thread's array in registers only if the loops over it are unrolled. A processor has
// too few registers for that, and a cache that is nearly as fast.
#if VECTOR_LANES
#define OVER_ARRAY ROLLED
#else
#define OVER_ARRAY UNROLL
#endif

constant constexpr int kLanes = 32;
constant constexpr int kGroups = kThreads / kLanes;

// Where a loop `OVER_ARRAY` ends that needs only `n` of 32 elements.
INLINE int bound(int n) { return VECTOR_LANES ? n : kLanes; }

// A complex number is a float2.
using T = conditional_t<kIsComplex, float2, float>;

INLINE float real(float x) { return x; }
INLINE float real(float2 x) { return x.x; }
INLINE float imag(float) { return 0; }
INLINE float imag(float2 x) { return x.y; }
INLINE float conj(float x) { return x; }
INLINE float2 conj(float2 x) { return {x.x, -x.y}; }
INLINE float times(float a, float b) { return a * b; }
INLINE float2 times(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
INLINE float plus_product(float c, float a, float b) { return fma(a, b, c); }
INLINE float2 plus_product(float2 c, float2 a, float2 b) {
  return {fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.x, b.y, fma(a.y, b.x, c.y))};
}
INLINE T minus_product(T c, T a, T b) { return plus_product(c, -a, b); }
INLINE float square(T x) { return real(times(x, conj(x))); }
INLINE float like(float x, float) { return x; }
INLINE float2 like(float x, float2) { return {x, 0}; }
INLINE T number(float x) { return like(x, T()); }

// Within a factor of two of the absolute value, as bits that order alike. NaN is the highest.
INLINE uint size_of(float x) { return as_type<uint>(x) & 0x7fffffff; }
INLINE uint size_of(float2 x) { return size_of(abs(x.x) + abs(x.y)); }
constant constexpr uint kLeastNormal = 0x00800000, kInfinite = 0x7f800000;

// A power of two, at most the size if that is normal, whose reciprocal is normal too.
INLINE float unit_of(uint size) { return as_type<float>(clamp(size >> 23, 1u, 253u) << 23); }

INLINE float reciprocal_of_unit(float unit) {
  return as_type<float>((254u << 23) - as_type<uint>(unit));
}

// Within a rounding or two.
template <typename V>
INLINE V near_reciprocal(V x) {
#pragma METAL fp math_mode(relaxed)
  return 1.0f / x;
}

// A GPU's own division branches, and so nothing overlaps it. This one is as exact unless `b` is 0
// or the result overflows, and its reciprocal serves all quotients by the same `b`.
INLINE float quotient(float a, float b) {
  if (VECTOR_LANES) {
    return a / b;
  }
  const float shrink = reciprocal_of_unit(unit_of(size_of(b)));
  const float reciprocal = near_reciprocal(b * shrink), guess = a * shrink * reciprocal;
  return fma(fma(-guess, b * shrink, a * shrink), reciprocal, guess);
}
INLINE float2 quotient(float2 a, float b) { return {quotient(a.x, b), quotient(a.y, b)}; }
INLINE float2 quotient(float2 a, float2 b) {
  const float shrink = reciprocal_of_unit(unit_of(size_of(b)));
  b *= shrink;
  a *= shrink;
  // Equal rows must cancel exactly, for a singular matrix to be noticed.
  return all(a == b) && any(b != 0) ? float2(1, 0) : quotient(times(a, conj(b)), dot(b, b));
}

// Matrices that lie row by row.
struct Rows {
  long step, stride;
};

// Matrices that lie in any way.
struct View {
  long step, down, across;
};

// The threads of a threadgroup. All of them call each method together.
struct Team {
  INLINE Team(uint index, uint simdgroup, uint lane, threadgroup T* shared)
      : index(index), group(kGroups == 1 ? 0 : simdgroup), lane(lane), shared(shared) {}

  INLINE void sync() const {
    constexpr mem_flags kAll = mem_flags::mem_device | mem_flags::mem_threadgroup;
    kGroups == 1 ? simdgroup_barrier(kAll) : threadgroup_barrier(kAll);
  }

  // Folds the values of the threads that have the same lane. `V` is no longer than `T`.
  template <typename V, typename Combine>
  INLINE V across_groups(V x, Combine combine) const {
    if (kGroups > 1) {
      threadgroup V* all = reinterpret_cast<threadgroup V*>(shared);
      all[index] = x;
      sync();
      // In pairs, so that like terms add up exactly.
      V each[kGroups];
      UNROLL for (int g = 0; g < kGroups; ++g) { each[g] = all[g * kLanes + lane]; }
      UNROLL for (int gap = 1; gap < kGroups; gap *= 2) {
        UNROLL for (int g = gap; g < kGroups; g += 2 * gap) {
          each[g - gap] = combine(each[g - gap], each[g]);
        }
      }
      x = each[0];
      sync();
    }
    return x;
  }

  template <typename V>
  INLINE V sum_by_lane(V x) const {
    return across_groups(x, [](V a, V b) { return a + b; });
  }
  INLINE uint max_by_lane(uint x) const {
    return across_groups(x, [](uint a, uint b) { return max(a, b); });
  }
  INLINE float sum(float x) const { return simd_sum(sum_by_lane(x)); }

  // Shares out the numbers from `first` up to, and without, `last`.
  template <typename Visit>
  INLINE void each(int first, int last, Visit visit) const {
    ROLLED for (; first < last; first += kThreads) {
      if (first + index < last) {
        visit(first + index);
      }
    }
  }

  // The same for a threadgroup's share of a `Division`. On a GPU that is a number for each thread,
  // and a loop would have the compiler load all that its rounds share into registers first.
  template <typename Visit>
  INLINE void each_of_share(int first, int last, Visit visit) const {
    if (VECTOR_LANES) {
      each(first, last, visit);
    } else if (first + index < last) {
      visit(first + index);
    }
  }

  int index, group, lane;
  threadgroup T* shared;
};

// A threadgroup's x is its share of a matrix, and its y is the matrix.
#define TEAM_INPUTS                                                                     \
  uint2 place [[threadgroup_position_in_grid]], uint2 places [[threadgroups_per_grid]], \
      uint index [[thread_index_in_threadgroup]],                                       \
      uint simdgroup [[simdgroup_index_in_threadgroup]],                                \
      uint lane_index [[thread_index_in_simdgroup]]
#define MAKE_TEAM                                        \
  threadgroup T team_memory[kGroups > 1 ? kThreads : 1]; \
  const Team team(index, simdgroup, lane_index, team_memory)

// Keeps the first unfit pivot of a matrix, counted from 1. The first panel starts afresh.
INLINE void report(device int& outcome, int first_column, int unfit) {
  if (first_column == 0 || (unfit != 0 && outcome == 0)) {
    outcome = unfit == 0 ? 0 : first_column + unfit;
  }
}
