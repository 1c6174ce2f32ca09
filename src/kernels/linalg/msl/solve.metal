// Triangular solves in place, and the permutation of LU's. Follows triangle.metal.
// Setting: kLongest, the most rows of `solve_vector`.

struct Solve {
  Triangular a;
  Rows x;
  int n, columns;
  int share;  // A threadgroup's columns.
};

// Up to 32 rows. A thread takes a column.
KERNEL void solve_columns(device const T* a, device T* x, constant Solve& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Solve p = problem;
  threadgroup T triangle[kLanes * kLanes];
  stage(triangle, a + place.y * p.a.view.step, p.a, p.n, team);
  team.sync();
  x += place.y * p.x.step + (p.a.is_upper ? (p.n - 1) * p.x.stride : 0);
  const long stride = p.a.is_upper ? -p.x.stride : p.x.stride;
  const int left = place.x * p.share;
  team.each_of_share(left, min(left + p.share, p.columns), [&](int column) {
    T own[kLanes];
    OVER_ARRAY for (int i = 0; i < bound(p.n); ++i) {
      own[i] = i < p.n ? (x + i * stride)[column] : T(0);
    }
    substitute(own, triangle, p.n, p.a.is_unit);
    OVER_ARRAY for (int i = 0; i < bound(p.n); ++i) {
      if (i < p.n) {
        (x + i * stride)[column] = own[i];
      }
    }
  });
}

// For each of up to 32 rows, in its lane: its product with `depth` numbers, a multiple of 32.
INLINE T products(device const T* a, Triangular t, int height, threadgroup const T* x, int depth,
                  Team team) {
  const auto step = [&](T sum, T cell, T factor) {
    return plus_product(sum, t.conjugates ? conj(cell) : cell, factor);
  };
  T own = 0;
  if (t.view.across == 1) {
    // Many loads are in flight: of two rows at once, of which the second may repeat the last.
    ROLLED for (int row = team.group; row < height && depth > 0; row += 2 * kGroups) {
      const int other = min(row + kGroups, height - 1);
      T first = 0, second = 0;
      _Pragma("unroll 8") for (int k = 0; k < depth; k += kLanes) {
        first = step(first, (a + row * t.view.down + k)[team.lane], x[k + team.lane]);
        second = step(second, (a + other * t.view.down + k)[team.lane], x[k + team.lane]);
      }
      first = simd_sum(first);
      second = simd_sum(second);
      own = team.lane == row ? first : team.lane == row + kGroups ? second : own;
    }
  } else if (team.lane < height) {
    _Pragma("unroll kGroups == 1 ? 1 : 8") for (int first = 0; first < depth; first += kLanes) {
      T sum = 0;
      UNROLL for (int i = 0; i < kLanes; i += kGroups) {
        const int k = first + i + team.group;
        sum = step(sum, (a + k * t.view.across)[team.lane], x[k]);
      }
      own += sum;
    }
  }
  return team.sum_by_lane(own);
}

// A threadgroup takes a column, 32 rows at a time.
KERNEL void solve_vector(device const T* a, device T* x, constant Solve& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Solve p = problem;
  const View view = p.a.view;
  threadgroup T triangle[kLanes * kLanes];
  threadgroup T column[kLongest];
  a += place.y * view.step;
  x += place.y * p.x.step + place.x;
  team.each(0, p.n, [&](int i) { column[i] = x[i * p.x.stride]; });
  ROLLED for (int done = 0; done < p.n; done += kLanes) {
    const int height = min(p.n - done, kLanes);
    const int top = p.a.is_upper ? p.n - done - height : done;
    const int left = p.a.is_upper ? p.n - done : 0;
    team.sync();
    stage(triangle, a + top * (view.down + view.across), p.a, height, team);
    const T sums =
        products(a + top * view.down + left * view.across, p.a, height, column + left, done, team);
    team.sync();
    if (team.group == 0) {
      const int row = clamp(p.a.is_upper ? height - 1 - team.lane : team.lane, 0, height - 1);
      T own = column[top + row] - simd_shuffle(sums, row);
      _Pragma("unroll 4") for (int k = 0; k < height; ++k) {
        const T known = quotient(simd_shuffle(own, k), triangle[k * kLanes + k]);
        const T rest = minus_product(own, triangle[k * kLanes + team.lane], known);
        own = team.lane == k ? known : team.lane > k ? rest : own;
      }
      simdgroup_barrier(mem_flags::mem_threadgroup);
      if (team.lane < height) {
        column[top + row] = own;
        x[(top + row) * p.x.stride] = own;
      }
    }
  }
}

struct Permutation {
  View from;
  Rows to;
  long pivot_step;
  int n, columns;
  int share;  // A threadgroup's columns.
  bool undoes;
};

// Where each of 32 rows comes from, by following it back through the swaps.
INLINE uint source_of(uint source, device const uint* pivots, Permutation p, int lane) {
  const auto row_at = [&](int i) -> uint { return p.undoes ? i : p.n - 1 - i; };
  ROLLED for (int first = 0; first < p.n; first += kLanes) {
    const uint own = row_at(first + lane), pivot = own < uint(p.n) ? pivots[own] : own;
    const uint others = pivot < uint(p.n) ? pivot : own;
    UNROLL for (int i = 0; i < kLanes; ++i) {
      const uint row = row_at(first + i), other = simd_shuffle(others, i);
      source = source == row ? other : source == other ? row : source;
    }
  }
  return source;
}

// A threadgroup takes its share of the columns of 32 rows.
KERNEL void permute_rows(device const uint* pivots, device const T* from, device T* to,
                         constant Permutation& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Permutation p = problem;
  const int shares = (p.columns + p.share - 1) / p.share;
  const int top = place.x / shares * kLanes, left = place.x % shares * p.share;
  const int height = min(p.n - top, kLanes);
  from += place.y * p.from.step;
  to += place.y * p.to.step + top * p.to.stride;
  threadgroup uint sources[kLanes];
  if (team.group == 0) {
    sources[team.lane] = source_of(top + team.lane, pivots + place.y * p.pivot_step, p, team.lane);
  }
  team.sync();
  if (p.columns <= 4) {
    for (int column = 0; column < p.columns && team.index < height; ++column) {
      to[team.index * p.to.stride + column] =
          from[sources[team.index] * p.from.down + column * p.from.across];
    }
    return;
  }
  team.each(left, min(left + p.share, p.columns), [&](int column) {
    _Pragma("unroll 8") for (int i = 0; i < height; ++i) {
      device const T* row = from + sources[i] * p.from.down;
      (to + i * p.to.stride)[column] =
          p.from.across == 1 ? row[column] : row[column * p.from.across];
    }
  });
}
