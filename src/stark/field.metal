// The Mersenne-31 field, its extensions and the circle group. The other files here build on it.

#include <metal_stdlib>
using namespace metal;

namespace m31 {

constant constexpr uint kPrime = 0x7fffffff;

/// The residue of a number below 2p.
inline uint reduce_once(uint x) { return min(x, x - kPrime); }

/// The residue of any word. The functions below take and give residues.
inline uint reduce(uint x) { return reduce_once((x & kPrime) + (x >> 31)); }

inline uint add(uint a, uint b) { return reduce_once(a + b); }
inline uint subtract(uint a, uint b) { return min(a - b, a - b + kPrime); }

/// a * b, given 2b: the product then splits at bit 31 into its two words, and 2^31 = 1.
inline uint multiply_doubled(uint a, uint twice_b) {
  const ulong product = ulong(a) * twice_b;
  return reduce_once(uint(product >> 32) + (uint(product) >> 1));
}

inline uint multiply(uint a, uint b) { return multiply_doubled(a, 2 * b); }
inline uint square(uint a) { return multiply(a, a); }

/// a / 2^n, which is a rotation of its 31 bits.
inline uint halve(uint a, uint n) { return (a >> n | a << (31 - n)) & kPrime; }

/// a^(p - 2), so 0 for 0. The exponent is 29 ones, a zero and a one.
inline uint inverse(uint a) {
  uint power = a;
  for (int bit = 1; bit < 29; ++bit) {
    power = multiply(square(power), a);
  }
  return multiply(square(square(power)), a);
}

}  // namespace m31

/// re + im i, with i^2 = -1. Those of norm 1 are the points of the circle.
struct CM31 {
  uint re, im;
};

inline CM31 operator+(CM31 a, CM31 b) { return {m31::add(a.re, b.re), m31::add(a.im, b.im)}; }
inline CM31 operator-(CM31 a, CM31 b) {
  return {m31::subtract(a.re, b.re), m31::subtract(a.im, b.im)};
}
inline CM31 operator*(CM31 a, uint b) { return {m31::multiply(a.re, b), m31::multiply(a.im, b)}; }
inline CM31 times_i(CM31 a) { return {m31::subtract(0, a.im), a.re}; }
inline CM31 operator*(CM31 a, CM31 b) { return a * b.re + times_i(a) * b.im; }
inline CM31 conjugate(CM31 a) { return {a.re, m31::subtract(0, a.im)}; }
inline CM31 inverse(CM31 a) {
  return conjugate(a) * m31::inverse(m31::add(m31::square(a.re), m31::square(a.im)));
}

/// low + high u, with u^2 = 2 + i. In memory, its four coordinates are `stride` words apart.
struct QM31 {
  CM31 low, high;

  static QM31 load(const device uint* from, size_t stride) {
    return {{m31::reduce(from[0]), m31::reduce(from[stride])},
            {m31::reduce(from[2 * stride]), m31::reduce(from[3 * stride])}};
  }
};

inline void store(QM31 a, device uint* to, size_t stride) {
  to[0] = a.low.re;
  to[stride] = a.low.im;
  to[2 * stride] = a.high.re;
  to[3 * stride] = a.high.im;
}

inline CM31 times_u_squared(CM31 a) { return a + a + times_i(a); }
inline QM31 operator+(QM31 a, QM31 b) { return {a.low + b.low, a.high + b.high}; }
inline QM31 operator*(QM31 a, uint b) { return {a.low * b, a.high * b}; }
inline QM31 operator*(QM31 a, QM31 b) {
  return {a.low * b.low + times_u_squared(a.high * b.high), a.low * b.high + a.high * b.low};
}
inline QM31 inverse(QM31 a) {
  const CM31 scale = inverse(a.low * a.low - times_u_squared(a.high * a.high));
  return {a.low * scale, CM31{0, 0} - a.high * scale};
}

template <typename Field>
inline Field power(Field base, uint exponent, Field one) {
  Field result = one;
  for (int bit = 0; bit < 31; ++bit) {
    const Field product = result * base;
    result = exponent >> bit & 1 ? product : result;
    base = base * base;
  }
  return result;
}

/// The point of a row in the canonic domain of 2^log_size points, in bit-reversed order. The
/// generator, of order 2^31, and the order of the points are those of the Stwo prover.
inline CM31 domain_point(uint row, uint log_size) {
  const uint in_half_coset = reverse_bits(row & ~1u) >> (32 - log_size);
  const uint exponent = (4 * in_half_coset + 1) << (30 - log_size);
  return power(CM31{2, 1268011823}, row & 1 ? -exponent : exponent, CM31{1, 0});
}

kernel void domain_points(device uint* points, constant uint& log_size, constant uint& count,
                          uint row [[thread_position_in_grid]]) {
  if (row < count) {
    const CM31 point = domain_point(row, log_size);
    points[row] = point.re;
    points[count + row] = point.im;
  }
}

template <uint Operation(uint, uint)>
kernel void m31_binary(const device uint* a, const device uint* b, device uint* result,
                       constant uint& count, uint i [[thread_position_in_grid]]) {
  if (i < count) {
    result[i] = Operation(m31::reduce(a[i]), m31::reduce(b[i]));
  }
}

using M31Binary = decltype(m31_binary<m31::add>);
template [[host_name("m31_add")]] kernel M31Binary m31_binary<m31::add>;
template [[host_name("m31_subtract")]] kernel M31Binary m31_binary<m31::subtract>;
template [[host_name("m31_multiply")]] kernel M31Binary m31_binary<m31::multiply>;

kernel void m31_inverse(const device uint* a, device uint* result, constant uint& count,
                        uint i [[thread_position_in_grid]]) {
  if (i < count) {
    result[i] = m31::inverse(m31::reduce(a[i]));
  }
}

kernel void qm31_multiply(const device uint* a, const device uint* b, device uint* result,
                          constant uint& count, uint i [[thread_position_in_grid]]) {
  if (i < count) {
    store(QM31::load(a + i, count) * QM31::load(b + i, count), result + i, count);
  }
}

kernel void qm31_inverse(const device uint* a, device uint* result, constant uint& count,
                         uint i [[thread_position_in_grid]]) {
  if (i < count) {
    store(inverse(QM31::load(a + i, count)), result + i, count);
  }
}
