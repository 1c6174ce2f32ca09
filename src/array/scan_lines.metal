// A running total along the line. An item is one chunk, and a SIMD group scans it. If a line has
// several, a first pass leaves their totals in `carries`, and the host has those scanned.
kernel void scan_lines(constant Iteration& it, device Out* out INPUT_PARAMETERS,
                       device Accumulator* carries, POSITION) {
  const Index item = item_of(group, local);
  if (item >= it.items) {
    return;
  }
  Index row = item;
  const Index begin = split_off(row, it.chunks) * it.span;
  const Index end = min(begin + it.span, it.line.extent);
  const Offsets at = kept_row(it, row);
  const Index lane = lane_of(local);
  const Accumulator identity = decode<Accumulator>(it.constants[0]);

  Accumulator carry = identity;
  if (begin > 0 && it.only_totals == 0) {
    carry = carries[item - 1];
  }
  for (Index base = begin; base < end; base += kLanes * kWidth) {
    const Index i = base + lane * kWidth;
    Pack<Accumulator> pack;
    Accumulator total = identity;
    if (i < end) {
      pack = evaluate<Accumulator>(it, at, i, end - i INPUTS);
      UNROLL for (int k = 0; k < kWidth; ++k) {
        total = is_inside(k, end - i) ? combine(total, pack.at[k]) : total;
        pack.at[k] = total;
      }
    }
    if (it.only_totals != 0) {
      carry = combine(carry, total);
      continue;
    }
    UNROLL for (int distance = 1; distance < kLanes; distance *= 2) {
      const Accumulator below = from_lane(total, ushort((lane - distance) & (kLanes - 1)));
      total = lane >= distance ? combine(below, total) : total;
    }
    const Accumulator below = from_lane(total, ushort((lane - 1) & (kLanes - 1)));
    const Accumulator before = lane > 0 ? combine(carry, below) : carry;
    if (i < end) {
      Pack<Out> results;
      UNROLL for (int k = 0; k < kWidth; ++k) {
        results.at[k] = convert<Out>(combine(before, pack.at[k]));
      }
      store<kOutStep>(out, at.of[0], it.line.stride.of[0], i, end - i, results);
    }
    carry = combine(carry, from_lane(total, kLanes - 1));
  }

  if (it.only_totals != 0) {
    UNROLL for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      carry = combine(carry, from_lane(carry, ushort(lane ^ distance)));
    }
    if (lane == 0) {
      carries[item] = carry;
    }
  }
}
