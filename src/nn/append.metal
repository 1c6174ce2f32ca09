// Follows pages.metal. Settings: T.

kernel void append(device const T* k, device const T* v, device T* keys, device T* values,
                   device const int* table, constant int* lengths, constant uint& stride,
                   constant uint& first_sequence, constant uint& heads, constant uint& count,
                   constant uint& dim, uint3 at [[thread_position_in_grid]]) {
  const uint sequence = at.z / heads;
  const Pages pages(table, stride, first_sequence + sequence, heads, at.z % heads);
  const ulong from = (ulong(at.z) * count + at.y) * dim + at.x;
  const ulong to = pages.row(lengths[sequence] + at.y) * dim + at.x;
  keys[to] = k[from];
  values[to] = v[from];
}
