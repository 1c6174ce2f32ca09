#pragma once

// Vectors, matrices and quaternions, with the geometry that programs do on the host.

#include <simd/geometry.h>
#include <simd/matrix.h>
#include <simd/quaternion.h>

// Older names, and those that choose a precision.
#define vector_abs simd_abs
#define vector_all simd_all
#define vector_any simd_any
#define vector_clamp simd_clamp
#define vector_cross simd_cross
#define vector_distance simd_distance
#define vector_distance_squared simd_distance_squared
#define vector_dot simd_dot
#define vector_length simd_length
#define vector_length_squared simd_length_squared
#define vector_max simd_max
#define vector_min simd_min
#define vector_mix simd_mix
#define vector_normalize simd_normalize
#define vector_reflect simd_reflect
#define simd_fast_length simd_length
#define simd_fast_normalize simd_normalize
#define simd_precise_length simd_length
#define simd_precise_normalize simd_normalize
#define vector_fast_length simd_length
#define vector_fast_normalize simd_normalize
#define vector_precise_length simd_length
#define vector_precise_normalize simd_normalize
#define matrix_multiply simd_mul
#define matrix_transpose simd_transpose
#define matrix_invert simd_inverse
#define matrix_determinant simd_determinant
#define matrix_from_columns simd_matrix
#define matrix_from_rows simd_matrix_from_rows
#define matrix_from_diagonal simd_diagonal_matrix
