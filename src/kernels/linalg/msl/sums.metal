// Long sums. Like terms, as of a constant column, all round the same way, so a plain sum of n loses
// about n / 5 roundings, not the root of that. Hot loops therefore add up `kFewTerms` at a time,
// and only those sums pay for compensation.

constant constexpr int kFewTerms = 16;

// Kahan's sum, which loses a rounding or two at any length. Only safe math leaves it as it is.
template <typename V>
struct CompensatedSum {
  INLINE void add(V x) {
    const V term = x + lost, next = sum + term;
    lost = term - (next - sum);
    sum = next;
  }
  INLINE V total() const { return sum; }

  V sum = 0, lost = 0;
};

// For a loop that cannot be cut into runs. Its steps count up.
struct LongSum {
  INLINE void add_product(uint step, T a, T b) {
    recent = plus_product(recent, a, b);
    if (step % kFewTerms == kFewTerms - 1) {
      earlier.add(recent);
      recent = 0;
    }
  }
  INLINE T total() const { return earlier.total() + recent; }

  CompensatedSum<T> earlier;
  T recent = 0;
};
