// Precise exponentials, logarithms, powers and hyperbolic functions.
#pragma once

#include "bits.h"

namespace __am::math {

// e^r - 1, for |r| <= 0.35.
METAL_FUNC float expm1_near_zero(float r) {
  const float tail =
      horner(r, 0.0013872194f, 0.0083668735f, 0.041667428f, 0.16666542f, 0.49999997f);
  return __builtin_fmaf(r * r, tail, r);
}

// Writes e^x as (1 + result) * 2^n, for |x| <= 104.
METAL_FUNC float split_exp(float x, thread int& n) {
  const float rounded = __builtin_fmaf(x, kLog2E, kRounder);
  const float k = rounded - kRounder;
  n = integer_in(rounded);
  return expm1_near_zero(__builtin_fmaf(k, -kLn2Low, __builtin_fmaf(k, -kLn2, x)));
}

METAL_FUNC float exp(float x) {
  int n;
  const float fraction = split_exp(confine(x, -104.0f, 104.0f), n);
  return scale(1.0f + fraction, n);
}

// 2^(x + low), where `low` is tiny.
METAL_FUNC float exp2_of_sum(float x, float low) {
  x = confine(x, -150.0f, 150.0f);
  const float rounded = x + kRounder;
  const float fraction = x - (rounded - kRounder) + low;
  return scale(1.0f + expm1_near_zero(fraction * kLn2), integer_in(rounded));
}

METAL_FUNC float exp2(float x) { return exp2_of_sum(x, -0.0f); }

METAL_FUNC float exp10(float x) {
  x = confine(x, -45.0f, 45.0f);
  const float high = x * kLog2Of10;
  return exp2_of_sum(high, __builtin_fmaf(x, 7.059537e-08f, __builtin_fmaf(x, kLog2Of10, -high)));
}

// Writes a positive x as (1 + result) * 2^exponent, with 1 + result within sqrt(2) of 1.
METAL_FUNC float split_log(float x, thread float& exponent) {
  const uint offset = to_bits(x) - 0x3f3504f3u;
  exponent = float(int(offset) >> 23);
  return from_bits(to_bits(x) - (offset & 0xff800000u)) - 1.0f;
}

// log(1 + f) - f, for a result of split_log.
METAL_FUNC float log_tail(float f) {
  return f * f *
         horner(f, 0.08737377f, -0.14308624f, 0.1491722f, -0.16570207f, 0.19962141f, -0.2500178f,
                0.33333948f, -0.4999999f);
}

// `result` where x is positive and finite, otherwise what every logarithm gives for x.
METAL_FUNC float finish_log(float x, float result) {
  result = pick(x < kInfinity, result, x);
  result = pick(x < kSmallestNormal, -kInfinity, result);
  return pick(x <= -kSmallestNormal, kNan, result);
}

METAL_FUNC float log(float x) {
  float e;
  const float f = split_log(x, e);
  return finish_log(x, __builtin_fmaf(e, kLn2, f + __builtin_fmaf(e, kLn2Low, log_tail(f))));
}

METAL_FUNC float log2(float x) {
  float e;
  const float f = split_log(x, e);
  return finish_log(x, e + __builtin_fmaf(f, kLog2E, log_tail(f) * kLog2E));
}

METAL_FUNC float log10(float x) {
  constexpr float kLog10E = 0.4342945f;
  float e;
  const float f = split_log(x, e);
  const float small = __builtin_fmaf(log_tail(f), kLog10E, e * kLog10Of2Low);
  return finish_log(x, __builtin_fmaf(e, kLog10Of2, __builtin_fmaf(f, kLog10E, small)));
}

// log(1 + x), for x >= 0.
METAL_FUNC float log1p(float x) {
  const float sum = 1.0f + x;
  const float correction = (x - (sum - 1.0f)) / sum;
  return log(sum) + pick(x < 0x1p24f, correction, 0.0f);
}

// 2^(y log2 x). The exponent magnifies an error in the logarithm up to 128 times, so that is kept
// in two floats, from log(1 + f) = 2 atanh(s) with s = f / (2 + f).
METAL_FUNC float powr(float x, float y) {
  float e;
  const float f = split_log(x, e);
  const float inverse = 1.0f / (2.0f + f);
  const float s = f * inverse;
  const float s_low = __builtin_fmaf(-s, f, __builtin_fmaf(-2.0f, s, f)) * inverse;
  const float z = s * s;
  const float series = horner(z, 0.12139409f, 0.14249396f, 0.20000486f, 0.3333333f);
  const float tail = __builtin_fmaf(z, __builtin_fmaf(s, series, s_low), s_low);

  const float head = s * (2.0f * kLog2E);
  const float head_low =
      __builtin_fmaf(s, 2.0f * kLog2ELow, __builtin_fmaf(s, 2.0f * kLog2E, -head));
  const float sum = e + head;
  const float sum_low = __builtin_fmaf(tail, 2.0f * kLog2E, (e - sum) + head + head_low);
  const float logarithm = sum + sum_low;
  const float logarithm_low = (sum - logarithm) + sum_low;

  const float product = y * finish_log(x, logarithm);
  const float low = __builtin_fmaf(y, logarithm_low, __builtin_fmaf(y, logarithm, -product));
  return exp2_of_sum(product, pick(__builtin_fabsf(product) < 150.0f, low, 0.0f));
}

// x^y, given `magnitude` = powr(|x|, y).
METAL_FUNC float finish_pow(float x, float y, float magnitude) {
  const bool is_integer = __builtin_truncf(y) == y;
  const bool is_odd = is_integer & (__builtin_truncf(0.5f * y) != 0.5f * y);
  const bool is_one = (y == 0.0f) | (x == 1.0f) | ((x == -1.0f) & is_integer);
  magnitude = pick(is_one, 1.0f, magnitude);
  const float result = flip_sign(magnitude, pick(is_odd, to_bits(x), 0u));
  const bool is_complex = (x < 0.0f) & (x > -kInfinity) & !is_integer;
  return pick(is_complex, kNan, result);
}

METAL_FUNC float pow(float x, float y) { return finish_pow(x, y, powr(__builtin_fabsf(x), y)); }

// e^x - 1 from the parts that split_exp gives, for n in [0, 127].
METAL_FUNC float join_expm1(float fraction, int n) {
  return __builtin_fmaf(power_of_two(n), fraction, power_of_two(n) - 1.0f);
}

METAL_FUNC float sinh(float x) {
  int n;
  const float fraction = split_exp(confine(__builtin_fabsf(x), 0.0f, 104.0f), n);
  const float t = join_expm1(fraction, n);
  const float ratio = t / (t + 1.0f);
  const float small = 0.5f * (t + ratio);
  const float large = scale(1.0f + fraction, n - 1);
  const float magnitude = pick(n < 24, small, large);
  return __builtin_copysignf(magnitude, x);
}

METAL_FUNC float cosh(float x) {
  int n;
  const float fraction = split_exp(confine(__builtin_fabsf(x), 0.0f, 104.0f), n);
  const float half_exp = scale(1.0f + fraction, n - 1);
  return half_exp + 0.25f / half_exp;
}

METAL_FUNC float tanh(float x) {
  int n;
  const float fraction = split_exp(confine(2.0f * __builtin_fabsf(x), 0.0f, 20.0f), n);
  const float t = join_expm1(fraction, n);
  return __builtin_copysignf(t / (t + 2.0f), x);
}

// Beyond this, asinh and acosh are log(2x) to within rounding.
constexpr float kHugeForArcs = 0x1p26f;

METAL_FUNC float asinh(float x) {
  const float a = __builtin_fabsf(x);
  const float excess = a + a * a / (1.0f + __builtin_sqrtf(__builtin_fmaf(a, a, 1.0f)));
  const bool is_huge = a > kHugeForArcs;
  return __builtin_copysignf(log1p(pick(is_huge, a, excess)) + pick(is_huge, kLn2, 0.0f), x);
}

METAL_FUNC float acosh(float x) {
  const float t = x - 1.0f;
  const float excess = t + __builtin_sqrtf(__builtin_fmaf(t, t, 2.0f * t));
  const bool is_huge = x > kHugeForArcs;
  const float result = log1p(pick(is_huge, x, excess)) + pick(is_huge, kLn2, 0.0f);
  return pick(x < 1.0f, kNan, result);
}

METAL_FUNC float atanh(float x) {
  const float a = __builtin_fabsf(x);
  const float result = __builtin_copysignf(0.5f * log1p(2.0f * a / (1.0f - a)), x);
  return pick(a > 1.0f, kNan, result);
}

}  // namespace __am::math
