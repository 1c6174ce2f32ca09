#pragma once

#include <anymetal/tile.h>

#include <cmath>
#include <numbers>

struct AttentionTiles {
  int queries = 64;
  int keys = 32;
  int threads = 128;
  int stages = 2;
};

/// O = softmax(Q K^T / sqrt(dim)) V on [heads, length, dim], without the matrix of scores. Several
/// heads of Q may share one of K and V. If causal, the last query sees all the keys.
inline anymetal::tile::Program flash_attention(anymetal::DataType type, int dim, bool causal,
                                               AttentionTiles t) {
  using namespace anymetal::tile;
  constexpr auto kFloat = anymetal::DataType::Float32;
  constexpr float kHidden = -1e30f;
  Builder k("flash_attention", t.threads);
  const Value heads = k.size("heads"), kv_heads = k.size("kv_heads");
  const Value queries = k.size("queries"), keys = k.size("keys");
  const Tensor Q = k.input("Q", type, {heads, queries, dim});
  const Tensor K = k.input("K", type, {kv_heads, keys, dim});
  const Tensor V = k.input("V", type, {kv_heads, keys, dim});
  const Tensor O = k.output("O", type, {heads, queries, dim});

  const Position group = k.grid(ceil_div(queries, t.queries), heads);
  const Value kv_head = k.let("kv_head", group.y / (heads / kv_heads));
  const Value query = k.let("query", group.x * t.queries);
  const Value diagonal = k.let("diagonal", query + keys - queries);
  const Value visible = k.let("visible", causal ? min(keys, diagonal + t.queries) : keys);
  const Tensor key_tile = k.threadgroup("key_tile", type, {t.keys, dim});
  const Tensor value_tile = k.threadgroup("value_tile", type, {t.keys, dim});
  const Tensor q = k.fragment("q", type, {t.queries, dim});
  const Tensor o = k.fragment("o", kFloat, {t.queries, dim});
  const Tensor peak = k.fragment("peak", kFloat, {t.queries});
  const Tensor total = k.fragment("total", kFloat, {t.queries});

  k.copy(Q[group.y].tile({query, 0}, q.shape()), q);
  k.fill(o, 0);
  k.fill(peak, kHidden);
  k.fill(total, 0);
  k.pipelined("step", ceil_div(visible, t.keys), t.stages, [&](const Value& step) {
    const Value key = k.let("key", step * t.keys);
    const Tensor s = k.fragment("s", kFloat, {t.queries, t.keys});
    const Tensor p = k.fragment("p", type, s.shape());
    const Tensor decay = k.fragment("decay", kFloat, peak.shape());
    k.copy(K[kv_head].tile({key, 0}, key_tile.shape()), key_tile);
    k.fill(s, 0);
    k.gemm(q, key_tile.transposed(), s);
    k.parallel(s.shape(), [&](auto& i, auto& j) {
      const Value seen = key + j < keys && (causal ? key + j <= diagonal + i : true);
      k.assign(s(i, j), where(seen, s(i, j) * (std::numbers::log2e / std::sqrt(dim)), kHidden));
    });
    const Tensor step_peak = k.reduce("step_peak", Reduction::Max, s, 1);
    k.parallel(peak.shape(), [&](auto& i) {
      k.assign(decay(i), exp2(peak(i) - max(peak(i), step_peak(i))));
      k.assign(peak(i), max(peak(i), step_peak(i)));
    });
    k.copy(Tensor(s.shape(), [&](auto& i, auto& j) { return exp2(s(i, j) - peak(i)); }), p);
    const Tensor sum = k.reduce("sum", Reduction::Sum, p, 1);
    k.parallel(total.shape(), [&](auto& i) { k.assign(total(i), total(i) * decay(i) + sum(i)); });
    k.parallel(o.shape(), [&](auto& i, auto& j) { k.assign(o(i, j), o(i, j) * decay(i)); });
    k.copy(V[kv_head].tile({key, 0}, value_tile.shape()), value_tile);
    k.gemm(p, value_tile, o);
  });
  const Tensor result(o.shape(), [&](auto& i, auto& j) { return o(i, j) / total(i); });
  k.copy(result, O[group.y].tile({query, 0}, o.shape()));
  return k.finish();
}
