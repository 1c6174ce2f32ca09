#pragma once

#include "options.h"

namespace anymetal::tile {

/// One tile of C = A B. Each operand may be stored transposed, and staged in a tile or a fragment.
inline Program product(const Options& option) {
  const int m = option("m"), n = option("n"), depth = option("depth");
  Builder k("product", option("threads"));
  const Shape left = option("transpose_a") != 0 ? Shape{depth, m} : Shape{m, depth};
  const Shape right = option("transpose_b") != 0 ? Shape{n, depth} : Shape{depth, n};
  const Tensor A = k.input("A", option.type(), left), B = k.input("B", option.type(), right);
  const Tensor C = k.output("C", kFloat, {m, n});
  const auto stage = [&](const std::string& name, const Tensor& from) {
    const Tensor tile = option("fragment_" + name) != 0
                            ? k.fragment(name, from.type(), from.shape())
                            : k.threadgroup(name, from.type(), from.shape());
    k.copy(from, tile);
    return option("transpose_" + name) != 0 ? tile.transposed() : tile;
  };
  k.on_threads(option("first"), option("count", option("threads")), [&] {
    const Tensor a = stage("a", A), b = stage("b", B), c = k.fragment("c", kFloat, {m, n});
    k.fill(c, 0);
    k.gemm(a, b, c);
    k.copy(c, C);
  });
  return k.finish();
}

/// Two ranges of threads each multiply a half of A, in a loop whose copies all threads share.
inline Program two_teams(const Options&) {
  Builder k("two_teams", 160);
  const Tensor A = k.input("A", kHalf, {32, 48}), B = k.input("B", kHalf, {48, 16});
  const Tensor C = k.output("C", kFloat, {32, 16});
  const Tensor a = k.threadgroup("a", kHalf, {32, 16}), b = k.threadgroup("b", kHalf, {16, 16});
  const Tensor top = k.fragment("top", kFloat, {16, 16});
  const Tensor bottom = k.fragment("bottom", kFloat, {16, 16});
  const auto teams = [&](const auto& work) {
    k.on_threads(32, 64, [&] { work(top, 0); });
    k.on_threads(96, 64, [&] { work(bottom, 16); });
  };
  teams([&](const Tensor& c, int) { k.fill(c, 0); });
  k.pipelined("step", 3, 2, [&](const Value& step) {
    k.copy(A.tile({0, step * 16}, a.shape()), a);
    k.copy(B.tile({step * 16, 0}, b.shape()), b);
    teams([&](const Tensor& c, int row) { k.gemm(a.tile({row, 0}, {16, 16}), b, c); });
  });
  teams([&](const Tensor& c, int row) { k.copy(c, C.tile({row, 0}, c.shape())); });
  return k.finish();
}

/// A fragment that holds A B, with one box of it then set to 7.
inline Program fill_part(const Options& option) {
  const int m = option("m"), n = option("n");
  Builder k("fill_part", option("threads"));
  const Tensor A = k.input("A", kFloat, {m, 8}), B = k.input("B", kFloat, {8, n});
  const Tensor C = k.output("C", kFloat, {m, n});
  const Tensor a = k.fragment("a", kFloat, A.shape()), b = k.fragment("b", kFloat, B.shape());
  const Tensor c = k.fragment("c", kFloat, C.shape());
  k.copy(A, a);
  k.copy(B, b);
  k.fill(c, 0);
  k.gemm(a, b, c);
  k.fill(c.tile({option("row"), option("column")}, {option("rows"), option("columns")}), 7);
  k.copy(c, C);
  return k.finish();
}

/// Y[1, 2:, 3:].T = X[2, 5:, 8:] W, through views of strided tensors and of larger tiles.
inline Program views(const Options& option) {
  Builder k("views", 64);
  const Value pitch = k.size("pitch");
  const TensorOptions strided{.strides = {pitch * 30, pitch, 1}, .wide = option("wide") != 0};
  const Tensor X = k.input("X", kHalf, {3, 20, 45}, strided);
  const Tensor W = k.input("W", kHalf, {37, 16}, {.strides = {1, 40}});
  const Tensor Y = k.output("Y", kFloat, {2, 18, 18}, {.strides = {800, 40, 2}});
  const Tensor x = X[2].tile({3, 4}, {17, 41}).tile({2, 4}, {15, 37});
  const Tensor a = k.threadgroup("a", kHalf, {2, 24, 32})[1].tile({8, 16}, {16, 16});
  const Tensor b = k.threadgroup("b", kHalf, {16, 32}).transposed().tile({8, 0}, {16, 16});
  const Tensor c = k.fragment("c", kFloat, {16, 32}).tile({0, 16}, {16, 16});
  k.fill(c, 0);
  k.pipelined("step", 3, 2, [&](const Value& step) {
    k.copy(x.tile({0, step * 16}, a.shape()), a);
    k.copy(W.tile({step * 16, 0}, b.shape()), b);
    k.unrolled("half", 2, [&](const Value& half) {
      k.gemm(a.tile({0, half * 8}, {16, 8}), b.tile({half * 8, 0}, {8, 16}), c);
    });
  });
  k.copy(c, Y[1].tile({2, 3}, {16, 16}).transposed());
  return k.finish();
}

/// Y[rows] += X[rows] W for a list of rows, in which -1 stands for none.
inline Program gathered_rows(const Options&) {
  Builder k("gathered_rows", 64);
  const Value tokens = k.size("tokens"), count = k.size("count");
  const Tensor rows = k.input("rows", kInt, {count});
  const Tensor X = k.input("X", kHalf, {tokens, 64}), W = k.input("W", kHalf, {64, 24});
  const Tensor Y = k.output("Y", kFloat, {tokens, 24});
  const Value first = k.let("first", k.grid(ceil_div(count, 16)).x * 16);
  const Tensor chosen({count, 64}, [&](auto& i, auto& j) { return X(rows(i), j); });
  const Tensor targets({count, 24}, [&](auto& i, auto& j) { return Y(rows(i), j); });
  const Tensor x = k.threadgroup("x", kHalf, {16, 32}), w = k.threadgroup("w", kHalf, {32, 24});
  const Tensor y = k.fragment("y", kFloat, {16, 24});
  k.fill(y, 0);
  k.pipelined("step", 2, 2, [&](const Value& step) {
    k.copy(chosen.tile({first, step * 32}, x.shape()), x);
    k.copy(W.tile({step * 32, 0}, w.shape()), w);
    k.gemm(x, w, y);
  });
  k.parallel(y.shape(),
             [&](auto& i, auto& j) { k.atomic(Atomic::Add, targets(first + i, j), y(i, j)); });
  return k.finish();
}

/// S += K^T (K S) for each chunk of K: the state is both an accumulator and a right operand.
inline Program recurrence(const Options&) {
  Builder k("recurrence", 128);
  const Tensor K = k.input("K", kFloat, {3, 8, 16}), S = k.output("S", kFloat, {16, 32});
  const Tensor keys = k.threadgroup("keys", kFloat, {8, 16});
  const Tensor state = k.fragment("state", kFloat, S.shape());
  k.copy(S, state);
  k.serial("chunk", 3, [&](const Value& chunk) {
    const Tensor read = k.fragment("read", kFloat, {8, 32});
    k.copy(K[chunk], keys);
    k.fill(read, 0);
    k.gemm(keys, state, read);
    k.gemm(keys.transposed(), read, state);
  });
  k.copy(state, S);
  return k.finish();
}

/// Y = X W^T, with W packed in a Format (or int8, for -1) and scaled in groups of 32.
inline Program quantised(const Options& option) {
  const int format = option("format");
  const bool is_micro = format == static_cast<int>(Format::Float4E2M1);
  Builder k("quantised", 64);
  const Value K = k.size("K", 32);
  const Tensor X = k.input("X", kHalf, {11, K});
  const Tensor packed = k.input("W", format < 0 ? DataType::Int8 : DataType::UInt8,
                                {21, format >= static_cast<int>(Format::Float4E2M1) ? K / 2 : K});
  const Tensor scales = k.input("scales", is_micro ? DataType::UInt8 : kHalf, {21, K / 32});
  const Tensor biases = k.input("biases", kHalf, {21, K / 32});
  const Tensor Y = k.output("Y", kFloat, {11, 21});
  const Tensor codes = format < 0 ? packed : packed.decoded(static_cast<Format>(format));
  const Tensor W = is_micro ? codes.scaled(scales.decoded(Format::Float8E8M0), 32)
                            : codes.scaled(scales, biases, 32);
  const Value column = k.let("column", k.grid(2).x * 16);
  const Tensor x = k.threadgroup("x", kHalf, {16, 64}), w = k.threadgroup("w", kHalf, {16, 64});
  const Tensor y = k.fragment("y", kFloat, {16, 16});
  k.fill(y, 0);
  k.pipelined("step", ceil_div(K, 64), option("stages", 2), [&](const Value& step) {
    k.copy(X.tile({0, step * 64}, x.shape()), x);
    k.copy(W.tile({column, step * 64}, w.shape()), w);
    k.gemm(x, w.transposed(), y);
  });
  k.copy(y, Y.tile({0, column}, y.shape()));
  return k.finish();
}

}  // namespace anymetal::tile
