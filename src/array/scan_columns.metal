// A running total along the one folded axis. An item is one chunk of the line, in `share` rows.
// `carries` has a whole slice for each split, and is used as in scan_lines.
kernel void scan_columns(constant Iteration& it, device Out* out INPUT_PARAMETERS,
                         device Accumulator* carries, POSITION) {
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
  const Index slice = it.rows * it.line.extent;
  const Index own = split * slice + row * it.line.extent;

  Pack<Accumulator> totals;
  UNROLL for (int k = 0; k < kWidth; ++k) { totals.at[k] = decode<Accumulator>(it.constants[0]); }
  if (split > 0 && it.only_totals == 0) {
    totals = load<Step::Any, Accumulator>(carries, own - slice, 1, i, count);
  }
  const Index last = min((split + 1) * it.share, it.depth);
  for (Index line = split * it.share; line < last; ++line) {
    const Offsets from = along(at, it.axes[it.kept], line);
    const Pack<Accumulator> pack = evaluate<Accumulator>(it, from, i, count INPUTS);
    Pack<Out> results;
    UNROLL for (int k = 0; k < kWidth; ++k) {
      totals.at[k] = combine(totals.at[k], pack.at[k]);
      results.at[k] = convert<Out>(totals.at[k]);
    }
    if (it.only_totals == 0) {
      store<kOutStep>(out, from.of[0], it.line.stride.of[0], i, count, results);
    }
  }
  if (it.only_totals != 0) {
    store<Step::Any>(carries, own, 1, i, count, totals);
  }
}
