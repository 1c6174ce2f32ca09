"""A project's own tests, of shaders and of TileLang, under `pytest --anymetal-torch`."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own mps")

CONFTEST = """
import torch
assert torch.backends.mps.is_available()
"""

PROJECT = """
import anymetal as am
import pytest
import torch

shader = torch.mps.compile_shader('''
kernel void right(device float* y, device float* x, uint i [[thread_position_in_grid]]) {
  y[i] = x[99 - i];
}
kernel void wrong(device float* y, device float* x, uint i [[thread_position_in_grid]]) {
  y[i] = x[i];
}
kernel void racy(device float* y, device float* x, uint i [[thread_position_in_grid]]) {
  y[i] = x[99 - i];
  x[i] = x[i] + 1;
}
kernel void idle(device float* y) {}
''')
x = torch.randn(100, device="mps")

def flip(kernel):
    kernel(y := torch.empty_like(x), x.clone())
    return y

@pytest.mark.parametrize("name", ["right", "wrong", "racy", "idle"])
def test_flip(name):
    expected = x.flip(0).cpu()
    assert torch.equal(flip(getattr(shader, name)).cpu(), expected)

def test_with_a_fallback():
    try:
        y = flip(shader.racy)
    except Exception:
        y = x.flip(0)
    assert torch.equal(y, x.flip(0))

def test_that_expects_the_fault():
    with pytest.raises(am.KernelFault):
        flip(shader.racy)
"""

TILELANG = """
import pytest
import tilelang
import tilelang.language as T
import tilelang.testing
import torch

# Its kernel takes the buffers in another order, that of their names.
@tilelang.jit(out_idx=[0])
def axpy(sign):
    n = T.dynamic("n")

    @T.prim_func
    def main(z: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32"),
             x: T.Tensor((n,), "float32"), a: T.float32):
        with T.Kernel(T.ceildiv(n, 64), threads=64) as block:
            for i in T.Parallel(64):
                z[block * 64 + i] = a * x[block * 64 + i] + sign * y[block * 64 + i]

    return main

@tilelang.testing.requires_metal
@pytest.mark.parametrize("sign", [1, -1])
def test_axpy(sign):
    for n in (70, 301):
        x, y = torch.randn(n, device="mps"), torch.randn(n, device="mps")
        torch.testing.assert_close(axpy(sign)(y, x, 2.5), 2.5 * x + y)

def test_another_shape():
    with pytest.raises(RuntimeError, match=r"takes x as torch.float32 \\[9\\]"):
        axpy(1)(torch.ones(9, device="mps"), torch.ones(8, device="mps"), 1.0)
"""


def outcomes(folder, device, *options):
    """Of each test in the folder, and all that pytest printed."""
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "anymetal.pytest_plugin", *options]
    environment = os.environ | {"ANYMETAL_DEVICE": device, "TILELANG_CACHE_DIR": str(folder)}
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    found = re.findall(r"^(PASSED|FAILED|ERROR) \S*::(\S+)", output.stdout, re.MULTILINE)
    return {name: outcome for outcome, name in found}, output.stdout + output.stderr


def test_a_broken_kernel_fails_its_test(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    (tmp_path / "test_shaders.py").write_text(PROJECT)
    (tmp_path / "test_tiles.py").write_text(TILELANG)
    found, output = outcomes(tmp_path, "sanitize", "--anymetal-torch")
    assert found == {
        "test_flip[right]": "PASSED",
        "test_flip[wrong]": "FAILED",
        "test_flip[racy]": "FAILED",
        "test_flip[idle]": "FAILED",
        "test_with_a_fallback": "FAILED",
        "test_that_expects_the_fault": "PASSED",
        "test_axpy[1]": "PASSED",
        "test_axpy[-1]": "FAILED",
        "test_another_shape": "PASSED",
    }, output
    assert "test_shaders.py:15:" in output
