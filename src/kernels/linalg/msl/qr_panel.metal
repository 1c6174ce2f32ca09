// Householder QR of a panel. Follows panel.metal, sums.metal and householder.metal.

struct Problem {
  Rows a, vectors;
  long divisor_step;
  int rows, width;
  int above;  // Rows of the vectors before the panel's that become zero.
};

// One pass applies a reflector and takes the products of the next column with all the others,
// which are all that the next reflector and its application need.
KERNEL void qr_panel(device T* a, device T* vectors, device T* divisors, device T* scratch,
                     constant Problem& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Problem p = problem;
  const int lane = team.lane;
  MAKE_PANEL(scratch, p.rows);
  a += place.y * p.a.step;
  vectors += place.y * p.vectors.step;

  // Each column is brought near 1, so that its squares are in range.
  uint largest = 0;
  panel.load(a, p.a.stride, p.width, [&](int, T x) {
    largest = max(largest, size_of(x));
    return x;
  });
  const float unit = unit_of(team.max_by_lane(largest)), shrink = reciprocal_of_unit(unit);
  LongSum products;
  const auto meet = [&](int i, T x, int column) {
    const T factor = conj(simd_shuffle(x, column % kLanes));
    products.add_product(uint(i) / kGroups, i > column ? factor : T(0), x);
    return x;
  };
  panel.update(0, [&](int i, T x) { return meet(i, x * shrink, 0); });

  T head = 0, divisor = 0;
  ROLLED for (int j = 0; j < p.width; ++j) {
    const T product = team.sum_by_lane(products.total());
    const T top = panel.get(j);
    const Reflector h(simd_shuffle(top, j), real(simd_shuffle(product, j)));
    const T share = h.share_of(top, product);
    head = lane == j ? h.head : head;
    divisor = lane == j ? h.divisor : divisor;
    if (team.group == 0 && lane < p.width) {
      const T r = lane > j ? top - share : lane == j ? number(h.beta) : T(0);
      (a + j * p.a.stride)[lane] = r * unit;
    }
    products = {};
    panel.update(j + 1, [&](int i, T x) {
      const T v = times(simd_shuffle(x, j), h.scale);
      return meet(i, lane > j ? minus_product(x, v, share) : lane == j ? v : x, j + 1);
    });
  }
  team.sync();
  if (lane < p.width) {
    ROLLED for (int i = team.group; i < p.above; i += kGroups) {
      (vectors + i * p.vectors.stride)[lane] = 0;
    }
    _Pragma("unroll 4") for (int i = team.group; i < p.rows; i += kGroups) {
      const T below = panel.get(i);
      (vectors + (p.above + i) * p.vectors.stride)[lane] = i > lane    ? below
                                                           : i == lane ? head
                                                                       : T(0);
    }
    if (team.group == 0) {
      (divisors + place.y * p.divisor_step)[lane] = divisor;
    }
  }
}
