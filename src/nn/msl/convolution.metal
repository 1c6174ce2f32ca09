// Settings: T, W, kTaps, kHasBias, kHasState, kSilu.

/// The grid is channels, by `length` outputs and then the rows of the next state, by sequences.
kernel void causal_conv(device const T* x, device const W* weight, device const W* bias,
                        device const T* state, device T* y, device T* next_state,
                        constant uint& length, constant uint& channels,
                        uint3 at [[thread_position_in_grid]]) {
  constexpr uint kept = kTaps - 1;
  float sum = kHasBias ? float(bias[at.x]) : 0.0f;
  UNROLL for (uint tap = 0; tap < kTaps; ++tap) {
    const uint step = at.y + tap;  // In the state followed by x.
    T input = T(0);
    if (step >= kept) {
      input = x[(ulong(at.z) * length + step - kept) * channels + at.x];
    } else if (kHasState) {
      input = state[(ulong(at.z) * kept + step) * channels + at.x];
    }
    if (at.y >= length) {
      next_state[(ulong(at.z) * kept + at.y - length) * channels + at.x] = input;
      return;
    }
    sum += float(input) * float(weight[at.x * kTaps + tap]);
  }
  y[(ulong(at.z) * length + at.y) * channels + at.x] = T(kSilu ? sum * sigmoid(sum) : sum);
}
