// Convolution on vector lanes for groups with so few outputs that a copy of the input would take
// longer than the sums. The input is contiguous, and the lanes lie along it, so a tap is one offset
// for all of a channel. A lane reads whatever lies there, and drops it if the tap is in the
// padding. Settings: kOutputs, which are all of a group's; kHasBias; kTapStep, which is the
// filter's; and kScatters. Without that, the results are numbered as the input is. With it, only
// the lanes at multiples of the strides have results.

struct Problem {
  int groups, places;
  int own_groups, own_places;  // A threadgroup's.
};

// There is a sum for each column of taps. Near the ends of the input a lane must not read on.
template <bool IsNearEnd>
INLINE void add_channel(thread float (&sums)[kOutputs][kTaps[2]], device const T* x,
                        device const T* weights, constant Geometry& g, constant Filter& filter,
                        Place origin, uint lane) {
  repeat<kTaps[0] * kTaps[1], !IsNearEnd && kAllTaps <= 25>(
      [&](int taps) __attribute__((always_inline)) {
        const int tz = taps / kTaps[1], ty = taps % kTaps[1];
        const bool has_row = is_within(origin.z + tz * kDilation[0], g.from[0]) &
                             is_within(origin.y + ty * kDilation[1], g.from[1]);
        device const T* row =
            x + long(tz * kDilation[0]) * g.strides[0] + long(ty * kDilation[1]) * g.strides[1];
        UNROLL for (int tx = 0; tx < kTaps[2]; ++tx) {
          const bool reads =
              !IsNearEnd || (has_row & is_within(origin.x + tx * kDilation[2], g.from[2]));
          const float element = reads ? float((row + tx * kDilation[2])[lane]) : 0.0f;
          UNROLL for (int o = 0; o < kOutputs; ++o) {
            const int tap = taps * kTaps[2] + tx;
            const float weight = float((weights + o * filter.output_step)[tap * kTapStep]);
            sums[o][tx] = select(sums[o][tx], fma(weight, element, sums[o][tx]), has_row);
          }
        }
      });
}

kernel void convolve_flat(device const T* x, device const T* weights, device const T* bias,
                          device T* y, constant Geometry& g, constant Filter& filter,
                          constant Problem& problem, constant Lattice& lattice,
                          uint3 id [[threadgroup_position_in_grid]],
                          uint lane [[thread_index_in_threadgroup]]) {
  const Problem p = problem;
  const long results = results_of(g);
  const int left = int(id.x) * p.own_places, right = min(left + p.own_places, p.places);
  const int first = int(id.y) * p.own_groups, last = min(first + p.own_groups, p.groups);
  long corner = id.z * g.image_stride, end = g.images * g.image_stride - kLanes;
  UNROLL for (int axis = 0; axis < 3; ++axis) {
    corner -= long(g.padding[axis]) * g.strides[axis];
    end -= long(kTaps[axis] - 1) * kDilation[axis] * g.strides[axis];
  }
  y += id.z * results * p.groups * kOutputs;
  ROLLED for (int start = left; start < right; start += kLanes) {
    const Place at = place_of(start + int(lane), lattice);
    const uint3 place(at.z, at.y, at.x), stride(kStride[0], kStride[1], kStride[2]);
    const uint3 result = place / stride;
    const bool is_result =
        (at.image == 0) &
        (!kScatters | all(result * stride == place & result < uint3(g.to[0], g.to[1], g.to[2])));
    if (kScatters && !simd_any(is_result)) {
      continue;
    }
    const int target = kScatters ? result_at(g, result[0], result[1], result[2]) : int(lane);
    const Place origin = {at.x - g.padding[2], at.y - g.padding[1],
                          is_result ? at.z - g.padding[0] : g.from[0]};
    ROLLED for (int group = first; group < last; ++group) {
      float sums[kOutputs][kTaps[2]] = {};
      ROLLED for (int channel = 0; channel < filter.channels; ++channel) {
        const long own = corner + (group * filter.channels + channel) * g.channel_stride + start;
        device const T* taps = weights + weight_at(filter, group, 0, channel, 0);
        if (own < 0 || own > end) {
          add_channel<true>(sums, x + own, taps, g, filter, origin, lane);
        } else {
          add_channel<false>(sums, x + own, taps, g, filter, origin, lane);
        }
      }
      UNROLL for (int o = 0; o < kOutputs; ++o) {
        float sum = kHasBias ? float(bias[group * kOutputs + o]) : 0.0f;
        UNROLL for (int tx = 0; tx < kTaps[2]; ++tx) {
          sum = select(sum, sum + sums[o][tx], is_within(origin.x + tx * kDilation[2], g.from[2]));
        }
        if (is_result) {
          (y + (group * kOutputs + o) * results + (kScatters ? 0 : start))[target] = T(sum);
        }
      }
    }
  }
}
