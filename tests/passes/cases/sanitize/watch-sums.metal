// A sum of three terms can be regrouped; one of two cannot.
// RUN: anymetal-opt %s --device=sanitize --through=watch-sums | FileCheck %s
#include "../kernel.h"

// CHECK-LABEL: ; kernel three
// CHECK: call void (...) @sanitize.sum
KERNEL_OF(float, three) { y[i] = x[0] + x[1] - x[2]; }

// CHECK-LABEL: ; kernel two
// CHECK-NOT: @sanitize.sum
KERNEL_OF(float, two) { y[i] = x[0] * x[1] - x[2]; }
