// C = alpha A B + beta C + add in float, for a processor's vector lanes. Each half of a SIMD group
// has sixteen columns of a row of C, so it meets one element of A at a time, and no sum ever moves
// between lanes. Settings: kTransposedA, kTransposedB, kScales, kKeeps, kAdds, kInPlace, kCells,
// kWide, the sixteens in a panel, and kRest, those that hold the columns past the last whole panel.

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define INLINE inline __attribute__((always_inline))

constant constexpr int kLanes = 32;
constant constexpr int kHalf = kLanes / 2;
constant constexpr int kPanel = kWide * kHalf;
constant constexpr int kPairs = 3;    // Of rows, in a strip.
constant constexpr int kTurn = 8;     // Pairs of k in a line of the cache.
constant constexpr int kStreams = 8;  // Rows of B that are read side by side.

struct Problem {
  int m, n, k;
  int count;
  int a_stride, b_stride, c_stride;  // Between lines.
  int a_step, b_step, c_step;        // Between matrices.
  int rows, columns, depth;          // Of a threadgroup's share.
  int run;                           // The values of k that are packed at once.
  int add_stride;
  float alpha, beta;
  bool is_lower;  // The cells above the diagonal are not wanted.
};

// Adds the sum over a run of k to its cell of C.
INLINE float with_cell(Problem p, float sum, device const float& cell, bool is_first) {
  if (kKeeps) {
    return fma(p.alpha, sum, (is_first ? p.beta : 1.0f) * cell);
  }
  const float scaled = kScales ? p.alpha * sum : sum;
  return is_first ? scaled : scaled + cell;
}

// A threadgroup's columns, over a run of its values of k.
struct Run {
  device const float* a;  // At its first value of k.
  device const float* b;
  device const float* add;
  device float* c;
  int left, right;
  int depth;
  bool is_first, is_last;
  uint lane;

  INLINE int side() const { return lane / kHalf; }
  INLINE uint place() const { return lane % kHalf; }

  // A packed panel has a cell for each pair of k and each sixteen. The halves of the SIMD group
  // hold the two values of k. One more keeps panels in different sets of the cache.
  INLINE int cells_of_panel() const { return (depth + 1) / 2 * kWide + 1; }
};

template <typename Visit>
INLINE void for_each_run(device const float* a, device const float* b, device const float* add,
                         device float* c, Problem p, uint3 group, uint lane, Visit visit) {
  const long batch = int(group.z) % p.count;
  const int first = int(group.z) / p.count * p.depth;
  const int last = min(first + p.depth, p.k);
  const int left = int(group.x) * p.columns;
  ROLLED for (int k = first; k < last; k += p.run) {
    visit(Run{a + batch * p.a_step + long(k) * (kTransposedA ? p.a_stride : 1),
              b + batch * p.b_step + long(k) * (kTransposedB ? 1 : p.b_stride), add,
              c + long(group.z) * p.c_step, left, min(left + p.columns, p.n), min(last - k, p.run),
              k == first, k + p.run >= last, lane});
  }
}

// `Wide` sixteens of columns. Unless it is `Whole`, the last of them may reach past C.
template <int Wide, bool Whole>
struct Panel {
  int left;
  thread float* cells;
  thread float* parked;  // In place, its sums between runs.

  INLINE bool has(Problem p, Run run, int j) const {
    return Whole || j + 1 < Wide || int(run.place()) < p.n - left - j * kHalf;
  }

  // Of a B that is not transposed.
  INLINE void pack_pair(Problem p, Run run, int pair) const {
    const long k = min(2 * pair + run.side(), run.depth - 1);
    device const float* line = run.b + left + k * p.b_stride + run.place();
    UNROLL for (int j = 0; j < Wide; ++j) {
      cells[pair * Wide + j] = has(p, run, j) ? line[j * kHalf] : 0.0f;
    }
  }

  INLINE void pack_transposed(Problem p, Run run) const {
    ROLLED for (int j = 0; j < Wide; ++j) {
      const int column = left + j * kHalf + int(run.place());
      device const float* line = run.b + (Whole ? column : min(column, p.n - 1)) * p.b_stride;
      long pair = 0;
      ROLLED for (; 2 * (pair + kTurn) <= run.depth; pair += kTurn) {
        // With a store between them, the loads would not be done as one.
        float turned[kTurn];
        UNROLL for (int i = 0; i < kTurn; ++i) {
          turned[i] = (line + run.side() + 2 * pair)[2 * i];
        }
        UNROLL for (int i = 0; i < kTurn; ++i) { cells[(pair + i) * Wide + j] = turned[i]; }
      }
      ROLLED for (; 2 * pair < run.depth; ++pair) {
        cells[pair * Wide + j] = line[min(2 * int(pair) + run.side(), run.depth - 1)];
      }
    }
  }

  // The lane's element of B, in the `j`th sixteen.
  INLINE float element(Problem p, Run run, long pair, int odd, int j) const {
    if (kInPlace && Whole) {
      return (run.b + left + (2 * pair + odd) * p.b_stride + j * kHalf)[run.place()];
    }
    return simd_shuffle(cells[pair * Wide + j], odd * kHalf + run.place());
  }

  // Adds the run to `Pairs` pairs of rows, of which the very last may lie past `end`. Between runs
  // the sums wait in C, unless those are short: the neighbouring threadgroup's core would keep
  // taking their lines.
  template <int Pairs>
  INLINE void multiply(Problem p, Run run, int top, int end) const {
    const auto row_of = [&](int i) { return top + 2 * i + run.side(); };
    const bool has_last = top + 2 * Pairs <= end;
    const long down = kTransposedA ? 1 : p.a_stride;
    device const float* lines[Pairs];
    UNROLL for (int i = 0; i < Pairs; ++i) {
      lines[i] = run.a + (top + 2 * i) * down + run.side() * (i + 1 < Pairs || has_last ? down : 0);
    }
    // Few sums would wait for each other, so then even and odd k have their own.
    constexpr int kTurns = 2 * Pairs * Wide <= kPairs * kWide ? 2 : 1;
    float sums[kTurns][Pairs][Wide] = {};
    const auto step = [&](long pair, int odd) {
      float row[Wide];
      UNROLL for (int j = 0; j < Wide; ++j) { row[j] = element(p, run, pair, odd, j); }
      UNROLL for (int i = 0; i < Pairs; ++i) {
        const float factor = lines[i][(2 * pair + odd) * (kTransposedA ? p.a_stride : 1)];
        UNROLL for (int j = 0; j < Wide; ++j) {
          sums[odd % kTurns][i][j] = fma(factor, row[j], sums[odd % kTurns][i][j]);
        }
      }
    };
    long pair = 0;
    // A processor's prefetcher follows each load along its own row of B.
    ROLLED for (; kInPlace && Whole && Pairs == 1 && 2 * pair + kStreams <= run.depth;
                pair += kStreams / 2) {
      UNROLL for (int i = 0; i < kStreams; ++i) { step(pair + i / 2, i % 2); }
    }
    ROLLED for (; pair < run.depth / 2; ++pair) {
      step(pair, 0);
      step(pair, 1);
    }
    if (run.depth % 2 != 0) {
      step(run.depth / 2, 0);
    }
    float results[Pairs][Wide];
    UNROLL for (int i = 0; i < Pairs * Wide; ++i) {
      const float sum = sums[0][i / Wide][i % Wide];
      results[i / Wide][i % Wide] = kTurns == 1 ? sum : sum + sums[kTurns - 1][i / Wide][i % Wide];
    }
    if (kInPlace) {
      const auto each_sum = [&](auto visit) {
        UNROLL for (int i = 0; i < Pairs * Wide; ++i) {
          visit(results[i / Wide][i % Wide],
                parked[(top / 2 + i / Wide) * (p.columns / kHalf) + i % Wide]);
        }
      };
      if (!run.is_first) {
        each_sum([](thread float& sum, thread float& before) { sum += before; });
      }
      if (!run.is_last) {
        each_sum([](thread float& sum, thread float& place) { place = sum; });
        return;
      }
      run.is_first = true;
    }
    UNROLL for (int i = 0; i + 1 < Pairs; ++i) {
      finish(p, run, results[i], row_of(i), run.place());
    }
    if (has_last) {
      finish(p, run, results[Pairs - 1], row_of(Pairs - 1), run.place());
    } else if (run.side() == 0) {
      finish(p, run, results[Pairs - 1], end - 1, run.lane);
    }
  }

  INLINE void finish(Problem p, Run run, thread float* sums, long row, uint place) const {
    device float* c = run.c + left + row * p.c_stride;
    const auto finish_sixteens = [&](int first, int end) {
      if (kKeeps || !run.is_first) {
        UNROLL for (int j = first; j < end; ++j) {
          sums[j] = with_cell(p, sums[j], (c + j * kHalf)[place], kKeeps && run.is_first);
        }
      } else {
        UNROLL for (int j = first; j < end; ++j) { sums[j] *= kScales ? p.alpha : 1.0f; }
      }
      if (kAdds && run.is_last) {
        UNROLL for (int j = first; j < end; ++j) {
          sums[j] += (run.add + left + row * p.add_stride + j * kHalf)[place];
        }
      }
      UNROLL for (int j = first; j < end; ++j) { (c + j * kHalf)[place] = sums[j]; }
    };
    finish_sixteens(0, Whole ? Wide : Wide - 1);
    if (!Whole && has(p, run, Wide - 1)) {
      finish_sixteens(Wide - 1, Wide);
    }
  }
};

using WholePanel = Panel<kWide, true>;
using LastPanel = Panel<kRest == 0 ? 1 : kRest, false>;

// Calls `visit(panel)` for each of the run's up to `right`.
template <typename Visit>
INLINE void for_each_panel(Run run, int right, thread float* cells, Visit visit) {
  int left = run.left;
  int first = 0;
  thread float* parked = cells + kCells / 2;
  ROLLED for (; left + kPanel <= run.right && left < right; left += kPanel) {
    visit(WholePanel{left, cells + first, parked + (left - run.left) / kHalf});
    first += kInPlace ? 0 : run.cells_of_panel();
  }
  if (kRest != 0 && left < min(run.right, right)) {
    visit(LastPanel{left, cells + first, parked + (left - run.left) / kHalf});
  }
}

// B is read along its lines. In place, only the edge is packed, or each strip would pay for a mask.
INLINE void pack(Problem p, Run run, thread float* cells) {
  if (kTransposedB) {
    for_each_panel(run, p.n, cells, [&](auto panel) { panel.pack_transposed(p, run); });
    return;
  }
  run.left = kInPlace ? max(run.left, p.n / kPanel * kPanel) : run.left;
  ROLLED for (int pair = 0; 2 * pair < run.depth && run.left < run.right; ++pair) {
    for_each_panel(run, p.n, cells, [&](auto panel) { panel.pack_pair(p, run, pair); });
  }
}

// A threadgroup is one SIMD group. A strip of A stays in the nearest cache while the panels pass.
kernel void matmul_in_lanes(device const float* A, device const float* B, device const float* add,
                            device float* C, constant Problem& problem,
                            uint3 group [[threadgroup_position_in_grid]],
                            uint lane [[thread_index_in_threadgroup]]) {
  const Problem p = problem;
  const int end = min(int(group.y + 1) * p.rows, p.m);
  const int start = max(int(group.y) * p.rows, kKeeps && p.is_lower ? int(group.x) * p.columns : 0);
  if (start >= end) {
    return;
  }
  float cells[kCells];
  for_each_run(A, B, add, C, p, group, lane, [&](Run run) {
    pack(p, run, cells);
    ROLLED for (int top = start; top < end;) {
      // Seven or eight rows are two strips of two pairs, since one pair is bound by its loads.
      const int pairs = (end - top + 1) / 2;
      const int high = pairs == kPairs + 1 ? kPairs - 1 : min(pairs, kPairs);
      const int right = kKeeps && p.is_lower ? top + 2 * high : p.n;
      if (high == 3) {
        for_each_panel(run, right, cells,
                       [&](auto one) { one.template multiply<3>(p, run, top, end); });
      } else if (high == 2) {
        for_each_panel(run, right, cells,
                       [&](auto one) { one.template multiply<2>(p, run, top, end); });
      } else {
        for_each_panel(run, right, cells,
                       [&](auto one) { one.template multiply<1>(p, run, top, end); });
      }
      top += 2 * high;
    }
  });
}
