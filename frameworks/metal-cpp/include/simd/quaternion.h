#pragma once

// Rotations. A quaternion's vector has the imaginary parts and then the real one.

#include <simd/matrix.h>
#pragma clang system_header

#define ANYMETAL_SIMD_QUATERNION(T, Q, V3, V4)                                                  \
  typedef struct Q {                                                                            \
    V4 vector;                                                                                  \
  } Q;                                                                                          \
  ANYMETAL_SIMD_FUNCTION Q simd_quaternion(V4 parts) {                                          \
    const Q made = {parts};                                                                     \
    return made;                                                                                \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION Q simd_quaternion(T x, T y, T z, T real) {                             \
    return simd_quaternion(simd_make_##T##4(x, y, z, real));                                    \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION Q simd_quaternion(T angle, V3 axis) {                                  \
    return simd_quaternion(simd_make_##T##4((T)sin(angle / 2) * axis, (T)cos(angle / 2)));      \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION T simd_real(Q q) { return q.vector.w; }                                \
  ANYMETAL_SIMD_FUNCTION V3 simd_imag(Q q) { return q.vector.xyz; }                             \
  ANYMETAL_SIMD_FUNCTION V3 simd_axis(Q q) { return simd_normalize(simd_imag(q)); }             \
  ANYMETAL_SIMD_FUNCTION T simd_angle(Q q) {                                                    \
    return 2 * (T)atan2(simd_length(simd_imag(q)), simd_real(q));                               \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION T simd_length(Q q) { return simd_length(q.vector); }                   \
  ANYMETAL_SIMD_FUNCTION Q simd_normalize(Q q) {                                                \
    return simd_quaternion(simd_normalize(q.vector));                                           \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION Q simd_conjugate(Q q) {                                                \
    return simd_quaternion(simd_make_##T##4(-simd_imag(q), simd_real(q)));                      \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION Q simd_inverse(Q q) {                                                  \
    return simd_quaternion(simd_conjugate(q).vector / simd_length_squared(q.vector));           \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION Q simd_mul(Q p, Q q) {                                                 \
    const V3 a = simd_imag(p);                                                                  \
    const V3 b = simd_imag(q);                                                                  \
    return simd_quaternion(simd_make_##T##4(p.vector.w * b + q.vector.w * a + simd_cross(a, b), \
                                            p.vector.w * q.vector.w - simd_dot(a, b)));         \
  }                                                                                             \
  ANYMETAL_SIMD_TIMES(Q, Q)                                                                     \
  ANYMETAL_SIMD_FUNCTION V3 simd_act(Q q, V3 v) {                                               \
    const V3 turn = 2 * simd_cross(simd_imag(q), v);                                            \
    return v + simd_real(q) * turn + simd_cross(simd_imag(q), turn);                            \
  }                                                                                             \
  /* Along the shorter arc. */                                                                  \
  ANYMETAL_SIMD_FUNCTION Q simd_slerp(Q p, Q q, T part) {                                       \
    const V4 to = simd_dot(p.vector, q.vector) < 0 ? -q.vector : q.vector;                      \
    const T arc = 2 * (T)atan2(simd_length(p.vector - to), simd_length(p.vector + to));         \
    return arc == 0 ? p                                                                         \
                    : simd_quaternion(simd_normalize((T)sin((1 - part) * arc) * p.vector +      \
                                                     (T)sin(part * arc) * to));                 \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION simd_##T##3x3 simd_matrix3x3(Q q) {                                    \
    simd_##T##3x3 made = matrix_identity_##T##3x3;                                              \
    for (int c = 0; c < 3; ++c) {                                                               \
      made.columns[c] = simd_act(q, made.columns[c]);                                           \
    }                                                                                           \
    return made;                                                                                \
  }                                                                                             \
  ANYMETAL_SIMD_FUNCTION simd_##T##4x4 simd_matrix4x4(Q q) {                                    \
    simd_##T##4x4 made = matrix_identity_##T##4x4;                                              \
    for (int c = 0; c < 3; ++c) {                                                               \
      made.columns[c].xyz = simd_act(q, made.columns[c].xyz);                                   \
    }                                                                                           \
    return made;                                                                                \
  }

ANYMETAL_SIMD_QUATERNION(float, simd_quatf, simd_float3, simd_float4)
ANYMETAL_SIMD_QUATERNION(double, simd_quatd, simd_double3, simd_double4)
