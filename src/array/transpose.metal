// An item is a square tile. It is computed along the line, where the inputs are contiguous, and
// written along the one folded axis, where the output is; the host has swapped the output's
// strides.
kernel void transpose(constant Iteration& it, device Out* out INPUT_PARAMETERS, POSITION) {
  constexpr int kAcross = kTile / kWidth;
  constexpr int kDown = kThreads / kAcross;
  threadgroup Out tile[kTile][kTile + (sizeof(Out) < 4 ? 4 / sizeof(Out) : 1)];

  Index row = item_of(group, local);
  if (row >= it.items) {
    return;
  }
  const Index left = split_off(row, it.chunks) * kTile;
  const Index top = split_off(row, it.splits) * kTile;
  const Offsets at = kept_row(it, row);
  constant Axis& down = it.axes[it.kept];
  const int x = int(kDown == 1 ? local : local % kAcross) * kWidth;
  const int first = kDown == 1 ? 0 : int(local / kAcross);

  // Threads past an edge repeat elements, so that no branch stands between the loads.
  const Index i = left + x < it.line.extent ? left + x : left;
  TILE_UNROLL for (int pass = 0; pass < kTile / kDown; ++pass) {
    const int y = first + pass * kDown;
    const Offsets from = along(at, down, min(top + y, it.depth - 1));
    const Pack<Out> pack = evaluate<Out>(it, from, i, it.line.extent - i INPUTS);
    UNROLL for (int k = 0; k < kWidth; ++k) { tile[y][x + k] = pack.at[k]; }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  TILE_UNROLL for (int pass = 0; pass < kTile / kDown; ++pass) {
    const int y = first + pass * kDown;
    if (left + y < it.line.extent && top + x < it.depth) {
      Pack<Out> pack;
      UNROLL for (int k = 0; k < kWidth; ++k) { pack.at[k] = tile[x + k][y]; }
      store<kOutStep>(out, at.of[0] + (left + y) * down.stride.of[0], it.line.stride.of[0], top + x,
                      it.depth - (top + x), pack);
    }
  }
}
