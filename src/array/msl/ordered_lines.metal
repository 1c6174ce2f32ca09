// The totals of the chunks of scan_lines, for an operator that does not commute.
kernel void ordered_lines(constant Iteration& it, device Out* out INPUT_PARAMETERS, POSITION) {
  Index row = item_of(group, local);
  if (row >= it.items) {
    return;
  }
  const Index split = split_off(row, it.splits);
  const Offsets at = kept_row(it, row);
  const Index lane = lane_of(local);
  const Index end = min((split + 1) * it.span, it.line.extent);

  const Accumulator identity = decode<Accumulator>(it.constants[0]);
  Accumulator total = identity;
  for (Index base = split * it.span; base < end; base += kStep) {
    const Index i = base + lane * kWidth;
    Accumulator own = identity;
    if (i < end) {
      own = total_of(evaluate<Accumulator>(it, at, i, end - i INPUTS), end - i);
    }
    // Only lane 0 ends with all the lanes, in their order.
    UNROLL for (int distance = 1; distance < kLanes; distance *= 2) {
      own = combine(own, from_lane(own, ushort(lane ^ distance)));
    }
    total = combine(total, own);
  }
  if (lane == 0) {
    out[at.of[0] * it.splits + split] = convert<Out>(total);
  }
}
