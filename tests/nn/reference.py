"""The layers in float64 NumPy, written from their definitions, and what compares with them."""

import ml_dtypes
import numpy as np

import anymetal as am

TOLERANCE = {"float32": 2e-5, "float16": 3e-3, "bfloat16": 2e-2}


def normal(rng, shape, dtype="float32", scale=1.0):
    return (rng.standard_normal(shape) * scale).astype(dtype)


def on(device, *arrays):
    copies = [am.asarray(np.ascontiguousarray(x), device=device) for x in arrays]
    return copies if len(copies) > 1 else copies[0]


def wide(x):
    return np.asarray(x).astype(np.float64)


def assert_close(result, expected, dtype=None):
    """Each element, relative to its own size plus the typical one."""
    result = np.asarray(result)
    assert result.shape == expected.shape
    tolerance = TOLERANCE[dtype or result.dtype.name]
    typical = np.sqrt(np.mean(wide(expected) ** 2))
    np.testing.assert_allclose(
        wide(result), expected, rtol=tolerance, atol=tolerance * typical, equal_nan=False
    )


def softmax(x, axis=-1):
    x = wide(x)
    peak = x.max(axis, keepdims=True)
    weights = np.exp(x - np.where(np.isinf(peak), 0, peak))
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1)


def silu(x):
    return x / (1 + np.exp(-x))


def attention(q, k, v, causal=False, scale=None, mask=None, sinks=None):
    k, v = (np.repeat(wide(x), q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    scores = wide(q) @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + wide(mask)
    if causal:
        queries, keys = scores.shape[2:]
        scores = np.where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)
    if sinks is not None:
        column = np.broadcast_to(wide(sinks)[:, None, None], (*scores.shape[:3], 1))
        return softmax(np.concatenate([scores, column], -1))[..., :-1] @ v
    return softmax(scores) @ v


def decode(weights):
    codes = np.asarray(weights.codes)
    if weights.format in ("int4", "mxfp4"):
        codes = np.stack([codes & 15, codes >> 4], axis=-1).reshape(*codes.shape[:-1], -1)
    if weights.format == "int2":
        codes = (codes[..., None] >> np.uint8([0, 2, 4, 6]) & 3).reshape(*codes.shape[:-1], -1)
    types = {"fp8": ml_dtypes.float8_e4m3fn, "mxfp4": ml_dtypes.float4_e2m1fn}
    values = wide(codes.view(types.get(weights.format, np.uint8)))
    scales = wide(weights.scales)
    if weights.format == "mxfp4":
        scales = 2 ** (scales - 127)
    biases = 0 if weights.biases is None else wide(weights.biases)[..., None]
    return (values.reshape(*scales.shape, -1) * scales[..., None] + biases).reshape(values.shape)


def delta_rule(q, k, v, g, beta, state=None, normalize=False):
    q, k = (np.repeat(wide(x), v.shape[2] // q.shape[2], axis=2) for x in (q, k))
    if normalize:
        q, k = (x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-6) for x in (q, k))
    v, beta, decay = wide(v), wide(beta), np.exp(wide(g)).reshape(*beta.shape, -1, 1)
    state = np.zeros((len(v), v.shape[2], k.shape[3], v.shape[3])) if state is None else state
    y = np.empty_like(v)
    for t in range(v.shape[1]):
        state = state * decay[:, t]
        error = v[:, t] - np.einsum("bhk,bhkv->bhv", k[:, t], state)
        state = state + np.einsum("bhk,bhv,bh->bhkv", k[:, t], error, beta[:, t])
        y[:, t] = np.einsum("bhk,bhkv->bhv", q[:, t], state) * k.shape[3] ** -0.5
    return y, state


def mixture(x, logits, gate_up, down, top_k):
    y = np.zeros(x.shape)
    for token, weights in enumerate(softmax(logits)):
        chosen = np.argsort(-weights, kind="stable")[:top_k]
        for expert in chosen:
            gate, up = np.split(gate_up[expert] @ wide(x[token]), 2)
            y[token] += down[expert] @ (silu(gate) * up) * weights[expert] / weights[chosen].sum()
    return y
