"""MSL that the installed TileLang emits for its `metal` target, launched as it would be."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anymetal as am


@pytest.fixture(scope="module")
def emitted(tmp_path_factory):
    """A folder of the MSL. $ANYMETAL_TILELANG_MSL names one that is kept and used again."""
    folder = Path(os.environ.get("ANYMETAL_TILELANG_MSL") or tmp_path_factory.mktemp("tilelang"))
    if not any(folder.glob("*.metal")):
        folder.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("tilelang_programs.py")
        environment = os.environ | {"TILELANG_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
        subprocess.run([sys.executable, script, folder], check=True, env=environment)
    return folder


@pytest.fixture
def shader(device, emitted):
    return lambda name: am.compile_shader((emitted / f"{name}.metal").read_text(), device=device)


def test_elementwise(shader, rng):
    a, b = rng.standard_normal((2, 37, 70), np.float32)
    c = np.full_like(a, np.nan)
    shader("gated_sum").gated_sum_kernel(a, b, c, threads=(3 * 128, 3), group_size=(128, 1))
    np.testing.assert_allclose(c, np.maximum(a, 0) * np.exp(b.astype(float)) + a, rtol=1e-5)


def test_reduction(shader, rng):
    a = rng.standard_normal((5, 333), np.float32)
    sums = np.full(5, np.nan, np.float32)
    shader("row_sums").row_sums_kernel(a, sums, threads=5 * 64, group_size=64)
    np.testing.assert_allclose(sums, a.sum(1, float), atol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_gemm(shader, rng, dtype):
    a = rng.standard_normal((64, 72)).astype(dtype)
    b = rng.standard_normal((72, 96)).astype(dtype)
    c = np.full((64, 96), np.nan, np.float32)
    shader(f"gemm_{dtype}").gemm_kernel(a, b, c, threads=(3 * 128, 2), group_size=(128, 1))
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), atol=1e-4)
