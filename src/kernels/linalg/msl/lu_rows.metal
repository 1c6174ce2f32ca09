// Brings a panel's swaps to the other columns, and solves for its rows of U. Follows triangle.metal
// and lu.metal.

// A thread takes a column. One swap after another would each wait for memory, so it makes their
// net effect: the panel's rows come from anywhere, and the rows that they leave get one of its.
KERNEL void lu_rows(device T* a, device const uint* pivots, constant Step& problem, TEAM_INPUTS) {
  MAKE_TEAM;
  const Step p = problem;
  threadgroup T triangle[kLanes * kLanes];
  threadgroup int sources[kLanes], vacated[kLanes], refills[kLanes];
  a += place.y * p.a.step;
  const int left = place.x * p.share, right = min(left + p.share, p.columns);
  const int after = p.first + p.width;
  if (right > after && left < p.right) {
    stage(triangle, a + p.first, {{0, p.a.stride, 1}, false, true, false}, p.width, team);
  }
  if (team.group == 0) {
    const int lane = team.lane;
    const int pivot = lane < p.width ? (pivots + place.y * p.pivot_step)[lane] - p.first : 0;
    int2 from = {lane, pivot};
    ROLLED for (int j = p.width - 1; j >= 0; --j) {
      const int other = simd_shuffle(pivot, j);
      from = select(select(from, j, from == other), other, from == j);
    }
    sources[lane] = from.x;
    vacated[lane] = pivot;
    refills[lane] = from.y;
  }
  team.sync();
  team.each_of_share(left, right, [&](int column) {
    if (column >= p.first && column < after) {
      return;
    }
    const auto cell = [&](int row) -> device T& { return (a + row * p.a.stride)[column]; };
    T upper[kLanes], lower[kLanes];
    OVER_ARRAY for (int i = 0; i < bound(p.width); ++i) {
      upper[i] = i < p.width ? cell(sources[i]) : T(0);
      lower[i] = i < p.width ? cell(refills[i]) : T(0);
    }
    if (column >= after && column < p.right) {
      substitute(upper, triangle, p.width, true);
    }
    OVER_ARRAY for (int i = 0; i < bound(p.width); ++i) {
      if (i < p.width) {
        cell(i) = upper[i];
        if (vacated[i] >= p.width) {
          cell(vacated[i]) = lower[i];
        }
      }
    }
  });
}
