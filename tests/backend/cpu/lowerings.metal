// Kernels that each lead the vectoriser down one path. All take 2^16 random words and a count, and
// write at most 2^16 words, from at most 1024 threads in threadgroups of at most 256.
#include <metal_stdlib>
using namespace metal;

#define CASE(name)                                                                                 \
  kernel void name(device const uint* in, device uint* out, constant uint& n,                      \
                   uint i [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]],     \
                   uint size [[threads_per_threadgroup]], uint lane [[thread_index_in_simdgroup]], \
                   uint group [[simdgroup_index_in_threadgroup]])

template <typename T>
device const T* as(device const uint* words) {
  return reinterpret_cast<device const T*>(words);
}
template <typename T>
device T* as(device uint* words) {
  return reinterpret_cast<device T*>(words);
}

float small(uint word) { return float(int(word % 64) - 32); }

// Control flow.

CASE(nested_guards) {
  if (i >= n) {
    return;
  }
  uint x = in[i];
  if (i + 40 < n) {
    x += in[i + 40] + in[i + 41];
    if (x & 1) {
      out[i + 1024] = in[i + 7] + in[i + 9];
    }
  } else if (n > 5 && i % 3 == 0) {
    x -= in[2 * i] ^ in[2 * i + 1];
  }
  out[i] = x;
}

CASE(strided_loop) {
  uint sum = 0, j = t;
  for (; j < n * 3; j += size) {
    sum = sum * 3 + in[j];
  }
  out[i] = sum + j;
}

CASE(loop_exits) {
  uint sum = 0;
  for (uint a = 0; a < n % 7 + 2; ++a) {
    uint b = i;
    while (true) {
      sum += in[b];
      if (b > n + a * 16) {
        break;
      }
      if (in[b] % 61 == 0) {
        out[i] = sum;
        return;
      }
      b += 48;
      if (in[b] & 2) {
        continue;
      }
      sum ^= in[b + 1];
    }
    sum += b;
  }
  out[i] = ~sum;
}

CASE(uniform_loop_under_mask) {
  uint x = 1;
  if (in[i] & 4) {
    for (uint j = 0; j < n % 50; ++j) {
      x = j & 1 ? x * in[j] : x + in[j + i];
    }
  }
  out[i] = x;
}

CASE(switches) {
  uint x = 0;
  switch (in[i] % 7) {
    case 0:
      x = in[i + 1];
    case 1:
      x += 5;
      break;
    case 4:
      return;
    case 5:
      x = simd_sum(i);
      break;
    default:
      switch (n % 3) {
        case 0:
          x = 9;
          break;
        case 1:
          x = in[n];
          break;
        default:
          x = i;
      }
  }
  out[i] = x;
}

CASE(sum_before_break) {
  for (uint j = 0; j < 9; ++j) {
    if (in[i + j] % 4 == 0) {
      out[i] = simd_sum(in[i] + j);
      break;
    }
  }
}

CASE(lanes_rejoin_after_guard) {
  uint x = 0;
  for (uint j = i; j < n; j += 200) {
    x += simd_max(in[j] + in[j + 1]);
  }
  out[i] = simd_xor(x + i);
}

// Addresses.

CASE(wrapping_index) {
  const uint left = i - in[0] % 1 - n % 2 - 1;
  if (left < 5000) {
    out[i] = in[left];
  }
  out[i + 1024] = in[ushort(i + 65500 + n % 2)] + in[uchar(t + n)] + in[short(i + n) + 300];
}

CASE(lane_tables) {
  out[i] = in[n + lane / 2 * 9 + lane % 2] + in[lane / 8 * n + lane % 8] + in[2000 - i] +
           in[in[lane / 4] % 999 + lane % 4] + in[(i ^ 5) + n] + in[(i >> 6) + (i & 0x1c3)];
}

CASE(vectors) {
  if (i >= n) {
    return;
  }
  as<uint4>(out)[i] = as<uint4>(in)[i] * 3 + as<uint4>(in)[i + n];
  as<uint2>(out + 8192)[i] = as<uint4>(in)[i].wy;
  as<packed_uint3>(out + 16384)[i] = uint3(as<packed_uint3>(in)[i + 1]).zxy;
  as<uchar4>(out + 24576)[i] = as<uchar4>(in)[i].wzyx;
  as<ulong2>(out + 32768)[i] = as<ulong2>(in)[i].yx >> 3;
}

CASE(runs_per_lane) {
  device const ushort* from = as<ushort>(in) + in[i] % 5000;
  device ushort* to = as<ushort>(out) + i * 9;
  ushort kept[7];
  for (int j = 0; j < 7; ++j) {
    kept[j] = from[j];
  }
  for (int j = 0; j < 7; ++j) {
    to[j] = kept[6 - j];
  }
}

CASE(loads_between_stores) {
  for (uint j = 0; j < 4; ++j) {
    out[4 * i + j] = in[4 * i + j] + n;
  }
  for (uint j = 0; j < 4; ++j) {
    out[4 * i + j] += out[4 * i + (j + 3) % 4];
  }
  for (uint j = 0; j < 8; ++j) {
    as<char>(out + 8192)[8 * i + j] = as<char>(in)[8 * i + 7 - j] / 3;
  }
}

CASE(strides) {
  out[i * 3] = in[i * 17];
  out[4096 + i * 40] = in[i * 2];
  as<uchar>(out + 50000)[i * 2] = as<uchar>(in)[i * 5];
}

CASE(gathers) {
  const uint j = in[i] % 60000, k = (i * 37) % 1024;
  if (j % 5 == 0) {
    return;
  }
  out[k] = in[j] + as<uchar>(in)[j] + as<short>(in)[j];
  as<ushort>(out + 1024)[k] = j;
  as<ulong>(out + 2048)[k] = as<ulong>(in)[j / 2];
}

struct Record {
  uint key;
  ushort low, high;
  uchar bytes[24];
};
struct Large {
  uint words[70];
};

CASE(struct_copies) {
  Record record = as<Record>(in)[in[i] % 999];
  record.bytes[in[i + 1] % 24] = record.low;
  as<Record>(out)[i] = record;
  if (i < 100) {
    as<Large>(out + 16384)[i] = as<Large>(in)[i + 1];
  }
}

constant uchar kDigits[16] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
constant float kWeights[5] = {1, 4, 6, 4.5, 1.25};

CASE(small_tables) { out[i] = kDigits[in[i] & 15] + uint(4 * kWeights[in[i] % 5]); }

CASE(clamped_neighbours) {
  out[i] = in[max(int(i) - 1, 0)] + 3 * in[min(i + 1, n)] + 5 * in[(i + 7) % n] +
           7 * in[(i + n) / 64] + 9 * in[i & (n - 1)];
}

CASE(run_time_strides) {
  const uint words = n % 2 + 1;
  out[i * words] = in[i * words] +
                   3 * *(device const uint*)(as<char>(in) + ulong(i) * (4 * words)) +
                   5 * in[(2 * i + n) >> 1];
}

// Private arrays.

CASE(private_array) {
  uint counts[80] = {};
  for (uint j = 0; j < n % 30 + 5; ++j) {
    counts[in[i + j] % 80] += j;
  }
  uint x = 0;
  for (uint j = 0; j < n % 80; ++j) {
    x = x * 5 + counts[j];
  }
  out[i] = x;
}

CASE(private_arrays_shared) {
  uint same[8], later[8], apart[8];
  for (uint j = 0; j < 8; ++j) {
    same[j] = later[j] = apart[j] = in[j];
  }
  for (uint j = 0; j < n % 20; ++j) {
    same[in[j] % 8] += j;
  }
  if (in[i] & 1) {
    apart[n % 8] = 1;
  }
  later[n % 7] = apart[n % 8];
  out[i] = same[in[i] % 8] + 3 * later[n % 7] + 5 * same[n % 8];
}

CASE(private_arrays_mixed) {
  uint a[6], b[6];
  for (int j = 0; j < 6; ++j) {
    a[j] = in[i + j], b[j] = ~in[i + j];
  }
  thread uint* chosen = in[i] & 1 ? a : b;
  reinterpret_cast<thread uchar*>(chosen)[in[i] % 24] = 7;
  out[i] = a[in[i + 1] % 6] + b[n % 6];
}

CASE(private_pointers) {
  uint a[4] = {i, 1, 2, 3}, b[3] = {4, in[i], 6};
  thread uint* rows[3] = {a, b, a + 1};
  rows[in[i] % 3][in[i + 1] % 3] += 100;
  out[i] = a[0] + 2 * a[1] + 3 * a[2] + 4 * a[3] + 5 * b[0] + 6 * b[1] + 7 * b[2];
}

// The last address has the mask of a guess but not its shape.
CASE(changing_masks) {
  threadgroup uint pairs[1024];
  for (uint at = t; at < 1024; at += size) {
    pairs[at] = in[at];
  }
  uint sum = 0;
  for (uint step = n / 301 * 64; step > 0; step /= 2) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    const uint at = 2 * t - (t & (step - 1));
    const uint a = pairs[at], b = pairs[at + step];
    pairs[at] = a + b;
    pairs[at + step] = a - b;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    sum += pairs[t & (step - 1)] * pairs[((t + n) & (step - 1)) + 2 * t];
  }
  out[i] = sum;
}

// Arithmetic.

CASE(divisions) {
  const uint a = in[i], b = in[i + 1] >> (in[i + 2] % 32) | 1;
  out[i] = a / b + a % b * 3 + int(a) / int(b + 2) + a / n + ushort(a) / ushort(b) + a % 10;
  const long wide = long(a) << (i < 128 ? 0 : 20);
  as<long>(out + 1024)[i] = wide / long(b) - (-wide) % 1000 + long(ulong(a >> 4) % ulong(n));
}

CASE(conversions) {
  const float x = in[i] % 9 == 0 ? as_type<float>(in[i] | 0x7f000000)
                                 : small(in[i]) * float(1u << in[i + 1] % 31) / 8;
  out[i] = int(x) ^ uint(x) * 3 ^ short(x) * 5 ^ uchar(x) * 7 ^ char(x) * 11;
  as<long>(out + 1024)[i] = long(x) + ulong(x) * 3;
  as<bfloat>(out + 4096)[i] = bfloat(int(in[i]) >> in[i + 1] % 12);
}

CASE(short_floats) {
  const float x = small(in[i]) / 8, y = float(in[i + 1] % 4096) / 64;
  const half h = in[i] & 1 ? -half(x) * half(y) : abs(half(x));
  const bfloat b = in[i] & 2 ? bfloat(x) * bfloat(y) : -bfloat(y);
  as<half>(out)[i] = h;
  as<bfloat>(out + 1024)[i] = b;
  out[2048 + i] = (h < half(y)) + 2 * (b > bfloat(x)) + 4 * int(b);
  out[4096 + i] = isnormal(as_type<half>(ushort(in[i] % 2048)));
}

CASE(bits) {
  const uint a = in[i], b = in[i + 1];
  out[i] = clz(a >> b % 32) + ctz(a) + popcount(a) + reverse_bits(a) + mulhi(a, b) + addsat(a, b) +
           as_type<uint>(as_type<uchar4>(a).yxwz) + uint4(a, b, i, n)[b % 4];
}

// Across lanes.

CASE(reductions) {
  if (in[i] % 5 == 0) {
    return;
  }
  const float x = small(in[i]);
  out[i] =
      simd_sum(in[i]) + simd_min(int(in[i])) + quad_max(in[i]) + int(simd_max(x) + quad_sum(x));
  out[i + 1024] = simd_prefix_exclusive_sum(in[i]) + int(simd_prefix_inclusive_sum(x)) +
                  uint(ulong(simd_ballot(x > 0)));
}

CASE(shuffles) {
  const uint x = in[i], last = simd_max(lane);
  out[i] = simd_shuffle(x, in[i + 1] % (last + 1)) + 3 * simd_broadcast(x, n % (last + 1)) +
           5 * simd_shuffle_up(x, 3) + 7 * simd_shuffle_up(x, n % 9);
}

CASE(atomics) {
  device atomic_uint* cells = as<atomic_uint>(out);
  if (in[i] % 3 == 0) {
    return;
  }
  const uint ticket = atomic_fetch_add_explicit(cells, 2, memory_order_relaxed);
  atomic_fetch_add_explicit(cells + 1024 + ticket, 1, memory_order_relaxed);
  atomic_fetch_max_explicit(cells + 1, in[i], memory_order_relaxed);
  atomic_fetch_xor_explicit(cells + 8 + in[i] % 50, in[i], memory_order_relaxed);
  atomic_fetch_add_explicit(as<atomic_float>(out) + 2, small(in[i]), memory_order_relaxed);
  uint seen = atomic_load_explicit(cells + 3, memory_order_relaxed);
  while (!atomic_compare_exchange_weak_explicit(cells + 3, &seen, seen + i, memory_order_relaxed,
                                                memory_order_relaxed)) {
  }
}

// Barriers.

CASE(tree_reduction) {
  threadgroup uint sums[256];
  sums[t] = in[i];
  for (uint step = 128; step > 0; step /= 2) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (t < step && t + step < size) {
      sums[t] += sums[t + step];
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  out[i] = sums[0] + in[i];
}

CASE(values_across_barriers) {
  threadgroup uint ring[256];
  uint a = in[i], b = in[i + 1], kept[5] = {};
  for (uint round = 0; round < n % 5 + 3; ++round) {
    ring[t] = a;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    const uint swapped = a;
    a = b;
    b = round & 1 ? swapped : swapped + ring[(t + 33) % size];
    for (uint j = 0; j < a % 3; ++j) {
      kept[(a + j) % 5] += b;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  out[i] = a + 3 * b + kept[n % 5];
}

CASE(early_return_and_barrier) {
  threadgroup atomic_uint bins[4];
  if (t < 4) {
    atomic_store_explicit(bins + t, 0, memory_order_relaxed);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (group == 1 || lane > 20) {
    return;
  }
  atomic_fetch_add_explicit(bins + in[i] % 4, i, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  out[i] = atomic_load_explicit(bins + t % 4, memory_order_relaxed);
}

// Arithmetic.

CASE(wide_products) {
  const ulong both = ulong(in[i]) * in[i + 1], scaled = ulong(in[i + 2]) * in[n];
  uint x = uint(both >> 32) * 3 + uint(both) + mulhi(in[i], 0xd2511f53u);
  x ^= uint(scaled >> 32) + ushort(scaled);
  if (x & 1) {
    x += mulhi(in[i + 3], in[2 * i] >> 3);
  }
  out[i] = x + uint((ulong(x) << 5) * in[i + 4] >> 32);
}
