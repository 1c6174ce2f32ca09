#pragma once

#include "options.h"

namespace anymetal::tile {

/// C = A B for batches of matrices, each operand stored either way.
inline Program batched(const Options& option) {
  const int rows = option("rows"), columns = option("columns");
  Builder k("batched", option("threads"));
  const Value count = k.size("count"), M = k.size("M"), N = k.size("N"), K = k.size("K");
  const auto operand = [&](const std::string& name, const Value& height, const Value& width) {
    return option("transpose_" + name) != 0
               ? k.input(name, option.type(), {count, width, height}).transposed()
               : k.input(name, option.type(), {count, height, width});
  };
  const Tensor A = operand("A", M, K), B = operand("B", K, N);
  const Tensor C = k.output("C", option.type(), {count, M, N});
  const Position group = k.grid(ceil_div(N, columns), ceil_div(M, rows), count);
  const Value row = group.y * rows, column = group.x * columns;
  const Tensor c = k.fragment("c", kFloat, {rows, columns});
  k.fill(c, 0);
  k.gemm(A[group.z].tile({row, 0}, {rows, K}), B[group.z].tile({0, column}, {K, columns}), c,
         {.depth = option("depth"), .stages = option("stages")});
  k.copy(c, C[group.z].tile({row, column}, c.shape()));
  return k.finish(option.target());
}

/// Y = (Y + the sum of X[e, 3:23, start:end] W[start:end] over the `parts`) transposed, with one
/// box set to 7. A part is (e, start, end); it may be empty, or lie outside the tensors.
inline Program device_views(const Options& option) {
  Builder k("device_views", 64);
  const Value count = k.size("count");
  const Tensor parts = k.input("parts", kInt, {count, 3});
  const Tensor X = k.input("X", kHalf, {2, 30, 45}, {.strides = {30 * 47, 47, 1}});
  const Tensor W = k.input("W", kHalf, {41, 27}, {.strides = {1, 50}});
  const Tensor Y = k.output("Y", kFloat, {32, 32});
  const Tensor c = k.fragment("c", kFloat, {32, 32});
  k.copy(Y, c);
  k.serial("part", count, [&](const Value& part) {
    const Value start = k.let("start", max(parts(part, 1), 0));
    const Value depth = parts(part, 2) - start;
    const Tensor x = X[parts(part, 0)].tile({3, 0}, {20, 45});
    k.gemm(x.tile({0, start}, {32, depth}), W.tile({start, 0}, {depth, 32}), c, {.depth = 16});
  });
  k.fill(c.tile({5, 3}, {9, 6}), 7);
  k.copy(c, Y.transposed());
  return k.finish(option.target());
}

/// Y = max(X G, 0) * (X U). Two boxes of it also go to `corner`, and its row sums to `sums`.
inline Program gated(const Options& option) {
  Builder k("gated", 64);
  const Tensor X = k.input("X", kHalf, {32, 20});
  const Tensor G = k.input("G", kHalf, {20, 32}), U = k.input("U", kHalf, {20, 32});
  const Tensor Y = k.output("Y", kFloat, {32, 32}), corner = k.output("corner", kFloat, {32, 32});
  const Tensor gate = k.fragment("gate", kFloat, {32, 32}), up = k.fragment("up", kFloat, {32, 32});
  for (const auto& [weights, sum] : {std::pair(G, gate), std::pair(U, up)}) {
    k.fill(sum, 0);
    k.gemm(X, weights, sum);
  }
  k.parallel(up.shape(), [&](auto& i, auto& j) {
    k.when(
        gate(i, j) > 0, [&] { k.assign(up(i, j), up(i, j) * gate(i, j)); },
        [&] { k.assign(up(i, j), 0); });
  });
  k.copy(up, Y);
  k.copy(up.tile({0, 0}, {16, 24}), corner.tile({0, 0}, {16, 24}));
  k.copy(up.tile({8, 16}, {8, 8}), corner.tile({20, 2}, {8, 8}));
  const Tensor tile = k.threadgroup("tile", kFloat, up.shape());
  k.copy(up, tile);
  k.copy(k.reduce("sum", Reduction::Sum, tile, 1), k.output("sums", kFloat, {32}));
  return k.finish(option.target());
}

/// Y = X[rows] W, for weights of 4 bits: views that only staging can multiply.
inline Program looked_up(const Options&) {
  Builder k("looked_up", 64);
  const Tensor rows = k.input("rows", kInt, {16}), X = k.input("X", kFloat, {9, 37});
  const Tensor W = k.input("W", DataType::UInt8, {37, 16}).decoded(Format::UInt4);
  const Tensor c = k.fragment("c", kFloat, {16, 32});
  k.fill(c, 0);
  k.gemm(Tensor({16, 37}, [&](auto& i, auto& j) { return X(rows(i), j); }), W, c);
  k.copy(c, k.output("Y", kFloat, c.shape()));
  return k.finish();
}

}  // namespace anymetal::tile
