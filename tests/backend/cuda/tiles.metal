#include <metal_stdlib>
using namespace metal;

enum Kind { kPlain, kEdged, kIndirect, kSomeThreads, kSomeRounds, kPreset, kTwice, kFedBack };

// Sums tiles of 64 rows, weighted by round and read by another thread than the one that copied
// them. The last four kinds copy in ways that a ring of stages could get wrong.
template <typename T, Kind kind>
kernel void tiles(device T* in, const device uint* order, device T* out, constant uint& length,
                  uint id [[thread_position_in_threadgroup]]) {
  threadgroup T tile[64];
  if (kind == kPreset) {
    tile[id] = 7;
  }
  T sum = 0;
  for (uint round = 0; 64 * round < length; ++round) {
    const uint at = 64 * (kind == kIndirect ? order[round] : round) + id;
    if (kind == kEdged) {
      T value = 0;
      if (at < length) {
        value = in[at];
      }
      tile[id] = value;
    } else if (kind == kSomeRounds ? round % 2 == 0
                                   : (kind != kPreset && kind != kSomeThreads) || id >= 24) {
      tile[id] = in[at];
    }
    if (kind == kTwice) {
      tile[min(id, 64 - id % 2)] = in[at + 64];
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (kind != kSomeThreads || id < 40) {
      sum += T(round + 1) * tile[63 - id];
    }
    if (kind == kFedBack) {
      in[at + 64] = sum;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  out[id] = sum;
  if (length > 0 && (kind != kSomeThreads || id >= 24)) {
    const T last = tile[id];
    tile[id] = 2 * last;
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (length > 0 && (kind != kSomeThreads || id < 40)) {
    out[64 + id] = tile[63 - id];
  }
}

#define TILES(name, T, kind) \
  template [[host_name(name)]] kernel decltype(tiles<T, kind>) tiles<T, kind>;
