// What reductions and scans share. The generated text before this defines `combine`.

inline Pack<Accumulator> identities(constant Iteration& it) {
  Pack<Accumulator> pack;
  UNROLL for (int k = 0; k < kWidth; ++k) { pack.at[k] = decode<Accumulator>(it.constants[0]); }
  return pack;
}

inline Pack<Accumulator> combine(Pack<Accumulator> x, Pack<Accumulator> y) {
  UNROLL for (int k = 0; k < kWidth; ++k) { x.at[k] = combine(x.at[k], y.at[k]); }
  return x;
}

inline Accumulator total_of(Pack<Accumulator> pack, Index count) {
  Accumulator total = pack.at[0];
  UNROLL for (int k = 1; k < kWidth; ++k) {
    total = is_inside(k, count) ? combine(total, pack.at[k]) : total;
  }
  return total;
}

inline Pack<Out> rounded(Pack<Accumulator> totals) {
  Pack<Out> pack;
  UNROLL for (int k = 0; k < kWidth; ++k) { pack.at[k] = convert<Out>(totals.at[k]); }
  return pack;
}

// A thread's part where the line is kept: a pack at `i`, in the folded rows from `begin` to `end`.
struct Column {
  bool is_real;  // If not, the thread is only there for its team's barriers, and stores nothing.
  Index i;
  Index count;
  Index split;
  Index row;
  Index begin;
  Index end;
  Offsets at;
};

inline Column column_of(constant Iteration& it, uint2 group, uint local) {
  const Index item = item_of(group, local);
  Index row = min(item, it.items - 1);
  const Index i = split_off(row, it.chunks) * it.span + lane_of(local) * kWidth;
  const Index split = split_off(row, it.splits);
  return {item < it.items && i < it.line.extent,
          i,
          it.line.extent - i,
          split,
          row,
          split * it.share,
          min((split + 1) * it.share, it.depth),
          kept_row(it, row)};
}
