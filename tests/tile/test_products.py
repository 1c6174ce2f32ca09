"""gemm(), with the cases that a tile compiler is most likely to get wrong."""

import numpy as np
import pytest

from tile.emitted import TYPES, Emitted, small_integers, unset, wide


def check_product(device, rng, m, n, depth, dtype="float16", **options):
    kernel = Emitted("product", m=m, n=n, depth=depth, type=dtype, **options)
    a, b = (small_integers(rng, shape, TYPES[dtype]) for shape in [(m, depth), (depth, n)])
    c = unset((m, n))
    stored_a = a.T.copy() if options.get("transpose_a") else a
    stored_b = b.T.copy() if options.get("transpose_b") else b
    kernel.run(device, A=stored_a, B=stored_b, C=c)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    return kernel


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float16", ["transpose_a", "transpose_b"]),
        ("bfloat16", ["transpose_a", "fragment_a"]),
        ("float32", ["transpose_b", "fragment_b", "transpose_a"]),
    ],
)
def test_transposed_operands(device, rng, dtype, options):
    check_product(device, rng, 16, 24, 32, dtype, threads=64, **dict.fromkeys(options, 1))


def test_product_sums_all_depth_fragments(device, rng):
    check_product(device, rng, 16, 16, 40, threads=128, fragment_a=1, fragment_b=1)


def test_several_matrices_per_simdgroup_with_padded_strides(device, rng):
    kernel = check_product(device, rng, 48, 64, 32, threads=128)
    assert "simdgroup_float8x8 c[3][4];" in kernel.body
    assert "a[1920];" in kernel.body, "48 rows, padded from 32 to 40"
    assert "b[2304];" in kernel.body, "32 rows, padded from 64 to 72"


def test_gemm_on_threads_that_do_not_start_at_zero(device, rng):
    check_product(device, rng, 32, 16, 16, threads=192, first=96, count=64)


def test_two_ranges_of_threads_share_tiles(device, rng):
    a, b = (small_integers(rng, shape, np.float16) for shape in [(32, 48), (48, 16)])
    c = unset((32, 16))
    Emitted("two_teams").run(device, A=a, B=b, C=c)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))


def test_edge_tiles_never_store_out_of_bounds(device, rng):
    m, n, k = 21, 19, 13
    tiles = {"rows": 16, "columns": 16, "depth": 8, "threads": 64, "stages": 2}
    a, b = small_integers(rng, (m, k)), small_integers(rng, (k, n))
    memory = device.buffer(np.full(256 + m * n + 512, 1000, np.float32))
    c = memory.view(4 * 256, 4 * m * n)
    Emitted("gemm", {"M": m, "N": n, "K": k}, **tiles).run(device, A=a, B=b, C=c)
    expected = np.concatenate([np.full(256, 1000), (a @ b).ravel(), np.full(512, 1000)])
    np.testing.assert_array_equal(memory.read(), expected)


def check_fill(device, rng, m, n, threads, row, column, rows, columns):
    box = {"row": row, "column": column, "rows": rows, "columns": columns}
    kernel = Emitted("fill_part", m=m, n=n, threads=threads, **box)
    a, b, c = small_integers(rng, (m, 8)), small_integers(rng, (8, n)), unset((m, n))
    kernel.run(device, A=a, B=b, C=c)
    expected = a @ b
    expected[row : row + rows, column : column + columns] = 7
    np.testing.assert_array_equal(c, expected)
    return kernel


@pytest.mark.parametrize("threads", [32, 128])
def test_filling_columns_8_to_15_of_a_fragment(device, rng, threads):
    check_fill(device, rng, 16, 16, threads, row=0, column=8, rows=16, columns=8)


def test_a_64x1_region_is_not_taken_for_a_matrix(device, rng):
    kernel = check_fill(device, rng, 64, 8, 64, row=0, column=3, rows=64, columns=1)
    assert "8, 8>(7.0f)" not in kernel.body


@pytest.mark.parametrize(("pitch", "wide_offsets"), [(48, 0), (47, 1)])
def test_views_keep_their_strides_and_offsets(device, rng, pitch, wide_offsets):
    x = small_integers(rng, (3, 30, pitch), np.float16)
    w = small_integers(rng, (16, 40), np.float16)
    y = np.full((2, 20, 40), 1000, np.float32)
    expected = y.copy()
    expected[1, 2:18, 6:36:2] = (wide(x[2, 5:20, 8:45]) @ wide(w[:, :37].T)).T
    Emitted("views", {"pitch": pitch}, wide=wide_offsets).run(device, X=x, W=w, Y=y)
    np.testing.assert_array_equal(y, expected)


def test_gathered_and_scattered_rows(device, rng):
    rows = rng.integers(-1, 9, 21).astype(np.int32)
    rows[3] = -1
    x, w = small_integers(rng, (9, 64), np.float16), small_integers(rng, (64, 24), np.float16)
    y = np.zeros((9, 24), np.float32)
    Emitted("gathered_rows", {"tokens": 9, "count": 21}).run(device, rows=rows, X=x, W=w, Y=y)
    uses = np.bincount(rows[rows >= 0], minlength=9)
    np.testing.assert_array_equal(y, uses[:, None] * (wide(x) @ wide(w)))


def test_an_accumulator_as_the_right_operand(device, rng):
    keys, state = small_integers(rng, (3, 8, 16)) / 8, small_integers(rng, (16, 32))
    expected = wide(state)
    for chunk in wide(keys):
        expected += chunk.T @ (chunk @ expected)
    Emitted("recurrence").run(device, K=keys, S=state)
    np.testing.assert_allclose(state, expected, atol=1e-4)
