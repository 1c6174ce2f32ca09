#pragma once

// The vectors that a program shares with its kernels, laid out as on a Mac: one of three elements
// has the size of four, and none is aligned to more than 16 bytes.

#ifndef __clang__
#error "<simd/simd.h> needs Clang's vectors"
#endif
// It is C, made by macros.
#pragma clang system_header
// Without AVX, Clang warns of each call that passes a `double3`, as it does not on Apple silicon.
#pragma clang diagnostic ignored "-Wpsabi"

#define ANYMETAL_SIMD_FUNCTION static inline __attribute__((overloadable, unused))

#ifdef __cplusplus
#define ANYMETAL_SIMD_IN_CPP(...) \
  namespace simd {                \
  __VA_ARGS__                     \
  }
#else
#define ANYMETAL_SIMD_IN_CPP(...)
#endif

// Makes `simd::name` of `simd_name`, for the arguments that that takes.
#define ANYMETAL_SIMD_ALIAS(name)                                                    \
  ANYMETAL_SIMD_IN_CPP(template <class... Values> inline auto name(Values... values) \
                           ->decltype(simd_##name(values...)) { return simd_##name(values...); })

#define ANYMETAL_SIMD_VECTOR(T, name, count)                                                  \
  typedef T simd_##name __attribute__((                                                       \
      ext_vector_type(count),                                                                 \
      aligned((count + count % 2) * sizeof(T) < 16 ? (count + count % 2) * sizeof(T) : 16))); \
  typedef simd_##name vector_##name;                                                          \
  ANYMETAL_SIMD_IN_CPP(typedef ::simd_##name name;)

#define ANYMETAL_SIMD_PACKED(T, name, count)                                                \
  ANYMETAL_SIMD_VECTOR(T, name, count)                                                      \
  typedef T simd_packed_##name __attribute__((ext_vector_type(count), aligned(sizeof(T)))); \
  typedef simd_packed_##name packed_##name;                                                 \
  ANYMETAL_SIMD_IN_CPP(namespace packed { typedef ::simd_packed_##name name; })

#define ANYMETAL_SIMD_MAKER(name, parameters, ...)                 \
  ANYMETAL_SIMD_FUNCTION simd_##name simd_make_##name parameters { \
    const simd_##name made = {__VA_ARGS__};                        \
    return made;                                                   \
  }

// An older spelling, which takes its type from its arguments.
#define ANYMETAL_SIMD_JOINER(name, count, parameters, ...)             \
  ANYMETAL_SIMD_FUNCTION simd_##name##count vector##count parameters { \
    return simd_make_##name##count(__VA_ARGS__);                       \
  }

#define ANYMETAL_SIMD_VECTORS(T, name)                                         \
  typedef T simd_##name##1;                                                    \
  ANYMETAL_SIMD_PACKED(T, name##2, 2)                                          \
  ANYMETAL_SIMD_VECTOR(T, name##3, 3)                                          \
  ANYMETAL_SIMD_PACKED(T, name##4, 4)                                          \
  ANYMETAL_SIMD_PACKED(T, name##8, 8)                                          \
  ANYMETAL_SIMD_PACKED(T, name##16, 16)                                        \
  ANYMETAL_SIMD_MAKER(name##2, (T x, T y), x, y)                               \
  ANYMETAL_SIMD_MAKER(name##2, (simd_##name##3 v), v.x, v.y)                   \
  ANYMETAL_SIMD_MAKER(name##2, (simd_##name##4 v), v.x, v.y)                   \
  ANYMETAL_SIMD_MAKER(name##3, (T x, T y, T z), x, y, z)                       \
  ANYMETAL_SIMD_MAKER(name##3, (simd_##name##2 v, T z), v.x, v.y, z)           \
  ANYMETAL_SIMD_MAKER(name##3, (simd_##name##4 v), v.x, v.y, v.z)              \
  ANYMETAL_SIMD_MAKER(name##4, (T x, T y, T z, T w), x, y, z, w)               \
  ANYMETAL_SIMD_MAKER(name##4, (simd_##name##2 v, T z, T w), v.x, v.y, z, w)   \
  ANYMETAL_SIMD_MAKER(name##4, (simd_##name##3 v, T w), v.x, v.y, v.z, w)      \
  /* Without these a scalar would fill a vector. Missing elements are zero. */ \
  ANYMETAL_SIMD_MAKER(name##2, (T x), x, 0)                                    \
  ANYMETAL_SIMD_MAKER(name##3, (T x), x, 0, 0)                                 \
  ANYMETAL_SIMD_MAKER(name##4, (T x), x, 0, 0, 0)                              \
  ANYMETAL_SIMD_MAKER(name##3, (simd_##name##2 v), v.x, v.y, 0)                \
  ANYMETAL_SIMD_MAKER(name##4, (simd_##name##3 v), v.x, v.y, v.z, 0)           \
  ANYMETAL_SIMD_JOINER(name, 2, (T x, T y), x, y)                              \
  ANYMETAL_SIMD_JOINER(name, 3, (T x, T y, T z), x, y, z)                      \
  ANYMETAL_SIMD_JOINER(name, 3, (simd_##name##2 v, T z), v, z)                 \
  ANYMETAL_SIMD_JOINER(name, 4, (T x, T y, T z, T w), x, y, z, w)              \
  ANYMETAL_SIMD_JOINER(name, 4, (simd_##name##3 v, T w), v, w)                 \
  ANYMETAL_SIMD_ALIAS(make_##name##2)                                          \
  ANYMETAL_SIMD_ALIAS(make_##name##3)                                          \
  ANYMETAL_SIMD_ALIAS(make_##name##4)

ANYMETAL_SIMD_VECTORS(signed char, char)
ANYMETAL_SIMD_VECTORS(unsigned char, uchar)
ANYMETAL_SIMD_VECTORS(short, short)
ANYMETAL_SIMD_VECTORS(unsigned short, ushort)
ANYMETAL_SIMD_VECTORS(int, int)
ANYMETAL_SIMD_VECTORS(unsigned, uint)
ANYMETAL_SIMD_VECTORS(long, long)
ANYMETAL_SIMD_VECTORS(unsigned long, ulong)
#ifdef __FLT16_MAX__
ANYMETAL_SIMD_VECTORS(_Float16, half)
#endif
ANYMETAL_SIMD_VECTORS(float, float)
ANYMETAL_SIMD_VECTORS(double, double)
