"""The emulator itself: kernels run as Arm code, under the guard as it is compiled for Arm."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import evaluate, kernel

pytestmark = pytest.mark.skipif("ANYMETAL_ARM" not in os.environ, reason="needs the Arm emulator")

SENDS = Path(__file__).parents[4] / "build" / "lib" / "on-arm" / "arm-sends"


@pytest.fixture
def cpu():
    return am.Device("cpu", threads=2, time_limit=30)


def test_the_chosen_device_alone_makes_arms_nan(device):
    is_emulated = device.name == os.environ.get("ANYMETAL_ARM_DEVICE", "cpu")
    inputs = {"x": np.full(40, np.inf, np.float32), "y": np.full(40, np.inf, np.float32)}
    (bits,) = evaluate(device, "uint", ["as_type<uint>(x - y)"], inputs).values()
    assert (bits == (0x7FC00000 if is_emulated else 0xFFC00000)).all()


def test_the_guard_flushes_floats_and_not_halves(cpu):
    for name, dtype, want in [("float", np.float32, 0), ("half", np.float16, 2.0**-16)]:
        inputs = {"x": np.full(40, np.finfo(dtype).tiny, dtype), "y": np.full(40, 0.25, dtype)}
        assert (evaluate(cpu, name, ["x * y"], inputs)["x * y"] == want).all()


def test_atomics_of_several_threads_lose_nothing(cpu):
    source = """kernel void test(device atomic_uint* counts, uint i [[thread_position_in_grid]]) {
      for (uint j = 0; j < 200; ++j) {
        atomic_fetch_add_explicit(counts + (i * j) % 3, 1, memory_order_relaxed);
      }
    }"""
    counts = np.zeros(3, np.uint32)
    kernel(cpu, source).run([counts], grid=8192, threadgroup=64)
    want = np.bincount(np.outer(np.arange(8192), np.arange(200)).ravel() % 3)
    np.testing.assert_array_equal(counts, want)


@pytest.mark.parametrize("access", ["x[0] = x[at]", "x[at] = 1"])
def test_a_fault_stops_the_kernel_and_not_the_next(cpu, access):
    source = f"kernel void test(device uint* x, constant uint& at) {{ {access}; x[1] = 7; }}"
    faulty, x = kernel(cpu, source), np.zeros(4, np.uint32)
    for _ in range(2):
        with pytest.raises(am.KernelFault, match="outside its buffers"):
            faulty.run([cpu.buffer(x) if "= x" in access else x, 2**31], grid=1, threadgroup=1)
    faulty.run([x, 2], grid=1, threadgroup=1)
    assert x[1] == 7


def test_the_time_limit_interrupts_a_loop():
    source = """kernel void test(device atomic_uint* x) {
      while (atomic_load_explicit(x, memory_order_relaxed) == 0) {}
    }"""
    endless = kernel(am.Device("cpu", threads=2, time_limit=0.2), source)
    with pytest.raises(am.KernelFault, match="time limit"):
        endless.run([np.zeros(1, np.uint32)], grid=256, threadgroup=32)


def test_objective_c_sends():
    result = subprocess.run(["qemu-aarch64", SENDS], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
