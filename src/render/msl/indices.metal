// Reading indices, and finding where strips restart.

inline uint index_at(constant uchar* indices, uint size, uint position) {
  return size == 2 ? reinterpret_cast<constant ushort*>(indices)[position]
                   : reinterpret_cast<constant uint*>(indices)[position];
}

inline uint restart_index(uint size) { return size == 2 ? 0xffff : 0xffffffff; }

// The greatest of `value(i)` for `first <= i < end`, if those that are not 0 grow with i.
template <typename Value>
uint last_nonzero(uint first, uint end, uint lane, Value value) {
  uint found = 0;
  for (; end > first && found == 0; end -= min(end - first, kLanes)) {
    found = simd_max(lane < end - first ? value(end - 1 - lane) : 0);
  }
  return found;
}

// One past the last restart in a range of indices, or 0.
inline uint after_restart(constant uchar* indices, uint size, uint first, uint end, uint lane) {
  return last_nonzero(first, end, lane, [&](uint at) {
    return index_at(indices, size, at) == restart_index(size) ? at + 1 : 0;
  });
}

// Where the strip begins that has an index at this position.
inline uint start_of_strip(constant Piece& piece, uint position, uint lane) {
  const uint chunk = position / kRestartChunk;
  const uint near =
      after_restart(piece.indices, piece.index_size, chunk * kRestartChunk, position, lane);
  return near != 0 ? near
                   : last_nonzero(0, chunk, lane, [&](uint at) { return piece.restarts[at]; });
}

kernel void find_restarts(constant uchar* indices, constant uint& size, device uint* restarts,
                          uint chunk [[threadgroup_position_in_grid]],
                          uint lane [[thread_index_in_simdgroup]]) {
  const uint first = chunk * kRestartChunk;
  const uint last = after_restart(indices, size, first, first + kRestartChunk, lane);
  if (lane == 0) {
    restarts[chunk] = last;
  }
}
