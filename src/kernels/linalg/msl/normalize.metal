// Copies a square matrix and divides it by a power of two, so that its largest element is near 1.
// One that is not finite becomes zero. Phase 0 finds each threadgroup's largest, and phase 1
// copies.

struct Problem {
  int first_phase, last_phase;
  View from;
  Rows to;
  int n;
  bool is_hermitian;  // Only the lower triangle is read.
  bool conjugates;
};

KERNEL void normalize_matrix(device const T* from, device T* to, device uint* sizes,
                             device float* units, device int* outcomes, constant Problem& problem,
                             TEAM_INPUTS) {
  MAKE_TEAM;
  const Problem p = problem;
  from += place.y * p.from.step;
  to += place.y * p.to.step;
  sizes += long(place.y) * places.x;
  const auto each_cell = [&](auto visit) {
    ROLLED for (int i = place.x * kGroups + team.group; i < p.n; i += places.x * kGroups) {
      ROLLED for (int first = 0; first < p.n; first += kLanes) {
        if (const int j = first + team.lane; j < p.n) {
          visit(i, j, (to + i * p.to.stride)[j]);
        }
      }
    }
  };
  if (p.first_phase == 0) {
    uint largest = 0;
    each_cell([&](int i, int j, device T& cell) {
      const bool mirrors = p.is_hermitian && j > i;
      T x = mirrors ? (from + i * p.from.across)[j * p.from.down]
                    : (from + i * p.from.down)[j * p.from.across];
      x = p.is_hermitian && i == j ? number(real(x)) : mirrors != p.conjugates ? conj(x) : x;
      largest = max3(largest, size_of(real(x)), size_of(imag(x)));
      cell = x;
    });
    largest = simd_max(team.max_by_lane(largest));
    if (team.index == 0) {
      sizes[place.x] = largest;
    }
    team.sync();
  }
  if (p.last_phase == 2) {
    uint largest = 0;
    team.each(0, places.x, [&](int i) { largest = max(largest, sizes[i]); });
    largest = simd_max(team.max_by_lane(largest));
    const float shrink = reciprocal_of_unit(unit_of(largest));
    each_cell([&](int, int, device T& cell) { cell = largest < kInfinite ? cell * shrink : T(0); });
    if (place.x == 0 && team.index == 0) {
      units[place.y] = unit_of(largest);
      outcomes[place.y] = largest >= kInfinite;
    }
  }
}
