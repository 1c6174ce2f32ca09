// y = x W^T + add, for a processor's vector lanes. Follows linear.metal. A lane has a row of W to
// itself, and meets the same input as all the others. Settings: kBlock, the sums that fit in
// registers. kRun is 32.

constant constexpr uint kRunsInStep = 4;

kernel void column_in_lane(device const T* x, device const uchar* codes, device const W* scales,
                           device const W* biases, device const T* add, device T* y,
                           constant Problem& p, uint group [[threadgroup_position_in_grid]],
                           uint lane [[thread_index_in_threadgroup]]) {
  threadgroup float inputs[kBlock][kRunsInStep * kRun];
  const uint across = ceil_div(p.columns, kColumns);
  const uint column = group % across * kColumns + lane;
  const uint top = group / across * kRows;
  const uint rows = min(p.rows - top, kRows);
  const ulong own = ulong(min(column, p.columns - 1)) * p.runs;
  float sums[kRows] = {};
  for (uint first = 0; first < p.runs; first += kRunsInStep) {
    const uint runs = min(p.runs - first, kRunsInStep);
    float weights[kRunsInStep * kRun];
    ROLLED for (uint at = 0; at < runs; ++at) {
      Run<kRun> run;
      run.load(codes, scales, biases, own, first + at);
      UNROLL for (uint i = 0; i < kRun; ++i) { weights[at * kRun + i] = run.value(i); }
    }
    ROLLED for (uint row = 0; row < rows; row += kBlock) {
      float block[kBlock];
      simdgroup_barrier(mem_flags::mem_threadgroup);
      UNROLL for (uint i = 0; i < kBlock; ++i) {
        const ulong start = (ulong(top + min(row + i, rows - 1)) * p.runs + first) * kRun;
        UNROLL for (uint at = 0; at < kRunsInStep; ++at) {
          inputs[i][at * kRun + lane] = float(x[start + min(at, runs - 1) * kRun + lane]);
        }
        block[i] = sums[row + i];
      }
      simdgroup_barrier(mem_flags::mem_threadgroup);
      ROLLED for (uint k = 0; k < runs * kRun; k += 4) {
        UNROLL for (uint i = 0; i < 4 * kBlock; ++i) {
          block[i % kBlock] += weights[k + i / kBlock] * inputs[i % kBlock][k + i / kBlock];
        }
      }
      UNROLL for (uint i = 0; i < kBlock; ++i) { sums[row + i] = block[i]; }
    }
  }
  for (uint row = 0; row < rows && column < p.columns; ++row) {
    finish(y, add, p, top + row, column, sums[row]);
  }
}
