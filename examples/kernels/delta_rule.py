"""The gated delta rule in chunks, on [heads, length, dim]. `reference` is what it computes.

A threadgroup keeps some columns of one head's state in registers, and walks through the chunks.
"""

import numpy as np

import anymetal as am
from anymetal import tiles


@am.kernel(fast_math=True)
def delta_rule(Q, K, V, G, beta, Out, *, chunk=32, columns=32):
    heads, length, _ = Q.shape
    dim, width = am.constant(Q.shape[2]), V.shape[2]
    assert K.shape == Q.shape and G.shape == beta.shape == (heads, length)
    assert V.shape == Out.shape == (heads, length, width)
    part, head, _ = tiles.grid(tiles.ceil_div(width, columns), heads)
    own = slice(part * columns, (part + 1) * columns)

    k = tiles.threadgroup((chunk, dim), K.dtype)
    old = tiles.threadgroup((dim, columns), K.dtype)
    a = tiles.threadgroup((chunk, chunk))
    u = tiles.threadgroup((chunk, columns))
    new = tiles.threadgroup((chunk, columns), K.dtype)
    state = tiles.zeros((dim, columns))
    for step in tiles.pipelined(tiles.ceil_div(length, chunk)):
        tokens = slice(step * chunk, (step + 1) * chunk)
        k[:] = K[head, tokens]
        g = tiles.cumulative_sum(G[head, tokens])
        decay, rate = tiles.causal_decay(g), beta[head, tokens, None]
        old[:] = state

        # What each token writes depends on what those before it in the chunk wrote.
        a[:] = rate * decay * (k @ k.T)
        u[:] = rate * (V[head, tokens, own] - am.exp(g[:, None]) * (k @ old))
        tiles.solve_unit_lower(a, u)

        q = tiles.full((chunk, dim), Q[head, tokens], Q.dtype)
        p = (decay * (q @ k.T)).astype(K.dtype)
        o = q @ old
        o *= am.exp(g[:, None])
        new[:] = u
        o += p @ new
        Out[head, tokens, own] = o * dim**-0.5

        new[:] = u * am.exp(g[-1] - g[:, None])
        state *= am.exp(g[-1])
        state += k.T @ new


def reference(q, k, v, g, beta):
    q, k, v, g, beta = (x.astype(np.float64) for x in (q, k, v, g, beta))
    state, o = np.zeros((len(q), q.shape[2], v.shape[2])), np.empty_like(v)
    for t in range(q.shape[1]):
        state *= np.exp(g[:, t, None, None])
        error = v[:, t] - np.einsum("hk,hkv->hv", k[:, t], state)
        state += np.einsum("h,hk,hv->hkv", beta[:, t], k[:, t], error)
        o[:, t] = np.einsum("hk,hkv->hv", q[:, t], state) / np.sqrt(q.shape[2])
    return o


def inputs(rng, heads, length, dim, width, dtype):
    """Random Q, K, V, G and beta, with keys of length 1."""
    q, k, v = (rng.standard_normal((heads, length, n), np.float32) for n in (dim, dim, width))
    k /= np.linalg.norm(k, axis=2, keepdims=True)
    g, beta = rng.random((2, heads, length), np.float32)
    return q.astype(dtype), k.astype(dtype), v.astype(dtype), -0.2 * g, beta


if __name__ == "__main__":
    given = inputs(np.random.default_rng(0), 2, 75, 32, 40, np.float32)
    o = np.empty_like(given[2])
    delta_rule(*given, o)
    np.testing.assert_allclose(o, reference(*given), atol=1e-5)
    print("The largest error is", np.abs(o - reference(*given)).max())
