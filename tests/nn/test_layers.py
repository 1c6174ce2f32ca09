import math

import numpy as np
import pytest

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, normal, on, silu, softmax, wide

ROWS = [("float32", 1), ("float32", 333), ("float16", 4096), ("bfloat16", 576), ("float32", 5003)]


@pytest.mark.parametrize(("dtype", "width"), ROWS)
def test_softmax(device, rng, dtype, width):
    x = normal(rng, (4, width), dtype, 3)
    x[1] += 200
    x[2, ::2] = x[3] = -np.inf
    assert_close(nn.softmax(on(device, x)), softmax(x))


def test_softmax_along_any_axis_of_a_view(device, rng):
    x = normal(rng, (333, 2, 6))
    assert_close(nn.softmax(on(device, x)[:, :, ::2], axis=0), softmax(x[:, :, ::2], 0))


@pytest.mark.parametrize(("dtype", "width"), ROWS[1:])
def test_norms(device, rng, dtype, width):
    x = normal(rng, (2, 3, width), dtype, 300)
    x[0] = x[0] / 30 + 100
    weight, bias = normal(rng, (2, width), dtype)
    rms = wide(x) / np.sqrt(np.mean(wide(x) ** 2, -1, keepdims=True) + 5) * wide(weight)
    assert_close(nn.rms_norm(*on(device, x, weight), 5), rms)
    centred = wide(x) - wide(x).mean(-1, keepdims=True)
    layer = centred / np.sqrt(centred.var(-1, keepdims=True) + 5) * wide(weight)
    assert_close(nn.layer_norm(*on(device, x, weight, bias), 5), layer + wide(bias))
    if width == 333:
        assert_close(nn.layer_norm(*on(device, x, weight), eps=5), layer)


@pytest.mark.parametrize(("dtype", "interleaved"), [("float32", False), ("bfloat16", True)])
def test_rope(device, rng, dtype, interleaved):
    x = normal(rng, (2, 3, 5, 20), dtype)
    positions = rng.integers(0, 4000, (2, 5), dtype=np.int32) if interleaved else np.arange(5)[None]
    given = on(device, positions) if interleaved else None
    y = nn.rope(on(device, x), 7, base=500, dims=12, interleaved=interleaved, positions=given)
    a = np.s_[..., 0:12:2] if interleaved else np.s_[..., :6]
    b = np.s_[..., 1:12:2] if interleaved else np.s_[..., 6:12]
    angles = (positions[:, None, :, None] + 7) * 500.0 ** (-np.arange(6) / 6)
    expected = wide(x)
    turned = (expected[a] + 1j * expected[b]) * np.exp(1j * angles)
    expected[a], expected[b] = turned.real, turned.imag
    assert_close(y, expected)


ACTIVATIONS = {
    "silu": silu,
    "gelu": np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
    "gelu_tanh": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gated(device, rng, activation):
    gate, up = normal(rng, (2, 7, 44), scale=3)
    gate[0, :2] = 100, -100
    expected = ACTIVATIONS[activation](wide(gate)) * up
    assert_close(nn.gated(*on(device, gate, up), activation), expected)
    assert_close(nn.gated(on(device, np.hstack([gate, up])), activation=activation), expected)


@pytest.mark.parametrize(("dtype", "far"), [(np.int32, 2**30), (np.int64, 2**32)])
def test_embedding(device, rng, dtype, far):
    table = normal(rng, (9, 37))
    y = np.asarray(nn.embedding(*on(device, table, dtype([[8, 0, 3], [-1, 9, far]]))))
    assert np.array_equal(y[0], table[[8, 0, 3]])
    assert np.isnan(y[1]).all()


def test_greedy_takes_the_first_largest(device, rng):
    logits = normal(rng, (3, 2001))
    logits[1, [1900, 77, 589]] = 9
    logits[2] = -np.inf
    assert np.array_equal(nn.sample(on(device, logits), 0), logits.argmax(1))


@pytest.mark.parametrize(
    ("options", "kept"), [({}, 6), ({"top_k": 4}, 4), ({"top_k": 4, "top_p": 0.6}, 2)]
)
def test_samples_follow_the_softmax(device, options, kept):
    chances = np.array([0.3, 0.25, 0.2, 0.1, 0.09, 0.06])
    places = [520, 3, 40, 599, 0, 100]
    logits = np.full(600, -np.inf, np.float32)
    logits[places] = 2 * np.log(chances) + 3.5
    draws = 12 if device.name == "sanitize" else 1000
    rows = on(device, np.tile(logits, (draws, 1)))
    tokens = np.asarray(nn.sample(rows, 2, seed=5, **options))
    counts = np.bincount(tokens, minlength=600)[places[:kept]]
    expected = chances[:kept] / chances[:kept].sum() * draws
    assert counts.sum() == draws
    assert (abs(counts - expected) < 4 * np.sqrt(expected)).all()
    if not options:
        assert np.array_equal(nn.sample(rows, 2, seed=5), tokens)
        assert not np.array_equal(nn.sample(rows, 2, seed=6), tokens)


def test_no_rows(device):
    x, weight = on(device, np.ones((0, 32), "float32"), np.ones((32, 32), "float32"))
    results = [nn.softmax(x), nn.rms_norm(x, weight[0]), nn.gated(x, x), nn.linear(x, weight)]
    assert [y.shape for y in results] == [(0, 32)] * 4


def ones(*shape, dtype="float32"):
    return on("cpu", np.ones(shape, dtype))


def test_types_may_be_spelled_as_for_arrays():
    weights = nn.quantize(ones(3, 64), "int4")
    assert weights.shape == (3, 64)
    assert nn.dequantize(weights, np.float16).dtype == am.float16
    cache = nn.KVCache(1, 1, 4, 8, dtype="float32", device="cpu")
    cache.append(*[ones(1, 1, 3, 8)] * 2)
    assert cache.lengths == [3]


REFUSED = {
    "softmax: x is int32; convert": lambda: nn.softmax(ones(2, dtype="int32")),
    r"axis 2 is outside shape \(2, 3\)": lambda: nn.softmax(ones(2, 3), 2),
    r"weight has shape \(2,\); it must be \(3,\)": lambda: nn.rms_norm(ones(2, 3), ones(2)),
    "weight is on sanitize": lambda: nn.rms_norm(ones(1), on("sanitize", np.float32([1]))),
    "cannot turn 6 of 4 channels": lambda: nn.rope(ones(1, 1, 1, 4), dims=6),
    "a last axis of 3 has no halves": lambda: nn.gated(ones(3)),
    "activation cannot be 'swish'": lambda: nn.gated(ones(4), activation="swish"),
    "top_p is 0": lambda: nn.sample(ones(4), top_p=0),
    "temperature is nan": lambda: nn.sample(ones(4), math.nan),
    r"weights has shape \(4, 5\); it must be \(any, 3\)": lambda: nn.linear(ones(3), ones(4, 5)),
    "groups of 64 do not fit 96 inputs": lambda: nn.quantize(ones(2, 96), "int4"),
    "takes biases": lambda: nn.Weights("int8", ones(1, 32, dtype="uint8"), ones(1, 1)),
    "3 query heads are not a multiple of 2": lambda: nn.attention(
        ones(1, 3, 1, 8), ones(1, 2, 1, 8), ones(1, 2, 1, 8)
    ),
    r"must be \(batch, heads, length, dim\)": lambda: nn.attention(*[ones(1, 2, 8)] * 3),
    "mask is int64; convert it to bool": lambda: nn.attention(
        *[ones(1, 1, 1, 8)] * 3, mask=ones(1, dtype="int64")
    ),
    "head is 577; it can be at most 576": lambda: nn.attention(*[ones(1, 1, 1, 577)] * 3),
    r"sinks has shape \(3,\)": lambda: nn.attention(*[ones(1, 2, 1, 8)] * 3, sinks=ones(3)),
    "value_dim is 9; it can be at most 8": lambda: nn.KVCache(1, 1, 4, 8, value_dim=9, latent=True),
    "v is missing": lambda: nn.KVCache(1, 1, 4, 8, device="cpu").append(
        ones(1, 1, 1, 8, dtype="float16")
    ),
    "3 groups do not divide 8": lambda: nn.route(ones(8), 2, groups=3),
    "top_k is 3; it can be at most 2": lambda: nn.route(ones(8), 3, groups=4),
    "rope_type cannot be 'ntk'": lambda: nn.rope(ones(1, 1, 1, 4), scaling={"rope_type": "ntk"}),
    "has .'mrope_section'.": lambda: nn.rope(ones(1, 1, 1, 4), scaling={"mrope_section": [1]}),
    "linear scaling needs a factor": lambda: nn.rope(ones(1, 1, 1, 4), scaling={"type": "linear"}),
    "original_max_position_embeddings. is 0": lambda: nn.rope(
        ones(1, 1, 1, 4), scaling={"type": "yarn", "factor": 2}
    ),
    "no sequence 2 in a batch": lambda: nn.KVCache(2, 1, 4, 8, device="cpu").truncate(sequence=2),
    "top_k is 5; it can be at most 4": lambda: nn.route(ones(2, 4), 5),
    r"beta has shape \(2,\)": lambda: nn.gated_delta_rule(*[ones(1, 2, 1, 8)] * 4, ones(2)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message):
    with pytest.raises(am.Error, match=message):
        REFUSED[message]()


def test_without_a_seed_each_draw_is_new(device, rng):
    logits = on(device, normal(rng, (4, 700), scale=0.1))
    assert len({tuple(nn.sample(logits).tolist()) for _ in range(3)}) == 3


def test_sampling_logits_that_are_not_finite(device, rng):
    logits = normal(rng, (3, 700))
    logits[0, 600], logits[1, 555], logits[2] = np.nan, np.inf, -np.inf
    for options in {}, {"top_k": 5, "top_p": 0.9}:
        assert nn.sample(on(device, logits), seed=1, **options).tolist() == [-1, 555, -1]
    assert nn.sample(on(device, logits[:2]), 0).tolist() == [-1, 555]
