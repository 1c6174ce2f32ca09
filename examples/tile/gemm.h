#pragma once

#include <anymetal/tile.h>

struct GemmTiles {
  int rows = 64;
  int columns = 64;
  int depth = 32;
  int threads = 128;
  int stages = 2;
};

/// C = A B for row-major matrices of run-time sizes, summed in float.
inline anymetal::tile::Program gemm(anymetal::DataType type, GemmTiles t, int multiple = 1) {
  using namespace anymetal::tile;
  Builder k("gemm", t.threads);
  const Value M = k.size("M", multiple), N = k.size("N", multiple), K = k.size("K", multiple);
  const Tensor A = k.input("A", type, {M, K});
  const Tensor B = k.input("B", type, {K, N});
  const Tensor C = k.output("C", type, {M, N});

  const Position group = k.grid(ceil_div(N, t.columns), ceil_div(M, t.rows));
  const Value row = k.let("row", group.y * t.rows);
  const Value column = k.let("column", group.x * t.columns);
  const Tensor a = k.threadgroup("a", type, {t.rows, t.depth});
  const Tensor b = k.threadgroup("b", type, {t.depth, t.columns});
  const Tensor c = k.fragment("c", anymetal::DataType::Float32, {t.rows, t.columns});

  k.fill(c, 0);
  k.pipelined("step", ceil_div(K, t.depth), t.stages, [&](const Value& step) {
    k.copy(A.tile({row, step * t.depth}, a.shape()), a);
    k.copy(B.tile({step * t.depth, column}, b.shape()), b);
    k.gemm(a, b, c);
  });
  k.copy(c, C.tile({row, column}, c.shape()));
  return k.finish();
}
