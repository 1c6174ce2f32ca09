"""MLX's own kernels, unmodified, from the headers of the installed package."""

import ml_dtypes
import numpy as np
import pytest

DTYPES = {"float": np.float32, "half": np.float16, "bfloat16_t": ml_dtypes.bfloat16}
TOLERANCE = {"float": 2e-5, "half": 2e-3, "bfloat16_t": 2e-2}


def ceil_div(a, b):
    return -(-a // b)


@pytest.mark.parametrize("type_name", DTYPES)
@pytest.mark.parametrize(
    ("template", "widths"), [("softmax_single_row", [1, 131, 4096]), ("softmax_looped", [9001])]
)
def test_softmax(instantiate, rng, type_name, template, widths):
    kernel = instantiate(["softmax.h"], template, f"{type_name}, float")
    for width in widths:
        x = (3 * rng.standard_normal((5, width))).astype(DTYPES[type_name])
        y = np.zeros_like(x)
        threads = min(1024, 32 * ceil_div(width, 128))
        kernel.run([x, y, width], groups=(5,), threadgroup=(threads,))
        exact = np.exp(x.astype(np.float64))
        exact /= exact.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(y.astype(np.float64), exact, TOLERANCE[type_name], 1e-7)


@pytest.mark.parametrize(
    ("suffix", "type_name", "tile", "transposed", "shape"),
    [
        ("", "float", (64, 64, 16, 2, 2), (False, False), (131, 70, 53)),
        ("", "float", (32, 32, 16, 2, 2), (True, True), (64, 96, 48)),
        ("", "half", (64, 64, 16, 2, 2), (False, False), (67, 129, 41)),
        ("", "half", (64, 32, 32, 2, 2), (False, True), (128, 64, 96)),
        ("", "bfloat16_t", (32, 64, 16, 1, 2), (True, False), (45, 64, 35)),
        ("_nax", "half", (32, 64, 32, 2, 2), (False, True), (45, 64, 32)),
        ("_nax", "float", (32, 64, 32, 2, 2), (False, False), (32, 70, 43)),
    ],
)
def test_steel_gemm(instantiate, rng, suffix, type_name, tile, transposed, shape):
    m, n, k = shape
    flags = ", ".join(str(flag).lower() for flag in transposed)
    kernel = instantiate(
        [f"steel/gemm/gemm{suffix}.h", f"steel/gemm/kernels/steel_gemm_fused{suffix}.h"],
        "gemm",
        f"{type_name}, {', '.join(map(str, tile))}, {flags}, float",
        {"has_batch": False, "use_out_source": False, "do_axpby": False}
        | {f"align_{axis}": size % step == 0 for axis, size, step in zip("MNK", shape, tile)},
        std="metal4.0" if suffix else "metal3.2",
    )
    a = rng.uniform(-1, 1, (m, k)).astype(DTYPES[type_name])
    b = rng.uniform(-1, 1, (k, n)).astype(DTYPES[type_name])
    stored_a, stored_b = (x.T.copy() if flag else x for x, flag in zip((a, b), transposed))
    d = np.full((m, n), np.nan, a.dtype)
    groups = (ceil_div(n, tile[1]), ceil_div(m, tile[0]))
    params = {
        "M": m,
        "N": n,
        "K": k,
        "lda": stored_a.shape[1],
        "ldb": stored_b.shape[1],
        "ldd": n,
        "tiles_n": groups[0],
        "tiles_m": groups[1],
        "batch_stride_a": 0,
        "batch_stride_b": 0,
        "batch_stride_d": 0,
        "swizzle_log": 0,
        "gemm_k_iterations_aligned": k // tile[2],
        "batch_ndim": 1,
    }
    report = kernel.run(
        {"A": stored_a, "B": stored_b, "D": d, "params": params},
        groups=groups,
        threadgroup=(32, tile[4], tile[3]),
    )
    assert not report.findings
    exact = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(d.astype(np.float64), exact, TOLERANCE[type_name], 1e-5)


@pytest.mark.parametrize(("inclusive", "reverse"), [(True, False), (False, True)])
def test_contiguous_scan(instantiate, rng, inclusive, reverse):
    kernel = instantiate(
        ["scan.h"],
        "contiguous_scan",
        f"int, int, CumSum<int>, 4, {str(inclusive).lower()}, {str(reverse).lower()}",
    )
    for width, threads in [(77, 32), (1237, 96)]:
        x = rng.integers(-1000, 1000, (3, width), dtype=np.int32)
        y = np.zeros_like(x)
        kernel.run([x, y, width], groups=(1, 3), threadgroup=(threads,))
        step = -1 if reverse else 1
        sums = np.cumsum(x[:, ::step], axis=1)[:, ::step]
        np.testing.assert_array_equal(y, sums if inclusive else sums - x)


def test_strided_scan(instantiate, rng):
    kernel = instantiate(["scan.h"], "strided_scan", "float, float, CumSum<float>, 4, true, false")
    x = rng.uniform(0, 1, (2, 75, 45)).astype(np.float32)
    y = np.zeros_like(x)
    kernel.run([x, y, 75, 45, 2], groups=(1, 4), threadgroup=(256,))
    np.testing.assert_allclose(y, np.cumsum(x.astype(np.float64), axis=1), 1e-5)


@pytest.mark.parametrize(("arg_sort", "threads", "width"), [(False, 32, 101), (True, 256, 1000)])
def test_block_sort(instantiate, rng, arg_sort, threads, width):
    kernel = instantiate(
        ["sort.h"],
        "block_sort",
        f"float, {'uint, true' if arg_sort else 'float, false'}, {threads}, 4",
    )
    x = rng.standard_normal((3, width), dtype=np.float32)
    y = np.zeros(x.shape, np.uint32 if arg_sort else np.float32)
    kernel.run([x, y, width, 1, 1, width, width], groups=(1, 3), threadgroup=(threads,))
    np.testing.assert_array_equal(y, np.argsort(x, kind="stable") if arg_sort else np.sort(x))
