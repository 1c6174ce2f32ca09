// Follows pages.metal. Settings: T.

/// The grid is as wide as the wider of keys and values. A latent cache has a `value_dim` of 0.
kernel void append(device const T* k, device const T* v, device T* keys, device T* values,
                   device const int* table, constant int* lengths, constant uint& stride,
                   constant uint& first_sequence, constant uint& heads, constant uint& count,
                   constant uint& dim, constant uint& value_dim,
                   uint3 at [[thread_position_in_grid]]) {
  const uint sequence = at.z / heads;
  const Pages pages(table, stride, first_sequence + sequence, heads, at.z % heads);
  const ulong from = ulong(at.z) * count + at.y;
  const ulong to = pages.row(lengths[sequence] + at.y);
  if (at.x < dim) {
    keys[to * dim + at.x] = k[from * dim + at.x];
  }
  if (at.x < value_dim) {
    values[to * value_dim + at.x] = v[from * value_dim + at.x];
  }
}
