// Convolution on a processor's vector lanes, from the planes of planes.metal. A lane has kWide
// places of a plane, and keeps their sums for kHigh outputs in registers; all lanes meet the same
// weight. Places in the padding are computed too, and dropped.
// Settings: kWide, kHigh, kRest (a group's outputs past the last kHigh), and kHasBias.

struct Problem {
  long group_size;  // Of its planes.
  int depth;        // Channels of a group, times taps.
  int outputs, groups;
  int places;
  int own_outputs, own_places;  // A threadgroup's.
};

template <int High>
INLINE void strip(device const float* x, device const int* offsets, device const float* weights,
                  device const T* bias, device T* y, constant Geometry& g, Problem p,
                  constant Lattice& lattice, Place at, int lane) {
  float sums[High][kWide];
  UNROLL for (int i = 0; i < High; ++i) {
    UNROLL for (int j = 0; j < kWide; ++j) { sums[i][j] = kHasBias ? float(bias[i]) : 0.0f; }
  }
  _Pragma("unroll 2") for (long k = 0; k < p.depth; ++k) {
    device const float* shifted = x + offsets[k];
    float row[kWide];
    UNROLL for (int j = 0; j < kWide; ++j) { row[j] = (shifted + j * kLanes)[lane]; }
    UNROLL for (int i = 0; i < High; ++i) {
      const float weight = weights[i * long(p.depth) + k];
      UNROLL for (int j = 0; j < kWide; ++j) { sums[i][j] = fma(weight, row[j], sums[i][j]); }
    }
  }
  // Each row that the places touch is stored from the lanes that have it.
  const long results = results_of(g);
  ROLLED for (int start = -at.x; start < kWide * kLanes && at.image < g.images;
              start += int(lattice.extents[2].value)) {
    if (at.y < g.to[1] && at.z < g.to[0]) {
      device T* row = y + at.image * results * p.outputs * p.groups + result_at(g, at.z, at.y, 0);
      UNROLL for (int j = 0; j < kWide; ++j) {
        const int column = j * kLanes - start;
        if (is_within(column + lane, g.to[2])) {
          UNROLL for (int i = 0; i < High; ++i) {
            (row + i * results + column)[lane] = T(sums[i][j]);
          }
        }
      }
    }
    step_row(at, lattice);
  }
}

// A threadgroup is one SIMD group.
kernel void convolve_in_lanes(device const float* planes, device const int* offsets,
                              device const float* weights, device const T* bias, device T* y,
                              constant Geometry& g, constant Problem& problem,
                              constant Lattice& lattice,
                              uint3 group [[threadgroup_position_in_grid]],
                              uint lane [[thread_index_in_threadgroup]]) {
  const Problem p = problem;
  const int first = int(group.x) * p.own_outputs, last = min(first + p.own_outputs, p.outputs);
  const int left = int(group.y) * p.own_places, right = min(left + p.own_places, p.places);
  planes += group.z * p.group_size;
  ROLLED for (int place = left; place < right; place += kWide * kLanes) {
    const Place at = place_of(place, lattice);
    const auto take = [&](auto rows, int output) __attribute__((always_inline)) {
      const long own = group.z * p.outputs + output;
      strip<decltype(rows)::value>(planes + place, offsets, weights + own * p.depth, bias + own,
                                   y + own * results_of(g), g, p, lattice, at, int(lane));
    };
    int output = first;
    ROLLED for (; output + kHigh <= last; output += kHigh) {
      take(integral_constant<int, kHigh>(), output);
    }
    if (kRest > 0 && output < last) {
      take(integral_constant<int, (kRest > 0 ? kRest : kHigh)>(), output);
    }
  }
}
