// Adds up the products that `update` leaves for the runs of k. Follows sums.metal.

struct Problem {
  Rows runs, to;
  int rows, count;
};

KERNEL void add_runs(device const T* runs, device T* to, constant Problem& problem,
                     uint3 at [[thread_position_in_grid]]) {
  const Problem p = problem;
  runs += at.z * p.runs.step + at.y * p.runs.stride + at.x;
  CompensatedSum<T> sum;
  _Pragma("unroll 8") for (int i = 0; i < p.count; ++i) {
    sum.add(runs[i * p.rows * p.runs.stride]);
  }
  to[at.z * p.to.step + at.y * p.to.stride + at.x] = sum.total();
}
