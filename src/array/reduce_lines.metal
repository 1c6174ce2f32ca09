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
    for (Index base = begin; base < end; base += kAhead * kLanes * kWidth) {
      const Index first = base + lane * kWidth;
      if (first < end) {
        UNROLL for (int ahead = 0; ahead < kAhead; ++ahead) {
          const Index i = first + ahead * kLanes * kWidth;
          const Index safe = i < end ? i : first;
          const Pack<Accumulator> pack = evaluate<Accumulator>(it, from, safe, end - safe INPUTS);
          Accumulator more = total;
          UNROLL for (int k = 0; k < kWidth; ++k) {
            more = is_inside(k, end - i) ? combine(more, pack.at[k]) : more;
          }
          total = i < end ? more : total;
        }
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
