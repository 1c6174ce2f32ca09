// Each element of a transposed convolution collects the taps that reach it. A thread takes kPhases
// neighbours of a row, so that along it all threads use the same taps, on neighbouring inputs.
// Settings: kPhases, which divides the row's stride; kHasBias; kIsInRows; and kIsMultiplied,
// whether `x` already has the products, in a channel for each output and tap.

// The input whose tap reaches a place, if there is one.
INLINE bool finds_source(int distance, int stride, int extent, thread int& source) {
  source = int(uint(distance) / uint(stride));
  return distance >= 0 && source * stride == distance && source < extent;
}

kernel void collect_taps(device const T* x, device const T* weights, device const T* bias,
                         device T* y, constant Geometry& g, constant Filter& filter,
                         constant Divisor& outputs, constant Lattice& lattice,
                         uint3 id [[thread_position_in_grid]]) {
  const Place at = place_of<kIsInRows>(id, lattice);
  if (at.image >= g.images) {
    return;
  }
  int group = at.channel;
  const int output = split(group, outputs);
  x += at.image * g.image_stride +
       (kIsMultiplied ? at.channel * kAllTaps : group * filter.channels) * g.channel_stride;
  const int run = at.x + g.padding[2] / kPhases;

  float sums[kPhases] = {};
  const auto add_row = [&](device const T* row, int first_tap) __attribute__((always_inline)) {
    repeat<kTaps[2], kTaps[2] <= 32>([&](int tx) __attribute__((always_inline)) {
      const int reach = tx * kDilation[2], tap = first_tap + tx;
      int column;
      if (!finds_source(run - reach / kPhases, kStride[2] / kPhases, g.from[2], column)) {
        return;
      }
      column *= column_step(g);
      if (kIsMultiplied) {
        sums[reach % kPhases] += float((row + tap * g.channel_stride)[column]);
        return;
      }
      ROLLED for (int c = 0; c < filter.channels; ++c) {
        sums[reach % kPhases] =
            fma(float(weights[weight_at(filter, group, output, c, tap)]),
                float((row + c * g.channel_stride)[column]), sums[reach % kPhases]);
      }
    });
  };
  // Without dilation, the taps that reach a place are a stride apart.
  const auto for_each_source = [&](int axis, int place, auto visit) __attribute__((always_inline)) {
    const int far = place + g.padding[axis], step = kDilation[axis] == 1 ? kStride[axis] : 1;
    for (int tap = int(uint(far) % uint(step)); tap < kTaps[axis]; tap += step) {
      int source;
      if (finds_source(far - tap * kDilation[axis], kStride[axis], g.from[axis], source)) {
        visit(source * g.strides[axis], tap);
      }
    }
  };
  for_each_source(0, at.z, [&](int plane, int tz) __attribute__((always_inline)) {
    for_each_source(1, at.y, [&](int row, int ty) __attribute__((always_inline)) {
      add_row(x + plane + row, (tz * kTaps[1] + ty) * kTaps[2]);
    });
  });

  const float start = kHasBias ? float(bias[at.channel]) : 0.0f;
  y += (long(at.image) * lattice.channels.value + at.channel) * results_of(g) +
       result_at(g, at.z, at.y, 0);
  UNROLL for (int phase = 0; phase < kPhases; ++phase) {
    const int column = run * kPhases + phase - g.padding[2];
    if (is_within(column, g.to[2])) {
      y[column] = T(start + sums[phase]);
    }
  }
}
