// The names that the body of a `metal_kernel` can use when MLX and its headers are not installed.
#pragma once

#include <metal_stdlib>

using namespace metal;

using float16_t = half;
using bfloat16_t = bfloat;

struct alignas(8) complex64_t {
  float real;
  float imag;

  complex64_t() = default;
  constexpr complex64_t(float real, float imag = 0) : real(real), imag(imag) {}
};

constexpr complex64_t operator-(complex64_t a) { return {-a.real, -a.imag}; }

constexpr complex64_t operator+(complex64_t a, complex64_t b) {
  return {a.real + b.real, a.imag + b.imag};
}

constexpr complex64_t operator-(complex64_t a, complex64_t b) { return a + -b; }

constexpr complex64_t operator*(complex64_t a, complex64_t b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

constexpr complex64_t operator/(complex64_t a, complex64_t b) {
  const float norm = b.real * b.real + b.imag * b.imag;
  return a * complex64_t(b.real / norm, -b.imag / norm);
}

constexpr bool operator==(complex64_t a, complex64_t b) {
  return a.real == b.real && a.imag == b.imag;
}

template <typename T>
struct Limits {
  static constexpr constant T finite_max = numeric_limits<T>::max();
  static constexpr constant T finite_min = numeric_limits<T>::lowest();
  static constexpr constant T max =
      is_floating_point_v<T> ? numeric_limits<T>::infinity() : finite_max;
  static constexpr constant T min = is_floating_point_v<T> ? T(-max) : finite_min;
};

// The offset, in elements, of the element with this row-major number in a strided array.
template <typename Index = int64_t>
METAL_FUNC Index elem_to_loc(Index element, constant const int* shape,
                             constant const int64_t* strides, int ndim) {
  Index offset = 0;
  while (ndim-- > 0) {
    offset += element % shape[ndim] * Index(strides[ndim]);
    element /= shape[ndim];
  }
  return offset;
}

template <typename T, typename U>
METAL_FUNC T ceildiv(T dividend, U divisor) {
  return (dividend + divisor - 1) / divisor;
}

// The rounding error of `1 + x` is scaled out again.
METAL_FUNC float log1p(float x) {
  const float sum = 1 + x;
  return sum == 1 || sum == INFINITY ? x : precise::log(sum) * (x / (sum - 1));
}

METAL_FUNC bfloat log1p(bfloat x) { return bfloat(log1p(float(x))); }

// Metal has no functions of bfloat; these compute in float.
#define BFLOAT_1(name) \
  METAL_FUNC bfloat name(bfloat x) { return bfloat(name(float(x))); }
#define BFLOAT_2(name) \
  METAL_FUNC bfloat name(bfloat x, bfloat y) { return bfloat(name(float(x), float(y))); }
#define BFLOAT_SHUFFLE(name)                                \
  METAL_FUNC bfloat name(bfloat x, ushort lane) {           \
    return as_type<bfloat>(name(as_type<ushort>(x), lane)); \
  }
// clang-format off
#define BFLOAT_MATH                                                                             \
  BFLOAT_1(abs) BFLOAT_1(acos) BFLOAT_1(acosh) BFLOAT_1(asin) BFLOAT_1(asinh) BFLOAT_1(atan)    \
  BFLOAT_1(atanh) BFLOAT_1(ceil) BFLOAT_1(cos) BFLOAT_1(cosh) BFLOAT_1(exp) BFLOAT_1(exp10)     \
  BFLOAT_1(exp2) BFLOAT_1(fabs) BFLOAT_1(floor) BFLOAT_1(fract) BFLOAT_1(log) BFLOAT_1(log10)   \
  BFLOAT_1(log2) BFLOAT_1(rint) BFLOAT_1(round) BFLOAT_1(rsqrt) BFLOAT_1(sin) BFLOAT_1(sinh)    \
  BFLOAT_1(sqrt) BFLOAT_1(tan) BFLOAT_1(tanh) BFLOAT_1(trunc) BFLOAT_2(atan2) BFLOAT_2(fmax)    \
  BFLOAT_2(fmin) BFLOAT_2(fmod) BFLOAT_2(max) BFLOAT_2(min) BFLOAT_2(pow)
// clang-format on

namespace metal {

BFLOAT_MATH
BFLOAT_1(simd_max)
BFLOAT_1(simd_min)
BFLOAT_1(simd_product)
BFLOAT_1(simd_sum)
BFLOAT_1(simd_prefix_exclusive_sum)
BFLOAT_1(simd_prefix_inclusive_sum)
BFLOAT_SHUFFLE(simd_broadcast)
BFLOAT_SHUFFLE(simd_shuffle)
BFLOAT_SHUFFLE(simd_shuffle_down)
BFLOAT_SHUFFLE(simd_shuffle_up)
BFLOAT_SHUFFLE(simd_shuffle_xor)

namespace fast {
BFLOAT_MATH
}

namespace precise {
BFLOAT_MATH
}

}  // namespace metal

#undef BFLOAT_1
#undef BFLOAT_2
#undef BFLOAT_MATH
#undef BFLOAT_SHUFFLE
