// One level of Cuppen's divide and conquer. Follows sums.metal and band.metal.
//
// Two halves with known eigenvectors leave the problem D + rho z z^T. This finds its eigenvalues,
// and the matrix of its eigenvectors, by which a product then multiplies those of the halves.

struct Level {
  int first_phase, last_phase;
  Rows band, values, halves, mixing;
  int n;
  int size;    // Of the two halves together.
  int merges;  // In each matrix.
  int wanted;  // The lowest so many eigenvectors.
};

// An element of D, its element of z, and the row that they came from.
struct Pole {
  float value, weight;
  int row;
};

// An eigenvalue, as the nearer pole and the way from there. That keeps its distances exact.
struct Root {
  float origin, offset;
};

struct Rotation {
  int first, second;
  float c, s;
};

struct Counts {
  int kept, rotations;
};

struct Merge {
  // The scratch has 16 words for each row.
  INLINE Merge(device int* scratch, int size, float rho)
      : size(size),
        rho(rho),
        rotations(reinterpret_cast<device Rotation*>(scratch)),
        sorted(reinterpret_cast<device Pole*>(scratch + 4L * size)),
        poles(reinterpret_cast<device Pole*>(scratch + 7L * size)),
        roots(reinterpret_cast<device Root*>(scratch + 10L * size)),
        weights(reinterpret_cast<device float*>(scratch + 12L * size)),
        order(scratch + 13L * size),
        counts(reinterpret_cast<device Counts*>(scratch + 14L * size)) {}

  int size;
  float rho;
  device Rotation* rotations;
  device Pole* sorted;
  device Pole* poles;  // Those that were kept, in order, and then the deflated ones.
  device Root* roots;
  device float* weights;
  device int* order;
  device Counts* counts;
};

// Gives the largest size of a pole.
INLINE float sort_poles(Merge m, device const float* values, device const float* halves,
                        Rows layout, float sign, Team team) {
  const int side = m.size / 2;
  float largest = 0;
  team.each(0, m.size, [&](int i) {
    const bool is_second = i >= side;
    const int own = is_second ? i - side : i;
    const float value = values[i];
    int low = 0, high = side;
    while (low < high) {
      const int middle = (low + high) / 2;
      const bool is_before =
          ordered(values[is_second ? middle : side + middle]) < ordered(value) + is_second;
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    const float weight =
        is_second ? sign * halves[layout.step + own] : halves[(side - 1) * layout.stride + own];
    m.sorted[own + low] = {value, weight * M_SQRT1_2_F, i};
    largest = max(largest, value < kPadding ? abs(value) : 0);
  });
  return simd_max(largest);
}

// A pole of next to no weight is an eigenvalue already. Of two that nearly coincide, a rotation
// makes one so. All lanes take the same steps.
INLINE void deflate(Merge m, float tolerance, int lane) {
  int kept = 0, deflated = m.size, rotations = 0;
  const auto put = [&](int place, Pole pole) {
    if (lane == 0) {
      m.poles[place] = pole;
    }
  };
  Pole last = {0, 0, -1};
  ROLLED for (int first = 0; first < m.size; first += kLanes) {
    const Pole own = m.sorted[min(first + lane, m.size - 1)];
    ROLLED for (int i = 0; i < min(m.size - first, kLanes); ++i) {
      Pole next = {simd_shuffle(own.value, i), simd_shuffle(own.weight, i),
                   simd_shuffle(own.row, i)};
      if (m.rho * abs(next.weight) <= tolerance) {
        put(--deflated, next);
        continue;
      }
      if (last.row >= 0) {
        const float gap = next.value - last.value;
        const float squares = last.weight * last.weight + next.weight * next.weight;
        if (abs(gap * last.weight * next.weight) <= tolerance * squares) {
          const float length = sqrt(squares), c = next.weight / length, s = -last.weight / length;
          if (lane == 0) {
            m.rotations[rotations] = {last.row, next.row, c, s};
          }
          ++rotations;
          put(--deflated, {last.value + gap * s * s, 0, last.row});
          next = {next.value - gap * s * s, length, next.row};
        } else {
          put(kept++, last);
        }
      }
      last = next;
    }
  }
  if (last.row >= 0) {
    put(kept++, last);
  }
  if (lane == 0) {
    *m.counts = {kept, rotations};
  }
}

// The sum of z^2 / (d - x) over some poles, and its derivative.
struct Terms {
  INLINE void add(Pole pole, Root x) {
    const float ratio = quotient(pole.weight, (pole.value - x.origin) - x.offset);
    sum = fma(pole.weight, ratio, sum);
    slope = fma(ratio, ratio, slope);
  }

  float sum = 0, slope = 0;
};

// The root of 1 / rho + sum z^2 / (d - x) after pole j. Each step takes the poles on either side
// for one, with the same value and slope (Li's "middle way"). A bracket guards it, and is halved
// whenever the steps leave it or dawdle.
INLINE Root find_root(Merge m, int kept, int j) {
  const bool is_last = j + 1 == kept;
  const float below = m.poles[j].value, above = m.poles[min(j + 1, kept - 1)].value;
  float gap = is_last ? 2.5f * m.rho : above - below;  // To the other pole.
  Root x = {below, gap / 2};
  float near = 0, far = gap / 2;  // Distances from the origin.
  ROLLED for (int round = 0; round < 100; ++round) {
    Terms left, right;
    // The small terms come first.
    _Pragma("unroll 2") for (int i = 0; i <= j; ++i) { left.add(m.poles[i], x); }
    _Pragma("unroll 2") for (int i = kept - 1; i > j; --i) { right.add(m.poles[i], x); }
    const float f = 1 / m.rho + left.sum + right.sum;
    if (round == 0 && f < 0 && !is_last) {
      gap = -gap;
      x = {above, gap / 2};
    }
    const float distance = abs(x.offset), rest = gap - x.offset;
    const bool is_beyond = (f < 0) == (gap < 0);
    near = is_beyond ? near : distance;
    far = is_beyond ? distance : far;

    // In units of the gap, c - a / t + b / (1 - t) = 0.
    const float own = x.offset * (gap > 0 ? left.slope : right.slope);
    const float other = rest * (gap > 0 ? right.slope : left.slope);
    const float a = x.offset * own, b = rest * other, c = (f + own - other) * gap;
    const float sum = a + b + c, root = sqrt(abs(sum * sum - 4 * a * c));
    const float next = abs(gap) * (sum > 0 ? 2 * a / (sum + root) : (sum - root) / (2 * c));
    const bool is_inside = next > near && next < far;
    const float noise = 2 * kEpsilon * (1 / m.rho + right.sum - left.sum);
    if (abs(f) <= noise || abs(next - distance) <= 2 * kEpsilon * distance ||
        far - near <= 4 * kEpsilon * far) {
      break;
    }
    const float middle = unordered(halfway(ordered(max(near, far * 1e-6f)), ordered(far)));
    x.offset = copysign(is_inside && (round < 12 || round % 2 == 0) ? next : middle, gap);
  }
  return x;
}

// The weight for which the roots as found are exact, so that the vectors come out orthogonal (Gu
// and Eisenstat).
INLINE float fitted_weight(Merge m, int kept, int i) {
  const Pole pole = m.poles[i];
  float product = 1;
  _Pragma("unroll 4") for (int j = 0; j < kept; ++j) {
    const Root root = m.roots[j];
    product *= quotient((root.origin - pole.value) + root.offset,
                        j == i ? 1 : m.poles[j].value - pole.value);
  }
  return copysign(sqrt(abs(product)), pole.weight);
}

INLINE void rank_root(Merge m, int j, device float* values) {
  const auto key_of = [&](int i) { return ordered(m.roots[i].origin + m.roots[i].offset); };
  const int key = key_of(j);
  int rank = 0;
  _Pragma("unroll 4") for (int i = 0; i < m.size; ++i) { rank += key_of(i) < key + (i < j); }
  m.order[rank] = j;
  values[rank] = unordered(key);
}

INLINE void write_vector(Merge m, Counts counts, int column, device float* mixing, long stride) {
  const int j = m.order[column];
  const Root root = m.roots[j];
  const bool is_kept = j < counts.kept;
  const auto cell = [&](int row) -> device float& { return (mixing + row * stride)[column]; };
  const auto element = [&](int i) {
    return quotient(m.weights[i], is_kept ? (m.poles[i].value - root.origin) - root.offset : 1);
  };
  CompensatedSum<float> squares;  // A few terms dwarf the others.
  _Pragma("unroll 4") for (int i = 0; i < counts.kept; ++i) { squares.add(square(element(i))); }
  const float shrink = is_kept ? 1 / sqrt(squares.total()) : 0;
  ROLLED for (int first = 0; first < m.size; first += 4) {
    float cells[4];
    int rows[4];
    UNROLL for (int u = 0; u < 4; ++u) {
      const int i = min(first + u, m.size - 1);
      cells[u] = i < counts.kept ? element(i) * shrink : i == j;
      rows[u] = m.poles[i].row;
    }
    UNROLL for (int u = 0; u < 4; ++u) { cell(rows[u]) = cells[u]; }
  }
  ROLLED for (int i = counts.rotations - 1; i >= 0; --i) {
    const Rotation r = m.rotations[i];
    const float first = cell(r.first), second = cell(r.second);
    cell(r.first) = r.c * first - r.s * second;
    cell(r.second) = r.s * first + r.c * second;
  }
}

// A threadgroup is one SIMD group, and its y is the merge. Phase 0 needs a single one.
KERNEL void merge_halves(device const float* band, device float* values, device const float* halves,
                         device float* mixing, device int* scratch, constant Level& problem,
                         TEAM_INPUTS) {
  MAKE_TEAM;
  const Level p = problem;
  const int matrix = place.y / p.merges, top = place.y % p.merges * p.size;
  const int cut = top + p.size / 2;
  const float coupling = cut < p.n ? band[matrix * p.band.step + p.band.stride + cut - 1] : 0;
  const Merge m(scratch + 16L * p.size * place.y, p.size, 2 * abs(coupling));
  values += matrix * p.values.step + top;
  ROLLED for (int phase = p.first_phase; phase < p.last_phase; ++phase) {
    if (phase == 0) {
      const float largest = sort_poles(m, values, halves + 2 * place.y * p.halves.step, p.halves,
                                       copysign(1.0f, coupling), team);
      team.sync();
      deflate(m, 4 * kEpsilon * max3(largest, m.rho, 1.0f), team.lane);
    } else {
      const Counts counts = *m.counts;
      const int end = phase == 3 ? p.wanted : p.size;
      ROLLED for (int first = place.x * kLanes; first < end; first += places.x * kLanes) {
        const int j = first + team.lane;
        if (j < end && phase == 1) {
          m.roots[j] = j < counts.kept ? find_root(m, counts.kept, j) : Root{m.poles[j].value, 0};
        } else if (j < end && phase == 2) {
          m.weights[j] = j < counts.kept ? fitted_weight(m, counts.kept, j) : 0;
          rank_root(m, j, values);
        } else if (j < end) {
          write_vector(m, counts, j, mixing + place.y * p.mixing.step, p.mixing.stride);
        }
      }
    }
    team.sync();
  }
}
