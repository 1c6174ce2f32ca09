#pragma once

#include <anymetal/tile.h>

/// A softmax over rows of this width, which stay in registers.
inline anymetal::tile::Program softmax(int width) {
  using namespace anymetal::tile;
  Builder k("softmax", 128);
  const Value rows = k.size("rows");
  const Tensor X = k.input("X", anymetal::DataType::Float32, {rows, width});
  const Tensor Y = k.output("Y", anymetal::DataType::Float32, {rows, width});
  const Value row = k.let("row", k.grid(ceil_div(rows, 4)).x * 4);

  const Tensor x = k.fragment("x", anymetal::DataType::Float32, {4, width});
  k.copy(X.tile({row, 0}, x.shape()), x);
  const Tensor peak = k.reduce("peak", Reduction::Max, x, 1);
  k.parallel(x.shape(), [&](auto& i, auto& j) { k.assign(x(i, j), exp(x(i, j) - peak(i))); });
  const Tensor sum = k.reduce("sum", Reduction::Sum, x, 1);
  k.parallel(x.shape(), [&](auto& i, auto& j) { k.assign(Y(row + i, j), x(i, j) / sum(i)); });
  return k.finish();
}
