// Small steps that finish an operation.

struct Diagonal {
  long step, stride;
  int n;
};

// A threadgroup is one SIMD group.
KERNEL void first_zero(device const T* a, device int* outcomes, constant Diagonal& problem,
                       TEAM_INPUTS) {
  MAKE_TEAM;
  const Diagonal p = problem;
  int first = p.n;
  team.each(0, p.n, [&](int i) {
    first = size_of(a[place.y * p.step + i * p.stride]) < kLeastNormal ? min(first, i) : first;
  });
  first = simd_min(first);
  if (team.index == 0) {
    outcomes[place.y] = first < p.n ? first + 1 : 0;
  }
}

struct Overflow {
  View b;
  long x_step, outcome_step;
  int n, mark;
  bool has_columns_first;  // In the grid.
};

// A thread takes a column. Back substitution carries any infinity or NaN up to its first row.
KERNEL void find_overflow(device const T* b, device const T* x, device atomic_int* outcomes,
                          constant Overflow& problem, uint2 at [[thread_position_in_grid]]) {
  const Overflow p = problem;
  const uint column = p.has_columns_first ? at.x : at.y, matrix = p.has_columns_first ? at.y : at.x;
  if (all(isfinite(x[matrix * p.x_step + column]))) {
    return;
  }
  for (int i = 0; i < p.n; ++i) {
    if (!all(isfinite(b[matrix * p.b.step + i * p.b.down + column * p.b.across]))) {
      return;
    }
  }
  atomic_fetch_or_explicit(outcomes + matrix * p.outcome_step, p.mark, memory_order_relaxed);
}

struct Determinant {
  Rows factors;
  long pivot_step;
  int n;
};

// A thread takes a matrix. The exponent is kept apart, so only the result can overflow.
KERNEL void determinant(device const T* factors, device const uint* pivots, device T* values,
                        device T* signs, device float* logarithms, constant Determinant& problem,
                        uint matrix [[thread_position_in_grid]]) {
  const Determinant p = problem;
  T product = number(1);
  int exponent = 0;
  const auto reduced = [&](T x) {
    const float unit = unit_of(size_of(x));
    exponent += int(as_type<uint>(unit) >> 23) - 127;
    return x * reciprocal_of_unit(unit);
  };
  _Pragma("unroll 4") for (int i = 0; i < p.n; ++i) {
    const T cell = reduced(factors[matrix * p.factors.step + i * (p.factors.stride + 1)]);
    product = reduced(times(product, pivots[matrix * p.pivot_step + i] == uint(i) ? cell : -cell));
  }
  const float length = kIsComplex ? sqrt(square(product)) : abs(real(product));
  values[matrix] = length == 0 ? T(0) : ldexp(product, clamp(exponent, -300, 300));
  signs[matrix] = length == 0                   ? T(0)
                  : kIsComplex || isnan(length) ? product / length
                                                : sign(product);
  logarithms[matrix] = fma(float(exponent), M_LN2_F, log(length));
}

struct Values {
  Rows from, to;
  bool are_singular;
};

// Undoes `normalize`. Singular values come as the lower half of a symmetric spectrum.
KERNEL void scale_values(device const float* from, device const float* units, device float* to,
                         constant Values& problem, uint2 at [[thread_position_in_grid]]) {
  const float x = (from + at.y * problem.from.step)[at.x];
  (to + at.y * problem.to.step)[at.x] = (problem.are_singular ? (x < 0 ? -x : 0) : x) * units[at.y];
}

struct Pairs {
  Rows pairs, to;
  bool conjugates;
  float alpha, beta;
};

// Finishes a complex product, from the rows that the real and imaginary parts of A have made.
KERNEL void join_pairs(device const float2* pairs, device float2* to, constant Pairs& problem,
                       uint3 at [[thread_position_in_grid]]) {
  const Pairs p = problem;
  pairs += at.z * p.pairs.step + 2 * at.y * p.pairs.stride;
  const float2 y = (pairs + p.pairs.stride)[at.x], turned = {-y.y, y.x};
  device float2& cell = (to + at.z * p.to.step + at.y * p.to.stride)[at.x];
  cell = p.alpha * (pairs[at.x] + (p.conjugates ? -turned : turned)) +
         (p.beta != 0 ? p.beta * cell : 0);
}

KERNEL void identity(device T* to, constant Rows& layout, uint3 at [[thread_position_in_grid]]) {
  (to + at.z * layout.step + at.y * layout.stride)[at.x] = number(at.x == at.y);
}

struct Signs {
  Rows r, to;
  uint positive;  // The matrices after so many get the opposite signs.
};

// A diagonal matrix with the signs of another's diagonal.
KERNEL void diagonal_signs(device const float* r, device float* to, constant Signs& problem,
                           uint3 at [[thread_position_in_grid]]) {
  const Signs p = problem;
  const bool is_negative = r[at.z * p.r.step + at.y * (p.r.stride + 1)] < 0;
  (to + at.z * p.to.step + at.y * p.to.stride)[at.x] = at.x != at.y                         ? 0
                                                       : is_negative == (at.z < p.positive) ? -1
                                                                                            : 1;
}
