// Maxima and averages of windows, and their gradients. Settings: kIsMax, kHasIndices, kIsInRows and
// kIsAdaptive, with which the windows divide up the input and the taps mean nothing. Those may be
// shared: then kTeam lanes, and not 1, lie along the rows of each.

struct Counting {
  int first[3], end[3];  // The places whose taps an average counts.
  float divisor;         // Unless it is 0, in place of their number.
};

INLINE float divisor_of(constant Geometry& g, constant Counting& counting, int z, int y, int x) {
  const int places[] = {z, y, x};
  int count = 1;
  UNROLL for (int axis = 0; axis < 3; ++axis) {
    const int origin = origin_of(g, axis, places[axis]);
    const auto taps_before = [&](int place) {
      return min(int(uint(max(place - origin, 0) + kDilation[axis] - 1) / kDilation[axis]),
                 kTaps[axis]);
    };
    count *= taps_before(counting.end[axis]) - taps_before(counting.first[axis]);
  }
  return counting.divisor != 0 ? counting.divisor : float(max(count, 1));
}

kernel void pool(device const T* x, device T* y, device long* indices, constant Geometry& g,
                 constant Counting& counting, constant Lattice& lattice,
                 uint3 id [[thread_position_in_grid]]) {
  Place at = place_of<kIsInRows>(id, lattice);
  if (at.image >= g.images) {
    return;
  }
  const int lane = int(uint(at.x) % kTeam);
  at.x = int(uint(at.x) / kTeam);
  x += at.image * g.image_stride + at.channel * g.channel_stride;
  float result = kIsMax ? -INFINITY : 0.0f;
  int index = -1;
  const auto take = [&](int z, int y, int column, int further) __attribute__((always_inline)) {
    device const T* first = x + z * g.strides[0] + y * g.strides[1] + column * column_step(g);
    const float element = float(first[further * column_step(g)]);
    if (!kIsMax) {
      result += element;
    } else if (element > result | isnan(element) | (kHasIndices && index < 0)) {
      result = element;
      index = (z * g.from[1] + y) * g.from[2] + column;
    }
  };
  float divisor;
  if (kIsAdaptive) {
    const auto range = [&](int axis, long place) {
      const long from = g.from[axis], to = g.to[axis];
      return from * to <= INT_MAX / 2
                 ? int2(uint(place * from) / uint(to), uint((place + 1) * from + to - 1) / uint(to))
                 : int2(place * from / to, ((place + 1) * from + to - 1) / to);
    };
    const int2 zs = range(0, at.z), ys = range(1, at.y), xs = range(2, at.x);
    for (int z = zs[0]; z < zs[1]; ++z) {
      for (int y = ys[0]; y < ys[1]; ++y) {
        for (int column = xs[0]; column < xs[1]; column += kTeam) {
          if (lane < xs[1] - column) {
            take(z, y, column, lane);
          }
        }
      }
    }
    if (kTeam > 1) {
      result = !kIsMax ? simd_sum(result) : simd_any(isnan(result)) ? NAN : simd_max(result);
    }
    divisor = float((zs[1] - zs[0]) * (ys[1] - ys[0]) * (xs[1] - xs[0]));
  } else {
    const int z0 = origin_of(g, 0, at.z), y0 = origin_of(g, 1, at.y), x0 = origin_of(g, 2, at.x);
    for_each_tap([&](int tz, int ty, int tx, int) __attribute__((always_inline)) {
      const int z = z0 + tz * kDilation[0], y = y0 + ty * kDilation[1];
      const int column = x0 + tx * kDilation[2];
      if (is_within(z, g.from[0]) && is_within(y, g.from[1]) && is_within(column, g.from[2])) {
        take(z, y, column, 0);
      }
    });
    divisor = divisor_of(g, counting, at.z, at.y, at.x);
  }
  if (lane > 0) {
    return;
  }
  const long plane = (long(at.image) * g.channels + at.channel) * results_of(g);
  const int place = result_at(g, at.z, at.y, at.x);
  (y + plane)[place] = T(kIsMax ? result : result / divisor);
  if (kHasIndices) {
    (indices + plane)[place] = index;
  }
}

// A thread takes an element of `x`, and visits the windows that have it.
kernel void pool_backwards(device T* x, device const T* y, device const long* indices,
                           constant Geometry& g, constant Counting& counting,
                           constant Lattice& lattice, uint3 id [[thread_position_in_grid]]) {
  const Place at = place_of<kIsInRows>(id, lattice);
  if (at.image >= g.images) {
    return;
  }
  const long plane = long(at.image) * g.channels + at.channel;
  const int index = (at.z * g.from[1] + at.y) * g.from[2] + at.x;
  const auto for_each_window = [&](int axis, int place, auto visit) __attribute__((always_inline)) {
    const int far = place + g.padding[axis], span = (kTaps[axis] - 1) * kDilation[axis];
    for (int i = min(far / kStride[axis], g.to[axis] - 1);
         i >= 0 && far - i * kStride[axis] <= span; --i) {
      if ((far - i * kStride[axis]) % kDilation[axis] == 0) {
        visit(i);
      }
    }
  };
  float sum = 0;
  for_each_window(0, at.z, [&](int z) __attribute__((always_inline)) {
    for_each_window(1, at.y, [&](int row) __attribute__((always_inline)) {
      for_each_window(2, at.x, [&](int column) __attribute__((always_inline)) {
        const long place = plane * results_of(g) + result_at(g, z, row, column);
        if (!kIsMax) {
          sum += float(y[place]) / divisor_of(g, counting, z, row, column);
        } else if (indices[place] == index) {
          sum += float(y[place]);
        }
      });
    });
  });
  x[plane * g.channel_stride + index] = T(sum);
}
