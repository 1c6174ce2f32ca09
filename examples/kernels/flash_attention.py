"""Out = softmax(Q K^T / sqrt(dim)) V on [heads, length, dim], without the matrix of scores.

Several heads of Q may share one of K and V. If causal, the last query sees all the keys.
"""

import math

import numpy as np

import anymetal as am
from anymetal import tiles

HIDDEN = -1e30


@am.kernel(fast_math=True)
def flash_attention(Q, K, V, Out, *, causal=True, rows=64, columns=32, stages=2):
    (heads, queries, _), (kv_heads, keys, _) = Q.shape, K.shape
    dim = am.constant(Q.shape[2])
    assert Out.shape == Q.shape and K.shape == V.shape and K.shape[2] == dim
    group = tiles.grid(tiles.ceil_div(queries, rows), heads)
    kv_head = group.y // (heads // kv_heads)
    query = group.x * rows
    diagonal = query + keys - queries
    visible = min(keys, diagonal + rows) if causal else keys

    key_tile = tiles.threadgroup((columns, dim), K.dtype)
    value_tile = tiles.threadgroup((columns, dim), V.dtype)
    q = tiles.full((rows, dim), Q[group.y, query : query + rows], Q.dtype)
    o = tiles.zeros((rows, dim))
    peak = tiles.full(rows, HIDDEN)
    total = tiles.zeros(rows)
    for step in tiles.pipelined(tiles.ceil_div(visible, columns), stages):
        key = step * columns
        key_tile[:] = K[kv_head, key : key + columns]
        s = q @ key_tile.T
        for i, j in tiles.parallel(s.shape):
            seen = key + j < keys and (not causal or key + j <= diagonal + i)
            s[i, j] = s[i, j] * (math.log2(math.e) / math.sqrt(dim)) if seen else HIDDEN
        new_peak = am.maximum(peak, s.max(axis=1))
        decay = am.exp2(peak - new_peak)
        peak[:] = new_peak
        p = am.exp2(s - peak[:, None]).astype(V.dtype)
        total[:] = total * decay + p.sum(axis=1)
        o *= decay[:, None]
        value_tile[:] = V[kv_head, key : key + columns]
        o += p @ value_tile
    Out[group.y, query : query + rows] = o / total[:, None]


def reference(q, k, v, causal=True):
    q, k, v = (x.astype(np.float64).repeat(len(q) // len(x), 0) for x in (q, k, v))
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[2])
    if causal:
        scores[:, ~np.tri(*scores.shape[1:], k.shape[1] - q.shape[1], dtype=bool)] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


if __name__ == "__main__":
    q, k, v, o = np.random.default_rng(0).standard_normal((4, 2, 75, 32)).astype(np.float16)
    flash_attention(q, k, v, o)
    np.testing.assert_allclose(o, reference(q, k, v), atol=5e-3)
    print("The largest error is", np.abs(o - reference(q, k, v)).max())
