// A block loads for four threadgroups, unless threads meet or an address depends on a load.
// RUN: anymetal-opt %s --device=cuda --threadgroup=128 --through=merge-threadgroups | FileCheck %s
#include <metal_stdlib>
using namespace metal;

// CHECK-LABEL: ; kernel alone
// CHECK-COUNT-8: load float, ptr addrspace(1)
// CHECK: store float
kernel void alone(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] += x[i];
}

// CHECK-LABEL: ; kernel meeting
// CHECK-NOT: !am.early
kernel void meeting(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] += simd_sum(x[i]);
}

// CHECK-LABEL: ; kernel indirect
// CHECK-NOT: !am.early
kernel void indirect(device const uint* x, device uint* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[x[i]];
}
