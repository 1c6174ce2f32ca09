// The line is kept. An item is one chunk of it, in every `splits`-th of the folded rows.
kernel void reduce_columns(constant Iteration& it, device Out* out INPUT_PARAMETERS, POSITION) {
  Index row = item_of(group, local);
  if (row >= it.items) {
    return;
  }
  const Index i = split_off(row, it.chunks) * it.span + lane_of(local) * kWidth;
  const Index split = split_off(row, it.splits);
  const Index count = it.line.extent - i;
  if (count <= 0) {
    return;
  }
  const Offsets at = kept_row(it, row);

  Pack<Accumulator> totals;
  UNROLL for (int k = 0; k < kWidth; ++k) { totals.at[k] = decode<Accumulator>(it.constants[0]); }
  for (Index first = split; first < it.depth; first += kAhead * it.splits) {
    Offsets from[kAhead];
    UNROLL for (int ahead = 0; ahead < kAhead; ++ahead) {
      from[ahead] = folded_row(it, at, min(first + ahead * it.splits, it.depth - 1));
    }
    UNROLL for (int ahead = 0; ahead < kAhead; ++ahead) {
      const Pack<Accumulator> pack = evaluate<Accumulator>(it, from[ahead], i, count INPUTS);
      UNROLL for (int k = 0; k < kWidth; ++k) {
        const Accumulator more = combine(totals.at[k], pack.at[k]);
        totals.at[k] = first + ahead * it.splits < it.depth ? more : totals.at[k];
      }
    }
  }
  Pack<Out> results;
  UNROLL for (int k = 0; k < kWidth; ++k) { results.at[k] = convert<Out>(totals.at[k]); }
  store<kOutStep>(out, at.of[0] + split * it.split_stride, it.line.stride.of[0], i, count, results);
}
