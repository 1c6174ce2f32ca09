#pragma once

#include <anymetal/tile.h>

#include <cmath>

/// The gated delta rule in chunks, on [heads, length, dim]. A threadgroup keeps some columns of one
/// head's state in registers. examples/kernels/delta_rule.py has the recurrence that it computes.
inline anymetal::tile::Program delta_rule(anymetal::DataType type, int dim, int chunk, int columns,
                                          int threads) {
  using namespace anymetal::tile;
  constexpr auto kFloat = anymetal::DataType::Float32;
  Builder b("delta_rule", threads);
  const Value heads = b.size("heads"), length = b.size("length"), width = b.size("width");
  const Tensor Q = b.input("Q", type, {heads, length, dim});
  const Tensor K = b.input("K", type, {heads, length, dim});
  const Tensor V = b.input("V", type, {heads, length, width});
  const Tensor G = b.input("G", kFloat, {heads, length});
  const Tensor beta = b.input("beta", kFloat, {heads, length});
  const Tensor O = b.output("O", type, {heads, length, width});

  const Position group = b.grid(ceil_div(width, columns), heads);
  const Value head = group.y, column = b.let("column", group.x * columns);
  const Tensor k = b.threadgroup("k", type, {chunk, dim});
  const Tensor old = b.threadgroup("old", type, {dim, columns});
  const Tensor a = b.threadgroup("a", kFloat, {chunk, chunk});
  const Tensor u = b.threadgroup("u", kFloat, {chunk, columns});
  const Tensor fresh = b.threadgroup("fresh", type, {chunk, columns});
  const Tensor state = b.fragment("state", kFloat, {dim, columns});
  const auto product = [&](const char* name, const Tensor& x, const Tensor& y) {
    Tensor result = b.fragment(name, kFloat, {x.shape()[0], y.shape()[1]});
    b.fill(result, 0);
    b.gemm(x, y, result);
    return result;
  };

  b.fill(state, 0);
  b.pipelined("step", ceil_div(length, chunk), 2, [&](const Value& step) {
    const Value token = b.let("token", step * chunk);
    b.copy(K[head].tile({token, 0}, k.shape()), k);
    const Tensor g = cumulative_sum(b, "g", G[head].tile({token}, {chunk}));
    const Tensor decay = causal_decay(g), rate = beta[head].tile({token}, {chunk});
    b.copy(state, old);

    // What each token writes depends on what those before it in the chunk wrote.
    const Tensor kk = product("kk", k, k.transposed());
    b.parallel(a.shape(),
               [&](auto& i, auto& j) { b.assign(a(i, j), rate(i) * decay(i, j) * kk(i, j)); });
    const Tensor recalled = product("recalled", k, old);
    b.parallel(u.shape(), [&](auto& i, auto& j) {
      b.assign(u(i, j), rate(i) * (V(head, token + i, column + j) - exp(g(i)) * recalled(i, j)));
    });
    solve_unit_lower(b, a, u);

    const Tensor q = b.fragment("q", type, k.shape());
    b.copy(Q[head].tile({token, 0}, q.shape()), q);
    const Tensor qk = product("qk", q, k.transposed());
    const Tensor p = b.fragment("p", type, qk.shape());
    b.parallel(p.shape(), [&](auto& i, auto& j) { b.assign(p(i, j), decay(i, j) * qk(i, j)); });
    const Tensor o = product("o", q, old);
    b.parallel(o.shape(), [&](auto& i, auto& j) { b.assign(o(i, j), o(i, j) * exp(g(i))); });
    b.copy(u, fresh);
    b.gemm(p, fresh, o);
    b.parallel(o.shape(), [&](auto& i, auto& j) {
      b.assign(O(head, token + i, column + j), o(i, j) * (1 / std::sqrt(dim)));
    });

    const Value last = g(chunk - 1);
    b.parallel(u.shape(),
               [&](auto& i, auto& j) { b.assign(fresh(i, j), u(i, j) * exp(last - g(i))); });
    b.parallel(state.shape(),
               [&](auto& i, auto& j) { b.assign(state(i, j), state(i, j) * exp(last)); });
    b.gemm(k.transposed(), fresh, state);
  });
  return b.finish();
}
