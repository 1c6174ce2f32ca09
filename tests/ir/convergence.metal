#include <metal_stdlib>
using namespace metal;

#define KERNEL(name)                                                                       \
  kernel void name(device const int* x, device int* y, uint i [[thread_position_in_grid]], \
                   uint lane [[thread_index_in_simdgroup]],                                \
                   uint local [[thread_index_in_threadgroup]])

KERNEL(sum_in_each_arm) {
  int sum;
  if (x[i] % 3 == 0) {
    sum = simd_sum(x[i]);
  } else {
    sum = simd_sum(x[i]);
  }
  y[i] = sum + simd_max(x[i]);
}

KERNEL(sum_before_break) {
  int sum = 0;
  for (int round = 0;; ++round) {
    if (round == x[i] % 5) {
      sum = simd_sum(x[i]);
      break;
    }
  }
  y[i] = sum + simd_max(x[i]);
}

int sum_with_equals(int value) {
  for (int round = 0;; ++round) {
    if (round == value % 5) {
      return simd_sum(value);
    }
  }
}

KERNEL(sum_before_return) { y[i] = sum_with_equals(x[i]) + simd_max(x[i]); }

KERNEL(sum_after_last_continue) {
  int sum = 0;
  int round = -1;
  while (++round < 100) {
    if (round != x[i] % 5) {
      continue;
    }
    sum = simd_sum(x[i]);
    break;
  }
  y[i] = sum + simd_max(x[i]);
}

KERNEL(sum_after_fallthrough) {
  int value = x[i];
  switch (x[i] % 3) {
    case 0:
      value *= 2;
    case 1:
      value = simd_sum(value);
      break;
    default:
      value = simd_sum(value);
  }
  y[i] = value;
}

KERNEL(tree_without_barriers) {
  threadgroup int all[64];
  threadgroup int* s = all + local - lane;
  s[lane] = x[i];
  if (lane < 16) {
    s[lane] += s[lane + 16];
    s[lane] += s[lane + 8];
    s[lane] += s[lane + 4];
    s[lane] += s[lane + 2];
    s[lane] += s[lane + 1];
  }
  y[i] = s[0];
}

KERNEL(tree_in_device_memory) {
  y[i] = x[i];
  for (uint step = 16; step > 0; step /= 2) {
    if (lane < step) {
      y[i] += y[i + step];
    }
  }
  const int sum = y[i - lane];
  y[i] = sum;
}

KERNEL(one_lane_tells_the_others) {
  threadgroup int slots[2];
  threadgroup int& slot = slots[local / 32];
  if (lane == 7) {
    slot = x[i];
  }
  if (lane != 7) {
    y[i] = slot;
  }
}

KERNEL(return_before_barrier) {
  threadgroup int s[64];
  s[local] = x[i];
  if (local >= 40 || local % 3 == 0) {
    return;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  y[i] = s[(local + 33) % 40];
}

KERNEL(barrier_for_one_lane) {
  threadgroup int s[2];
  int value = x[i];
  if (lane == 0) {
    s[local / 32] = value;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    value = s[1 - local / 32];
  }
  y[i] = simd_broadcast(value, 0);
}

kernel void lock_released_before_break(device atomic_int* lock, device atomic_int* total,
                                       device const int* x, uint i [[thread_position_in_grid]]) {
  while (true) {
    if (atomic_exchange_explicit(lock, 1, memory_order_relaxed) == 0) {
      const int before = atomic_load_explicit(total, memory_order_relaxed);
      atomic_store_explicit(total, before + x[i], memory_order_relaxed);
      atomic_store_explicit(lock, 0, memory_order_relaxed);
      break;
    }
  }
}

kernel void thread_inputs(device uint* out, uint3 position [[thread_position_in_grid]],
                          uint3 grid [[threads_per_grid]], uint3 size [[threads_per_threadgroup]],
                          uint index [[thread_index_in_threadgroup]]) {
  out += 5 * ((position.z * grid.y + position.y) * grid.x + position.x);
  out[0] = size.x;
  out[1] = size.y;
  out[2] = size.z;
  out[3] = index;
  out[4] = simd_sum(1u);
}
