// Applies reflectors one by one to a low matrix, of which a thread takes a column.
// Setting: kMostRows.

constant constexpr int kFew = 8;  // Terms that are added up by themselves, to round less.

struct Problem {
  View vectors;
  long divisor_step;
  Rows c;
  int rows, columns, reflectors;
  bool is_adjoint;
};

KERNEL void reflect_columns(device const T* vectors, device const T* divisors, device T* c,
                            constant Problem& problem, TEAM_INPUTS) {
  const Problem p = problem;
  const int column = place.x * kThreads + index;
  vectors += place.y * p.vectors.step;
  c += place.y * p.c.step;
  T own[kMostRows];
  for (int i = 0; i < p.rows; ++i) {
    own[i] = column < p.columns ? (c + i * p.c.stride)[column] : T(0);
  }
  ROLLED for (int step = 0; step < p.reflectors; ++step) {
    const int j = p.is_adjoint ? step : p.reflectors - 1 - step;
    device const T* v = vectors + j * p.vectors.across;
    const T tau = quotient(number(1), divisors[place.y * p.divisor_step + j]);
    T sum = 0;
    ROLLED for (int first = j; first < p.rows; first += kFew) {
      T recent = 0;
      for (int i = first; i < min(first + kFew, p.rows); ++i) {
        recent = plus_product(recent, conj(v[i * p.vectors.down]), own[i]);
      }
      sum += recent;
    }
    sum = times(sum, p.is_adjoint ? conj(tau) : tau);
    _Pragma("unroll 4") for (int i = j; i < p.rows; ++i) {
      own[i] = minus_product(own[i], v[i * p.vectors.down], sum);
    }
  }
  if (column < p.columns) {
    for (int i = 0; i < p.rows; ++i) {
      (c + i * p.c.stride)[column] = own[i];
    }
  }
}
