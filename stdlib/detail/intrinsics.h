// The operations that back ends implement; src/ir/intrinsics.h says what each does.
#pragma once

#include <metal_types>

namespace __am {

// The operators of a reduction or scan.
enum Operator : int { kAdd, kMultiply, kMin, kMax, kUnsignedMin, kUnsignedMax, kAnd, kOr, kXor };

// One lane's share of a SIMD-group matrix.
template <class T>
using fragment = T __attribute__((ext_vector_type(2)));

}  // namespace __am

uint __am_threadgroup_position(int axis);
uint __am_thread_position(int axis);
uint __am_dispatch_threadgroup_size(int axis);
uint __am_simd_lane();
uint __am_simd_group();
uint __am_simd_width();

void __am_barrier(int flags);
void __am_simd_barrier(int flags);
ulong __am_ballot(bool vote);
uint __am_shuffle(uint value, uint lane);
int __am_reduce(int value, int op, int cluster);
float __am_reduce(float value, int op, int cluster);
int __am_scan(int value, int op, int cluster, int inclusive);
float __am_scan(float value, int op, int cluster, int inclusive);

template <class T, class Pointer>
__am::fragment<T> __am_matrix_load(Pointer from, ulong stride, bool transpose, int rows,
                                   int columns);
template <class Fragment, class Pointer>
void __am_matrix_store(Fragment value, Pointer to, ulong stride, bool transpose, int rows,
                       int columns);
template <class A, class B, class C>
C __am_matrix_multiply(A a, B b, C addend, int m, int n, int k);
template <class Left, class Right>
bool __am_offer_product(float* sums, Left left, long left_row_stride, long left_column_stride,
                        int left_element, bool transpose_left, Right right, long right_row_stride,
                        long right_column_stride, int right_element, bool transpose_right,
                        int left_rows, int right_columns, int depth, int m, int n, int k,
                        bool accumulates, int down, int across);

void __am_exit();
