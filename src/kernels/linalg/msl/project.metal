// C = A^H B on vector lanes. A SIMD group takes 32 columns of C, and copies a run of those of B to
// the nearest cache, where each strip of rows meets it. Follows sums.metal. Settings: kRun;
// kMostRows, of C; kStrip, the rows whose sums fill the registers; and kIsTransposed, of B.

struct Problem {
  View a, b;
  Rows c;
  int rows, columns, depth;
};

// Adds the products with a run of B to the sums of the strip that starts at row `top`.
INLINE void add_strip(Problem p, device const T* a, int top, thread const T* run, int length,
                      thread CompensatedSum<T>* totals) {
  T sums[kStrip] = {};
  ROLLED for (int first = 0; first < length; first += kFewTerms) {
    T recent[kStrip] = {};
    _Pragma("unroll 2") for (long k = first; k < min(first + kFewTerms, length); ++k) {
      UNROLL for (int i = 0; i < kStrip; ++i) {
        const T factor = (a + min(top + i, p.rows - 1) * p.a.across)[k * p.a.down];
        recent[i] = plus_product(recent[i], conj(factor), run[k]);
      }
    }
    UNROLL for (int i = 0; i < kStrip; ++i) { sums[i] += recent[i]; }
  }
  UNROLL for (int i = 0; i < kStrip; ++i) { totals[top + i].add(sums[i]); }
}

KERNEL void project(device const T* a, device const T* b, device T* c, constant Problem& problem,
                    TEAM_INPUTS) {
  const Problem p = problem;
  const int column = place.x * kLanes + lane_index;
  a += place.y * p.a.step;
  b += place.y * p.b.step;
  T run[kRun];
  CompensatedSum<T> totals[kMostRows + kStrip];
  ROLLED for (int first = 0; first < p.depth; first += kRun) {
    const int length = min(p.depth - first, kRun);
    _Pragma("unroll 4") for (long k = 0; k < length; ++k) {
      device const T* row = b + (first + k) * p.b.down;
      run[k] = column < p.columns ? row[column * (kIsTransposed ? p.b.across : 1)] : T(0);
    }
    ROLLED for (int top = 0; top < p.rows; top += kStrip) {
      add_strip(p, a + first * p.a.down, top, run, length, totals);
    }
  }
  if (column < p.columns) {
    ROLLED for (int i = 0; i < p.rows; ++i) {
      (c + place.y * p.c.step + i * p.c.stride)[column] = totals[i].total();
    }
  }
}
