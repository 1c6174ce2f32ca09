// The line is folded. An item is one split of one result: `share` chunks, and a SIMD group or a
// threadgroup to fold them.
kernel void reduce_lines(constant Iteration& it, device Out* out INPUT_PARAMETERS, POSITION) {
  threadgroup Accumulator totals[kThreads / kSimdWidth];
  Index row = item_of(group, local);
  if (row >= it.items) {
    return;
  }
  const Index split = split_off(row, it.splits);
  const Offsets at = kept_row(it, row);
  const Index lane = lane_of(local);

  Accumulator total = decode<Accumulator>(it.constants[0]);
  const Index last = min((split + 1) * it.share, it.depth * it.chunks);
  for (Index chunk = split * it.share; chunk < last; ++chunk) {
    Index line = chunk;
    const Index begin = split_off(line, it.chunks) * it.span;
    const Index end = min(begin + it.span, it.line.extent);
    const Offsets from = folded_row(it, at, line);
    Index base = begin;
    for (; kAhead > 1 && base + kAhead * kStep <= end; base += kAhead * kStep) {
      UNROLL for (int ahead = 0; ahead < kAhead; ++ahead) {
        const Index i = base + ahead * kStep + lane * kWidth;
        total = combine(total, total_of(evaluate<Accumulator>(it, from, i, kWidth INPUTS), kWidth));
      }
    }
    for (; base < end; base += kStep) {
      const Index i = base + lane * kWidth;
      if (i < end) {
        total =
            combine(total, total_of(evaluate<Accumulator>(it, from, i, end - i INPUTS), end - i));
      }
    }
  }

  UNROLL for (int distance = kSimdWidth / 2; distance > 0; distance /= 2) {
    total = combine(total, from_lane(total, ushort(lane % kSimdWidth ^ distance)));
  }
  if (kLanes > kSimdWidth) {
    if (lane % kSimdWidth == 0) {
      totals[lane / kSimdWidth] = total;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (int other = 1; other < kLanes / kSimdWidth && lane == 0; ++other) {
      total = combine(total, totals[other]);
    }
  }
  if (lane == 0) {
    out[at.of[0] * it.splits + split] = convert<Out>(total);
  }
}
