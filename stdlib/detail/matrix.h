// Matrices: C columns, each a vector of R rows.
#pragma once

#include "vec.h"

// Runs a statement, which sees the constant `c`, for each of up to four columns.
#define __AM_COLUMN(count, index, ...) \
  if constexpr (count > index) {       \
    constexpr int c = index;           \
    __VA_ARGS__;                       \
  }
#define __AM_COLUMNS(count, ...)     \
  __AM_COLUMN(count, 0, __VA_ARGS__) \
  __AM_COLUMN(count, 1, __VA_ARGS__) \
  __AM_COLUMN(count, 2, __VA_ARGS__) __AM_COLUMN(count, 3, __VA_ARGS__)

namespace metal {

template <class T, int C, int R = C>
struct matrix {
  static_assert(__is_floating_point(T) && C >= 2 && C <= 4 && R >= 2 && R <= 4,
                "a matrix has 2 to 4 columns and rows of a floating-point type");
  using __column = vec<T, R>;

  __column columns[C];

  matrix() = default;

  template <class S, __am::when<__am::splats<S>> = 0>
  __AM_TRANSPARENT constexpr matrix(S diagonal) : columns{} {
    __AM_COLUMNS((C < R ? C : R), columns[c][c] = __am::convert<T>(diagonal))
  }

  template <int K = C, __am::when<K == 2> = 0>
  __AM_TRANSPARENT constexpr matrix(__column a, __column b) : columns{a, b} {}
  template <int K = C, __am::when<K == 3> = 0>
  __AM_TRANSPARENT constexpr matrix(__column a, __column b, __column c) : columns{a, b, c} {}
  template <int K = C, __am::when<K == 4> = 0>
  __AM_TRANSPARENT constexpr matrix(__column a, __column b, __column c, __column d)
      : columns{a, b, c, d} {}

  template <class... S, __am::when<sizeof...(S) == C * R && (__am::splats<S> && ...)> = 0>
  __AM_TRANSPARENT constexpr matrix(S... scalars) : columns{} {
    int next = 0;
    ((columns[next / R][next % R] = __am::convert<T>(scalars), ++next), ...);
  }

  template <class U, __am::when<!__is_same(U, T)> = 0>
  __AM_TRANSPARENT constexpr explicit matrix(matrix<U, C, R> other) : columns{} {
    __AM_COLUMNS(C, columns[c] = __column(other.columns[c]))
  }

  template <class M, class Index>
  __AM_TRANSPARENT constexpr auto& operator[](this M&& self, Index index) {
    return self.columns[index];
  }

#define __AM_MATRIX_ASSIGNMENT(op)                                     \
  template <class M, class B>                                          \
  __AM_TRANSPARENT constexpr M& operator op## = (this M & self, B b) { \
    self = self op b;                                                  \
    return self;                                                       \
  }
  __AM_MATRIX_ASSIGNMENT(+)
  __AM_MATRIX_ASSIGNMENT(-)
  __AM_MATRIX_ASSIGNMENT(*)
  __AM_MATRIX_ASSIGNMENT(/)

#define __AM_COLUMNWISE(op, parameters, ...)                        \
  friend __AM_TRANSPARENT constexpr matrix operator op parameters { \
    __AM_COLUMNS(C, m.columns[c] = __VA_ARGS__)                     \
    return m;                                                       \
  }
#define __AM_SCALED template <class S, __am::when<__am::splats<S>> = 0>
  __AM_COLUMNWISE(-, (matrix m), -m.columns[c])
  __AM_COLUMNWISE(+, (matrix m, matrix b), m.columns[c] + b.columns[c])
  __AM_COLUMNWISE(-, (matrix m, matrix b), m.columns[c] - b.columns[c])
  __AM_SCALED __AM_COLUMNWISE(*, (matrix m, S scale), m.columns[c] * scale) __AM_SCALED
      __AM_COLUMNWISE(*, (S scale, matrix m), scale* m.columns[c]) __AM_SCALED
      __AM_COLUMNWISE(/, (matrix m, S scale), m.columns[c] / scale)

          friend __AM_TRANSPARENT constexpr __column operator*(matrix m, vec<T, C> v) {
    __column sum = m.columns[0] * v.x;
    __AM_COLUMNS(C - 1, sum += m.columns[c + 1] * v[c + 1])
    return sum;
  }

  friend __AM_TRANSPARENT constexpr vec<T, C> operator*(__column v, matrix m) {
    vec<T, C> result(0);
    __AM_COLUMNS(C, result[c] = __sum(v * m.columns[c]))
    return result;
  }

  template <int K>
  friend __AM_TRANSPARENT constexpr matrix<T, K, R> operator*(matrix a, matrix<T, K, C> b) {
    matrix<T, K, R> result(0);
    __AM_COLUMNS(K, result.columns[c] = a * b.columns[c])
    return result;
  }

  static __AM_TRANSPARENT constexpr T __sum(__column v) {
    __AM_COLUMNS(R - 1, v.x += v[c + 1])
    return v.x;
  }
};

#define __AM_MATRIX_NAMES(T, C)     \
  typedef matrix<T, C, 2> T##C##x2; \
  typedef matrix<T, C, 3> T##C##x3; \
  typedef matrix<T, C, 4> T##C##x4;
#define __AM_MATRICES(T) __AM_MATRIX_NAMES(T, 2) __AM_MATRIX_NAMES(T, 3) __AM_MATRIX_NAMES(T, 4)

__AM_MATRICES(half)
__AM_MATRICES(float)

}  // namespace metal
