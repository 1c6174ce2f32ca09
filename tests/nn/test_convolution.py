"""Convolution and pooling against PyTorch in float64, on seeded shapes."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import anymetal as am
from anymetal import nn

TOLERANCES = {"float32": 2e-6, "float16": 2e-3, "bfloat16": 1.5e-2}


def draw(rng, shape, device, dtype="float32", layout="plain"):
    """An array, and its values as a float64 tensor."""
    values = rng.standard_normal(shape).astype(np.float32)
    where = {"dtype": dtype, "device": device}
    if layout == "channels last":
        x = am.moveaxis(am.asarray(np.moveaxis(values, 1, -1).copy(), **where).eval(), -1, 1)
    elif layout == "every other":
        x = am.asarray(np.repeat(values, 2, -1), **where).eval()[..., 1::2]
    elif layout == "reversed":
        x = am.flip(am.asarray(values, **where).eval())
    else:
        x = am.asarray(values, **where)
    return x, torch.from_numpy(host(x))


def host(x):
    return np.array(am.astype(x, am.float32).to_device("cpu")).astype(np.float64)


def assert_close(result, expected, dtype="float32"):
    assert (result.shape, result.dtype) == (tuple(expected.shape), getattr(am, dtype))
    expected = expected.numpy()
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(host(result), expected, rtol=0, atol=TOLERANCES[dtype] * scale)


def compare(name, rng, device, x, weight, dtype="float32", layout="plain", bias=True, **options):
    groups = options.get("groups", 1)
    outputs = weight[1] * groups if "transpose" in name else weight[0]
    operands = [draw(rng, x, device, dtype, layout), draw(rng, weight, device, dtype)]
    operands += [draw(rng, (outputs,), device, dtype)] * bias
    ours, theirs = zip(*operands, strict=True)
    name += f"{len(weight) - 2}d"
    assert_close(
        getattr(nn, name)(*ours, **options), getattr(functional, name)(*theirs, **options), dtype
    )


CONVOLUTIONS = {
    "same": ((2, 8, 9, 11), (13, 8, 3, 3), {"padding": 1}),
    "stem": ((2, 3, 23, 19), (16, 3, 7, 7), {"stride": 2, "padding": 3, "dtype": "float16"}),
    "pointwise": ((2, 16, 8, 17), (20, 16, 1, 1), {"dtype": "bfloat16"}),
    "shortcut": ((3, 5, 9, 9), (11, 5, 1, 1), {"stride": 2, "bias": False}),
    "dilated": ((1, 4, 13, 40), (10, 4, 3, 2), {"dilation": (5, 3), "padding": (5, 1)}),
    "depthwise": ((2, 5, 11, 37), (5, 1, 3, 3), {"groups": 5, "padding": 1, "dtype": "float16"}),
    "halving": ((2, 3, 8, 31), (6, 1, 3, 3), {"groups": 3, "stride": 2, "padding": 1}),
    "few outputs": ((2, 6, 7, 8), (12, 3, 2, 3), {"groups": 2, "stride": (1, 3), "padding": 4}),
    "groups": ((2, 6, 6, 7), (18, 3, 3, 3), {"groups": 2, "layout": "channels last"}),
    "deep": ((1, 72, 4, 3), (9, 72, 3, 3), {"padding": "same", "dtype": "float16"}),
    "wide": ((2, 64, 5, 21), (70, 64, 3, 3), {"padding": 1, "dtype": "float16"}),
    "wide audio": ((2, 400, 41), (18, 200, 5), {"stride": 2, "dilation": 3, "groups": 2}),
    "even taps": ((3, 6, 5), (2, 3, 2, 4), {"padding": "same", "layout": "every other"}),
    "filter": ((1, 1, 331), (1, 1, 61), {"padding": "valid", "layout": "reversed"}),
    "audio": ((2, 7, 101), (17, 7, 5), {"stride": 3, "dilation": 2, "padding": 2}),
    "volume": ((2, 2, 5, 6, 7), (9, 2, 2, 3, 3), {"stride": (2, 1, 1), "padding": (0, 1, 1)}),
    "no images": ((0, 2, 5, 5), (3, 2, 3, 3), {}),
}

TRANSPOSED = {
    "doubling": ((2, 8, 5, 7), (8, 3, 4, 4), {"stride": 2, "padding": 1, "dtype": "float16"}),
    "odd taps": ((1, 6, 4, 9), (6, 2, 3, 3), {"stride": 2, "output_padding": 1, "groups": 2}),
    "unit stride": ((2, 4, 9, 9), (4, 10, 3, 2), {"padding": (3, 0), "dilation": (1, 2)}),
    "depthwise": ((2, 3, 37), (3, 2, 5), {"stride": 3, "dilation": 2, "groups": 3, "padding": 4}),
    "gaps": ((3, 5), (3, 2, 4), {"stride": 19, "bias": False, "layout": "every other"}),
    "volume": ((1, 3, 3, 2, 4), (3, 2, 2, 3, 2), {"stride": (2, 3, 1), "dilation": (2, 2, 1)}),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolution(tiled_device, rng, case):
    x, weight, options = CONVOLUTIONS[case]
    compare("conv", rng, tiled_device, x, weight, **options)


@pytest.mark.parametrize("case", TRANSPOSED)
def test_transposed_convolution(tiled_device, rng, case):
    x, weight, options = TRANSPOSED[case]
    compare("conv_transpose", rng, tiled_device, x, weight, **options)


def drawn_convolution(rng):
    rank, groups = rng.integers(1, 4), int(rng.choice([1, 1, 2, 3]))
    taps, stride, dilation, padding = (
        rng.integers(low, high, rank) for low, high in [(1, 5), (1, 4), (1, 3), (0, 4)]
    )
    extents = (taps - 1) * dilation + rng.integers(1, [70, 14, 5][rank - 1], rank)
    channels, outputs = (int(rng.choice([1, 2, 3, 8, 11])) for _ in range(2))
    options = {
        "stride": stride.tolist(),
        "dilation": dilation.tolist(),
        "padding": padding.tolist(),
        "groups": groups,
        "dtype": str(rng.choice(list(TOLERANCES))),
        "layout": str(rng.choice(["plain", "channels last", "every other", "reversed"])),
        "bias": bool(rng.integers(2)),
    }
    x = (int(rng.integers(1, 4)), groups * channels, *extents.tolist())
    if rng.integers(3) > 0:
        return "conv", x, (groups * outputs, channels, *taps.tolist()), options
    whole = (extents - 1) * stride + (taps - 1) * dilation
    options["padding"] = np.minimum(padding, whole // 2).tolist()
    options["output_padding"] = rng.integers(0, stride).tolist()
    return "conv_transpose", x, (groups * channels, outputs, *taps.tolist()), options


def test_drawn_convolutions(tiled_device, request):
    for seed in range(100 if request.config.getoption("exhaustive") else 3):
        rng = np.random.default_rng(seed)
        name, x, weight, options = drawn_convolution(rng)
        print(seed, name, x, weight, options)
        compare(name, rng, tiled_device, x, weight, **options)


def test_images_are_taken_a_share_at_a_time(rng):
    device = am.Device("cpu", threads=1)
    compare("conv", rng, device, (5, 8, 110, 120), (13, 8, 3, 3), padding=1)
    compare("conv_transpose", rng, device, (5, 8, 90, 95), (8, 3, 4, 4), stride=2, padding=1)


@pytest.mark.parametrize(("weight", "groups"), [((13, 8, 3, 3), 1), ((8, 1, 3, 3), 8)])
def test_a_nan_reaches_only_its_own_windows(tiled_device, rng, weight, groups):
    (x, _), (w, w64) = (draw(rng, shape, tiled_device) for shape in [(2, 8, 9, 11), weight])
    x[0, 0, 0, 0] = x[0, 3, 8, 10] = x[1, 7, 4, 10] = float("nan")
    expected = functional.conv2d(torch.from_numpy(host(x)), w64, padding=1, groups=groups)
    assert_close(nn.conv2d(x, w, padding=1, groups=groups), expected)


def test_no_channels_leave_the_bias(device):
    x, w = am.ones((2, 0, 4), device=device), am.ones((3, 0, 2), device=device)
    y = nn.conv1d(x, w, am.asarray([1.0, 2.0, 3.0], device=device))
    assert host(y).tolist() == [[[1.0] * 3, [2.0] * 3, [3.0] * 3]] * 2


POOLS = [
    ("max_pool2d", (2, 3, 13, 41), (3, 2, 1), {}),
    ("max_pool2d", (3, 7, 8), ((2, 3),), {"dilation": (2, 1), "ceil_mode": True}),
    ("max_pool2d", (2, 3, 5, 7), ((5, 7),), {}),
    ("max_pool1d", (2, 3, 131), (61, 7, 30), {"ceil_mode": True}),
    ("max_pool3d", (1, 2, 5, 6, 11), (2, (1, 2, 2), 1), {"ceil_mode": True}),
    ("avg_pool2d", (2, 3, 14, 40), (3, 2, 1), {"ceil_mode": True}),
    ("avg_pool2d", (2, 3, 7, 9), (4, 3, 2), {"count_include_pad": False, "ceil_mode": True}),
    ("avg_pool2d", (3, 7, 7), (7,), {"divisor_override": 5}),
    ("avg_pool1d", (0, 3, 9), (2,), {}),
    ("avg_pool3d", (2, 2, 5, 4, 13), ((2, 1, 3),), {}),
    ("adaptive_avg_pool2d", (2, 3, 13, 17), ((5, 7),), {}),
    ("adaptive_avg_pool2d", (2, 3, 7, 7), (1,), {}),
    ("adaptive_avg_pool3d", (2, 4, 6, 3), ((2, None, 3),), {}),
    ("adaptive_avg_pool1d", (2, 3, 5), (11,), {}),
    ("adaptive_max_pool2d", (2, 3, 11, 37), ((4, 9),), {}),
    ("adaptive_max_pool1d", (3, 12), (4,), {}),
    ("adaptive_avg_pool2d", (2, 3, 5, 75), (2,), {}),
    ("adaptive_max_pool1d", (5, 30), (3,), {}),
]


@pytest.mark.parametrize("number", range(len(POOLS)))
def test_pooling(tiled_device, rng, number):
    name, shape, arguments, options = POOLS[number]
    dtype = list(TOLERANCES)[number % 3]
    layout = ["plain", "channels last", "plain", "every other"][number % 4]
    x, x64 = draw(rng, shape, tiled_device, dtype, layout)
    ours, theirs = (getattr(module, name) for module in (nn, functional))
    if "max" in name:
        # Ties, NaN and windows with nothing above minus infinity.
        x[...] = am.where(x > 2, float("nan"), am.where(x < 0.3, -float("inf"), am.round(x)))
        x64 = torch.from_numpy(host(x))
        y, indices = ours(x, *arguments, **options, return_indices=True)
        y64, places = theirs(x64, *arguments, **options, return_indices=True)
        assert_close(y, y64, dtype)
        assert indices.dtype == am.int64
        np.testing.assert_array_equal(host(indices), places)
    assert_close(ours(x, *arguments, **options), theirs(x64, *arguments, **options), dtype)


def ones(*shape, dtype="float32"):
    return am.ones(shape, dtype=dtype, device="cpu")


X, W = (1, 4, 5, 5), (6, 4, 3, 3)
REFUSALS = {
    r"conv2d: weight has shape \(6, 4, 3\); it must have 4": lambda: nn.conv2d(
        ones(*X), ones(6, 4, 3)
    ),
    "with 4 channels; weight of shape .* in 2 groups needs 8": lambda: nn.conv2d(
        ones(*X), ones(*W), groups=2
    ),
    "does not divide into 4 groups": lambda: nn.conv2d(ones(*X), ones(6, 1, 3, 3), groups=4),
    "a window spans 7, and the input with its padding only 5": lambda: nn.conv2d(
        ones(*X), ones(*W), dilation=3
    ),
    "stride is 0; it must be at least 1": lambda: nn.conv2d(ones(*X), ones(*W), stride=0),
    "padding is -1": lambda: nn.conv2d(ones(*X), ones(*W), padding=-1),
    "one for each of 2 axes": lambda: nn.conv2d(ones(*X), ones(*W), stride=(1, 1, 1)),
    "'same' needs a stride of 1": lambda: nn.conv2d(ones(*X), ones(*W), stride=2, padding="same"),
    "padding cannot be 'full'": lambda: nn.conv2d(ones(*X), ones(*W), padding="full"),
    r"bias has shape \(4,\); it must be \(6,\)": lambda: nn.conv2d(ones(*X), ones(*W), ones(4)),
    "weight is float16": lambda: nn.conv2d(ones(*X), ones(*W, dtype="float16")),
    "the input is int32": lambda: nn.conv2d(ones(*X, dtype="int32"), ones(*W)),
    r"the input has shape \(5, 5\)": lambda: nn.conv2d(ones(5, 5), ones(*W)),
    "taps along an axis is 0": lambda: nn.conv2d(ones(*X), ones(6, 4, 0, 3)),
    "output_padding is 1": lambda: nn.conv_transpose2d(
        ones(*X), ones(4, 2, 3, 3), output_padding=1
    ),
    "cuts off all 7 results": lambda: nn.conv_transpose2d(ones(*X), ones(4, 2, 3, 3), padding=4),
    "padding is 2; it must be less than the 2": lambda: nn.max_pool2d(ones(*X), 2, padding=2),
    "the divisor is 0": lambda: nn.avg_pool2d(ones(*X), 2, divisor_override=0),
    "must not be empty": lambda: nn.adaptive_avg_pool2d(ones(1, 2, 0, 3), 1),
    "output_size is -1": lambda: nn.adaptive_max_pool2d(ones(*X), -1),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_operands_are_refused(message):
    with pytest.raises(am.OperandError, match=message):
        REFUSALS[message]()


@pytest.mark.parametrize("padding", [2**20, 2**29, 2**62])
def test_huge_results_are_refused(padding):
    with pytest.raises(am.LimitError, match="it can be at most"):
        nn.conv2d(ones(*X), ones(*W), padding=padding)
