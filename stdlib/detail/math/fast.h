// The approximations behind fast::. A device may give the C-named ones its own instructions.
#pragma once

#include "bits.h"
#include "exponential.h"

namespace __am::math {

// Writes x as result + n * pi, with bit 31 of `parity` set when n is odd.
METAL_FUNC float fast_reduce_angle(float x, thread uint& parity) {
  const float rounded = __builtin_fmaf(x, 0.31830987f, kRounder);
  const float k = rounded - kRounder;
  parity = to_bits(rounded) << 31;
  // Confining keeps the result near [-1, 1] where x is too large for k to be right.
  return confine(__builtin_fmaf(k, -kPiLow, __builtin_fmaf(k, -kPi, x)), -2.0f, 2.0f);
}

extern "C" {

inline float __am_fast_exp2(float x) {
  // The exponents -127 and 128 encode 0 and infinity, so the ends need no further care.
  x = confine(x, -127.0f, 128.0f);
  const float n = __builtin_floorf(x);
  return from_bits(to_bits(n + (kRounder + 127.0f)) << 23) *
         horner(x - n, 0.0018669525f, 0.009017481f, 0.055799514f, 0.2401646f, 0.6931513f, 1.0f);
}

inline float __am_fast_log2(float x) {
  float e;
  const float f = split_log(x, e);
  return finish_log(x, horner(f, -0.14557977f, 0.23681375f, -0.2500955f, 0.28672087f, -0.36008593f,
                              0.48093873f, -0.72135717f, 1.4426948f, e));
}

inline float __am_fast_sin(float x) {
  uint parity;
  const float r = fast_reduce_angle(x, parity);
  return flip_sign(r, parity) *
         horner(r * r, 2.5987501e-06f, -0.00019806014f, 0.008333009f, -0.16666657f, 1.0f);
}

inline float __am_fast_cos(float x) {
  uint parity;
  const float r = fast_reduce_angle(x, parity);
  return flip_sign(horner(r * r, 2.3187673e-05f, -0.0013855662f, 0.04166396f, -0.4999993f, 1.0f),
                   parity);
}

inline float __am_fast_rsqrt(float x) { return 1.0f / __builtin_sqrtf(x); }

inline float __am_fast_sqrt(float x) { return __builtin_sqrtf(x); }

}  // extern "C"

METAL_FUNC float fast_exp(float x) { return __am_fast_exp2(x * kLog2E); }
METAL_FUNC float fast_exp10(float x) { return __am_fast_exp2(x * kLog2Of10); }
METAL_FUNC float fast_log(float x) { return __am_fast_log2(x) * kLn2; }
METAL_FUNC float fast_log10(float x) { return __am_fast_log2(x) * kLog10Of2; }
METAL_FUNC float fast_tan(float x) { return __am_fast_sin(x) / __am_fast_cos(x); }
METAL_FUNC float fast_powr(float x, float y) { return __am_fast_exp2(y * __am_fast_log2(x)); }

METAL_FUNC float fast_pow(float x, float y) {
  return finish_pow(x, y, fast_powr(__builtin_fabsf(x), y));
}

METAL_FUNC float fast_sincos(float x, thread float& cosine) {
  cosine = __am_fast_cos(x);
  return __am_fast_sin(x);
}

// The specification's formula. It gives NaN above 44.4, which a kernel bound for a Mac must avoid.
METAL_FUNC float fast_tanh(float x) {
  const float t = __am_fast_exp2(x * (2.0f * kLog2E));
  return (t - 1.0f) / (t + 1.0f);
}

}  // namespace __am::math
