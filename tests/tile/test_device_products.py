"""gemm() of operands in device memory, which one program gives to matmul2d or to 8x8 matrices."""

import numpy as np
import pytest

from tile.emitted import TYPES, Emitted, small_integers, unset, wide

both_targets = pytest.mark.parametrize("metal", [3, 4])


def emitted(kernel, metal, sizes=None, **options):
    kernel = Emitted(kernel, sizes, metal=metal, **options)
    assert kernel.standard == ("metal4.0" if metal == 4 else "metal3.2")
    assert ("_matmul.run(" in kernel.body) == (metal == 4)
    assert ("simdgroup_multiply_accumulate" in kernel.body) == (metal == 3)
    return kernel


@both_targets
@pytest.mark.parametrize("seed", range(4))
def test_ragged_batches_in_each_transposition(device, seed, metal):
    rng = np.random.default_rng(seed)
    dtype = list(TYPES)[seed % 3]
    rows, columns = (int(rng.choice([16, 32])) for _ in range(2))
    m, n, k = (tile + int(rng.integers(1, 30)) for tile in (rows, columns, 16))
    n += n % 2 != seed % 2  # Only rows of even length are stored in pairs.
    a, b = (small_integers(rng, shape, TYPES[dtype]) for shape in [(2, m, k), (2, k, n)])
    transposes = {"transpose_A": seed & 1, "transpose_B": seed >> 1}
    stored = [x.swapaxes(1, 2).copy() if t else x for x, t in zip((a, b), transposes.values())]
    tiles = {"rows": rows, "columns": columns, "threads": rng.choice([64, 96, 128])}
    options = {"type": dtype, "depth": 16, "stages": 1 + seed % 2, **tiles, **transposes}
    kernel = emitted("batched", metal, {"count": 2, "M": m, "N": n, "K": k}, **options)
    c = unset((2, m, n), TYPES[dtype])
    kernel.run(device, A=stored[0], B=stored[1], C=c)
    np.testing.assert_array_equal(wide(c), wide((wide(a) @ wide(b)).astype(c.dtype)))


@both_targets
def test_bias_and_activation(device, rng, metal):
    tiles = {"rows": 16, "columns": 32, "simdgroups": 2}
    for m, n, k in [(37, 70, 21), (17, 33, 40), (16, 32, 0)]:
        kernel = emitted("linear", metal, {"M": m, "N": n, "K": k}, type="float16", **tiles)
        x, w, bias = (small_integers(rng, shape, np.float16) for shape in [(m, k), (n, k), n])
        y = unset((m, n), np.float16)
        kernel.run(device, X=x, W=w, bias=bias, Y=y)
        np.testing.assert_array_equal(y, np.maximum(wide(x) @ wide(w).T + bias, 0))


@both_targets
def test_views_read_as_zero_outside_every_level(device, rng, metal):
    parts = np.array([(1, 2, 39), (0, 30, 99), (2, 0, 9), (-1, 0, 9), (0, 9, 4), (1, 60, 70)])
    x, w = (small_integers(rng, shape, np.float16) for shape in [(2, 30, 47), (27, 50)])
    y = small_integers(rng, (32, 32))
    expected = wide(y)
    expected[:20, :27] += wide(x[1, 3:23, 2:39]) @ wide(w[:, 2:39].T)
    expected[:20, :27] += wide(x[0, 3:23, 30:41]) @ wide(w[:, 30:41].T)
    expected[5:14, 3:9] = 7
    kernel = emitted("device_views", metal, {"count": len(parts)})
    kernel.run(device, parts=parts.astype(np.int32), X=x, W=w, Y=y)
    np.testing.assert_array_equal(y, expected.T)


@both_targets
def test_two_accumulators_meet_in_an_epilogue(device, rng, metal):
    x, g, u = (small_integers(rng, s, np.float16) for s in [(32, 20), (20, 32), (20, 32)])
    y, corner, sums = unset((32, 32)), unset((32, 32)), unset(32)
    emitted("gated", metal).run(device, X=x, G=g, U=u, Y=y, corner=corner, sums=sums)
    expected = np.maximum(wide(x) @ wide(g), 0) * (wide(x) @ wide(u))
    boxes = unset((32, 32))
    boxes[:16, :24], boxes[20:28, 2:10] = expected[:16, :24], expected[8:16, 16:24]
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(corner, boxes)
    np.testing.assert_array_equal(sums, expected.sum(1))


def test_staging_gathers_and_decodes(device, rng):
    rows, x = rng.integers(0, 9, 16).astype(np.int32), small_integers(rng, (9, 37))
    w, y = rng.integers(0, 16, (37, 32), np.uint8), unset((16, 32))
    Emitted("looked_up").run(device, rows=rows, X=x, W=w[:, ::2] | w[:, 1::2] << 4, Y=y)
    np.testing.assert_array_equal(y, wide(x[rows]) @ w)
