// Convolution as it is defined, for groups with too few outputs to make a matrix product.
// A thread takes one column of kHigh rows, in kOutputs channels. Settings: those two, kHasBias,
// kIsInRows, and kTapStep, which is the filter's.

kernel void convolve_directly(device const T* x, device const T* weights, device const T* bias,
                              device T* y, constant Geometry& g, constant Filter& filter,
                              constant Divisor& outputs, constant Lattice& lattice,
                              uint3 id [[thread_position_in_grid]]) {
  const Place at = place_of<kIsInRows>(id, lattice);
  if (at.image >= g.images) {
    return;
  }
  const int first = at.channel * kOutputs, top = at.y * kHigh;
  int group = first;
  const int output = split(group, outputs);
  const int z0 = origin_of(g, 0, at.z), y0 = origin_of(g, 1, top), x0 = origin_of(g, 2, at.x);
  x += at.image * g.image_stride + group * filter.channels * g.channel_stride;
  weights += weight_at(filter, group, output, 0, 0);

  float sums[kOutputs][kHigh] = {};
  ROLLED for (int channel = 0; channel < filter.channels; ++channel) {
    for_each_tap([&](int tz, int ty, int tx, int tap) __attribute__((always_inline)) {
      const int z = z0 + tz * kDilation[0], column = x0 + tx * kDilation[2];
      UNROLL for (int i = 0; i < kHigh; ++i) {
        // With no branch around it, the rows and taps that meet at an element share its load.
        const int row = y0 + (i * kStride[1] + ty * kDilation[1]);
        const bool is_inside =
            is_within(z, g.from[0]) & is_within(row, g.from[1]) & is_within(column, g.from[2]);
        const T element = x[(is_within(z, g.from[0]) ? z : 0) * g.strides[0] +
                            (is_within(row, g.from[1]) ? row : 0) * g.strides[1] +
                            (is_within(column, g.from[2]) ? column : 0) * column_step(g)];
        UNROLL for (int o = 0; o < kOutputs; ++o) {
          const float weight = float((weights + o * filter.output_step)[tap * kTapStep]);
          sums[o][i] = fma(weight, is_inside ? float(element) : 0.0f, sums[o][i]);
        }
      }
    });
    x += g.channel_stride;
    weights += filter.channel_step;
  }

  y += (long(at.image) * lattice.channels.value * kOutputs + first) * results_of(g);
  UNROLL for (int o = 0; o < kOutputs; ++o) {
    const float start = kHasBias ? float(bias[first + o]) : 0.0f;
    UNROLL for (int i = 0; i < kHigh; ++i) {
      if (top + i < g.to[1]) {
        (y + o * results_of(g))[result_at(g, at.z, top + i, at.x)] = T(start + sums[o][i]);
      }
    }
  }
}
