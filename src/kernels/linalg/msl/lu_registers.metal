// LU with partial pivoting of a panel that a GPU's threadgroup holds in registers. Follows
// lu.metal. Settings: kRows for each thread, and kWidth, a power of two.
//
// Rows stay with their threads, and only trade positions. Each step rotates a row's cells by one,
// so that the loop over the columns need not be unrolled.

// Among each kWidth lanes, cell i of lane j and cell j of lane i change places.
INLINE void transpose(thread T* x, int lane) {
  UNROLL for (int bit = 1; bit < kWidth; bit *= 2) {
    const bool is_high = (lane & bit) != 0;
    UNROLL for (int i = 0; i < kWidth; ++i) {
      if ((i & bit) == 0) {
        const T low = x[i], high = x[i + bit];
        const T got = simd_shuffle_xor(is_high ? low : high, bit);
        x[i] = is_high ? got : low;
        x[i + bit] = is_high ? high : got;
      }
    }
  }
}

// A SIMD group's best row: the largest, and of those the first.
struct Offer {
  int size;
  int tag;  // The row's position, and then the group's index.
};

// Offsets in the panel have 32 bits.
KERNEL void lu_in_registers(device T* a, device uint* pivots, device int* outcomes,
                            constant Step& problem, TEAM_INPUTS) {
  const Step p = problem;
  const int lane = lane_index, column = lane % kWidth, stride = p.a.stride;
  a += place.y * p.a.step + p.first;
  pivots += place.y * p.pivot_step;

  // What lies outside the panel is a copy of its edge. Such rows have the position -1.
  T x[kRows][kWidth];
  int positions[kRows];
  device const T* from = a + min(column, p.width - 1);
  UNROLL for (int r = 0; r < kRows; ++r) {
    const int row = r * kThreads + index;
    positions[r] = row < p.rows ? row : -1;
    UNROLL for (int i = 0; i < kWidth; ++i) {
      x[r][i] = from[min(row - column + i, p.rows - 1) * stride];
    }
  }
  UNROLL for (int r = 0; r < kRows; ++r) { transpose(x[r], lane); }

  // Each SIMD group offers its best row, so a step needs one barrier. Steps alternate between two
  // sets of offers.
  threadgroup Offer offers[2][kGroups];
  alignas(16) threadgroup T offered[2][kGroups][kWidth];
  int unfit = 0;
  ROLLED for (int j = 0; j < p.width; ++j) {
    const int set = j & 1;
    int sizes[kRows], size = -1, position = p.rows;
    UNROLL for (int r = 0; r < kRows; ++r) {
      sizes[r] = select(-1, int(size_of(x[r][0])), positions[r] >= j);
      size = max(size, sizes[r]);
    }
    size = simd_max(size);
    UNROLL for (int r = 0; r < kRows; ++r) {
      position = min(position, select(p.rows, positions[r], sizes[r] == max(size, 0)));
    }
    position = simd_min(position);
    UNROLL for (int r = 0; r < kRows; ++r) {
      if (positions[r] == position) {
        UNROLL for (int c = 0; c < kWidth; ++c) { offered[set][simdgroup][c] = x[r][c]; }
      }
    }
    // The finished cells take no part.
    simdgroup_barrier(mem_flags::mem_threadgroup);
    if (lane < j) {
      offered[set][simdgroup][kWidth - 1 - lane] = 0;
    }
    if (kGroups > 1 && lane == 0) {
      offers[set][simdgroup] = {size, position * kGroups + int(simdgroup)};
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint winner = 0;
    if (kGroups > 1) {
      const Offer offer = offers[set][lane % kGroups];
      size = simd_max(offer.size);
      const uint tag = simd_min(offer.size == size ? offer.tag : INT_MAX);
      position = tag / kGroups;
      winner = tag % kGroups;
    }
    if (index == 0) {
      pivots[j] = p.first + position;
    }
    unfit = unfit == 0 && !is_fit(size) ? j + 1 : unfit;

    T upper[kWidth];
    UNROLL for (int c = 0; c < kWidth; ++c) { upper[c] = offered[set][winner][c]; }
    const T pivot = divisor_for(upper[0]);
    UNROLL for (int r = 0; r < kRows; ++r) {
      positions[r] = positions[r] == position ? j : positions[r] == j ? position : positions[r];
      const T own = x[r][0], ratio = quotient(own, pivot);
      const T factor = positions[r] > j ? ratio : T(0);
      UNROLL for (int c = 1; c < kWidth; ++c) {
        x[r][c - 1] = minus_product(x[r][c], factor, upper[c]);
      }
      x[r][kWidth - 1] = positions[r] > j ? ratio : own;
    }
  }
  threadgroup_barrier(mem_flags::mem_device);

  // The panel's columns are now the last cells.
  const int spare = kWidth - p.width;
  device T* to = a + max(column - spare, 0);
  const int least = column >= spare ? 0 : INT_MAX;
  UNROLL for (int r = 0; r < kRows; ++r) {
    transpose(x[r], lane);
    int offsets[kWidth];
    UNROLL for (int i = 0; i < kWidth; ++i) {
      offsets[i] = simd_shuffle(positions[r] * stride, lane - column + i);
    }
    UNROLL for (int i = 0; i < kWidth; ++i) {
      if (offsets[i] >= least) {
        to[offsets[i]] = x[r][i];
      }
    }
  }
  if (index == 0) {
    report(outcomes[place.y], p.first, unfit);
  }
}
