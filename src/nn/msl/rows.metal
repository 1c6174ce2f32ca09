// Softmax and the norms: a threadgroup takes a row, in runs of kRun elements.
// Settings: T, W, kThreads, kRun, kRounds (runs that a thread keeps; 0 reads them for each pass).

struct Row {
  ulong first;  // In runs.
  uint runs;
  uint local;
  device const T* data;
  T held[kRounds == 0 ? 1 : kRounds][kRun];

  Row(device const T* x, uint runs, uint index, uint local)
      : first(ulong(index) * runs), runs(runs), local(local), data(x) {
    // Clamping, unlike a branch, lets all the loads be in flight at once.
    UNROLL for (uint round = 0; round != kRounds; ++round) {
      UNROLL for (uint i = 0; i < kRun; ++i) {
        held[round][i] = data[(first + min(run(round), runs - 1)) * kRun + i];
      }
    }
  }

  uint rounds() const { return kRounds == 0 ? ceil_div(runs, kThreads) : kRounds; }
  uint run(uint round) const { return round * kThreads + local; }
  uint column(uint round, uint i) const { return run(round) * kRun + i; }
  ulong place(uint round, uint i) const { return (first + run(round)) * kRun + i; }
  float at(uint round, uint i) const {
    return float(kRounds == 0 ? data[place(round, i)] : held[round][i]);
  }
};

#define FOR_EACH(row, round, i)                                                                 \
  _Pragma(                                                                                      \
      "clang loop unroll_count(kRounds == 0 ? 2 : kRounds)") for (uint round = 0;               \
                                                                  round < row.rounds();         \
                                                                  ++round) if (row.run(round) < \
                                                                               row.runs)        \
      UNROLL for (uint i = 0; i < kRun; ++i)

kernel void softmax(device const T* x, device T* y, constant uint& runs,
                    uint index [[threadgroup_position_in_grid]],
                    uint local [[thread_index_in_threadgroup]]) {
  threadgroup float scratch[32];
  const Team<kThreads> team{scratch, local};
  const Row row(x, runs, index, local);
  float peak = -INFINITY;
  FOR_EACH(row, round, i) { peak = max(peak, row.at(round, i)); }
  peak = shift_for(team.max(peak));
  float total = 0;
  FOR_EACH(row, round, i) { total += exp(row.at(round, i) - peak); }
  const float inverse = inverse_or_zero(team.sum(total));
  FOR_EACH(row, round, i) { y[row.place(round, i)] = T(exp(row.at(round, i) - peak) * inverse); }
}

template <bool Centred, bool Biased>
kernel void norm(device const T* x, device const W* weight, device const W* bias, device T* y,
                 constant uint& runs, constant float& eps,
                 uint index [[threadgroup_position_in_grid]],
                 uint local [[thread_index_in_threadgroup]]) {
  threadgroup float scratch[32];
  const Team<kThreads> team{scratch, local};
  const Row row(x, runs, index, local);
  const float width = runs * kRun;
  float mean = 0;
  if (Centred) {
    FOR_EACH(row, round, i) { mean += row.at(round, i); }
    mean = team.sum(mean) / width;
  }
  float squares = 0;
  FOR_EACH(row, round, i) { squares += (row.at(round, i) - mean) * (row.at(round, i) - mean); }
  const float inverse = rsqrt(team.sum(squares) / width + eps);
  FOR_EACH(row, round, i) {
    const uint column = row.column(round, i);
    const float scaled = (row.at(round, i) - mean) * inverse * float(weight[column]);
    y[row.place(round, i)] = T(Biased ? scaled + float(bias[column]) : scaled);
  }
}

using Norm = decltype(norm<false, false>);
template [[host_name("rms_norm")]] kernel Norm norm<false, false>;
template [[host_name("layer_norm")]] kernel Norm norm<true, false>;
template [[host_name("layer_norm_biased")]] kernel Norm norm<true, true>;
