// A quotient depends on an undefined value where its divisor is zero; a constant one cannot be.
// RUN: anymetal-opt %s --device=sanitize --through=doubt-quotients | FileCheck %s
#include "../kernel.h"

// CHECK-LABEL: ; kernel by_variable
// CHECK: call i64 @sanitize.quotient
KERNEL(by_variable) { y[i] = x[i] / n; }

// CHECK-LABEL: ; kernel by_constant
// CHECK-NOT: @sanitize.quotient
KERNEL(by_constant) { y[i] = x[i] / 7; }
