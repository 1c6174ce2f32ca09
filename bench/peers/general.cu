// The algorithms of kernels/general.metal, and of MLX's softmax and scan, in CUDA C++.
#define KERNEL extern "C" __global__ void
#define IN(type) const type* __restrict__
#define OUT(type) type* __restrict__

constexpr unsigned kAll = 0xffffffff;

__device__ float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

template <typename Function>
__device__ float4 each(float4 a, float4 b, Function f) {
  return {f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)};
}

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) {
    value += __shfl_xor_sync(kAll, value, step);
  }
  return value;
}

__device__ float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAll, value, step));
  }
  return value;
}

__device__ float warp_scan(float value) {
  for (int step = 1; step < 32; step *= 2) {
    const float below = __shfl_up_sync(kAll, value, step);
    value += threadIdx.x % 32 >= step ? below : 0;
  }
  return value;
}

template <float (*Reduce)(float)>
__device__ float block_reduce(float value, float identity) {
  __shared__ float partial[32];
  value = Reduce(value);
  if (threadIdx.x % 32 == 0) {
    partial[threadIdx.x / 32] = value;
  }
  __syncthreads();
  return Reduce(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : identity);
}

KERNEL saxpy(IN(float) x, OUT(float) y, float a, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    y[i] += a * x[i];
  }
}

KERNEL silu(IN(float4) x, OUT(float4) y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = each(x[i], {}, [](float v, float) { return v / (1 + expf(-v)); });
}

KERNEL row_sum(IN(float) x, OUT(float) y, unsigned columns) {
  x += size_t(blockIdx.x) * columns;
  float sum = 0;
  for (unsigned i = threadIdx.x; i < columns; i += 256) {
    sum += x[i];
  }
  sum = block_reduce<warp_sum>(sum, 0);
  if (threadIdx.x == 0) {
    y[blockIdx.x] = sum;
  }
}

KERNEL rms_norm(IN(float4) x, OUT(float4) y, IN(float4) weight, unsigned quads) {
  x += size_t(blockIdx.x) * quads;
  y += size_t(blockIdx.x) * quads;
  float sum = 0;
  for (unsigned i = threadIdx.x; i < quads; i += 256) {
    sum += dot(x[i], x[i]);
  }
  const float scale = rsqrtf(block_reduce<warp_sum>(sum, 0) / (4 * quads) + 1e-5f);
  for (unsigned i = threadIdx.x; i < quads; i += 256) {
    y[i] = each(x[i], weight[i], [=](float v, float w) { return v * scale * w; });
  }
}

// Four neighbouring elements for each thread, read one by one as a row of any length requires.
__device__ void load_four(float (&values)[4], const float* row, int columns, float filler) {
  for (int i = 0; i < 4; ++i) {
    values[i] = threadIdx.x * 4 + i < columns ? row[threadIdx.x * 4 + i] : filler;
  }
}

KERNEL softmax(IN(float) x, OUT(float) y, int columns) {
  float v[4];
  load_four(v, x + size_t(blockIdx.x) * columns, columns, -1e30f);
  const float top = block_reduce<warp_max>(fmaxf(fmaxf(v[0], v[1]), fmaxf(v[2], v[3])), -1e30f);
  float sum = 0;
  for (float& value : v) {
    sum += value = expf(value - top);
  }
  const float scale = 1 / block_reduce<warp_sum>(sum, 0);
  for (int i = 0; i < 4; ++i) {
    if (threadIdx.x * 4 + i < columns) {
      y[size_t(blockIdx.x) * columns + threadIdx.x * 4 + i] = v[i] * scale;
    }
  }
}

KERNEL scan(IN(float) x, OUT(float) y, size_t columns) {
  __shared__ float totals[32];
  float v[4];
  load_four(v, x + blockIdx.y * columns, columns, 0);
  for (int i = 1; i < 4; ++i) {
    v[i] += v[i - 1];
  }
  const float through = warp_scan(v[3]);
  if (threadIdx.x % 32 == 31) {
    totals[threadIdx.x / 32] = through;
  }
  __syncthreads();
  const float before =
      warp_sum(threadIdx.x % 32 < threadIdx.x / 32 ? totals[threadIdx.x % 32] : 0) + through - v[3];
  for (int i = 0; i < 4; ++i) {
    if (threadIdx.x * 4 + i < columns) {
      y[blockIdx.y * columns + threadIdx.x * 4 + i] = v[i] + before;
    }
  }
}

KERNEL bitonic_sort(IN(int) x, OUT(int) y) {
  __shared__ int keys[1024];
  const unsigned local = threadIdx.x;
  keys[local] = x[blockIdx.x * 1024 + local];
  keys[local + 512] = x[blockIdx.x * 1024 + local + 512];
  for (unsigned size = 2; size <= 1024; size *= 2) {
    for (unsigned step = size / 2; step > 0; step /= 2) {
      __syncthreads();
      const unsigned i = 2 * local - (local & (step - 1));
      const int a = keys[i];
      const int b = keys[i + step];
      const bool rising = (i & size) == 0;
      keys[i] = rising ? min(a, b) : max(a, b);
      keys[i + step] = rising ? max(a, b) : min(a, b);
    }
  }
  __syncthreads();
  y[blockIdx.x * 1024 + local] = keys[local];
  y[blockIdx.x * 1024 + local + 512] = keys[local + 512];
}

KERNEL stencil(IN(float) x, OUT(float) y, int n) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column > 0 && row > 0 && column < n - 1 && row < n - 1) {
    const int i = row * n + column;
    y[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
  }
}

KERNEL histogram(IN(unsigned) x, OUT(unsigned) y) {
  __shared__ unsigned bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = 0; i < 16; ++i) {
    const unsigned word = x[blockIdx.x * 4096 + i * 256 + threadIdx.x];
    for (unsigned shift = 0; shift < 32; shift += 8) {
      atomicAdd(bins + ((word >> shift) & 255), 1);
    }
  }
  __syncthreads();
  y[blockIdx.x * 256 + threadIdx.x] = bins[threadIdx.x];
}

KERNEL transposition(IN(float) x, OUT(float) y, unsigned n) {
  __shared__ float tile[32][33];
  const uint3 local = threadIdx;
  for (unsigned i = 0; i < 32; i += 8) {
    tile[local.y + i][local.x] = x[(blockIdx.y * 32 + local.y + i) * n + blockIdx.x * 32 + local.x];
  }
  __syncthreads();
  for (unsigned i = 0; i < 32; i += 8) {
    y[(blockIdx.x * 32 + local.y + i) * n + blockIdx.y * 32 + local.x] = tile[local.x][local.y + i];
  }
}

__device__ float4 unpack(unsigned word) {
  return {float(word & 15) - 8, float(word >> 4 & 15) - 8, float(word >> 8 & 15) - 8,
          float(word >> 12 & 15) - 8};
}

KERNEL q4_matvec(IN(float4) x, OUT(float) y, IN(unsigned) weights, IN(float) scales,
                 unsigned words) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = id / 32 * 4;
  float sums[4] = {};
  for (unsigned i = id % 32; i < words; i += 32) {
    const float4 low = x[2 * i];
    const float4 high = x[2 * i + 1];
    for (unsigned r = 0; r < 4; ++r) {
      const unsigned at = (row + r) * words + i;
      const unsigned word = weights[at];
      sums[r] += scales[at / 32] * (dot(low, unpack(word)) + dot(high, unpack(word >> 16)));
    }
  }
  for (unsigned r = 0; r < 4; ++r) {
    const float sum = warp_sum(sums[r]);
    if (id % 32 == 0) {
      y[row + r] = sum;
    }
  }
}

KERNEL decode_attention(IN(float4) q, OUT(float4) y, IN(float4) k, IN(float4) v, unsigned length) {
  const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 query = each(q[id], {}, [](float a, float) { return a * rsqrtf(128); });
  const size_t first = size_t(id / 32) * length * 32 + id % 32;
  float top = -1e30f;
  float total = 0;
  float4 sum = {};
  for (unsigned t = 0; t < length; ++t) {
    const float score = warp_sum(dot(query, k[first + t * 32]));
    const float new_top = fmaxf(top, score);
    const float fade = expf(top - new_top);
    const float weight = expf(score - new_top);
    total = total * fade + weight;
    sum = each(sum, v[first + t * 32], [=](float s, float a) { return s * fade + weight * a; });
    top = new_top;
  }
  y[id] = each(sum, {}, [=](float s, float) { return s / total; });
}
