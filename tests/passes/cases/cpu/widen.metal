// Values that vary become vectors of 32, with a mask only under a branch; uniform ones stay scalar.
// RUN: anymetal-opt %s --threadgroup=64 --through=widen | FileCheck %s
#include "../kernel.h"

// CHECK-LABEL: ; kernel straight
// CHECK-NOT: call {{.*}}@llvm.masked
// CHECK-DAG: mul {{(nsw )?}}i32 {{.*}}, 77
// CHECK-DAG: xor <32 x i32>
// CHECK-NOT: call {{.*}}@llvm.masked
GROUP_KERNEL(straight) { y[i] = x[i] ^ n * 77; }

// CHECK-LABEL: ; kernel branch
// CHECK: call void @llvm.masked.store
GROUP_KERNEL(branch) {
  if (x[i] & 1) {
    y[i] = n;
  }
}

// CHECK-LABEL: ; kernel agreed
// CHECK-NOT: bitcast <32 x i1>
// CHECK: select i1 {{.*}}, i32 -1, i32 0
GROUP_KERNEL(agreed) { y[i] = uint(simd_vote::vote_t(simd_ballot(n > 3))); }

// CHECK-LABEL: ; kernel converted
// CHECK: @llvm.maximumnum.v32f32
// CHECK: @llvm.minimumnum.v32f32
GROUP_KERNEL(converted) { y[i] = uchar(as_type<float>(x[i])); }

// CHECK-LABEL: ; kernel halves
// CHECK-NOT: load <
// CHECK-COUNT-4: load i32, ptr addrspace(1)
// CHECK-NOT: load <
// CHECK: store <
GROUP_KERNEL(halves) { y[i] = x[i / 16 * n] + x[i / 16 * n + 1]; }

// Two lanes take turns along a line, and so read it together.
// CHECK-LABEL: ; kernel turns
// CHECK-COUNT-16: load <4 x i32>
// CHECK-NOT: load <
GROUP_KERNEL(turns) {
  const auto line = x + ulong(i % 16 * n) + i / 16 % 2;
  y[i] = line[0] ^ line[2];
}
