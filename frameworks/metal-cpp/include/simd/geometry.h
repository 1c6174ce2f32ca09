#pragma once

// Lengths, products and other functions of vectors and matrices.

#include <math.h>
#include <simd/matrix_types.h>
#include <stdbool.h>
#include <stdint.h>
#pragma clang system_header

// A comparison gives all ones or zero in each element, and these test the highest bit.
#define ANYMETAL_SIMD_TESTS(V)                                                      \
  ANYMETAL_SIMD_FUNCTION bool simd_any(V v) { return __builtin_reduce_min(v) < 0; } \
  ANYMETAL_SIMD_FUNCTION bool simd_all(V v) { return __builtin_reduce_max(v) < 0; }
ANYMETAL_SIMD_TESTS(simd_int2)
ANYMETAL_SIMD_TESTS(simd_int3)
ANYMETAL_SIMD_TESTS(simd_int4)
ANYMETAL_SIMD_TESTS(simd_long2)
ANYMETAL_SIMD_TESTS(simd_long3)
ANYMETAL_SIMD_TESTS(simd_long4)

#define ANYMETAL_SIMD_GEOMETRY(T, V, N)                                                       \
  ANYMETAL_SIMD_FUNCTION T simd_reduce_add(V v) {                                             \
    T sum = v[0];                                                                             \
    for (int i = 1; i < N; ++i) {                                                             \
      sum += v[i];                                                                            \
    }                                                                                         \
    return sum;                                                                               \
  }                                                                                           \
  ANYMETAL_SIMD_FUNCTION T simd_dot(V a, V b) { return simd_reduce_add(a * b); }              \
  ANYMETAL_SIMD_FUNCTION T simd_length_squared(V v) { return simd_dot(v, v); }                \
  ANYMETAL_SIMD_FUNCTION T simd_length(V v) { return (T)sqrt(simd_dot(v, v)); }               \
  ANYMETAL_SIMD_FUNCTION T simd_distance_squared(V a, V b) { return simd_dot(a - b, a - b); } \
  ANYMETAL_SIMD_FUNCTION T simd_distance(V a, V b) { return simd_length(a - b); }             \
  ANYMETAL_SIMD_FUNCTION V simd_normalize(V v) { return v / simd_length(v); }                 \
  ANYMETAL_SIMD_FUNCTION V simd_abs(V v) { return __builtin_elementwise_abs(v); }             \
  ANYMETAL_SIMD_FUNCTION V simd_min(V a, V b) { return __builtin_elementwise_min(a, b); }     \
  ANYMETAL_SIMD_FUNCTION V simd_max(V a, V b) { return __builtin_elementwise_max(a, b); }     \
  ANYMETAL_SIMD_FUNCTION V simd_clamp(V v, V low, V high) {                                   \
    return simd_min(simd_max(v, low), high);                                                  \
  }                                                                                           \
  ANYMETAL_SIMD_FUNCTION V simd_mix(V a, V b, V part) { return a + part * (b - a); }          \
  ANYMETAL_SIMD_FUNCTION V simd_reflect(V v, V normal) {                                      \
    return v - 2 * simd_dot(v, normal) * normal;                                              \
  }                                                                                           \
  ANYMETAL_SIMD_FUNCTION V simd_smoothstep(V low, V high, V v) {                              \
    const V part = simd_clamp((v - low) / (high - low), (V)0, (V)1);                          \
    return part * part * (3 - 2 * part);                                                      \
  }                                                                                           \
  ANYMETAL_SIMD_FUNCTION T simd_reduce_min(V v) { return __builtin_reduce_min(v); }           \
  ANYMETAL_SIMD_FUNCTION T simd_reduce_max(V v) { return __builtin_reduce_max(v); }           \
  ANYMETAL_SIMD_FUNCTION bool simd_equal(V a, V b) { return simd_all(a == b); }

#ifdef __cplusplus
#define ANYMETAL_SIMD_TIMES(A, B) \
  static inline auto operator*(A a, B b)->decltype(simd_mul(a, b)) { return simd_mul(a, b); }
// Without it a scalar would fill a vector.
#define ANYMETAL_SIMD_SCALED(T, M) \
  static inline M operator*(M m, T scale) { return simd_mul(scale, m); }
#else
#define ANYMETAL_SIMD_TIMES(A, B)
#define ANYMETAL_SIMD_SCALED(T, M)
#endif

#define ANYMETAL_SIMD_PRODUCT(T, C, R, K)                                                       \
  ANYMETAL_SIMD_FUNCTION simd_##T##K##x##R simd_mul(simd_##T##C##x##R a, simd_##T##K##x##C b) { \
    simd_##T##K##x##R product;                                                                  \
    for (int k = 0; k < K; ++k) {                                                               \
      product.columns[k] = simd_mul(a, b.columns[k]);                                           \
    }                                                                                           \
    return product;                                                                             \
  }                                                                                             \
  ANYMETAL_SIMD_TIMES(simd_##T##C##x##R, simd_##T##K##x##C)

#define ANYMETAL_SIMD_ALGEBRA(T, C, R)                                              \
  ANYMETAL_SIMD_FUNCTION simd_##T##R##x##C simd_transpose(simd_##T##C##x##R m) {    \
    simd_##T##R##x##C turned = {};                                                  \
    for (int i = 0; i < C * R; ++i) {                                               \
      turned.columns[i % R][i / R] = m.columns[i / R][i % R];                       \
    }                                                                               \
    return turned;                                                                  \
  }                                                                                 \
  ANYMETAL_SIMD_FUNCTION simd_##T##R simd_mul(simd_##T##C##x##R m, simd_##T##C v) { \
    simd_##T##R product = m.columns[0] * v[0];                                      \
    for (int c = 1; c < C; ++c) {                                                   \
      product += m.columns[c] * v[c];                                               \
    }                                                                               \
    return product;                                                                 \
  }                                                                                 \
  ANYMETAL_SIMD_FUNCTION simd_##T##C##x##R simd_mul(T scale, simd_##T##C##x##R m) { \
    for (int c = 0; c < C; ++c) {                                                   \
      m.columns[c] *= scale;                                                        \
    }                                                                               \
    return m;                                                                       \
  }                                                                                 \
  ANYMETAL_SIMD_FUNCTION simd_##T##C simd_mul(simd_##T##R v, simd_##T##C##x##R m) { \
    simd_##T##C product = 0;                                                        \
    for (int c = 0; c < C; ++c) {                                                   \
      product[c] = simd_dot(v, m.columns[c]);                                       \
    }                                                                               \
    return product;                                                                 \
  }                                                                                 \
  ANYMETAL_SIMD_TIMES(simd_##T##R, simd_##T##C##x##R)                               \
  ANYMETAL_SIMD_TIMES(T, simd_##T##C##x##R)                                         \
  ANYMETAL_SIMD_TIMES(simd_##T##C##x##R, simd_##T##C)                               \
  ANYMETAL_SIMD_SCALED(T, simd_##T##C##x##R)                                        \
  ANYMETAL_SIMD_PRODUCT(T, C, R, 2)                                                 \
  ANYMETAL_SIMD_PRODUCT(T, C, R, 3) ANYMETAL_SIMD_PRODUCT(T, C, R, 4)

#define ANYMETAL_SIMD_REALS(T)                                                               \
  ANYMETAL_SIMD_GEOMETRY(T, simd_##T##2, 2)                                                  \
  ANYMETAL_SIMD_GEOMETRY(T, simd_##T##3, 3)                                                  \
  ANYMETAL_SIMD_GEOMETRY(T, simd_##T##4, 4)                                                  \
  ANYMETAL_SIMD_FUNCTION simd_##T##3 simd_cross(simd_##T##3 a, simd_##T##3 b) {              \
    return a.yzx * b.zxy - a.zxy * b.yzx;                                                    \
  }                                                                                          \
  ANYMETAL_SIMD_EACH_SHAPE(ANYMETAL_SIMD_ALGEBRA, T)                                         \
  static const simd_##T##2x2 matrix_identity_##T##2x2 = {{{1, 0}, {0, 1}}};                  \
  static const simd_##T##3x3 matrix_identity_##T##3x3 = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}; \
  static const simd_##T##4x4 matrix_identity_##T##4x4 = {                                    \
      {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};

ANYMETAL_SIMD_REALS(float)
ANYMETAL_SIMD_REALS(double)

ANYMETAL_SIMD_ALIAS(reduce_add)
ANYMETAL_SIMD_ALIAS(dot)
ANYMETAL_SIMD_ALIAS(length_squared)
ANYMETAL_SIMD_ALIAS(length)
ANYMETAL_SIMD_ALIAS(distance_squared)
ANYMETAL_SIMD_ALIAS(distance)
ANYMETAL_SIMD_ALIAS(normalize)
ANYMETAL_SIMD_ALIAS(cross)
ANYMETAL_SIMD_ALIAS(abs)
ANYMETAL_SIMD_ALIAS(min)
ANYMETAL_SIMD_ALIAS(max)
ANYMETAL_SIMD_ALIAS(clamp)
ANYMETAL_SIMD_ALIAS(mix)
ANYMETAL_SIMD_ALIAS(reflect)
ANYMETAL_SIMD_ALIAS(smoothstep)
ANYMETAL_SIMD_ALIAS(reduce_min)
ANYMETAL_SIMD_ALIAS(reduce_max)
ANYMETAL_SIMD_ALIAS(equal)
ANYMETAL_SIMD_ALIAS(any)
ANYMETAL_SIMD_ALIAS(all)
ANYMETAL_SIMD_ALIAS(transpose)
