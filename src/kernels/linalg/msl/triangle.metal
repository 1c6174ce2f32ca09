// Substitution with a triangle of up to 32 rows in threadgroup memory. It is always a lower one,
// and lies column by column.

struct Triangular {
  View view;
  bool is_upper, is_unit, conjugates;
};

// An upper triangle is turned round, so that its last row comes first.
INLINE void stage(threadgroup T* triangle, device const T* a, Triangular t, int n, Team team) {
  const int row = t.is_upper ? n - 1 - team.lane : team.lane;
  T cells[kLanes / kGroups];
  OVER_ARRAY for (int i = 0; i < bound(n) / kGroups; ++i) {
    const int k = i * kGroups + team.group;
    const long column = t.is_upper ? n - 1 - k : k;
    const bool is_read = team.lane < n && team.lane >= k + t.is_unit;
    cells[i] = is_read ? (a + column * t.view.across)[row * t.view.down] : number(team.lane == k);
  }
  OVER_ARRAY for (int i = 0; i < bound(n) / kGroups; ++i) {
    triangle[i * kThreads + team.index] = t.conjugates ? conj(cells[i]) : cells[i];
  }
}

// Solves for a thread's own vector.
INLINE void substitute(thread T* x, threadgroup const T* triangle, int n, bool is_unit) {
  OVER_ARRAY for (int k = 0; k < bound(n); ++k) {
    if (k < n) {
      const T known = is_unit ? x[k] : quotient(x[k], triangle[k * kLanes + k]);
      x[k] = known;
      OVER_ARRAY for (int i = k + 1; i < bound(n); ++i) {
        x[i] = minus_product(x[i], triangle[k * kLanes + i], known);
      }
    }
  }
}
