// Householder's reflector H = I - tau v v^H, for which H^H x has `beta` first and then zeros.

// Vectors come from matrices whose largest element is near 1. A sum of squares below this would
// have lost terms to underflow, and is far below that matrix's rounding.
constant constexpr float kNegligible = 1e-30f;

struct Reflector {
  // From the first element of x, and the sum of the squares of the others.
  INLINE Reflector(T alpha, float rest) {
    const bool has_rest = !(rest < kNegligible);
    if (!has_rest && imag(alpha) * imag(alpha) < kNegligible) {
      beta = real(alpha);
      head = scale = tau = 0;
      divisor = number(1);
      return;
    }
    beta = -copysign(sqrt(square(alpha) + rest), real(alpha));
    head = number(1);
    scale = has_rest ? quotient(head, alpha - number(beta)) : T(0);
    // H is unitary just if the real part is half of v^H v, so that is how it is computed.
    divisor = quotient(number(beta), number(beta) - alpha);
    divisor = divisor - number(real(divisor)) + number(fma(0.5f * rest, square(scale), 0.5f));
    tau = quotient(head, divisor);
  }

  // tau^H v^H y, from the first element of y and the product of the rest with the rest of x.
  INLINE T share_of(T first, T product) const {
    return times(conj(tau), plus_product(first, conj(scale), product));
  }

  float beta;
  T head;   // The first element of v. The identity has a v of zeros.
  T scale;  // Makes the rest of v from that of x.
  T tau;
  T divisor;  // 1 / tau, or anything for the identity.
};
