"""MLX programs and their tests run unchanged."""

import subprocess
import sys

import numpy as np
import pytest

import anymetal as am

mx = pytest.importorskip("mlx.core")

SQUARE = "uint i = thread_position_in_grid.x; y[i] = x[i] * x[i];"

USERS_TEST = f"""
import unittest
import mlx.core as mx

@unittest.skipIf(not mx.metal.is_available() or not mx.is_available(mx.gpu), "needs a Mac")
class Square(unittest.TestCase):
    def test_square(self):
        x = mx.arange(10.0)
        (y,) = mx.fast.metal_kernel("square", ["x"], ["y"], "{SQUARE}")(
            inputs=[x], output_shapes=[x.shape], output_dtypes=[x.dtype],
            grid=(10, 1, 1), threadgroup=(10, 1, 1), stream=mx.gpu)
        self.assertTrue(mx.array_equal(y, mx.square(x, stream=mx.gpu)))
"""


@pytest.fixture
def square(device):
    original = mx.fast.metal_kernel
    uninstall = am.mlx.install(device)
    kernel = mx.fast.metal_kernel("square", ["x"], ["y"], SQUARE)
    yield lambda x: kernel(
        inputs=[x],
        output_shapes=[x.shape],
        output_dtypes=[x.dtype],
        grid=(x.size, 1, 1),
        threadgroup=(64, 1, 1),
    )[0]
    uninstall()
    assert mx.fast.metal_kernel is original


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int16", "bool_"])
def test_arrays_go_in_and_come_out(square, rng, dtype):
    x = mx.array(rng.integers(-9, 9, (7, 13))).astype(getattr(mx, dtype)).T[::-1]
    y = square(x)
    assert y.dtype == x.dtype
    assert mx.array_equal(y, x * x)


def test_under_compile_and_grad(square, rng):
    function = mx.custom_function(square)
    function.vjp(lambda x, cotangent, _: 2 * x * cotangent)
    x = mx.array(rng.standard_normal(50, np.float32))
    value, gradient = mx.compile(mx.value_and_grad(lambda x: function(x + 1).sum()))(x)
    assert mx.allclose(value, mx.square(x + 1).sum())
    assert mx.allclose(gradient, 2 * (x + 1))


def test_the_pytest_option(tmp_path):
    (tmp_path / "test_users.py").write_text(USERS_TEST)
    command = [sys.executable, "-m", "pytest", "-p", "anymetal.pytest_plugin", "--anymetal-mlx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in result.stdout, result.stdout + result.stderr
