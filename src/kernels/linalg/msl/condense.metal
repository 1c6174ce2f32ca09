// Householder reductions of a square matrix to a real tridiagonal or bidiagonal one. Follows
// sums.metal and householder.metal. Setting: kStripLanes, the columns that a threadgroup sums down
// at once.
//
// A step has phases, each of which needs all of the one before. Many threadgroups run one phase in
// a dispatch; a lone one runs any number. Row j of the matrix ends up as the vector of the
// reflector that cleared it.

struct Problem {
  int first_phase, last_phase;
  Rows a, left;
  Rows lines;  // Vectors between the phases, and the reflectors' divisors.
  Rows band;   // The result's diagonal, and what is beside it.
  int n;
};

enum Line { kProducts, kShares, kDivisors, kLeftDivisors };

// A SIMD group has a tile of so many rows, and so many columns in each lane, in flight.
constant constexpr int kHigh = kGroups == 1 ? 4 : 1;
constant constexpr int kWide = kGroups == 1 ? 1 : 4;

struct Factors {
  T first, second, third;
};

struct Matrix {
  INLINE Matrix(Problem p, device T* a, device T* lines, Team team, uint2 place, uint2 places)
      : p(p),
        a(a + place.y * p.a.step),
        lines(lines + place.y * p.lines.step),
        team(team),
        share(place.x),
        shares(places.x) {}

  INLINE device T* row(int i) const { return a + i * p.a.stride; }
  INLINE device T* line(Line which) const { return lines + which * p.lines.stride; }

  // Calls `visit` with the top of each of this SIMD group's tiles of the rows from `first` on.
  template <typename Visit>
  INLINE void each_tile(int first, Visit visit) const {
    const int height = (p.n - first + shares * kHigh - 1) / (shares * kHigh) * kHigh;
    const int bottom = min(first + (share + 1) * height, p.n);
    ROLLED for (int top = first + share * height + team.group * kHigh; top < bottom;
                top += kGroups * kHigh) {
      visit(top);
    }
  }

  // Calls `visit(r, cell, fetch(column))` for the tile's cells from column `left` up to `right`,
  // which ends a tile or the row.
  template <bool Writes, typename Fetch, typename Visit>
  INLINE void sweep(int top, int left, int right, Fetch fetch, Visit visit) const {
    ROLLED for (int first = left & -kLanes; first < right; first += kWide * kLanes) {
      T cells[kWide][kHigh];
      Factors factors[kWide];
      const auto each_column = [&](auto step) {
        UNROLL for (int u = 0; u < kWide; ++u) {
          if (const int column = first + u * kLanes + team.lane; column >= left && column < p.n) {
            step(u, column);
          }
        }
      };
      const auto load = [&](int u, int column) {
        factors[u] = fetch(column);
        UNROLL for (int r = 0; r < kHigh; ++r) { cells[u][r] = row(min(top + r, p.n - 1))[column]; }
      };
      const auto use = [&](int u, int column) {
        UNROLL for (int r = 0; r < kHigh; ++r) {
          visit(r, cells[u][r], factors[u]);
          if (Writes && top + r < p.n) {
            row(top + r)[column] = cells[u][r];
          }
        }
      };
      if (kWide == 1) {
        each_column([&](int u, int column) { load(u, column), use(u, column); });
      } else {
        each_column(load);
        each_column(use);
      }
    }
  }

  // Sweeps on to the end, and gives for each row the sum of `term(r, cell, factors)` times the
  // third factor.
  template <bool Writes, typename Fetch, typename Term>
  INLINE void sum_along(int top, int left, Fetch fetch, Term term, thread T* sums) const {
    constexpr int kRun = kFewTerms * kLanes;
    UNROLL for (int r = 0; r < kHigh; ++r) { sums[r] = 0; }
    ROLLED for (int first = left & -kLanes; first < p.n; first += kRun) {
      T recent[kHigh] = {};
      sweep<Writes>(top, max(first, left), min(first + kRun, p.n), fetch,
                    [&](int r, thread T& x, Factors f) {
                      recent[r] = plus_product(recent[r], term(r, x, f), f.third);
                    });
      UNROLL for (int r = 0; r < kHigh; ++r) { sums[r] += recent[r]; }
    }
    UNROLL for (int r = 0; r < kHigh; ++r) { sums[r] = simd_sum(sums[r]); }
  }

  // The sum of `term(column)` from column `left` on.
  template <typename Term>
  INLINE float sum_from(int left, Term term) const {
    CompensatedSum<float> sum;
    team.each(left, p.n, [&](int c) { sum.add(term(c)); });
    return team.sum(sum.total());
  }

  // Makes row j the reflector that clears it beyond column j + 1, and gives what is left there.
  INLINE float reflect_row(int j) const {
    device T* x = row(j);
    const T alpha = j + 1 < p.n ? conj(x[j + 1]) : T(0);
    const Reflector h(alpha, sum_from(j + 2, [&](int c) { return square(x[c]); }));
    team.sync();
    team.each(0, p.n, [&](int c) {
      x[c] = c > j + 1 ? times(conj(x[c]), h.scale) : c > j ? h.head : T(0);
    });
    if (team.index == 0) {
      line(kDivisors)[j] = h.divisor;
    }
    return h.beta;
  }

  Problem p;
  device T* a;
  device T* lines;
  Team team;
  int share, shares;
};

// A reflector v changes the matrix by v w^H + w v^H. Finds w from the product A v, makes that
// change to row j, and finds the next reflector.
INLINE void tridiagonal_head(Matrix m, int j, device float* band) {
  const Team team = m.team;
  device T* w = m.line(kShares);
  device T* row = m.row(j);
  if (j == 0) {
    team.each(0, m.p.n, [&](int c) { w[c] = 0; });
  } else {
    device const T* v = m.row(j - 1);
    device const T* product = m.line(kProducts);
    const T tau = quotient(number(1), m.line(kDivisors)[j - 1]);
    const float form = m.sum_from(j, [&](int c) { return real(times(conj(v[c]), product[c])); });
    const float excess = 0.5f * square(tau) * form;
    const auto w_at = [&](int c) { return times(tau, product[c]) - excess * v[c]; };
    const T v_j = v[j], w_j = w_at(j);
    team.each(j, m.p.n, [&](int c) {
      const T w_c = w_at(c);
      row[c] = minus_product(minus_product(row[c], v_j, conj(w_c)), w_j, conj(v[c]));
      w[c] = w_c;
    });
    team.sync();
  }
  const float diagonal = real(row[j]);
  const float beside = m.reflect_row(j);
  if (team.index == 0) {
    band[j] = diagonal;
    band[m.p.band.stride + j] = beside;
  }
}

// One pass over the rest makes the last reflector's change and multiplies by the next.
INLINE void tridiagonal_rest(Matrix m, int j) {
  device const T* v = m.row(max(j - 1, 0));
  device const T* w = m.line(kShares);
  device const T* next = m.row(j);
  m.each_tile(j + 1, [&](int top) {
    T v_i[kHigh], w_i[kHigh], sums[kHigh];
    UNROLL for (int r = 0; r < kHigh; ++r) {
      v_i[r] = v[min(top + r, m.p.n - 1)];
      w_i[r] = w[min(top + r, m.p.n - 1)];
    }
    m.sum_along<true>(
        top, j + 1, [&](int c) { return Factors{conj(w[c]), conj(v[c]), next[c]}; },
        [&](int r, thread T& x, Factors f) {
          x = minus_product(minus_product(x, v_i[r], f.first), w_i[r], f.second);
          return x;
        },
        sums);
    UNROLL for (int r = 0; r < kHigh; ++r) {
      if (m.team.lane == 0 && top + r < m.p.n) {
        m.line(kProducts)[top + r] = sums[r];
      }
    }
  });
}

KERNEL void tridiagonalize(device T* a, device T* lines, device float* band,
                           constant Problem& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Matrix m(problem, a, lines, team, place, places);
  ROLLED for (int phase = m.p.first_phase; phase < m.p.last_phase; ++phase) {
    if (phase % 2 == 0) {
      tridiagonal_head(m, phase / 2, band + place.y * m.p.band.step);
    } else {
      tridiagonal_rest(m, phase / 2);
    }
    team.sync();
  }
}

// The products of column j with itself and those after it, below row j.
INLINE void bidiagonal_products(Matrix m, int j) {
  const Team team = m.team;
  constexpr int kStrip = kStripLanes / kLanes;
  ROLLED for (int left = (j & -kLanes) + m.share * kStripLanes; left < m.p.n;
              left += m.shares * kStripLanes) {
    const auto each_column = [&](auto step) {
      UNROLL for (int u = 0; u < kStrip; ++u) {
        if (left + u * kLanes < m.p.n) {
          step(u, left + u * kLanes + team.lane);
        }
      }
    };
    CompensatedSum<T> sums[kStrip];
    ROLLED for (int top = j + 1; top < m.p.n; top += kFewTerms * kGroups) {
      T recent[kStrip] = {};
      const int bottom = min(top + kFewTerms * kGroups, m.p.n);
      _Pragma("unroll 4") for (int i = top + team.group; i < bottom; i += kGroups) {
        const T factor = conj(m.row(i)[j]);
        each_column([&](int u, int c) {
          recent[u] = plus_product(recent[u], factor, c < m.p.n ? m.row(i)[c] : T(0));
        });
      }
      UNROLL for (int u = 0; u < kStrip; ++u) { sums[u].add(recent[u]); }
    }
    each_column([&](int u, int c) {
      const T sum = team.sum_by_lane(sums[u].total());
      if (team.group == 0 && c < m.p.n) {
        m.line(kProducts)[c] = sum;
      }
    });
  }
}

// Finds the reflector from the left, applies it to row j, and finds the one from the right. The
// band is that of the tridiagonal matrix of twice the order whose eigenvalues are the singular
// values and their negatives.
INLINE void bidiagonal_head(Matrix m, int j, device T* u, device float* band) {
  const Team team = m.team;
  device T* row = m.row(j);
  device T* shares = m.line(kShares);
  device const T* products = m.line(kProducts);
  const Reflector h(row[j], real(products[j]));
  team.each(j + 1, m.p.n, [&](int c) {
    const T share = h.share_of(row[c], products[c]);
    shares[c] = share;
    row[c] -= share;
  });
  team.each(0, j + 1, [&](int i) { u[i] = i == j ? h.head : T(0); });
  team.sync();
  const float beside = m.reflect_row(j);
  if (team.index == 0) {
    shares[j] = h.scale;
    m.line(kLeftDivisors)[j] = h.divisor;
    band[2 * j] = band[2 * j + 1] = 0;
    band[m.p.band.stride + 2 * j] = h.beta;
    band[m.p.band.stride + 2 * j + 1] = beside;
  }
}

// Applies both to the rest. A tile is still in the cache for its second sweep.
INLINE void bidiagonal_rest(Matrix m, int j, device T* u) {
  device const T* shares = m.line(kShares);
  device const T* v = m.row(j);
  const T tau = quotient(number(1), m.line(kDivisors)[j]);
  const auto fetch = [&](int c) { return Factors{shares[c], conj(v[c]), v[c]}; };
  m.each_tile(j + 1, [&](int top) {
    T u_i[kHigh], sums[kHigh];
    UNROLL for (int r = 0; r < kHigh; ++r) {
      u_i[r] = times(m.row(min(top + r, m.p.n - 1))[j], shares[j]);
    }
    m.sum_along<false>(
        top, j + 1, fetch, [&](int r, T x, Factors f) { return minus_product(x, u_i[r], f.first); },
        sums);
    UNROLL for (int r = 0; r < kHigh; ++r) {
      sums[r] = times(tau, sums[r]);
      if (m.team.lane == 0 && top + r < m.p.n) {
        u[top + r] = u_i[r];
      }
    }
    m.sweep<true>(top, j + 1, m.p.n, fetch, [&](int r, thread T& x, Factors f) {
      x = minus_product(minus_product(x, u_i[r], f.first), sums[r], f.second);
    });
  });
}

// Row j of `left` becomes the vector of the reflector that cleared column j.
KERNEL void bidiagonalize(device T* a, device T* left, device T* lines, device float* band,
                          constant Problem& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Matrix m(problem, a, lines, team, place, places);
  ROLLED for (int phase = m.p.first_phase; phase < m.p.last_phase; ++phase) {
    const int j = phase / 3;
    device T* u = left + place.y * m.p.left.step + j * m.p.left.stride;
    if (phase % 3 == 0) {
      bidiagonal_products(m, j);
    } else if (phase % 3 == 1) {
      bidiagonal_head(m, j, u, band + place.y * m.p.band.step);
    } else {
      bidiagonal_rest(m, j, u);
    }
    team.sync();
  }
}
