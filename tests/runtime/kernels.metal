#include <metal_stdlib>
using namespace metal;

kernel void saxpy(const device float* x, device float* y, constant float& a,
                  uint i [[thread_position_in_grid]]) {
  y[i] += a * x[i];
}

// The result tells in which order it ran with different arguments.
kernel void mix_in(device uint* x, constant uint& a, uint i [[thread_position_in_grid]]) {
  x[i] = x[i] * 31 + a;
}

kernel void write_then_read(device uint* a, const device uint* b, device uint* seen) {
  a[1] = 77;
  *seen = b[0];
}

kernel void reverse(device float4* x [[buffer(3)]], threadgroup float4* row [[threadgroup(1)]],
                    uint i [[thread_position_in_threadgroup]], uint n [[threads_per_threadgroup]]) {
  row[i] = x[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  x[i] = row[n - 1 - i];
}

[[kernel, max_total_threads_per_threadgroup(64)]] void narrow(device uchar* bytes) {}

struct Light {
  float3 position;
  half power;
};

struct Scene {
  uint count;
  Light lights[2];
  float2x2 turn;
  packed_float3 tint;
  const device float* table;
};

kernel void describe(constant Scene& scene, device float* out) {
  out[0] = scene.count;
  out[1] = scene.lights[1].position.z;
  out[2] = scene.lights[1].power;
  out[3] = scene.turn[1][0];
  out[4] = scene.tint[2];
  out[5] = scene.table[1];
}

struct Box {
  uint2 size;
  Light light;
};

kernel void unbox(constant Box& box, constant ushort* list, device float* out) {
  *out = box.size.y * box.light.power + list[2];
}

constant int offset [[function_constant(0)]];
constant bool doubled [[function_constant(4)]];
kernel void shifted(device int* x) { *x = (doubled ? 2 * *x : *x) + offset; }

kernel void spin(volatile device uint* x) {
  while (*x == 0) {
  }
}

kernel void store(device uint* x, constant long& at) { x[at] = 1; }
