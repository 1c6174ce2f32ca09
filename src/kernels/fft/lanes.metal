// A pass on a processor. A threadgroup is one SIMD group, and each lane has a whole transform in an
// array of its own. All lanes use the same index and the same twiddle, so the stages never move a
// number between lanes. They run in place, depth first, on points in digit-reversed order.
// Setting: kIsNarrow, whether there are fewer transforms side by side than lanes.

// Neighbours that a lane moves at once in a row, which lets the compiler transpose whole registers.
constant constexpr int kRun = 8;

// Where the stages want a point.
INLINE int reversed(uint point) {
  uint cell = 0;
  UNROLL for (int stage = kStages - 1; stage >= 0; --stage) {
    cell = cell * kRadices[stage] + point % kRadices[stage];
    point /= kRadices[stage];
  }
  return int(cell);
}

// Gives `keep(point, value)` the results of a stage, after running those from First up to it.
template <int First, int Stage, typename Keep>
INLINE void transform(thread const Pass& pass, thread float2* cells, Keep keep) {
  constexpr int kRadix = kRadices[Stage], kSpan = span_of(Stage);
  if constexpr (Stage > First) {
    ROLLED for (int i = 0; i < kRadix; ++i) {
      thread float2* part = cells + i * kSpan;
      transform<First, Stage - 1>(pass, part,
                                  [&](int point, float2 x) INLINED { part[point] = x; });
    }
  }
  ROLLED for (int offset = 0; offset < kSpan; ++offset) {
    float2 v[kRadix];
    unrolled<kRadix>([&](auto i) INLINED { v[i] = (cells + offset)[i * kSpan]; });
    if (Stage >= First) {
      pass.twiddle_and_transform<Stage, Keep>(v, offset);
    }
    unrolled<kRadix>([&](auto i) INLINED { keep(offset + i * kSpan, v[i]); });
  }
}

// The first stage, on the points that `take(point)` gives.
template <typename Take>
INLINE void start(thread float2* cells, Take take) {
  constexpr int kRadix = kRadices[0], kEach = kLength / kRadix;
  ROLLED for (int point = 0; point < kEach; ++point) {
    float2 v[kRadix];
    unrolled<kRadix>([&](auto i) INLINED { v[i] = take(point + i * kEach); });
    butterfly<kRadix, Take>(v);
    unrolled<kRadix>([&](auto i) INLINED { (cells + reversed(point))[i] = v[i]; });
  }
}

// Visits the points from First up to End in runs.
template <int First, int End, typename Visit>
INLINE void in_runs(Visit visit) {
  constexpr int kWhole = End - (End - First) % kRun;
  ROLLED for (int start = First; start < kWhole; start += kRun) {
    visit(start, integral_constant<int, kRun>());
  }
  if constexpr (kWhole < End) {
    visit(kWhole, integral_constant<int, End - kWhole>());
  }
}

template <int First, int End, bool IsMirrored>
INLINE void read_row(thread const Pass& pass, Line line, thread float2* cells) {
  in_runs<First, End>([&](int start, auto count) INLINED {
    float2 v[count.value];
    unrolled<decltype(count)::value>(
        [&](auto i) INLINED { v[i] = pass.element(line, start + i, IsMirrored); });
    unrolled<decltype(count)::value>([&](auto i) INLINED { cells[reversed(start + i)] = v[i]; });
  });
}

// Columns go through the first stage as they are read.
constant constexpr int kFirstStage = kReadsRows ? 0 : 1;

INLINE void read(thread const Pass& pass, Line line, bool is_inside, thread float2* cells) {
  if (kReadsRows) {
    constexpr int kDirect = kInputs < kPoints ? kInputs : kPoints;
    line.outer = is_inside ? line.outer : 0;
    read_row<0, kDirect, false>(pass, line, cells);
    read_row<kDirect, kPoints, true>(pass, line, cells);
    ROLLED for (int point = kPoints; point < kLength; ++point) { cells[reversed(point)] = 0; }
  } else {
    start(cells, [&](int point) INLINED { return is_inside ? pass.read(line, point) : 0; });
  }
}

// The stages from First on, and the stores.
template <int First>
INLINE void finish(thread const Pass& pass, Line line, bool is_inside, thread float2* cells) {
  if (!kWritesRows) {
    transform<First, kStages - 1>(pass, cells, [&](int point, float2 x) INLINED {
      if (is_inside) {
        pass.write(line, point, x);
      }
    });
    return;
  }
  transform<First, kStages - 1>(pass, cells,
                                [&](int point, float2 x) INLINED { cells[point] = x; });
  if (!is_inside) {
    return;
  }
  in_runs<0, (kRest > 1 ? kLength : kOutputs)>([&](int start, auto count) INLINED {
    float2 v[count.value];
    unrolled<decltype(count)::value>([&](auto i) INLINED {
      const int k = start + i;
      v[i] = kSink == kToSplit ? unpaired(cells[k == kLength ? 0 : k],
                                          cells[k == 0 ? 0 : kLength - k], pass.half_root(k))
                               : cells[k];
      v[i] = pass.finished(line, k, v[i]);
    });
    unrolled<decltype(count)::value>([&](auto i) INLINED { pass.put(line, start + i, v[i]); });
  });
}

// Up to 32 transforms from `first` on, along kAlong; `number` tells their other coordinates.
INLINE void transform_block(thread const Pass& pass, int first, uint number, uint lane) {
  Line line =
      pass.line_of(number, 1, kAlong == kAlongDone ? 1 : kDone, kAlong == kAlongRest ? 1 : kRest);
  // A last block overlaps the one before it, if there is one, so that it can read with no mask.
  const int extents[] = {pass.p.inner, kDone, kRest, pass.p.outer};
  const int extent = extents[kAlong];
  const bool overlaps = !kIsNarrow && kAlong != kAlongRest;
  const int own = (overlaps ? min(first, extent - 32) : first) + int(lane);
  const bool is_whole =
      (kAlong == kAlongDone && kDone % 32 == 0) || (kAlong == kAlongRest && kRest % 32 == 0);
  const bool reads = is_whole || overlaps || own < extent;
  const bool writes = is_whole || kAlong == kAlongRest || (overlaps ? own >= first : reads);
  line = {kAlong == kAlongInner ? own : line.inner, kAlong == kAlongDone ? own : line.done,
          kAlong == kAlongRest ? own : line.rest, kAlong == kAlongOuter ? own : line.outer};

  float2 cells[kLength];
  read(pass, line, reads, cells);
  if (kFiltersInside) {
    float2 second[kLength];
    transform<kFirstStage, kStages - 1>(pass, cells, [&](int point, float2 x) INLINED {
      second[reversed(point)] = pass.filtered(x, point);
    });
    finish<0>(pass, line, writes, second);
  } else {
    finish<kFirstStage>(pass, line, writes, cells);
  }
}

kernel void transform_in_lanes(device const Input* input, device Output* output,
                               device const float2* twiddles, device const float2* chirp,
                               device const float2* spectrum, device const float* turns,
                               constant Problem& problem,
                               uint2 group [[threadgroup_position_in_grid]],
                               uint lane [[thread_index_in_threadgroup]]) {
  const Pass pass{input, output, twiddles, chirp, spectrum, turns, problem};
  transform_block(pass, int(group.x) * 32, group.y, lane);
}
