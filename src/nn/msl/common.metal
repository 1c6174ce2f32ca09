// Comes before every other file here, and after the settings that the host chose for it.

#define UNROLL _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")

constexpr uint ceil_div(uint a, uint b) { return (a + b - 1) / b; }

/// The place of a lane's first cell in an 8x8 matrix, as (column, row). Its second is to the right.
inline uint2 cell_of(uint lane) {
  return uint2((lane >> 3 & 1) * 4 + (lane & 1) * 2, (lane >> 4) * 4 + (lane >> 1 & 3));
}

template <typename To, typename From>
inline simdgroup_matrix<To, 8, 8> converted(simdgroup_matrix<From, 8, 8> from) {
  simdgroup_matrix<To, 8, 8> to;
  to.thread_elements()[0] = To(from.thread_elements()[0]);
  to.thread_elements()[1] = To(from.thread_elements()[1]);
  return to;
}

template <typename Cell>
inline simdgroup_matrix<Cell, 8, 8> matrix_of(vec<Cell, 2> cells) {
  simdgroup_matrix<Cell, 8, 8> matrix;
  matrix.thread_elements()[0] = cells.x;
  matrix.thread_elements()[1] = cells.y;
  return matrix;
}

inline simdgroup_float8x8 zero_matrix() { return make_filled_simdgroup_matrix<float, 8, 8>(0); }

/// What to subtract before `exp`: the maximum, unless everything is minus infinity.
inline float shift_for(float peak) { return peak == -INFINITY ? 0.0f : peak; }

inline float inverse_or_zero(float total) { return total == 0 ? 0.0f : 1 / total; }

inline float sigmoid(float x) { return 1 / (1 + exp(-x)); }

/// Reductions over a threadgroup. All of its threads must call them.
template <uint Threads>
struct Team {
  threadgroup float* scratch;  // One for each SIMD group.
  uint local;

  float sum(float x) const {
    return Threads == 32 ? simd_sum(x) : simd_sum(exchange(simd_sum(x), 0));
  }

  float max(float x) const {
    return Threads == 32 ? simd_max(x) : simd_max(exchange(simd_max(x), -INFINITY));
  }

  /// Gives lane n the value of SIMD group n.
  float exchange(float x, float neutral) const {
    if (local % 32 == 0) {
      scratch[local / 32] = x;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    x = local % 32 < Threads / 32 ? scratch[local % 32] : neutral;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    return x;
  }
};
