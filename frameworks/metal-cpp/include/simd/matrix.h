#pragma once

// Making matrices, and their sums, determinants and inverses.

#include <simd/geometry.h>
#pragma clang system_header

#define ANYMETAL_SIMD_FROM_VECTORS(T, C, R, parameters, ...)                  \
  ANYMETAL_SIMD_FUNCTION simd_##T##C##x##R simd_matrix parameters {           \
    const simd_##T##C##x##R made = {{__VA_ARGS__}};                           \
    return made;                                                              \
  }                                                                           \
  ANYMETAL_SIMD_FUNCTION simd_##T##R##x##C simd_matrix_from_rows parameters { \
    return simd_transpose(simd_matrix(__VA_ARGS__));                          \
  }

#define ANYMETAL_SIMD_FROM_HEIGHT(T, R, V)                      \
  ANYMETAL_SIMD_FROM_VECTORS(T, 2, R, (V a, V b), a, b)         \
  ANYMETAL_SIMD_FROM_VECTORS(T, 3, R, (V a, V b, V c), a, b, c) \
  ANYMETAL_SIMD_FROM_VECTORS(T, 4, R, (V a, V b, V c, V d), a, b, c, d)

#ifdef __cplusplus
#define ANYMETAL_SIMD_OPERATOR(M, symbol, function)                    \
  static inline M operator symbol(M a, M b) { return function(a, b); } \
  static inline M& operator symbol## = (M & a, M b) { return a = function(a, b); }
#define ANYMETAL_SIMD_TIMES_IN_PLACE(M) \
  static inline M& operator*=(M& a, M b) { return a = simd_mul(a, b); }
#else
#define ANYMETAL_SIMD_OPERATOR(M, symbol, function)
#define ANYMETAL_SIMD_TIMES_IN_PLACE(M)
#endif

#define ANYMETAL_SIMD_BY_COLUMNS(M, C, symbol, function) \
  ANYMETAL_SIMD_FUNCTION M function(M a, M b) {          \
    for (int c = 0; c < C; ++c) {                        \
      a.columns[c] = a.columns[c] symbol b.columns[c];   \
    }                                                    \
    return a;                                            \
  }                                                      \
  ANYMETAL_SIMD_OPERATOR(M, symbol, function)

#define ANYMETAL_SIMD_SUMS(T, C, R)                           \
  ANYMETAL_SIMD_BY_COLUMNS(simd_##T##C##x##R, C, +, simd_add) \
  ANYMETAL_SIMD_BY_COLUMNS(simd_##T##C##x##R, C, -, simd_sub)

// Gauss and Jordan's elimination, by columns. It gives the determinant, and leaves the inverse.
#define ANYMETAL_SIMD_SQUARE(T, N, M, V)                                                    \
  ANYMETAL_SIMD_FUNCTION T anymetal_simd_eliminate(M m, M* inverse) {                       \
    T determinant = 1;                                                                      \
    *inverse = matrix_identity_##T##N##x##N;                                                \
    for (int i = 0; i < N; ++i) {                                                           \
      int best = i;                                                                         \
      for (int c = i + 1; c < N; ++c) {                                                     \
        best = fabs(m.columns[c][i]) > fabs(m.columns[best][i]) ? c : best;                 \
      }                                                                                     \
      const T pivot = m.columns[best][i];                                                   \
      const V column = m.columns[best] / pivot;                                             \
      const V partner = inverse->columns[best] / pivot;                                     \
      determinant = determinant == 0 ? 0 : determinant * (best == i ? pivot : -pivot);      \
      m.columns[best] = m.columns[i];                                                       \
      inverse->columns[best] = inverse->columns[i];                                         \
      for (int c = 0; c < N; ++c) {                                                         \
        const T factor = m.columns[c][i];                                                   \
        m.columns[c] = c == i ? column : m.columns[c] - factor * column;                    \
        inverse->columns[c] = c == i ? partner : inverse->columns[c] - factor * partner;    \
      }                                                                                     \
    }                                                                                       \
    return determinant;                                                                     \
  }                                                                                         \
  ANYMETAL_SIMD_FUNCTION T simd_determinant(M m) { return anymetal_simd_eliminate(m, &m); } \
  ANYMETAL_SIMD_FUNCTION M simd_inverse(M m) {                                              \
    anymetal_simd_eliminate(m, &m);                                                         \
    return m;                                                                               \
  }                                                                                         \
  ANYMETAL_SIMD_FUNCTION M simd_diagonal_matrix(V diagonal) {                               \
    M made = matrix_identity_##T##N##x##N;                                                  \
    for (int i = 0; i < N; ++i) {                                                           \
      made.columns[i][i] = diagonal[i];                                                     \
    }                                                                                       \
    return made;                                                                            \
  }                                                                                         \
  ANYMETAL_SIMD_TIMES_IN_PLACE(M)                                                           \
  ANYMETAL_SIMD_FROM_HEIGHT(T, N, V)

#define ANYMETAL_SIMD_MATRICES(T)                        \
  ANYMETAL_SIMD_EACH_SHAPE(ANYMETAL_SIMD_SUMS, T)        \
  ANYMETAL_SIMD_SQUARE(T, 2, simd_##T##2x2, simd_##T##2) \
  ANYMETAL_SIMD_SQUARE(T, 3, simd_##T##3x3, simd_##T##3) \
  ANYMETAL_SIMD_SQUARE(T, 4, simd_##T##4x4, simd_##T##4)

ANYMETAL_SIMD_MATRICES(float)
ANYMETAL_SIMD_MATRICES(double)

ANYMETAL_SIMD_ALIAS(determinant)
ANYMETAL_SIMD_ALIAS(inverse)
