import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, decode, mixture, normal, on, softmax, wide

FORMATS = [
    ("int4", "float16"),
    ("int8", "float32"),
    ("fp8", "bfloat16"),
    ("mxfp4", "float32"),
    ("int2", "float16"),
]


@pytest.mark.parametrize("rows", [3, 19, 70])
@pytest.mark.parametrize(("dtype", "depth"), [("float32", 77), ("bfloat16", 264)])
def test_linear(device, rng, rows, dtype, depth):
    x, weights = normal(rng, (rows, depth), dtype), normal(rng, (67, depth), dtype)
    for shape in (67,), (rows, 67):
        add = normal(rng, shape, dtype, 5)
        expected = wide(x) @ wide(weights).T + wide(add)
        assert_close(nn.linear(*on(device, x, weights, add)), expected)


@pytest.mark.parametrize(("format", "dtype"), FORMATS)
def test_quantised_products(device, rng, format, dtype):
    weights = nn.quantize(on(device, normal(rng, (21, 1088), dtype)), format)
    for rows in 1, 10:
        x = normal(rng, (rows, 1088), dtype)
        assert_close(nn.linear(on(device, x), weights), wide(x) @ decode(weights).T)


@pytest.mark.parametrize(("format", "dtype"), FORMATS)
def test_quantize_rounds_to_the_nearest_code(device, rng, format, dtype):
    x = normal(rng, (5, 128), dtype)
    x[0] = 0
    weights = nn.quantize(on(device, x), format)
    scales = wide(weights.scales)[..., None]
    groups = wide(x).reshape(*scales.shape[:2], -1)
    if format == "mxfp4":
        scales = 2 ** (scales - 127)
        levels = wide(np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn)) * scales
        ideal = 2 ** np.floor(np.log2(abs(groups[1:]).max(-1)) - 2)
    elif format == "fp8":
        levels = wide(np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn)) * scales
        ideal = abs(groups[1:]).max(-1) / 448
    else:
        top = 2 ** int(format[3]) - 1
        levels = np.arange(top + 1) * scales + groups.min(-1, keepdims=True)
        ideal = np.ptp(groups[1:], axis=-1) / top
    np.testing.assert_allclose(scales[1:, :, 0], ideal, rtol=1e-3)
    least = np.nanmin(abs(groups[..., None] - levels[:, :, None]), axis=-1)
    np.testing.assert_allclose(abs(decode(weights) - wide(x)), least.reshape(x.shape), atol=1e-6)


@pytest.mark.parametrize("format", dict(FORMATS))
def test_every_code(device, format):
    codes = np.arange(256, dtype=np.uint8).reshape(4, 64)
    scales = np.uint8([[1], [120], [127], [200]])
    scales = scales if format == "mxfp4" else scales.astype("float32")
    biases = on(device, -scales) if format.startswith("int") else None
    weights = nn.Weights(format, *on(device, codes, scales), biases)
    np.testing.assert_allclose(wide(nn.dequantize(weights)), decode(weights), atol=2e-38)


def test_route(device, rng):
    logits = normal(rng, (6, 70))
    logits[1] = 0
    logits[2, 2:] = -np.inf
    best = np.argsort(-logits, kind="stable")[:, :35]
    chances = np.take_along_axis(softmax(logits), best, 1)
    for normalize, total in (False, 1), (True, chances.sum(1, keepdims=True)):
        experts, weights = nn.route(on(device, logits), 35, normalize)
        assert np.array_equal(experts, best)
        assert_close(weights, chances / total)


def test_route_names_real_experts_whatever_the_logits(device):
    logits = np.full((2, 70), [[np.nan], [np.inf]], np.float32)
    assert np.array_equal(nn.route(on(device, logits), 3)[0], [[0, 1, 2]] * 2)


@pytest.mark.parametrize(
    ("tokens", "format"),
    [(2, None), (75, None), (2, "mxfp4"), (9, "mxfp4"), (2, "int2"), (9, "int2")],
)
def test_mixture_with_an_idle_and_a_crowded_expert(device, rng, tokens, format):
    x, logits = normal(rng, (tokens, 64)), normal(rng, (tokens, 5))
    logits[:, [1, 3]] += -20, 4
    dense = [normal(rng, shape, scale=0.2) for shape in [(5, 64, 64), (5, 64, 32)]]
    weights = on(device, *dense)
    if format:
        weights = [nn.quantize(each, format, 32) for each in weights]
        dense = [decode(each) for each in weights]
    y = nn.mixture_of_experts(*on(device, x, logits), *weights, top_k=2)
    assert_close(y, mixture(x, logits, *dense, 2))


@pytest.mark.parametrize("experts", [5, 70])
@pytest.mark.usefixtures("true_counters")
def test_mixture_takes_six_dispatches_and_no_wait(device, rng, experts):
    arrays = [normal(rng, s) for s in [(75, 8), (75, experts), (experts, 16, 8), (experts, 8, 8)]]
    operands = on(device, *arrays)
    am.synchronize(device)
    before = am.counters()
    with am.Batch(device):
        y = nn.mixture_of_experts(*operands, top_k=2)
    after = am.counters()
    assert after.dispatches - before.dispatches == 6
    assert (after.commits - before.commits, after.waits - before.waits) == (1, 0)
    assert_close(y, mixture(*arrays, 2))


@pytest.mark.parametrize(("format", "dtype"), FORMATS)
def test_a_weight_that_is_not_finite_makes_its_group_nan(device, rng, format, dtype):
    x = normal(rng, (5, 128), dtype)
    x[1, 70], x[2, 3], x[3, 64:] = np.nan, -np.inf, np.nan
    spoilt = ~np.isfinite(wide(x)).reshape(5, 2, 64).all(-1)
    weights = nn.quantize(on(device, x), format, 64)
    assert np.array_equal(np.isnan(wide(nn.dequantize(weights))), spoilt.repeat(64, 1))
    y = nn.linear(on(device, normal(rng, (1, 128), dtype)), weights)
    assert np.array_equal(np.isnan(wide(y))[0], spoilt.any(1))


def test_a_nan_router_logit_shows_in_the_weights(device, rng):
    logits = normal(rng, (3, 41))
    logits[1, 37] = np.nan
    experts, weights = map(np.asarray, nn.route(on(device, logits), 2))
    assert np.isnan(weights).tolist() == [[False] * 2, [True] * 2, [False] * 2]
    assert ((experts >= 0) & (experts < 41)).all()


@pytest.mark.parametrize(
    ("format", "dtype", "rows"),
    [
        ("int4", "float16", 3),
        ("int8", "float16", 37),
        ("mxfp4", "bfloat16", 13),
        ("int2", "float16", 5),
        ("int2", "bfloat16", 21),
        *((format, dtype, 1) for format, _ in FORMATS for dtype in ("float16", "bfloat16")),
    ],
)
def test_few_rows_meet_quantised_weights_of_ragged_sizes(device, rng, format, dtype, rows):
    weights = nn.quantize(on(device, normal(rng, (139, 352), dtype)), format, 32)
    x, add = normal(rng, (rows, 352), dtype), normal(rng, (rows, 139), dtype, 5)
    y = nn.linear(on(device, x), weights, on(device, add))
    assert_close(y, wide(x) @ decode(weights).T + wide(add))


@pytest.mark.parametrize("format", ["int4", "int2", None])
def test_many_rows_meet_weights_of_another_type(device, rng, format):
    x, bias = normal(rng, (2, 135, 64), "float16"), normal(rng, (24,), "float16", 5)
    dense = normal(rng, (24, 64))
    weights = nn.quantize(on(device, dense), format) if format else on(device, dense)
    y = nn.linear(on(device, x), weights, on(device, bias))
    assert_close(y, wide(x) @ (decode(weights) if format else wide(dense)).T + wide(bias))
