// The executor hears of a sum only where its terms nearly cancel, and never under safe math.
// RUN: anymetal-opt %s --device=sanitize --through=check-sums | FileCheck %s
#include "../kernel.h"

// CHECK-LABEL: ; kernel regrouped
// CHECK: call float @llvm.fabs.f32
// CHECK: fcmp olt
KERNEL_OF(float, regrouped) { y[i] = x[0] + x[1] - x[2]; }

#pragma METAL fp math_mode(safe)

// CHECK-LABEL: ; kernel as_written
// CHECK-NOT: fcmp olt
KERNEL_OF(float, as_written) { y[i] = x[0] + x[1] - x[2]; }
