// Complex arithmetic, and transforms of a few points in registers.
// Setting: kRoots, which has exp(-2 pi i k / n) at n (n - 1) / 2 + k.

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define INLINE inline __attribute__((always_inline))
#define INLINED __attribute__((always_inline))

// A loop that is unrolled whatever the size of the kernel, since its points would else be in
// memory.
template <int Count, int Index = 0, typename Body>
INLINE void unrolled(Body body) {
  if constexpr (Index < Count) {
    body(integral_constant<int, Index>());
    unrolled<Count, Index + 1>(body);
  }
}

INLINE float2 times(float2 a, float2 b) {
  return float2(fma(a.x, b.x, -(a.y * b.y)), fma(a.x, b.y, a.y * b.x));
}

INLINE float2 conjugate(float2 a) { return float2(a.x, -a.y); }

INLINE float2 times_minus_i(float2 a) { return float2(a.y, -a.x); }

INLINE float2 root(int k, int n) {
  return float2(kRoots[n * (n - 1) / 2 + k % n][0], kRoots[n * (n - 1) / 2 + k % n][1]);
}

// exp(-2 pi i k / N), for k below N. Whole quarters of a turn are taken off in integers, so the
// error is that of the Taylor series up to an eighth, about one rounding.
template <int N>
INLINE float2 turn(int k) {
  const uint quarters = uint(int(fma(float(k), 4.0f / N, 0.5f)));
  const float x = float(int(4 * uint(k) - quarters * N)) * (M_PI_2_F / N), xx = x * x;
  const float sine =
      fma(fma(fma(fma(1 / 362880.0f, xx, -1 / 5040.0f), xx, 1 / 120.0f), xx, -1 / 6.0f), xx * x, x);
  const float cosine =
      fma(fma(fma(fma(fma(-1 / 3628800.0f, xx, 1 / 40320.0f), xx, -1 / 720.0f), xx, 1 / 24.0f), xx,
              -0.5f),
          xx, 1.0f);
  const bool is_odd = (quarters & 1) != 0;
  const float re = is_odd ? -sine : cosine, im = is_odd ? cosine : sine;
  return as_type<float2>(as_type<uint2>(float2(re, -im)) ^ (quarters >> 1 << 31));
}

constexpr int first_factor(int n) {
  int factor = n > 4 && n % 4 == 0 ? 4 : 2;
  while (n % factor != 0) {
    ++factor;
  }
  return factor;
}

// An odd prime: opposite points meet opposite roots, so their sums and differences meet real ones.
template <int N, typename Site>
INLINE void prime_butterfly(thread float2* v) {
  float2 sums[N / 2], differences[N / 2];
  const float2 first = v[0];
  unrolled<N / 2>([&](auto i) INLINED {
    sums[i] = v[1 + i] + v[N - 1 - i];
    differences[i] = v[1 + i] - v[N - 1 - i];
    v[0] += sums[i];
  });
  unrolled<N / 2>([&](auto row) INLINED {
    const int k = row + 1;
    float2 even = first, odd = differences[0] * root(k, N).y;
    unrolled<N / 2>([&](auto i) INLINED {
      even = fma(sums[i], root((1 + i) * k, N).x, even);
      odd = i == 0 ? odd : fma(differences[i], root((1 + i) * k, N).y, odd);
    });
    v[k] = even - times_minus_i(odd);
    v[N - k] = even + times_minus_i(odd);
  });
}

// The transform of N points, in place and in order. Each caller names a Site of its own: a
// compiler may keep a function with several callers out of line, and so its points in memory.
template <int N, typename Site>
INLINE void butterfly(thread float2* v) {
  if constexpr (N == 2) {
    const float2 difference = v[0] - v[1];
    v[0] += v[1];
    v[1] = difference;
  } else if constexpr (N > 2) {
    constexpr int kHigh = first_factor(N), kWide = N / kHigh;
    if constexpr (kWide == 1) {
      prime_butterfly<N, Site>(v);
    } else {
      float2 rows[kHigh][kWide];
      unrolled<kWide>([&](auto j) INLINED {
        float2 column[kHigh];
        unrolled<kHigh>([&](auto i) INLINED { column[i] = v[i * kWide + j]; });
        butterfly<kHigh, Site>(column);
        unrolled<kHigh>([&](auto i) INLINED {
          rows[i][j] = i * j == 0       ? column[i]
                       : 4 * i * j == N ? times_minus_i(column[i])
                                        : times(column[i], root(i * j, N));
        });
      });
      unrolled<kHigh>([&](auto i) INLINED {
        butterfly<kWide, Site>(rows[i]);
        unrolled<kWide>([&](auto j) INLINED { v[i + j * kHigh] = rows[i][j]; });
      });
    }
  }
}
