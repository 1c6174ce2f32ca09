"""The ways in which the GEMM of arrays and `nn` divides a product, against NumPy."""

import platform

import numpy as np
import pytest

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, decode, normal, on, wide


def dispatches(work):
    before = am.counters().dispatches
    result = np.asarray(work())
    return result, am.counters().dispatches - before


@pytest.fixture
def roomy(device):
    """A device with more compute units than the products here have tiles."""
    if device.name == "cpu":
        return am.Device("cpu", threads=8)
    if device.info.compute_units < 4:
        pytest.skip("it has too few compute units to split a product")
    return device


@pytest.mark.usefixtures("true_counters")
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_deep_product_is_split_and_adds_once(roomy, rng, dtype):
    x, weights = normal(rng, (35, 4104), dtype), normal(rng, (21, 4104), dtype)
    for shape in (21,), (35, 21):
        add = normal(rng, shape, dtype, 50)
        operands = on(roomy, x, weights, add)
        y, count = dispatches(lambda operands=operands: nn.linear(*operands))
        assert count == 2
        assert_close(y, wide(x) @ wide(weights).T + wide(add))


def test_each_product_of_a_batch_is_split(roomy, rng):
    a, b = normal(rng, (2, 4099, 19), "bfloat16"), normal(rng, (2, 4099, 27), "bfloat16")
    left, right = on(roomy, a, b)
    assert_close(left.mT @ right, wide(a).swapaxes(1, 2) @ wide(b))


@pytest.mark.parametrize(("depth", "columns"), [(131, 72), (136, 77), (261, 67)])
def test_operands_that_start_anywhere_stay_clear_of_their_neighbours(device, rng, depth, columns):
    def surrounded(x):
        whole = np.concatenate([[np.nan], x.ravel(), [np.nan] * 9]).astype(x.dtype)
        return am.reshape(on(device, whole)[1:-9], x.shape)

    a, b, add = (normal(rng, s, "float16") for s in [(35, depth), (depth, columns), (columns,)])
    expected = wide(a) @ wide(b)
    assert_close(surrounded(a) @ on(device, b), expected)
    assert_close(nn.linear(on(device, a), surrounded(b.T), surrounded(add)), expected + wide(add))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("rows", "columns"), [(133, 200), (259, 24), (11, 264)])
def test_edges_of_a_batch_stay_clear_of_the_next_product(device, rng, dtype, rows, columns):
    a, b = normal(rng, (2, rows, 136), dtype), normal(rng, (2, 136, columns), dtype)
    a[1, :3], b[1, :3] = np.nan, np.inf
    left, right = on(device, a, b)
    assert_close(np.asarray(left @ right)[0], wide(a[0]) @ wide(b[0]))


@pytest.mark.parametrize("turns", ["", "a", "b", "ab"])
def test_floats_of_every_remainder_of_rows_columns_and_depth(device, rng, turns):
    def operand(x, name):
        return on(device, x.swapaxes(1, 2).copy()).mT if name in turns else on(device, x)

    for m, n, k in (23, 29, 13), (11, 97, 7), (15, 65, 16), (2, 64, 1), (3, 33, 135):
        a, b = normal(rng, (2, m, k), "float32"), normal(rng, (2, k, n), "float32")
        assert_close(operand(a, "a") @ operand(b, "b"), wide(a) @ wide(b))


@pytest.mark.parametrize(
    ("m", "n", "k"), [(5, 99, 259), (31, 99, 2051), (26, 64, 2048), (781, 70, 9)]
)
def test_one_thread_adds_once_to_a_deep_or_tall_product(rng, m, n, k):
    x, weights = normal(rng, (m, k), "float32"), normal(rng, (n, k), "float32")
    for shape in (n,), (m, n):
        add = normal(rng, shape, "float32", 50)
        y = nn.linear(*on(am.Device("cpu", threads=1), x, weights, add))
        assert_close(y, wide(x) @ wide(weights).T + wide(add))


@pytest.fixture(scope="module", params=["cpu", "sanitize", "cpu-v3", "sanitize-v3"])
def lanes(request):
    """One thread of cpu, and the same kernels with every access checked; also without AVX-512."""
    name, _, level = request.param.partition("-")
    if level and platform.machine() != "x86_64":
        pytest.skip("the processor is x86's")
    options = {"threads": 1} if name == "cpu" else {"cpu_tilings": True}
    with pytest.MonkeyPatch.context() as patch:
        if level:
            patch.setenv("ANYMETAL_CPU", f"x86-64-{level}")
        # Devices with equal options are shared.
        device = am.Device(name, time_limit=40 + len(level), **options)
    assert not (level and device.info.many_registers)
    yield device
    assert am.synchronize(device).findings == []


@pytest.mark.parametrize("turns", ["", "a", "b"])
@pytest.mark.parametrize("n", [3, 16, 32, 41, 48, 75, 137])
def test_the_last_columns_over_several_runs_of_an_odd_depth(lanes, rng, n, turns):
    a, b = (rng.integers(1, 9, s).astype(np.float32) for s in [(27, 1035), (1035, n)])
    a[5, -1] = b[-1, -2] = np.inf
    left = on(lanes, a.T.copy()).T if "a" in turns else on(lanes, a)
    right = on(lanes, b.T.copy()).T if "b" in turns else on(lanes, b)
    np.testing.assert_array_equal(np.asarray(left @ right), np.einsum("mk,kn", a, b))


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_any_number_of_threads_shares_out_any_product(rng, threads):
    device = am.Device("cpu", threads=threads)
    for _ in range(60):
        count, m, n, k = np.int32(np.exp(rng.uniform(0, np.log([4, 150, 5000, 1500]))))
        a, b = (rng.integers(-4, 5, s).astype(np.float32) for s in [(count, m, k), (count, k, n)])
        right = on(device, b.swapaxes(1, 2).copy()).mT if rng.integers(2) else on(device, b)
        np.testing.assert_array_equal(np.asarray(on(device, a) @ right), a @ b)


@pytest.mark.parametrize(("m", "k"), [(1, 19), (8, 35), (13, 67), (29, 131), (63, 131), (67, 5)])
def test_wide_products_end_in_a_ragged_panel(lanes, rng, m, k):
    a, b = normal(rng, (m, k), "float32"), normal(rng, (k, 1031), "float32")
    assert_close(on(lanes, a) @ on(lanes, b), wide(a) @ wide(b))


@pytest.mark.parametrize("m", [1, 2, 4, 5, 7, 12])
def test_few_long_rows_meet_a_transposed_matrix(lanes, rng, m):
    for n, k in (67, 391), (70, 2048), (65, 1061):
        x, weights, add = (normal(rng, s, "float32") for s in [(m, k), (n, k), (m, n)])
        expected = wide(x) @ wide(weights).T
        assert_close(on(lanes, x) @ on(lanes, weights).T, expected)
        assert_close(on(lanes, x) @ on(lanes, weights.T.copy()), expected)
        assert_close(nn.linear(*on(lanes, x, weights, add)), expected + wide(add))


@pytest.mark.parametrize("format", ["int4", "int8", "fp8", "mxfp4"])
@pytest.mark.parametrize(("rows", "dtype"), [(1, "float32"), (3, "float16")])
def test_a_lane_takes_words_of_codes_from_rows_of_any_length(lanes, rng, format, rows, dtype):
    for n, k, group in (33, 32, 32), (5, 608, 32), (3, 4384, 32), (6, 2208, 96):
        x, add = normal(rng, (rows, k), dtype), normal(rng, (n,), dtype)
        weights = nn.quantize(
            on(lanes, normal(rng, (n, k), dtype)), format, 32 if format == "mxfp4" else group
        )
        expected = wide(x) @ decode(weights).T + wide(add)
        assert_close(nn.linear(on(lanes, x), weights, on(lanes, add)), expected)
