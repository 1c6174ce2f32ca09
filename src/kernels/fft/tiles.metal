// A pass on a GPU. A threadgroup of kThreads has kCount transforms in its registers, and between
// stages they pass through threadgroup memory, as in Stockham's algorithm. That holds kCells
// points; more go in two parts, the real one first.

constant constexpr int kTile = kCount * kLength;
constant constexpr bool kIsInParts = kTile > kCells;

using Cell = conditional_t<kIsInParts, float, float2>;
constant constexpr uint kBanks = 128 / sizeof(Cell);

// Where a point waits. Cells are permuted within each row of banks, so that those a power of two
// apart lie in different banks.
INLINE uint cell_of(uint transform, uint point) {
  const uint cell = kReadsRows ? transform * kLength + point : point * kCount + transform;
  return cell ^ (cell / kBanks % kBanks);
}

// The butterflies of a stage, as they are dealt out to the threads.
template <int Stage>
struct Share {
  static constexpr constant uint kRadix = kRadices[Stage], kSpan = span_of(Stage);
  static constexpr constant uint kEach = kLength / kRadix;  // Of one transform.
  static constexpr constant uint kTurns = (kCount * kEach + kThreads - 1) / kThreads;
  static constexpr constant bool kIsInRows = Stage + 1 == kStages ? kWritesRows : kReadsRows;

  float2 points[kTurns][kRadix];

  // Calls `visit(points, transform, butterfly)` for each that this thread has.
  template <typename Visit>
  INLINED void each(uint local, Visit visit) {
    UNROLL for (uint turn = 0; turn < kTurns; ++turn) {
      const uint number = turn * kThreads + local;
      if ((turn + 1) * kThreads <= kCount * kEach || number < kCount * kEach) {
        visit(points[turn], kIsInRows ? number / kEach : number % kCount,
              kIsInRows ? number % kEach : number / kCount);
      }
    }
  }

  static INLINED uint input(uint butterfly, uint i) { return butterfly + i * kEach; }

  static INLINED uint output(uint butterfly, uint i) {
    return butterfly / kSpan * kSpan * kRadix + butterfly % kSpan + i * kSpan;
  }
};

INLINE void set_part(thread float2& to, int, float2 cell) { to = cell; }
INLINE void set_part(thread float2& to, int part, float cell) { to[part] = cell; }
INLINE void put_part(threadgroup float2& cell, int, float2 from) { cell = from; }
INLINE void put_part(threadgroup float& cell, int part, float2 from) { cell = from[part]; }

struct Tile {
  Pass pass;
  threadgroup Cell* cells;
  uint first;  // The number of its first transform.
  uint local;

  // It may lie past the last one.
  INLINED Line line_of(uint transform) const {
    return pass.line_of(first + transform, pass.inner(), kDone, kRest);
  }

  template <int Stage>
  INLINED void leave(thread Share<Stage>& from, int part, bool is_in_use) const {
    if (is_in_use) {
      threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    from.each(local, [&](thread float2* v, uint transform, uint butterfly) INLINED {
      UNROLL for (uint i = 0; i < from.kRadix; ++i) {
        put_part(cells[cell_of(transform, from.output(butterfly, i))], part, v[i]);
      }
    });
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  template <int From, int To>
  INLINED void exchange(thread Share<From>& from, thread Share<To>& to, bool is_in_use) const {
    UNROLL for (int part = 0; part < (kIsInParts ? 2 : 1); ++part) {
      leave(from, part, is_in_use || part > 0);
      to.each(local, [&](thread float2* v, uint transform, uint butterfly) INLINED {
        UNROLL for (uint i = 0; i < to.kRadix; ++i) {
          set_part(v[i], part, cells[cell_of(transform, to.input(butterfly, i))]);
        }
      });
    }
  }

  template <int Stage>
  INLINED void split(thread Share<Stage>& share) const {
    leave(share, 0, Stage > 0);
    constexpr uint kPairs = kLength / 2 + 1;
    UNROLL for (uint start = 0; start < kCount * kPairs; start += kThreads) {
      const uint transform = (start + local) / kPairs, k = (start + local) % kPairs;
      const Line line = line_of(transform);
      if (transform < kCount && line.outer < pass.p.outer) {
        const float2 own = cells[cell_of(transform, k)];
        const float2 other = cells[cell_of(transform, k == 0 ? 0 : kLength - k)];
        const float2 root = pass.half_root(k);
        pass.write(line, kLength - k, unpaired(other, own, -conjugate(root)));
        pass.write(line, k, unpaired(own, other, root));
      }
    }
  }

  // Runs the stages from this one on.
  template <bool IsSecond, int Stage>
  INLINED void run(thread Share<Stage>& share) const {
    share.each(local, [&](thread float2* v, uint, uint butterfly) INLINED {
      pass.twiddle_and_transform<Stage, Share<Stage>[1 + IsSecond]>(v, butterfly % share.kSpan);
    });
    if constexpr (Stage + 1 < kStages) {
      Share<Stage + 1> next = {};
      exchange(share, next, IsSecond || Stage > 0);
      run<IsSecond>(next);
    } else if constexpr (kFiltersInside && !IsSecond) {
      share.each(local, [&](thread float2* v, uint, uint butterfly) INLINED {
        UNROLL for (uint i = 0; i < share.kRadix; ++i) {
          v[i] = pass.filtered(v[i], share.input(butterfly, i));
        }
      });
      Share<0> next = {};
      if constexpr (kRadices[0] == kRadices[Stage]) {
        // The last stage leaves its points where the first wants them.
        UNROLL for (uint turn = 0; turn < share.kTurns; ++turn) {
          UNROLL for (uint i = 0; i < share.kRadix; ++i) {
            next.points[turn][i] = share.points[turn][i];
          }
        }
      } else {
        exchange(share, next, true);
      }
      run<true>(next);
    } else if constexpr (kSink == kToSplit) {
      split(share);
    } else {
      share.each(local, [&](thread float2* v, uint transform, uint butterfly) INLINED {
        const Line line = line_of(transform);
        if (line.outer < pass.p.outer) {
          UNROLL for (uint i = 0; i < share.kRadix; ++i) {
            pass.write(line, share.input(butterfly, i), v[i]);
          }
        }
      });
    }
  }
};

kernel void transform_in_tiles(device const Input* input, device Output* output,
                               device const float2* twiddles, device const float2* chirp,
                               device const float2* spectrum, device const float* turns,
                               constant Problem& problem,
                               uint group [[threadgroup_position_in_grid]],
                               uint local [[thread_index_in_threadgroup]]) {
  threadgroup Cell cells[(kTile + kBanks - 1) / kBanks * kBanks];
  const Tile tile{
      {input, output, twiddles, chirp, spectrum, turns, problem}, cells, group * kCount, local};
  Share<0> share = {};
  share.each(local, [&](thread float2* v, uint transform, uint butterfly) INLINED {
    const Line line = tile.line_of(transform);
    if (line.outer < problem.outer) {
      UNROLL for (uint i = 0; i < share.kRadix; ++i) {
        v[i] = tile.pass.read(line, share.input(butterfly, i));
      }
    }
  });
  tile.run<false>(share);
}
