#pragma once

#include <anymetal/tile.h>

/// c = a + b, for a launch with a thread for each element.
inline anymetal::tile::Program add() {
  using namespace anymetal::tile;
  Builder k("add", 256);
  const Value n = k.size("n");
  const Tensor a = k.input("a", anymetal::DataType::Float32, {n});
  const Tensor b = k.input("b", anymetal::DataType::Float32, {n});
  const Tensor c = k.output("c", anymetal::DataType::Float32, {n});
  const Value i = k.let("i", k.builtin("thread_position_in_grid.x"));
  k.when(i < n, [&] { k.assign(c(i), a(i) + b(i)); });
  return k.finish();
}

/// Adds to `counts` how often each byte occurs, for a launch of any number of threadgroups.
inline anymetal::tile::Program histogram(int bins) {
  using namespace anymetal::tile;
  Builder k("histogram", 256);
  const Value n = k.size("n");
  const Tensor x = k.input("x", anymetal::DataType::UInt8, {n});
  const Tensor counts = k.output("counts", anymetal::DataType::Int32, {bins});
  const Tensor own = k.threadgroup("own", counts.type(), {bins});
  k.fill(own, 0);
  const Value first = k.let("first", k.builtin("thread_position_in_grid.x"));
  const Value stride = k.let("stride", k.builtin("threads_per_grid.x"));
  k.serial("step", ceil_div(n - first, stride), [&](const Value& step) {
    k.atomic(Atomic::Add, own(k.let("value", x(first + step * stride))), 1);
  });
  k.parallel({bins}, [&](auto& value) { k.atomic(Atomic::Add, counts(value), own(value)); });
  return k.finish();
}
