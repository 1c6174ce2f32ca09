#pragma once

#include "options.h"

namespace anymetal::tile {

/// All 256 bytes in every Format, a row for each.
inline Program decode(const Options&) {
  Builder k("decode", 32);
  const Tensor bytes = k.input("bytes", DataType::UInt8, {256});
  const Tensor numbers = k.output("numbers", kFloat, {6, 512});
  for (int format = 0; format < 6; ++format) {
    const Tensor decoded = bytes.decoded(static_cast<Format>(format));
    k.copy(decoded, numbers[format].tile({0}, decoded.shape()));
  }
  return k.finish();
}

/// Y = X shifted by (1, -shift), tile by tile, through a fragment of floats.
inline Program shifted_copy(const Options& option) {
  const int rows = option("rows"), columns = option("columns");
  Builder k("shifted_copy", option("threads"));
  const Value M = k.size("M"), N = k.size("N");
  const Tensor X = k.input("X", option.type(), {M, N}), Y = k.output("Y", option.type(), {M, N});
  const Position group = k.grid(ceil_div(N, columns), ceil_div(M, rows));
  const Value row = k.let("row", group.y * rows), column = k.let("column", group.x * columns);
  const Tensor x = k.fragment("x", option.type(), {rows, columns});
  k.copy(X.tile({row + 1, column - option("shift")}, x.shape()), x);
  k.copy(x, Y.tile({row, column}, x.shape()));
  return k.finish();
}

/// The sums, minima and maxima of X along an axis, and X less its maxima. With `matrix`, X is
/// first multiplied by the identity, which puts it into matrices.
inline Program reductions(const Options& option) {
  const int m = option("m"), n = option("n"), axis = option("axis");
  Builder k("reductions", option("threads"));
  const Tensor X = k.input("X", option.type(), {m, n});
  const Tensor R = k.output("R", option.type(), {3, axis == 1 ? m : n});
  const Tensor Y = k.output("Y", option.type(), {m, n});
  const Tensor x = k.fragment("x", option.type(), {m, n});
  if (option("matrix") != 0) {
    const Tensor a = k.threadgroup("a", kFloat, {m, n}), one = k.threadgroup("one", kFloat, {n, n});
    k.copy(X, a);
    k.parallel(one.shape(), [&](auto& i, auto& j) { k.assign(one(i, j), i == j); });
    k.fill(x, 0);
    k.gemm(a, one, x);
  } else {
    k.copy(X, x);
  }
  k.copy(k.reduce("sums", Reduction::Sum, x, axis), R[0]);
  k.copy(k.reduce("minima", Reduction::Min, X, axis), R[1]);
  const Tensor maxima = k.reduce("maxima", Reduction::Max, x, axis);
  k.copy(maxima, R[2]);
  k.parallel(x.shape(),
             [&](auto& i, auto& j) { k.assign(Y(i, j), x(i, j) - maxima(axis == 1 ? i : j)); });
  return k.finish();
}

/// Rotates the pairs (j, j + 32) of each row in place; then adds up each row, in a thread's loop.
inline Program rotate(const Options&) {
  Builder k("rotate", 64);
  const Value angle = k.scalar("angle", kFloat);
  const Tensor X = k.output("X", kFloat, {6, 64}), sums = k.output("sums", kFloat, {6});
  const Tensor x = k.fragment("x", kFloat, X.shape());
  k.copy(X, x);
  k.parallel({6, 32}, [&](auto& i, auto& j) {
    const Value a = k.let("a", x(i, j)), b = k.let("b", x(i, j + 32));
    k.assign(x(i, j), a * cos(angle * j) - b * sin(angle * j));
    k.assign(x(i, j + 32), a * sin(angle * j) + b * cos(angle * j));
  });
  k.copy(x, X);
  k.parallel({6}, [&](auto& i) {
    const Value sum = k.variable("sum", 0.0);
    k.serial("j", 64, [&](const Value& j) { k.assign(sum, sum + X(i, j)); });
    k.assign(sums(i), sum);
  });
  return k.finish();
}

/// Transposes each X[step] twice, through tiles that fit only if they share memory.
inline Program shared_memory(const Options&) {
  Builder k("shared_memory", 128);
  const Tensor X = k.input("X", kFloat, {2, 64, 80}), Y = k.output("Y", kFloat, X.shape());
  const Tensor first = k.threadgroup("first", kFloat, {64, 80});
  const Tensor second = k.threadgroup("second", kFloat, {80, 64});
  const Tensor held = k.fragment("held", kFloat, {80, 64});
  k.serial("step", 2, [&](const Value& step) {
    k.copy(X[step], first);
    k.copy(first.transposed(), held);
    k.copy(held, second);
    k.copy(second.transposed(), Y[step]);
  });
  return k.finish();
}

/// Thread-level code alone: each threadgroup's exclusive prefix sums, and a histogram.
inline Program scan(const Options&) {
  Builder k("scan", 96);
  const Value n = k.size("n");
  const Tensor x = k.input("x", kInt, {n}), sums = k.output("sums", kInt, {n});
  const Tensor counts = k.output("counts", DataType::UInt32, {8});
  const Tensor firsts = k.output("firsts", kInt, {n}), largest = k.output("largest", kInt, {1});
  const Tensor totals = k.threadgroup("totals", kInt, {3});
  const Value i = k.let("i", k.grid(ceil_div(n, 96)).x * 96 + k.thread_index());
  const Value sum = k.variable("sum", k.simd_prefix_sum(x(i)));
  const Value total = k.simd_reduce(Reduction::Sum, x(i));
  k.when(k.lane_index() == 0, [&] { k.assign(totals(k.simdgroup_index()), total); });
  k.barrier();
  k.serial("before", k.simdgroup_index(),
           [&](auto& before) { k.assign(sum, sum + totals(before)); });
  k.assign(sums(i), sum);
  k.assign(firsts(i), k.simd_shuffle(x(i), 0));
  k.when(
      i < n && x(i) >= 0, [&] { k.atomic(Atomic::Add, counts(x(i)), 1); },
      [&] { k.atomic(Atomic::Max, largest(0), -x(i)); });
  return k.finish();
}

/// y = 2 x + 1 under names that MSL needs for itself, or that try to be code.
inline Program awkward_names(const Options&) {
  Builder k("kernel", 32);
  const Tensor x = k.input("device", kHalf, {64});
  const Value two = k.scalar("thread_position_in_threadgroup", kFloat);
  const Tensor y = k.output("y[0] = 9; //\n#error", kHalf, {64});
  const Tensor tile = k.threadgroup("threadgroup", kHalf, {64});
  k.copy(x, tile);
  Value sum = 0.0;
  for (const char* name :
       {"half4", "INFINITY", "exp2", "e", "i", "", "9", "__x", "vector_at", "*/"}) {
    sum = k.let(name, sum + exp2(two - 2) / 10);
  }
  k.serial("for", 2, [&](const Value& step) {
    k.parallel({32}, [&](auto& i) { k.assign(y(step * 32 + i), tile(step * 32 + i) * two + sum); });
  });
  return k.finish();
}

}  // namespace anymetal::tile
