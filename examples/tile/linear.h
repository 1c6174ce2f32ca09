#pragma once

#include <anymetal/device_info.h>
#include <anymetal/tile.h>

/// Y = max(X W^T + bias, 0), on Metal 4 tensors or on 8x8 matrices as the target allows.
inline anymetal::tile::Program linear(anymetal::MatmulTile t, anymetal::tile::Target target) {
  using namespace anymetal::tile;
  Builder k("linear", 32 * t.simdgroups);
  const Value M = k.size("M"), N = k.size("N"), K = k.size("K");
  const Tensor X = k.input("X", t.type, {M, K});
  const Tensor W = k.input("W", t.type, {N, K});
  const Tensor bias = k.input("bias", t.type, {N});
  const Tensor Y = k.output("Y", t.type, {M, N});

  const Position group = k.grid(ceil_div(N, t.columns), ceil_div(M, t.rows));
  const Value row = k.let("row", group.y * t.rows);
  const Value column = k.let("column", group.x * t.columns);
  const Tensor y = k.fragment("y", anymetal::DataType::Float32, {t.rows, t.columns});

  k.fill(y, 0);
  k.gemm(X.tile({row, 0}, {t.rows, K}), W.tile({column, 0}, {t.columns, K}).transposed(), y);
  k.parallel(y.shape(), [&](auto& i, auto& j) {
    k.assign(Y(row + i, column + j), max(y(i, j) + bias(column + j), 0));
  });
  return k.finish(target);
}
