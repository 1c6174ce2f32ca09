// The circle FFT. Stage s pairs the rows that differ in bit s. Evaluation runs the stages from the
// top down, and interpolation undoes them from the bottom up.
//
// The twiddles of 2^n rows are a binary heap: node 1 serves the top stage, and the halves of a
// node's rows belong to its two children. So row r uses node (2^n + r) >> (s + 1) in stage s.

/// Fills the heap and the heap of inverses, both doubled for `multiply_doubled`.
kernel void fft_twiddles(device uint* forward, device uint* backward, constant uint& log_size,
                         constant uint& count, uint i [[thread_position_in_grid]]) {
  if (i < count) {
    const uint node = max(i, 1u);
    const uint depth = 31 - clz(node);
    const uint place = node - (1u << depth);
    // Stage 0 splits by y. Each other one splits by x, in a domain half as large as the last.
    const bool is_y = depth + 1 == log_size;
    const CM31 point = domain_point(place << (is_y ? 1 : 2), is_y ? log_size : depth + 2);
    const uint twiddle = is_y ? point.im : point.re;
    forward[i] = 2 * twiddle;
    backward[i] = 2 * m31::inverse(twiddle);
  }
}

/// One pass over memory. Threadgroups are tiles along x and columns along y.
struct Pass {
  uint log_size;
  /// A shorter source repeats, which is all that the stages above it do to zero coefficients.
  uint log_source_size;
  uint begin, end;  ///< The stages.
};

inline const device uint* source_at(const device uint* source, Pass pass, uint column, uint row) {
  const uint mask = (1u << pass.log_source_size) - 1;
  return source + (size_t(column) << pass.log_source_size) + (row & mask);
}

inline device uint* result_at(device uint* result, Pass pass, uint column, uint row) {
  return result + (size_t(column) << pass.log_size) + row;
}

inline uint read_residue(const device uint* from) { return m31::reduce(*from); }
inline uint read_residue(const threadgroup uint* from) { return *from; }

template <bool Inverse>
inline void butterfly(thread uint& a, thread uint& b, uint twiddle) {
  const uint term = Inverse ? b : m31::multiply_doubled(b, twiddle);
  const uint difference = m31::subtract(a, term);
  a = m31::add(a, term);
  b = Inverse ? m31::multiply_doubled(difference, twiddle) : difference;
}

/// Takes 2^Stages values through the subtree at `node` in registers, but for its lowest `skipped`
/// stages.
template <int Stages, bool Inverse, typename From, typename To>
inline void radix_step(From from, size_t from_stride, To to, size_t to_stride,
                       const device uint* twiddles, uint node, int skipped = 0) {
  constexpr int kCount = 1 << Stages;
  uint values[kCount];
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    values[k] = read_residue(from + k * from_stride);
  }
#pragma unroll
  for (int turn = 0; turn < Stages; ++turn) {
    const int stage = Inverse ? turn : Stages - 1 - turn;
    if (stage >= skipped) {
      const device uint* level = twiddles + (size_t(node) << (Stages - 1 - stage));
#pragma unroll
      for (int pair = 0; pair < kCount / 2; ++pair) {
        const int k = pair + (pair >> stage << stage);
        butterfly<Inverse>(values[k], values[k + (1 << stage)], level[pair >> stage]);
      }
    }
  }
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    to[k * to_stride] = values[k];
  }
}

/// All stages of a transform that has fewer than 12.
template <bool Inverse>
kernel void fft_short(const device uint* source, device uint* result, const device uint* twiddles,
                      constant Pass& pass, uint2 group [[threadgroup_position_in_grid]],
                      uint t [[thread_index_in_threadgroup]]) {
  constexpr uint kThreads = 128;
  threadgroup uint tile[2048];
  const uint size = 1u << pass.end;
  const uint first = group.x * size;
  const device uint* from = source_at(source, pass, group.y, first);
  for (uint i = t; i < size; i += kThreads) {
    tile[i] = m31::halve(read_residue(from + i), Inverse ? pass.log_size : 0);
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint turn = 0; turn < pass.end; ++turn) {
    const uint stage = Inverse ? turn : pass.end - 1 - turn;
    for (uint pair = t; pair < size / 2; pair += kThreads) {
      const uint i = pair + (pair >> stage << stage);
      const uint node = ((1u << pass.log_size) + first + i) >> (stage + 1);
      radix_step<1, Inverse>(tile + i, 1u << stage, tile + i, 1u << stage, twiddles, node);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  device uint* to = result_at(result, pass, group.y, first);
  for (uint i = t; i < size; i += kThreads) {
    to[i] = tile[i];
  }
}

/// Stages 0 to 11, on 4096 adjacent rows, by 128 threads: five stages along the tile's lines of 32
/// rows, five across the lines of each quarter, and two across the quarters.
template <bool Inverse>
kernel void fft_low(const device uint* source, device uint* result, const device uint* twiddles,
                    constant Pass& pass, uint2 group [[threadgroup_position_in_grid]],
                    uint t [[thread_index_in_threadgroup]]) {
  // The padding keeps threads that each read a line on different banks.
  constexpr uint kLine = 36;
  threadgroup uint4 storage[128 * kLine / 4];
  threadgroup uint* tile = reinterpret_cast<threadgroup uint*>(storage);
  threadgroup uint* along = tile + t * kLine;
  threadgroup uint* across = tile + t / 32 * 32 * kLine + t % 32;
  threadgroup uint* spread = tile + t / 32 * kLine + t % 32;
  const device uint* from = source_at(source, pass, group.y, group.x * 4096) + t;
  device uint* to = result_at(result, pass, group.y, group.x * 4096) + t;
  const uint node = (1u << (pass.log_size - 12)) + group.x;

  if (Inverse) {
    const uint log_size = pass.log_size;
#pragma unroll 8
    for (uint k = 0; k < 32; ++k) {
      spread[k * 4 * kLine] = m31::halve(read_residue(from + k * 128), log_size);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    radix_step<5, true>(along, 1, along, 1, twiddles, node * 128 + t);
  } else {
#pragma unroll 4
    for (uint k = 0; k < 8; ++k) {
      radix_step<2, false>(from + k * 128, 1024, spread + k * 4 * kLine, 32 * kLine, twiddles,
                           node);
    }
  }
  threadgroup_barrier(mem_flags::mem_threadgroup);
  radix_step<5, Inverse>(across, kLine, across, kLine, twiddles, node * 4 + t / 32);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (Inverse) {
#pragma unroll 2
    for (uint k = 0; k < 8; ++k) {
      radix_step<2, true>(spread + k * 4 * kLine, 32 * kLine, to + k * 128, 1024, twiddles, node);
    }
  } else {
    radix_step<5, false>(along, 1, along, 1, twiddles, node * 128 + t);
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll 8
    for (uint k = 0; k < 32; ++k) {
      to[k * 128] = spread[k * 4 * kLine];
    }
  }
}

/// Up to eight stages from 12 on, by 512 threads. The tile is 256 lines of 32 adjacent rows, and
/// spans the eight bits below `end` however few stages there are to do.
template <bool Inverse>
kernel void fft_high(const device uint* source, device uint* result, const device uint* twiddles,
                     constant Pass& pass, uint2 group [[threadgroup_position_in_grid]],
                     uint t [[thread_index_in_threadgroup]]) {
  threadgroup uint tile[256 * 32];
  const uint low = pass.end - 8;
  const size_t stride = size_t(1) << low;
  const uint block = group.x >> (low - 5);
  const uint first = (block << pass.end) + (group.x - (block << (low - 5))) * 32;
  const uint node = (1u << (pass.log_size - pass.end)) + block;
  const int skipped = pass.begin - low;
  const device uint* from = source_at(source, pass, group.y, first) + t % 32;
  device uint* to = result_at(result, pass, group.y, first) + t % 32;

  // A thread takes every 16th line for the upper four stages, and 16 in a run for the lower four.
  const uint line = t / 32;
  threadgroup uint* run = tile + line * 16 * 32 + t % 32;
  // In place, a thread overwrites rows that others read before the barrier.
  const mem_flags both = mem_flags::mem_threadgroup | mem_flags::mem_device;
  if (Inverse) {
    radix_step<4, true>(from + line * 16 * stride, stride, run, 32, twiddles, node * 16 + line,
                        skipped);
    threadgroup_barrier(both);
    radix_step<4, true>(tile + t, 512, to + line * stride, 16 * stride, twiddles, node,
                        skipped - 4);
  } else {
    radix_step<4, false>(from + line * stride, 16 * stride, tile + t, 512, twiddles, node,
                         skipped - 4);
    threadgroup_barrier(both);
    radix_step<4, false>(run, 32, to + line * 16 * stride, stride, twiddles, node * 16 + line,
                         skipped);
  }
}

using FftPass = decltype(fft_short<false>);
template [[host_name("evaluate_short")]] kernel FftPass fft_short<false>;
template [[host_name("evaluate_low")]] kernel FftPass fft_low<false>;
template [[host_name("evaluate_high")]] kernel FftPass fft_high<false>;
template [[host_name("interpolate_short")]] kernel FftPass fft_short<true>;
template [[host_name("interpolate_low")]] kernel FftPass fft_low<true>;
template [[host_name("interpolate_high")]] kernel FftPass fft_high<true>;
