// LU with partial pivoting of a panel of any height. Follows panel.metal and lu.metal.

KERNEL void lu_panel(device T* a, device T* scratch, device uint* pivots, device int* outcomes,
                     constant Step& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Step p = problem;
  const int lane = team.lane;
  MAKE_PANEL(scratch, p.rows);
  a += place.y * p.a.step + p.first;
  pivots += place.y * p.pivot_step;

  // A pass that changes the rows also looks for the next pivot.
  uint largest = 0, where = 0;
  const auto consider = [&](int i, T x, int column) {
    const uint size = size_of(simd_shuffle(x, column));
    where = size > largest ? i : where;
    largest = max(largest, size);
    return x;
  };
  panel.load(a, p.a.stride, p.width, [&](int i, T x) { return consider(i, x, 0); });
  int unfit = 0;
  ROLLED for (int j = 0; j < p.width; ++j) {
    const uint best = team.max_by_lane(largest);
    const int chosen = simd_broadcast_first(~team.max_by_lane(largest == best ? ~where : 0));
    const T upper = panel.get(chosen), displaced = panel.get(j);
    team.sync();
    if (team.group == 0) {
      panel.set(chosen, displaced);
      panel.set(j, upper);
    }
    if (team.index == 0) {
      pivots[j] = p.first + chosen;
    }
    team.sync();
    unfit = unfit == 0 && !is_fit(best) ? j + 1 : unfit;
    const T pivot = divisor_for(simd_shuffle(upper, j));
    largest = 0;
    where = j + 1;
    panel.update(j + 1, [&](int i, T x) {
      const T factor = quotient(simd_shuffle(x, j), pivot);
      x = lane > j ? minus_product(x, factor, upper) : lane == j ? factor : x;
      return consider(i, x, (j + 1) % kLanes);
    });
  }
  team.sync();
  if (lane < p.width) {
    _Pragma("unroll 4") for (int i = team.group; i < p.rows; i += kGroups) {
      (a + i * p.a.stride)[lane] = panel.get(i);
    }
  }
  if (team.index == 0) {
    report(outcomes[place.y], p.first, unfit);
  }
}
