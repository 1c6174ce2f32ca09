// C = alpha A B + beta C on a GPU, for a short k. Factorisations are chains of such products, whose
// time is the wait for memory, so all loads of a tile start together. Unlike the GEMM it takes
// complex and conjugated operands as they are. Settings: kAlongA and kAlongB, whether k is the
// axis along which an operand is dense; and kRun, which if not 0 cuts k into runs whose products
// lie one below the other in C.

constant constexpr int kSide = 64, kOwn = 4, kAcross = kSide / kOwn;
constant constexpr int kDepth = kIsComplex ? 16 : 32, kFew = kDepth / 4;
constant constexpr int kLoads = kSide * kDepth / kThreads;
constant constexpr int kStride = kSide + kOwn;

// Seen with k along its rows.
struct Operand {
  View view;
  int lines;
  bool conjugates;
};

struct Update {
  Operand a, b;
  Rows c;
  int depth;
  float alpha, beta;
  bool is_lower;
};

// A thread's share of an operand's tile. Neighbouring threads take neighbours in memory.
template <bool AlongK>
struct Loader {
  INLINE Loader(Operand x, int index) : x(x) {
    first = AlongK ? int2(index / kDepth, index % kDepth) : int2(index % kSide, index / kSide);
    step = AlongK ? int2(kThreads / kDepth, 0) : int2(0, kThreads / kSide);
  }

  INLINE void load(device const T* from, int2 corner, int depth) {
    const int2 start = corner + first;
    from += start.x * x.view.down + start.y * x.view.across;
    const long stride = AlongK ? step.x * x.view.down : step.y * x.view.across;
    UNROLL for (int u = 0; u < kLoads; ++u) {
      cells[u] = all(start + u * step < int2(x.lines, depth)) ? from[u * stride] : T(0);
    }
  }

  // A thread's own lines lie side by side in the tile, though kAcross apart in the operand.
  INLINE void store(threadgroup T* tile) const {
    UNROLL for (int u = 0; u < kLoads; ++u) {
      const uint2 at = uint2(first + u * step);
      tile[at.y * kStride + at.x % kAcross * kOwn + at.x / kAcross] =
          x.conjugates ? conj(cells[u]) : cells[u];
    }
  }

  Operand x;
  int2 first, step;
  T cells[kLoads];
};

KERNEL void update(device const T* a, device const T* b, device T* c, constant Update& problem,
                   TEAM_INPUTS) {
  const Update p = problem;
  const uint across = (p.b.lines + kSide - 1) / kSide, down = (p.a.lines + kSide - 1) / kSide;
  const int run = kRun == 0 ? 0 : place.x / across / down;
  const int top = (place.x / across - run * down) * kSide, left = place.x % across * kSide;
  if (p.is_lower && left > top) {
    return;
  }
  const int row = index / kAcross, column = index % kAcross;
  c += place.y * p.c.step + (run * p.a.lines + top + row) * p.c.stride + left + column;
  const auto each_cell = [&](auto visit) {
    UNROLL for (int i = 0; i < kOwn; ++i) {
      UNROLL for (int j = 0; j < kOwn; ++j) {
        if (top + row + i * kAcross < p.a.lines && left + column + j * kAcross < p.b.lines) {
          visit(i, j, c[i * kAcross * p.c.stride + j * kAcross]);
        }
      }
    }
  };
  T old[kOwn][kOwn] = {}, sums[kOwn][kOwn] = {};
  if (p.beta != 0) {
    each_cell([&](int i, int j, device T& cell) { old[i][j] = cell; });
  }

  alignas(16) threadgroup T a_tile[kDepth * kStride];
  alignas(16) threadgroup T b_tile[kDepth * kStride];
  Loader<kAlongA> a_loader(p.a, index);
  Loader<kAlongB> b_loader(p.b, index);
  const int end = kRun == 0 ? p.depth : min((run + 1) * kRun, p.depth);
  ROLLED for (int first = run * kRun; first < end; first += kDepth) {
    a_loader.load(a + place.y * p.a.view.step, {top, first}, p.depth);
    b_loader.load(b + place.y * p.b.view.step, {left, first}, p.depth);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    a_loader.store(a_tile);
    b_loader.store(b_tile);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    // A few terms are added up by themselves, or many equal ones would all round the same way.
    ROLLED for (int some = 0; some < min(p.depth - first, kDepth); some += kFew) {
      T recent[kOwn][kOwn] = {};
      UNROLL for (int k = 0; k < kFew; ++k) {
        UNROLL for (int i = 0; i < kOwn; ++i) {
          UNROLL for (int j = 0; j < kOwn; ++j) {
            recent[i][j] = plus_product(recent[i][j], a_tile[(some + k) * kStride + row * kOwn + i],
                                        b_tile[(some + k) * kStride + column * kOwn + j]);
          }
        }
      }
      UNROLL for (int i = 0; i < kOwn; ++i) {
        UNROLL for (int j = 0; j < kOwn; ++j) { sums[i][j] += recent[i][j]; }
      }
    }
  }
  each_cell(
      [&](int i, int j, device T& cell) { cell = p.alpha * sums[i][j] + p.beta * old[i][j]; });
}
