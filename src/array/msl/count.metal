// Adds to `counts` how often each place below `bins` occurs. The threads take turns along them.

constant constexpr uint kThreads = 128;
constant constexpr uint kNearBins = 4096;

// Any byte but 0 is a true bool.
using Stored = conditional_t<is_same_v<T, bool>, uchar, T>;

template <typename Counts>
inline void count(const device Stored* places, Counts counts, uint length, uint bins, uint first,
                  uint step) {
  for (uint i = first; i < length; i += step) {
    const uint place = uint(convert<T>(places[i]));
    if (place < bins) {
      atomic_fetch_add_explicit(&counts[place], 1, memory_order_relaxed);
    }
  }
}

// With few bins, the threads would queue at each, so a threadgroup counts for itself first.
kernel void count_near(const device Stored* places, device atomic_uint* counts,
                       constant uint& length, constant uint& bins,
                       uint id [[thread_position_in_grid]], uint threads [[threads_per_grid]],
                       uint local [[thread_index_in_threadgroup]]) {
  threadgroup atomic_uint own[kNearBins];
  for (uint bin = local; bin < bins; bin += kThreads) {
    atomic_store_explicit(&own[bin], 0, memory_order_relaxed);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  count(places, own, length, bins, id, threads);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint bin = local; bin < bins; bin += kThreads) {
    const uint found = atomic_load_explicit(&own[bin], memory_order_relaxed);
    if (found != 0) {
      atomic_fetch_add_explicit(&counts[bin], found, memory_order_relaxed);
    }
  }
}

kernel void count_far(const device Stored* places, device atomic_uint* counts,
                      constant uint& length, constant uint& bins,
                      uint id [[thread_position_in_grid]], uint threads [[threads_per_grid]]) {
  count(places, counts, length, bins, id, threads);
}
