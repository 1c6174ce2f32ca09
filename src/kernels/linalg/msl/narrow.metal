// Matrices of few columns on vector lanes, most of which a panel would leave idle. A threadgroup is
// one SIMD group, and a lane takes whole rows. They are dense, so they move as vectors.
// Follows lu.metal, sums.metal and householder.metal. Settings: kColumns, and kMostRows for QR.

#define EACH_COLUMN UNROLL for (int c = 0; c < kColumns; ++c)

struct Narrow {
  long step, result_step;
  Rows small;  // The pivots, or R.
  int rows;
  bool has_q;
};

// In place.
KERNEL void lu_narrow(device T* a, device uint* pivots, device int* outcomes,
                      constant Narrow& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Narrow p = problem;
  a += place.y * p.step;
  uint largest = 0, where = 0;
  const auto consider = [&](int i, T x) {
    where = size_of(x) > largest ? i : where;
    largest = max(largest, size_of(x));
  };
  team.each(0, p.rows, [&](int i) { consider(i, a[i * kColumns]); });
  int unfit = 0;
  ROLLED for (int j = 0; j < kColumns; ++j) {
    const uint best = simd_max(largest), chosen = simd_min(largest == best ? where : UINT_MAX);
    unfit = unfit == 0 && !is_fit(best) ? j + 1 : unfit;
    team.sync();
    if (team.lane < kColumns) {
      const T displaced = a[j * kColumns + team.lane];
      a[j * kColumns + team.lane] = a[chosen * kColumns + team.lane];
      a[chosen * kColumns + team.lane] = displaced;
    }
    if (team.lane == 0) {
      pivots[place.y * p.small.step + j] = chosen;
    }
    team.sync();
    T upper[kColumns];
    EACH_COLUMN { upper[c] = a[j * kColumns + c]; }
    const T pivot = divisor_for(a[j * kColumns + j]);
    largest = 0;
    where = j + 1;
    team.each(j + 1, p.rows, [&](int i) {
      T x[kColumns], own = 0, next = 0;
      EACH_COLUMN { x[c] = a[i * kColumns + c]; }
      EACH_COLUMN { own = c == j ? x[c] : own; }
      const T factor = quotient(own, pivot);
      EACH_COLUMN {
        x[c] = c > j ? minus_product(x[c], factor, upper[c]) : c == j ? factor : x[c];
        next = c == j + 1 ? x[c] : next;
      }
      EACH_COLUMN { a[i * kColumns + c] = x[c]; }
      consider(i, next);
    });
  }
  if (team.lane == 0) {
    outcomes[place.y] = unfit;
  }
}

// The rows of a lane, which are zeros past the end.
struct OwnRows {
  // The products of column j, below row j, with each column.
  INLINE void multiply(int j, thread T* products) const {
    EACH_COLUMN { products[c] = 0; }
    ROLLED for (int first = 0; first < count; first += kFewTerms) {
      T recent[kColumns] = {};
      ROLLED for (int k = first; k < min(first + kFewTerms, count); ++k) {
        const T factor = k > 0 || lane > j ? conj(cells[k][j]) : T(0);
        EACH_COLUMN { recent[c] = plus_product(recent[c], factor, cells[k][c]); }
      }
      EACH_COLUMN { products[c] += recent[c]; }
    }
    EACH_COLUMN { products[c] = simd_sum(products[c]); }
  }

  // With v made of `head` and `scale` times column j below it, takes `shares` of v from the later
  // columns, and leaves `keep` times v in column j.
  INLINE void reflect(int j, T head, T scale, thread const T* shares, T keep) {
    ROLLED for (int k = 0; k < count; ++k) {
      const T v = k > 0 || lane > j ? times(cells[k][j], scale) : lane == j ? head : T(0);
      EACH_COLUMN {
        if (c > j) {
          cells[k][c] = minus_product(cells[k][c], v, shares[c]);
        }
      }
      cells[k][j] = times(v, keep);
    }
  }

  thread T (*cells)[kColumns];
  int count, lane;
};

KERNEL void qr_narrow(device const T* a, device T* q, device T* r, constant Narrow& problem,
                      TEAM_INPUTS) {
  const Narrow p = problem;
  const int lane = lane_index;
  a += place.y * p.step;
  r += place.y * p.small.step;
  T cells[kMostRows / kLanes][kColumns];
  OwnRows own = {cells, (p.rows + kLanes - 1) / kLanes, lane};

  // Each column is brought near 1, so that its squares are in range.
  uint largest[kColumns] = {};
  ROLLED for (int k = 0; k < own.count; ++k) {
    T x[kColumns] = {};
    if (k * kLanes + lane < p.rows) {
      EACH_COLUMN { x[c] = a[(k * kLanes + lane) * kColumns + c]; }
    }
    EACH_COLUMN {
      cells[k][c] = x[c];
      largest[c] = max(largest[c], size_of(x[c]));
    }
  }
  float units[kColumns];
  EACH_COLUMN { units[c] = unit_of(simd_max(largest[c])); }
  ROLLED for (int k = 0; k < own.count; ++k) {
    EACH_COLUMN { cells[k][c] *= reciprocal_of_unit(units[c]); }
  }

  T products[kColumns], shares[kColumns], taus[kColumns];
  ROLLED for (int j = 0; j < kColumns; ++j) {
    own.multiply(j, products);
    const Reflector h(simd_shuffle(cells[0][j], j), real(products[j]));
    EACH_COLUMN {
      const T top = simd_shuffle(cells[0][c], j);
      shares[c] = h.share_of(top, products[c]);
      if (lane == 0) {
        r[j * p.small.stride + c] =
            (c > j ? top - shares[c] : number(c == j ? h.beta : 0)) * units[c];
      }
    }
    taus[j] = h.tau;
    own.reflect(j, h.head, h.scale, shares, number(1));
  }
  if (!p.has_q) {
    return;
  }

  // The columns of Q take the places of the reflectors, from the last. Those after j are zero in
  // its row.
  ROLLED for (int j = kColumns - 1; j >= 0; --j) {
    own.multiply(j, products);
    EACH_COLUMN { shares[c] = times(taus[j], products[c]); }
    own.reflect(j, number(1), number(1), shares, -taus[j]);
    cells[0][j] += number(lane == j);
  }
  q += place.y * p.result_step;
  ROLLED for (int k = 0; k < own.count; ++k) {
    if (k * kLanes + lane < p.rows) {
      EACH_COLUMN { q[(k * kLanes + lane) * kColumns + c] = cells[k][c]; }
    }
  }
}
