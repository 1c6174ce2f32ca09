"""Values of another width than their keys, wide heads and sinks."""

import numpy as np
import pytest

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, attention, normal, on


@pytest.mark.parametrize(
    ("dtype", "heads", "queries", "keys", "dim", "value_dim", "latent"),
    [
        ("float16", 2, 37, 45, 192, 128, False),
        ("float32", 1, 2, 270, 20, 45, False),
        ("float32", 3, 7, 19, 43, 10, True),
        ("bfloat16", 20, 1, 270, 576, 512, True),
        ("float32", 2, 9, 21, 576, 576, False),
        ("float16", 5, 1, 37, 301, 259, False),
        ("float32", 1, 1, 35, 576, 512, True),
    ],
)
def test_widths(device, rng, dtype, heads, queries, keys, dim, value_dim, latent):
    q, k = normal(rng, (2, heads, queries, dim), dtype), normal(rng, (2, 1, keys, dim), dtype)
    v = k[..., :value_dim] if latent else normal(rng, (2, 1, keys, value_dim), dtype)
    sinks = normal(rng, (heads,), dtype, 4)
    held = on(device, k)
    values = held[..., :value_dim] if latent else on(device, v)
    y = nn.attention(on(device, q), held, values, True, sinks=on(device, sinks))
    assert_close(y, attention(q, k, v, True, sinks=sinks))


def test_sinks_beside_a_mask_that_hides_a_whole_row(device, rng):
    q, k = normal(rng, (2, 4, 3, 8)), normal(rng, (2, 2, 300, 8))
    mask, sinks = normal(rng, (3, 300)), np.float32([-np.inf, 300, 5, -300])
    mask[1] = -np.inf
    y = nn.attention(*on(device, q, k, k), mask=on(device, mask), sinks=on(device, sinks))
    assert_close(y, attention(q, k, k, mask=mask, sinks=sinks))


@pytest.mark.parametrize(("dim", "value_dim", "latent"), [(576, 512, True), (24, 40, False)])
def test_paged_cache(device, rng, dim, value_dim, latent):
    cache = nn.KVCache(
        2, 1, 60, dim, value_dim=value_dim, latent=latent, page_size=12, device=device
    )
    k = normal(rng, (2, 1, 41, dim), "float16")
    v = k[..., :value_dim] if latent else normal(rng, (2, 1, 41, value_dim), "float16")
    for sequence, part in (1, np.s_[:13]), (0, np.s_[:41]), (1, np.s_[13:30]):
        given = [on(device, x[None, sequence, :, part]) for x in ([k] if latent else [k, v])]
        cache.append(*given, sequence=sequence)
    q = normal(rng, (2, 16, 1, dim), "float16")
    y = np.asarray(cache.attend(on(device, q), scale=0.07))
    for i, length in enumerate([41, 30]):
        seen = (x[None, i, :, :length] for x in (k, v))
        assert_close(y[None, i], attention(q[None, i], *seen, scale=0.07))
    if latent:
        with pytest.raises(am.OperandError, match="takes keys alone"):
            cache.append(*on(device, k, v))
