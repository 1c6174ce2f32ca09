// C = conj(A) B on vector lanes, in two levels of sums. The GEMM has one long sum, in which equal
// terms, as of a constant column, all round the same way. A SIMD group takes four rows of 32
// columns.

constant constexpr int kRows = 4, kFew = 16;

struct Projection {
  View a;
  Rows b, c;
  int rows, columns, depth;
};

KERNEL void project(device const T* a, device const T* b, device T* c, constant Projection& problem,
                    TEAM_INPUTS) {
  const Projection p = problem;
  const int strips = (p.rows + kRows - 1) / kRows;
  const int top = place.x % strips * kRows, column = place.x / strips * kLanes + lane_index;
  if (column >= p.columns) {
    return;
  }
  a += place.y * p.a.step;
  b += place.y * p.b.step;
  T sums[kRows] = {};
  ROLLED for (int first = 0; first < p.depth; first += kFew) {
    T recent[kRows] = {};
    _Pragma("unroll 2") for (long k = first; k < min(first + kFew, p.depth); ++k) {
      const T cell = (b + k * p.b.stride)[column];
      UNROLL for (int i = 0; i < kRows; ++i) {
        const T factor = (a + min(top + i, p.rows - 1) * p.a.down)[k * p.a.across];
        recent[i] = plus_product(recent[i], conj(factor), cell);
      }
    }
    UNROLL for (int i = 0; i < kRows; ++i) { sums[i] += recent[i]; }
  }
  UNROLL for (int i = 0; i < kRows; ++i) {
    if (top + i < p.rows) {
      (c + place.y * p.c.step + (top + i) * p.c.stride)[column] = sums[i];
    }
  }
}
