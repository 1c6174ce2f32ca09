"""A failure reaches the user even if the program never asks, and sizes past a limit are refused."""

import subprocess
import sys

import numpy as np
import pytest

import anymetal as am

PROGRAM = """import ctypes, anymetal as am
device = am.Device("cpu")
kernel = device.compile("kernel void k(device int* x) { assert(*x == 1); }").kernel("k")
queue = device.queue()
def failing():
    return queue.commands().dispatch(kernel, [device.buffer(4)], grid=1, threadgroup=1)
"""

ENDINGS = {
    "dropped": ("failing().commit(); queue.wait()", 1),
    "held": ("held = failing().commit(); queue.wait(); held.status", 1),
    "leaked": ("ctypes.pythonapi.Py_IncRef(ctypes.py_object(failing().commit())); queue.wait()", 1),
    "asked": ("held = failing().commit(); queue.wait(); held.error", 0),
    "asked by a handler": ("failing().on_completed(lambda c: c.error).commit(); queue.wait()", 0),
    "waited": ("try: failing().commit().wait()\nexcept am.KernelFault: pass", 0),
    "cancelled": ("held = failing(); held.cancel(); held.commit(); queue.wait()", 0),
}


@pytest.mark.parametrize(("ending", "times"), ENDINGS.values(), ids=list(ENDINGS))
def test_a_failure_is_printed_unless_the_program_took_it(ending, times):
    words = [sys.executable, "-c", PROGRAM + ending]
    said = subprocess.run(words, capture_output=True, text=True, timeout=60, check=True).stderr
    assert said.count("the program never asked why: assert") == times, said


def test_a_grid_of_more_threads_than_can_be_counted(device):
    kernel = device.compile("kernel void k(device float* x) {}").kernel("k")
    with pytest.raises(am.LimitError, match="more than the limit"):
        kernel.run([np.zeros(1, np.float32)], grid=(2**31, 2**31, 4), threadgroup=1)


@pytest.mark.parametrize("name", ["cpu", "sanitize"])
def test_such_a_grid_read_from_a_buffer(name):
    device = am.Device(name)
    kernel = device.compile("kernel void k() {}").kernel("k")
    counts = device.buffer(np.array([2**31, 2**31, 4], np.uint32))
    commands = device.queue().commands().dispatch(kernel, [], indirect=counts, threadgroup=1)
    with pytest.raises(am.LimitError, match=r"fewer than 2\^63"):
        commands.commit().wait()


def test_too_many_axes():
    one = am.ones(1)
    for call in (
        am.ones,
        lambda shape: am.reshape(one, shape),
        lambda axes: am.sum(one, axis=axes),
    ):
        with pytest.raises(am.LimitError, match="33 axes"):
            call((1,) * 33)
