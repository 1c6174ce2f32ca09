"""Copies, reductions, parallel loops and thread-level code."""

import numpy as np
import pytest

from tile.emitted import Emitted, small_integers, unset, wide


@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "threads", "n", "shift"),
    [("uint8", 8, 64, 32, 144, 16), ("float16", 7, 40, 96, 96, 3), ("int64", 5, 6, 32, 14, 2)],
)
def test_copies_read_zero_past_every_edge(device, rng, dtype, rows, columns, threads, n, shift):
    x = rng.integers(1, 200, (19, n)).astype(dtype)
    y, expected = np.ones_like(x), np.zeros_like(x)
    expected[:-1, shift:] = x[1:, :-shift]
    tiles = {"rows": rows, "columns": columns, "threads": threads, "shift": shift}
    Emitted("shifted_copy", {"M": 19, "N": n}, type=dtype, **tiles).run(device, X=x, Y=y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("dtype", "m", "n", "axis", "threads", "matrix"),
    [
        ("float32", 1, 1000, 1, 192, 0),
        ("float32", 64, 1, 0, 32, 0),
        ("float16", 13, 24, 1, 64, 0),
        ("int32", 150, 12, 0, 128, 0),
        ("float32", 8, 32, 1, 128, 1),
        ("float32", 32, 16, 0, 96, 1),
        ("float32", 64, 8, 0, 128, 1),
    ],
)
def test_reductions(device, rng, dtype, m, n, axis, threads, matrix):
    x = rng.integers(-60, 60, (m, n)).astype(dtype)
    x[0] = -np.abs(x[0]) - 1
    r, y = np.zeros((3, x.shape[1 - axis]), dtype), np.ones_like(x)
    kernel = Emitted("reductions", type=dtype, m=m, n=n, axis=axis, threads=threads, matrix=matrix)
    kernel.run(device, X=x, R=r, Y=y)
    np.testing.assert_array_equal(r, [x.sum(axis), x.min(axis), x.max(axis)])
    np.testing.assert_array_equal(y, x - x.max(axis, keepdims=True))


def test_offsets_within_a_fragment_and_reading_an_output_back(device, rng):
    x, sums = small_integers(rng, (6, 64)), unset(6)
    turned = (wide(x[:, :32]) + 1j * x[:, 32:]) * np.exp(0.05j * np.arange(32))
    Emitted("rotate").run(device, X=x, sums=sums, angle=0.05)
    np.testing.assert_allclose(x, np.hstack([turned.real, turned.imag]), atol=2e-3)
    np.testing.assert_allclose(sums, wide(x).sum(1), atol=1e-4)


def test_tiles_share_threadgroup_memory(device, rng):
    x, y = rng.standard_normal((2, 64, 80), np.float32), unset((2, 64, 80))
    Emitted("shared_memory").run(device, X=x, Y=y)
    np.testing.assert_array_equal(y, x)


def test_thread_level_code(device, rng):
    x = rng.integers(-20, 12, 250).astype(np.int32)
    sums, firsts = np.zeros_like(x), np.zeros_like(x)
    counts, largest = np.zeros(8, np.uint32), np.zeros(1, np.int32)
    outputs = {"sums": sums, "firsts": firsts, "counts": counts, "largest": largest}
    Emitted("scan", {"n": 250}).run(device, x=x, **outputs)
    expected = [np.cumsum(part) - part for part in np.split(x, [96, 192])]
    np.testing.assert_array_equal(sums, np.concatenate(expected))
    np.testing.assert_array_equal(firsts, x[::32].repeat(32)[:250])
    np.testing.assert_array_equal(counts, np.bincount(x[x >= 0], minlength=8)[:8])
    assert largest[0] == -x.min()


def test_names_of_msl_are_renamed_and_none_injects_code(device, rng):
    kernel = Emitted("awkward_names")
    assert kernel.name == "kernel_"
    assert kernel.inputs == ["device_", "thread_position_in_threadgroup_"]
    assert kernel.outputs == ["y_0_9_error"]
    x, y = small_integers(rng, 64, np.float16), unset(64, np.float16)
    kernel.run(device, **dict(zip(kernel.inputs + kernel.outputs, [x, 2.0, y])))
    np.testing.assert_allclose(y, 2 * x + 1, atol=1e-5)
