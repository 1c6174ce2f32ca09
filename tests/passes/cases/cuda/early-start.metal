// The wait for the earlier kernel follows what needs no buffer, and is also on the way out.
// RUN: anymetal-opt %s --device=cuda --threadgroup=128 --through=early-start | FileCheck %s
#include <metal_stdlib>
using namespace metal;

// CHECK-NOT: griddepcontrol
// CHECK: udiv
// CHECK-NOT: load {{.*}} addrspace(1)
// CHECK: griddepcontrol.wait
// CHECK-NEXT: load float, ptr addrspace(1)
// CHECK: griddepcontrol.wait
kernel void k(device float* y, uint i [[thread_position_in_grid]], uint n [[threads_per_grid]]) {
  if (n / (i + 1) > 2) {
    y[i] = simd_sum(y[i]);
  }
}
