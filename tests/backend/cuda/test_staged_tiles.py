"""Loops that copy tiles to threadgroup memory, which cuda runs ahead of where it can."""

from pathlib import Path

import numpy as np
import pytest

KINDS = ["Plain", "Edged", "Indirect", "SomeThreads", "SomeRounds", "Preset", "Twice", "FedBack"]
TYPES = {"uint": (np.uint32, 1), "uint2": (np.uint32, 2), "ushort4": (np.uint16, 4)}
CASES = [("uint4", kind) for kind in KINDS] + [(name, "Edged") for name in TYPES]


def expected(kind, values, order, length):
    tile = np.full_like(values[:64], 7 if kind == "Preset" else 0)
    total = np.zeros_like(tile)
    if kind == "Edged":
        values[length:] = 0
    for index in range(-(-length // 64)):
        at = 64 * (order[index] if kind == "Indirect" else index) + 64 * (kind == "Twice")
        first = 24 if kind in ("Preset", "SomeThreads") else 0
        if kind != "SomeRounds" or index % 2 == 0:
            tile[first:] = values[at + first : at + 64]
        total += (index + 1) * tile[::-1]
        if kind == "FedBack":
            values[at + 64 : at + 128] = total
    return np.concatenate([total, 2 * tile[::-1] * (length > 0)])


@pytest.mark.parametrize(("type_name", "kind"), CASES)
def test_each_round_sees_its_own_tile(device, rng, type_name, kind):
    source = (Path(__file__).parent / "tiles.metal").read_text()
    kernel = device.compile(f'{source}TILES("k", {type_name}, k{kind})').kernel("k")
    dtype, width = TYPES.get(type_name, (np.uint32, 4))
    for length in [0, 5, 128, 150, 449]:
        values = rng.integers(1, 99, (576, width)).astype(dtype)
        order = rng.permutation(8).astype(np.uint32)[: max(-(-length // 64), 1)]
        out = np.zeros((128, width), dtype)
        want = expected(kind, values.copy(), order, length)
        kernel.run([values, order, out, length], grid=(64,), threadgroup=(64,))
        np.testing.assert_array_equal(out, want)
