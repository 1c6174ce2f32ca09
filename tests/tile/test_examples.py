"""The kernels of examples/tile, over seeded random shapes and tile sizes."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from tile.emitted import PROGRAMS, TYPES, Emitted, unset, wide

TOLERANCE = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 2e-5}


def assert_close(result, expected, dtype):
    bound = TOLERANCE[dtype] * np.abs(expected).max()
    np.testing.assert_allclose(wide(result), expected, rtol=0, atol=bound)


@pytest.mark.parametrize("seed", range(6))
def test_gemm(device, seed):
    rng = np.random.default_rng(seed)
    dtype = list(TYPES)[seed % 3]
    rows, columns, depth = (int(rng.choice([8, 16, 24, 32, 64])) for _ in range(3))
    # Rows of whole vectors take the fast path inside; others never do.
    unit = 8 if seed < 3 else 1
    m, n, k = (tile + unit * int(rng.integers(1, 40 // unit)) for tile in (rows, columns, depth))
    tiles = {"rows": rows, "columns": columns, "depth": depth, "stages": 1 + seed % 2}
    threads = rng.choice([64, 96, 128, 256])
    kernel = Emitted("gemm", {"M": m, "N": n, "K": k}, type=dtype, threads=threads, **tiles)
    a, b = (rng.standard_normal(shape).astype(TYPES[dtype]) for shape in [(m, k), (k, n)])
    c = unset((m, n), TYPES[dtype])
    kernel.run(device, A=a, B=b, C=c)
    assert_close(c, wide(a) @ wide(b), dtype)


@pytest.mark.parametrize("seed", range(4))
def test_flash_attention(device, seed):
    rng = np.random.default_rng(seed)
    dtype, causal = list(TYPES)[seed % 3], seed != 1
    dim, rows, columns = (int(rng.choice(x)) for x in ([16, 24, 32], [16, 32], [8, 16, 32]))
    queries = int(rng.integers(1, 50))
    keys = queries + int(rng.integers(0, 40))
    sizes = {"heads": 4, "kv_heads": 2, "queries": queries, "keys": keys}
    tiles = {"rows": rows, "columns": columns, "threads": rng.choice([64, 128])}
    options = {"type": dtype, "dim": dim, "causal": int(causal), "stages": 2 - seed % 2}
    q, k, v = (
        rng.standard_normal((heads, length, dim)).astype(TYPES[dtype])
        for heads, length in [(4, queries), (2, keys), (2, keys)]
    )
    o = unset(q.shape, q.dtype)
    Emitted("flash_attention", sizes, **options, **tiles).run(device, Q=q, K=k, V=v, O=o)

    scores = wide(q) @ wide(k).repeat(2, 0).transpose(0, 2, 1) / np.sqrt(dim)
    if causal:
        scores[:, ~np.tri(queries, keys, keys - queries, dtype=bool)] = -np.inf
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    assert_close(o, weights / weights.sum(-1, keepdims=True) @ wide(v).repeat(2, 0), dtype)


# MLX passes inputs of fewer than 8 elements in the constant address space.
@pytest.mark.parametrize(("m", "n", "k"), [(37, 24, 40), (2, 3, 2)])
def test_body_runs_through_metal_kernel(device, rng, m, n, k):
    tiles = {"rows": 16, "columns": 16, "depth": 32, "threads": 64, "stages": 2}
    gemm = Emitted("gemm", {"M": m, "N": n, "K": k}, type="float16", **tiles)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in [(m, k), (k, n)])
    kernel = am.metal_kernel(
        gemm.name, gemm.inputs, gemm.outputs, gemm.body, gemm.header, device=device
    )
    x, y, z = gemm.groups
    (c,) = kernel(
        inputs=[m, n, k, a, b],
        output_shapes=[(m, n)],
        output_dtypes=[np.float16],
        grid=(x * gemm.threads, y, z),
        threadgroup=(gemm.threads, 1, 1),
    )
    assert_close(c, wide(a) @ wide(b), "float16")


def test_first_example_runs(device):
    result = subprocess.run(
        [PROGRAMS / "example_tile_softmax", device.name], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "0.090 0.245 0.665\n"), result.stderr


def test_the_manual_quotes_the_examples():
    root = Path(__file__).parents[2]
    examples = " ".join(" ".join(f.read_text().split()) for f in root.glob("examples/tile/*"))
    blocks = re.findall(r"```cpp\n(.*?)```", (root / "docs/tile-language.md").read_text(), re.S)
    assert blocks
    for block in blocks:
        assert " ".join(block.split()) in examples
