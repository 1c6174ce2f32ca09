// SIMD groups that multiply by one wide tile do so together, and that tile is swizzled.
// RUN: anymetal-opt %s --device=cuda --threadgroup=256 --through=merge-products | FileCheck %s
#include "../../../backend/cuda/shared_tile.metal"

// CHECK-LABEL: ; kernel wide
// CHECK: addrspace(3) global {{.*}} align 1024
// CHECK-NOT: call {{.*}}@am.matrix_multiply
// CHECK: fence.proxy.async
// CHECK: wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16
SHARED_TILE("wide", half, 128, 32, 8, false, false)

// CHECK-LABEL: ; kernel padded
// CHECK: wgmma.mma_async.sync.aligned.m64n72k16.f32.bf16.bf16
SHARED_TILE("padded", bfloat, 72, 32, 8, true, true)

// CHECK-LABEL: ; kernel narrow
// CHECK-NOT: wgmma
SHARED_TILE("narrow", half, 32, 32, 8, false, false)
