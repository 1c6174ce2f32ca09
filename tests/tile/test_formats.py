"""Packed numbers, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from tile.emitted import Emitted, small_integers, unset, wide


def nibbles(data):
    return np.stack([data & 15, data >> 4], -1).reshape(*data.shape[:-1], -1)


# In the order of tile::Format.
DECODERS = {
    "e4m3": lambda data: data.view(ml_dtypes.float8_e4m3fn),
    "e5m2": lambda data: data.view(ml_dtypes.float8_e5m2),
    "e8m0": lambda data: data.view(ml_dtypes.float8_e8m0fnu),
    "e2m1": lambda data: nibbles(data).view(ml_dtypes.float4_e2m1fn),
    "int4": lambda data: nibbles(data).view(ml_dtypes.int4),
    "uint4": nibbles,
}


@pytest.mark.parametrize("math_mode", ["safe", "fast"])
def test_every_bit_pattern(device, math_mode):
    data, numbers = np.arange(256, dtype=np.uint8), np.zeros((6, 512), np.float32)
    Emitted("decode").run(device, math_mode, bytes=data, numbers=numbers)
    for row, (name, decode) in zip(numbers, DECODERS.items()):
        expected = decode(data).astype(np.float32)
        result, is_number = row[: expected.size], ~np.isnan(expected)
        np.testing.assert_array_equal(result, expected, err_msg=name)
        np.testing.assert_array_equal(
            np.signbit(result[is_number]), np.signbit(expected[is_number])
        )


@pytest.mark.parametrize(("name", "stages"), [("e4m3", 1), ("e2m1", 2), ("int4", 2), ("int8", 2)])
def test_product_with_scaled_weights(device, rng, name, stages):
    k = 96
    packed = rng.integers(0, 256, (21, k // 2 if name in ("e2m1", "int4") else k), np.uint8)
    if name == "e4m3":
        packed[packed & 0x7F == 0x7F] = 1
    elif name == "int8":
        packed = packed.view(np.int8)
    codes = packed if name == "int8" else DECODERS[name](packed).astype(np.float32)
    scales, biases = (rng.uniform(0.1, 1, (21, k // 32)).astype(np.float16) for _ in range(2))
    if name == "e2m1":
        scales = rng.integers(124, 130, scales.shape, np.uint8)
        weights = codes * DECODERS["e8m0"](scales).astype(np.float32).repeat(32, 1)
    else:
        weights = codes * wide(scales).repeat(32, 1) + wide(biases).repeat(32, 1)
    x, y = small_integers(rng, (11, k), np.float16), unset((11, 21))
    index = -1 if name == "int8" else list(DECODERS).index(name)
    kernel = Emitted("quantised", {"K": k}, format=index, stages=stages)
    kernel.run(device, X=x, W=packed, scales=scales, biases=biases, Y=y)
    expected = wide(x) @ wide(weights.astype(np.float16)).T
    np.testing.assert_allclose(y, expected, atol=1e-4 * np.abs(expected).max())
