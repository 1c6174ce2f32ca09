// y = x W^T + add for coded weights and a row of x at a time, on a processor's vector lanes.
// Follows linear.metal, and has the arguments of `matvec`. A lane takes a word of codes, which is
// kRun of them, and each kAlong lanes a column. The inputs are brought into that order
// once, for all the threadgroup's 32 columns.

constant constexpr uint kAlong = kRun < 8 ? 16 : 8;
constant constexpr uint kAtOnce = 32 / kAlong;  // Columns.
constant constexpr uint kSpan = 256;            // Words whose inputs stay in the nearest cache.

// An integer code is converted where it lies in its half of the word, which takes the fewest
// instructions. Its input is made smaller by as much.
constexpr uint place_of(uint i) { return kAffine ? i * kBits % 16 : 0; }

inline float raised_code(thread const Run<kRun>& run, uint i) {
  const uint bits = run.words[0] >> (i * kBits - place_of(i)) & ((1u << kBits) - 1) << place_of(i);
  return kAffine ? float(int(bits)) : run.code(i);
}

kernel void word_in_lane(device const T* x, device const uchar* codes, device const W* scales,
                         device const W* biases, device const T* add, device T* y,
                         device const int* experts, constant Problem& p,
                         uint2 group [[threadgroup_position_in_grid]],
                         uint lane [[thread_index_in_threadgroup]]) {
  const uint row = kRouted ? group.y : group.x % p.rows;
  const uint column = (kRouted ? group.x : group.x / p.rows) * kColumns;
  const uint columns = min(p.columns - column, kColumns);
  const ulong first = (kRouted ? ulong(experts[row]) * p.columns : 0) + column;
  x += ulong(kRouted ? row / p.fan : row) * p.runs * kRun;
  // The last of each word's is the total of the others.
  threadgroup float inputs[kSpan / kAlong][kRun + 1][kAlong];
  threadgroup float sums[kColumns];
  sums[lane] = 0;
  const uint along = lane % kAlong;
  const uint which = lane / kAlong;
  ROLLED for (uint start = 0; start < p.runs; start += kSpan) {
    const uint words = min(p.runs - start, kSpan);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    ROLLED for (uint done = 0; done < words; done += 32) {
      float own[kRun + 1] = {};
      if (done + lane < words) {
        UNROLL for (uint i = 0; i < kRun; ++i) {
          own[i] = float(x[ulong(start + done + lane) * kRun + i]);
          own[kRun] += own[i];
          own[i] *= 1.0f / (1 << place_of(i));
        }
      }
      UNROLL for (uint i = 0; i <= kRun; ++i) { inputs[done / kAlong + which][i][along] = own[i]; }
    }
    simdgroup_barrier(mem_flags::mem_threadgroup);
    ROLLED for (uint c = 0; c < columns; c += kAtOnce) {
      const ulong line = (first + min(c + which, columns - 1)) * p.runs;
      float part = 0;
      const auto add_word = [&](uint step) {
        Run<kRun> run;
        run.load(codes, scales, biases, line, start + step * kAlong + along);
        float dot = 0;
        UNROLL for (uint i = 0; i < kRun; ++i) {
          dot += raised_code(run, i) * inputs[step][i][along];
        }
        part += kAffine ? dot * run.scale() + inputs[step][kRun][along] * run.bias()
                        : dot * run.scale();
      };
      ROLLED for (uint step = 0; step < words / kAlong; ++step) { add_word(step); }
      if (along < words % kAlong) {
        add_word(words / kAlong);
      }
      UNROLL for (uint far = kAlong / 2; far >= 4; far /= 2) {
        part += simd_shuffle_xor(part, far);
      }
      part = simd_shuffle(quad_sum(part), lane % kAtOnce * kAlong);
      if (lane < kAtOnce) {
        sums[c + lane] += part;
      }
    }
  }
  simdgroup_barrier(mem_flags::mem_threadgroup);
  if (lane < columns) {
    finish(y, add, p, row, column + lane, sums[lane]);
  }
}
