// Settings: T, kInterleaved, kHasPositions, kScaled.

/// A thread turns one pair of one row. Pairs past `turned` are copied.
kernel void rope(device const T* x, device T* y, device const int* positions, constant uint& pairs,
                 constant uint& turned, constant uint& length, constant uint& heads,
                 constant int& offset, constant float& base, constant float* frequencies,
                 constant float& amplitude, uint index [[thread_position_in_grid]]) {
  const uint row = index / pairs;
  const uint pair = index % pairs;
  const bool adjacent = kInterleaved || pair >= turned;
  const ulong first = ulong(row) * pairs * 2 + (adjacent ? pair * 2 : pair);
  const ulong second = first + (adjacent ? 1 : turned);
  float a = float(x[first]);
  float b = float(x[second]);
  if (pair < turned) {
    const uint step = row % length;
    const int position = kHasPositions ? positions[row / length / heads * length + step] : step;
    const float frequency = kScaled
                                ? frequencies[pair]
                                : precise::pow(base, precise::divide(-float(pair), float(turned)));
    const float angle = (float(position) + float(offset)) * frequency;
    const float cosine = precise::cos(angle) * amplitude;
    const float sine = precise::sin(angle) * amplitude;
    const float turned_a = a * cosine - b * sine;
    b = a * sine + b * cosine;
    a = turned_a;
  }
  y[first] = T(a);
  y[second] = T(b);
}
