// The algorithms of kernels/general.metal, and of MLX's softmax and scan, in OpenCL C. Work that a
// SIMD group shares in Metal goes through local memory here, summed by one work-item: on a CPU that
// costs fewer barriers than a tree.
#define IN(type) global const type* restrict
#define OUT(type) global type* restrict
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

// `shared` has one element more than the work-group has work-items.
#define GROUP_REDUCE(name, combine)                  \
  float name(float value, local float* shared) {     \
    const uint size = get_local_size(0);             \
    shared[get_local_id(0)] = value;                 \
    SYNC;                                            \
    if (get_local_id(0) == 0) {                      \
      for (uint i = 1; i < size; ++i) {              \
        value = combine;                             \
      }                                              \
      shared[size] = value;                          \
    }                                                \
    SYNC;                                            \
    return shared[size];                             \
  }
GROUP_REDUCE(group_sum, value + shared[i])
GROUP_REDUCE(group_max, max(value, shared[i]))

kernel void saxpy(IN(float) x, OUT(float) y, float a, uint n) {
  const size_t i = get_global_id(0);
  if (i < n) {
    y[i] += a * x[i];
  }
}

kernel void silu(IN(float4) x, OUT(float4) y) {
  const float4 v = x[get_global_id(0)];
  y[get_global_id(0)] = v / (1 + exp(-v));
}

kernel void row_sum(IN(float) x, OUT(float) y, uint columns) {
  local float shared[257];
  x += get_group_id(0) * columns;
  float sum = 0;
  for (uint i = get_local_id(0); i < columns; i += 256) {
    sum += x[i];
  }
  sum = group_sum(sum, shared);
  if (get_local_id(0) == 0) {
    y[get_group_id(0)] = sum;
  }
}

kernel void rms_norm(IN(float4) x, OUT(float4) y, IN(float4) weight, uint quads) {
  local float shared[257];
  x += get_group_id(0) * quads;
  y += get_group_id(0) * quads;
  float sum = 0;
  for (uint i = get_local_id(0); i < quads; i += 256) {
    sum += dot(x[i], x[i]);
  }
  const float scale = rsqrt(group_sum(sum, shared) / (4 * quads) + 1e-5f);
  for (uint i = get_local_id(0); i < quads; i += 256) {
    y[i] = x[i] * scale * weight[i];
  }
}

kernel void softmax(IN(float4) x, OUT(float4) y, int columns) {
  local float shared[1025];
  float4 v = x[get_global_id(0)];
  v = exp(v - group_max(max(max(v.x, v.y), max(v.z, v.w)), shared));
  y[get_global_id(0)] = v * (1 / group_sum(v.x + v.y + v.z + v.w, shared));
}

kernel void scan(IN(float4) x, OUT(float4) y, ulong columns) {
  local float shared[1024];
  const size_t i = get_group_id(1) * columns / 4 + get_local_id(0);
  float4 v = x[i];
  v.y += v.x;
  v.z += v.y;
  v.w += v.z;
  shared[get_local_id(0)] = v.w;
  SYNC;
  if (get_local_id(0) == 0) {
    float sum = 0;
    for (uint j = 0; j < get_local_size(0); ++j) {
      const float own = shared[j];
      shared[j] = sum;
      sum += own;
    }
  }
  SYNC;
  y[i] = v + shared[get_local_id(0)];
}

kernel void bitonic_sort(IN(int) x, OUT(int) y) {
  local int keys[1024];
  const uint id = get_local_id(0);
  const size_t first = get_group_id(0) * 1024;
  keys[id] = x[first + id];
  keys[id + 512] = x[first + id + 512];
  for (uint size = 2; size <= 1024; size *= 2) {
    for (uint step = size / 2; step > 0; step /= 2) {
      SYNC;
      const uint i = 2 * id - (id & (step - 1));
      const int a = keys[i];
      const int b = keys[i + step];
      const bool rising = (i & size) == 0;
      keys[i] = rising ? min(a, b) : max(a, b);
      keys[i + step] = rising ? max(a, b) : min(a, b);
    }
  }
  SYNC;
  y[first + id] = keys[id];
  y[first + id + 512] = keys[id + 512];
}

kernel void stencil(IN(float) x, OUT(float) y, int n) {
  const long column = get_global_id(0);
  const long row = get_global_id(1);
  if (column > 0 && row > 0 && column < n - 1 && row < n - 1) {
    const long i = row * n + column;
    y[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

kernel void histogram(IN(uint) x, OUT(uint) y) {
  local uint bins[256];
  const size_t id = get_local_id(0);
  bins[id] = 0;
  SYNC;
  for (uint i = 0; i < 16; ++i) {
    const uint word = x[get_group_id(0) * 4096 + i * 256 + id];
    for (uint shift = 0; shift < 32; shift += 8) {
      atomic_inc(bins + ((word >> shift) & 255));
    }
  }
  SYNC;
  y[get_global_id(0)] = bins[id];
}

kernel void transposition(IN(float) x, OUT(float) y, uint n) {
  local float tile[32][33];
  const size_t column = get_local_id(0);
  const size_t row = get_local_id(1);
  for (uint i = 0; i < 32; i += 8) {
    tile[row + i][column] = x[(get_group_id(1) * 32 + row + i) * n + get_group_id(0) * 32 + column];
  }
  SYNC;
  for (uint i = 0; i < 32; i += 8) {
    y[(get_group_id(0) * 32 + row + i) * n + get_group_id(1) * 32 + column] = tile[column][row + i];
  }
}

kernel void q4_matvec(IN(float8) x, OUT(float) y, IN(uint) weights, IN(float) scales, uint words) {
  local float shared[33];
  const uint row = get_group_id(0) * 4;
  float8 sums[4] = {0, 0, 0, 0};
  for (uint i = get_local_id(0); i < words; i += 32) {
    for (uint r = 0; r < 4; ++r) {
      const uint at = (row + r) * words + i;
      const uint8 nibbles = (uint8)weights[at] >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
      sums[r] += scales[at / 32] * x[i] * (convert_float8(as_int8(nibbles & 15)) - 8);
    }
  }
  for (uint r = 0; r < 4; ++r) {
    const float sum = group_sum(dot(sums[r].lo + sums[r].hi, (float4)1), shared);
    if (get_local_id(0) == 0) {
      y[row + r] = sum;
    }
  }
}

kernel void decode_attention(IN(float4) q, OUT(float4) y, IN(float4) k, IN(float4) v, uint length) {
  local float shared[33];
  const float4 query = q[get_global_id(0)] * rsqrt(128.0f);
  const size_t first = get_group_id(0) * length * 32 + get_local_id(0);
  float top = -1e30f;
  float total = 0;
  float4 sum = 0;
  for (uint t = 0; t < length; ++t) {
    const float score = group_sum(dot(query, k[first + t * 32]), shared);
    const float new_top = max(top, score);
    const float fade = exp(top - new_top);
    const float weight = exp(score - new_top);
    total = total * fade + weight;
    sum = sum * fade + weight * v[first + t * 32];
    top = new_top;
  }
  y[get_global_id(0)] = sum / total;
}
