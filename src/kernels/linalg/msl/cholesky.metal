// Up to 32 columns of Cholesky's factor on vector lanes, from their diagonal down, and the zeros
// that mirror them. A threadgroup is one SIMD group, and a lane takes a row. Follows
// triangle.metal.

struct Problem {
  View from;
  Rows to;
  int first;  // The panel's first column, in the whole matrix.
  int rows, width;
  int share;  // A threadgroup's rows below the diagonal block.
};

// Gives the first unfit pivot, counted from 1.
INLINE int factor_block(threadgroup T* triangle, device const T* a, Problem p, int lane) {
  T own[kLanes];
  ROLLED for (int k = 0; k < p.width; ++k) {
    own[k] = k <= lane && lane < p.width ? (a + k * p.from.across)[lane * p.from.down] : T(0);
  }
  int unfit = 0;
  ROLLED for (int k = 0; k < p.width; ++k) {
    const float pivot = simd_shuffle(real(own[k]), k);
    const bool is_fit = pivot > 0 && pivot < INFINITY;
    unfit = unfit == 0 && !is_fit ? k + 1 : unfit;
    const float root = is_fit ? sqrt(pivot) : 1;
    const T cell = lane == k ? number(root) : lane > k ? own[k] / root : T(0);
    triangle[k * kLanes + lane] = cell;
    simdgroup_barrier(mem_flags::mem_threadgroup);
    ROLLED for (int j = k + 1; j < p.width; ++j) {
      own[j] = minus_product(own[j], cell, conj(triangle[k * kLanes + j]));
    }
  }
  return unfit;
}

// Every threadgroup factors the diagonal block for itself, which saves a dispatch.
KERNEL void cholesky_panel(device const T* from, device T* to, device int* outcomes,
                           constant Problem& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Problem p = problem;
  threadgroup T triangle[kLanes * kLanes];
  from += place.y * p.from.step;
  to += place.y * p.to.step;
  const int unfit = factor_block(triangle, from, p, team.lane);
  if (place.x == 0 && team.lane == 0) {
    report(outcomes[place.y], p.first, unfit);
  }
  if (place.x == 0 && team.lane < p.width) {
    ROLLED for (int i = 0; i < p.width; ++i) {
      (to + i * p.to.stride)[team.lane] = triangle[team.lane * kLanes + i];
    }
  }
  // There are rows below only if the panel is whole.
  const int top = kLanes + place.x * p.share;
  team.each(top, min(top + p.share, p.rows), [&](int row) {
    T own[kLanes];
    ROLLED for (int k = 0; k < kLanes; ++k) {
      own[k] = conj((from + k * p.from.across)[row * p.from.down]);
    }
    substitute(own, triangle, kLanes, false);
    ROLLED for (int k = 0; k < kLanes; ++k) {
      (to + k)[row * p.to.stride] = conj(own[k]);
      (to + k * p.to.stride)[row] = 0;
    }
  });
}
