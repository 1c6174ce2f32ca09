// Many tiny matrices, of which each thread takes one. All lanes index their own arrays alike, so
// these behave as vectors. Follows lu.metal. Setting: kSide, the most rows and columns.

using Square = T[kSide][kSide];

enum Part { kAll, kLower, kUpper };

struct Tiny {
  View from;
  Rows to;
  int rows, columns;
  long pivot_step;
};

template <typename Visit>
INLINE void each_cell(int rows, int columns, Visit visit) {
  ROLLED for (int i = 0; i < rows; ++i) {
    ROLLED for (int j = 0; j < columns; ++j) { visit(i, j); }
  }
}

INLINE T cell_of(device const T* x, View view, uint matrix, int i, int j) {
  return (x + i * view.down + j * view.across)[matrix * view.step];
}

INLINE void put(device T* x, Rows layout, uint matrix, int i, int j, T cell) {
  (x + i * layout.stride + j)[matrix * layout.step] = cell;
}

INLINE void swap_if(bool swaps, thread T& a, thread T& b) {
  const T first = a, second = b;
  a = swaps ? second : first;
  b = swaps ? first : second;
}

KERNEL void lu_tiny(device const T* from, device T* to, device uint* pivots, device int* outcomes,
                    constant Tiny& problem, uint matrix [[thread_position_in_grid]]) {
  const Tiny p = problem;
  Square a;
  each_cell(p.rows, p.columns,
            [&](int i, int j) { a[i][j] = cell_of(from, p.from, matrix, i, j); });
  int unfit = 0;
  ROLLED for (int k = 0; k < min(p.rows, p.columns); ++k) {
    uint largest = 0;
    int chosen = k;
    ROLLED for (int i = k; i < p.rows; ++i) {
      chosen = size_of(a[i][k]) > largest ? i : chosen;
      largest = max(largest, size_of(a[i][k]));
    }
    (pivots + k)[matrix * p.pivot_step] = chosen;
    unfit = unfit == 0 && !is_fit(largest) ? k + 1 : unfit;
    each_cell(p.rows - k - 1, p.columns,
              [&](int i, int j) { swap_if(k + 1 + i == chosen, a[k][j], a[k + 1 + i][j]); });
    const T pivot = divisor_for(a[k][k]);
    ROLLED for (int i = k + 1; i < p.rows; ++i) {
      const T factor = quotient(a[i][k], pivot);
      a[i][k] = factor;
      ROLLED for (int j = k + 1; j < p.columns; ++j) {
        a[i][j] = minus_product(a[i][j], factor, a[k][j]);
      }
    }
  }
  each_cell(p.rows, p.columns, [&](int i, int j) { put(to, p.to, matrix, i, j, a[i][j]); });
  outcomes[matrix] = unfit;
}

KERNEL void cholesky_tiny(device const T* from, device T* to, device int* outcomes,
                          constant Tiny& problem, uint matrix [[thread_position_in_grid]]) {
  const Tiny p = problem;
  Square l;
  int unfit = 0;
  each_cell(p.rows, p.rows, [&](int i, int j) {
    T x = 0;
    if (j <= i) {
      x = cell_of(from, p.from, matrix, i, j);
      ROLLED for (int k = 0; k < j; ++k) { x = minus_product(x, l[i][k], conj(l[j][k])); }
      if (j < i) {
        x /= real(l[j][j]);
      } else {
        const bool is_fit = real(x) > 0 && real(x) < INFINITY;
        unfit = unfit == 0 && !is_fit ? i + 1 : unfit;
        x = number(sqrt(is_fit ? real(x) : 1));
      }
      l[i][j] = x;
    }
    put(to, p.to, matrix, i, j, x);
  });
  outcomes[matrix] = unfit;
}

struct TinySolve {
  View a, b;
  Rows x;
  int n, columns;
  long pivot_step;
  int part;  // With `kAll`, the matrix has the factors of LU, and there are pivots.
  bool is_unit, conjugates;
};

// `b` may be `x`.
KERNEL void solve_tiny(device const T* a, device const uint* pivots, device const T* b, device T* x,
                       constant TinySolve& problem, uint matrix [[thread_position_in_grid]]) {
  const TinySolve p = problem;
  Square t;
  each_cell(p.n, p.n, [&](int i, int j) {
    if (p.part == kAll || (i == j ? !p.is_unit : (j < i) == (p.part == kLower))) {
      const T cell = cell_of(a, p.a, matrix, i, j);
      t[i][j] = p.conjugates ? conj(cell) : cell;
    }
  });
  int sources[kSide];
  ROLLED for (int i = 0; i < p.n; ++i) { sources[i] = i; }
  ROLLED for (int k = p.n - 1; k >= 0 && p.part == kAll; --k) {
    const uint pivot = (pivots + k)[matrix * p.pivot_step];
    const int other = pivot < uint(p.n) ? pivot : k;
    ROLLED for (int i = 0; i < p.n; ++i) {
      sources[i] = sources[i] == k ? other : sources[i] == other ? k : sources[i];
    }
  }
  ROLLED for (int column = 0; column < p.columns; ++column) {
    T own[kSide];
    ROLLED for (int i = 0; i < p.n; ++i) { own[i] = cell_of(b, p.b, matrix, sources[i], column); }
    const auto solve_row = [&](int i, int first, int last, bool divides) {
      T sum = own[i];
      ROLLED for (int k = first; k < last; ++k) { sum = minus_product(sum, t[i][k], own[k]); }
      own[i] = divides ? quotient(sum, t[i][i]) : sum;
    };
    ROLLED for (int i = 0; i < p.n && p.part != kUpper; ++i) {
      solve_row(i, 0, i, p.part == kLower && !p.is_unit);
    }
    ROLLED for (int i = p.n - 1; i >= 0 && p.part != kLower; --i) {
      solve_row(i, i + 1, p.n, !p.is_unit);
    }
    ROLLED for (int i = 0; i < p.n; ++i) { put(x, p.x, matrix, i, column, own[i]); }
  }
}
