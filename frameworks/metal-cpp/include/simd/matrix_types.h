#pragma once

// Matrices of columns. As in MSL, `float2x3` has two columns of three rows.

#include <simd/vector_types.h>
#pragma clang system_header

#ifdef __cplusplus
namespace simd {

/// The C structure, with constructors.
template <class Plain, class T, class Column, int Columns, int Rows>
struct anymetal_matrix : Plain {
  constexpr anymetal_matrix() : Plain() {}
  constexpr anymetal_matrix(Plain plain) : Plain(plain) {}
  anymetal_matrix(T diagonal) : Plain() {
    for (int i = 0; i < Columns && i < Rows; ++i) {
      this->columns[i][i] = diagonal;
    }
  }
  template <class... More>
  constexpr anymetal_matrix(Column first, Column second, More... more)
      : Plain{{first, second, more...}} {
    static_assert(2 + sizeof...(More) == Columns, "give the matrix each of its columns");
  }
};

}  // namespace simd
#endif

#define ANYMETAL_SIMD_MATRIX(T, C, R)       \
  typedef struct simd_##T##C##x##R {        \
    simd_##T##R columns[C];                 \
  } simd_##T##C##x##R, matrix_##T##C##x##R; \
  ANYMETAL_SIMD_IN_CPP(typedef anymetal_matrix<::simd_##T##C##x##R, T, T##R, C, R> T##C##x##R;)

// Expands `macro(T, C, R)` for each shape.
#define ANYMETAL_SIMD_EACH_HEIGHT(macro, T, C) macro(T, C, 2) macro(T, C, 3) macro(T, C, 4)
#define ANYMETAL_SIMD_EACH_SHAPE(macro, T) \
  ANYMETAL_SIMD_EACH_HEIGHT(macro, T, 2)   \
  ANYMETAL_SIMD_EACH_HEIGHT(macro, T, 3) ANYMETAL_SIMD_EACH_HEIGHT(macro, T, 4)

ANYMETAL_SIMD_EACH_SHAPE(ANYMETAL_SIMD_MATRIX, float)
ANYMETAL_SIMD_EACH_SHAPE(ANYMETAL_SIMD_MATRIX, double)
