// A loop along a row prefetches for its reads if it computes, and for its writes in any case.
// RUN: anymetal-opt %s --threadgroup=64 --through=prefetch-rows | FileCheck %s
#include "../kernel.h"

#define SWEEP(name, work)                                                    \
  kernel void name(device const float* x, device float* y, constant uint& n, \
                   uint row [[threadgroup_position_in_grid]],                \
                   uint at [[thread_index_in_threadgroup]]) {                \
    x += row * n;                                                            \
    y += row * n;                                                            \
    float sum = 0;                                                           \
    for (uint k = at; k < n; k += 64) {                                      \
      work;                                                                  \
    }                                                                        \
    y[at] += sum;                                                            \
  }

// CHECK-LABEL: ; kernel computes
// CHECK: call void @llvm.prefetch
// CHECK-NEXT: load <
SWEEP(computes, sum += metal::exp(x[k]))

// CHECK-LABEL: ; kernel copies
// CHECK: call void @llvm.prefetch
// CHECK-NEXT: store <
SWEEP(copies, y[k] = x[k])

// CHECK-LABEL: ; kernel adds
// CHECK-NOT: @llvm.prefetch
SWEEP(adds, sum += x[k])

// Shuffles take time too.
// CHECK-LABEL: ; kernel transposes
// CHECK: call void @llvm.prefetch
// CHECK-NEXT: load <
SWEEP(transposes, for (uint i = 0; i < 8; ++i) sum += x[8 * ulong(k) + i])

// Nothing is gained for a few bytes of each line, or for a stream in every lane.
// CHECK-LABEL: ; kernel narrow
// CHECK-NOT: @llvm.prefetch
SWEEP(narrow, sum += metal::exp(x[k / 16]))

// CHECK-LABEL: ; kernel apart
// CHECK-NOT: @llvm.prefetch
// CHECK: {{^}}}
SWEEP(apart, for (uint i = 0; i < 8; ++i) sum += metal::exp((x + ulong(at) * n + k / 64 * 8)[i]))

// Many lines come after the work, unless their stream stays in place. The lanes of a last, masked
// step prefetch for themselves.
// CHECK-LABEL: ; kernel long_runs
// CHECK: fadd
// CHECK: icmp ne i64 {{.*}}, 0
// CHECK-COUNT-32: call void @llvm.prefetch
// CHECK: call void @{{.*}}lanes.ahead({{.*}}, i64 %
SWEEP(long_runs, for (uint i = 0; i < 16; ++i) sum += x[16 * ulong(k) + i])
