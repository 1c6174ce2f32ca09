"""`cuda:N`. A process keeps its GPU, so each case has its own, on the simulator's two GPUs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import anymetal as am

SIMULATOR = Path(am._core.__file__).parents[2] / "lib/cuda-simulator"

needs_simulator = pytest.mark.skipif(not SIMULATOR.is_dir(), reason="needs the PTX simulator")

PRELUDE = '''
import ctypes, sys
import numpy as np, pytest
import anymetal as am

driver = ctypes.CDLL("libcuda.so.1")

def enter(gpu):
    context = ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), gpu) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0

def gpu_of(buffer):
    """By the driver's own account."""
    def holds(gpu):
        enter(gpu)
        address = ctypes.c_uint64(buffer.address)
        status = driver.cuPointerGetAttribute(ctypes.byref(ctypes.c_int()), 9, address)
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
        return status == 0
    (gpu,) = filter(holds, range(2))
    return gpu

def doubled(device, values):
    source = "kernel void k(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 2; }"
    buffer = device.buffer(values, storage="private")
    device.compile(source).kernel("k").run([buffer], grid=len(values), threadgroup=32)
    return buffer

def uses(device, gpu):
    buffer = doubled(device, np.float32([1, 2, 3]))
    assert (buffer.read().tolist(), gpu_of(buffer), device.index) == ([2, 4, 6], gpu, gpu)

class Tensor:
    """Another library's: four floats on a GPU, described by NumPy's capsule."""
    is_cuda = True

    def __init__(self, gpu):
        enter(gpu)
        address = ctypes.c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(16)) == 0
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))
        self.values = np.ctypeslib.as_array((ctypes.c_float * 4).from_address(address.value))
        self.values[:] = [1, 2, 3, 4]
        self.gpu, self.shape = gpu, (4,)

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, stream=None):
        capsule = self.values.__dlpack__()
        place_in(capsule)[:] = self.__dlpack_device__()
        return capsule

def place_in(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return (ctypes.c_int32 * 2).from_address(pointer + 8)
'''

CASES = {
    "the first by default": 'uses(am.Device("cuda"), 0); assert am.Device("cuda:0") == am.Device()',
    "by name": """
device = am.Device("cuda:1")
uses(device, 1)
assert device == am.Device("cuda") == am.Device() == eval(repr(device), {"anymetal": am})
with pytest.raises(am.Error, match="uses one GPU, and this one has opened 'cuda:1'"):
    am.Device("cuda:0")
""",
    "by the variable": """
import os
os.environ["ANYMETAL_DEVICE"] = "cuda:1"
uses(am.Device("cuda"), 1)
""",
    "by the current context": 'enter(1); uses(am.Device("cuda"), 1)',
    "after one that is absent": """
with pytest.raises(am.Error, match="'cuda:2' is not available: the NVIDIA driver sees 2 GPUs"):
    am.Device("cuda:2")
uses(am.Device("cuda:1"), 1)
""",
    "by an array's memory": """
x = am.from_dlpack(Tensor(1)) + 1
assert (x.tolist(), x.__dlpack_device__()) == ([2, 3, 4, 5], (2, 1))
assert list(place_in(capsule := x.__dlpack__(dl_device=(2, 1)))) == [2, 1]
assert np.from_dlpack(x, device="cpu").tolist() == [2, 3, 4, 5]
with pytest.raises(BufferError):
    x.__dlpack__(dl_device=(2, 0))
with pytest.raises(am.BindingError, match="is on GPU 0, but this process uses GPU 1"):
    x.device.wrap(Tensor(0))
""",
    "by a shader's tensor": """
source = "kernel void k(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 3; }"
am.compile_shader(source).k(x := Tensor(1))
assert (x.values.tolist(), am.Device().index) == ([3, 6, 9, 12], 1)
""",
}

RANK = """
import torch, torch.distributed as dist
rank = int(sys.argv[1])
am.torch.install(f"cuda:{rank}")
dist.init_process_group("gloo", "file://" + sys.argv[2], rank=rank, world_size=2)
uses(am.Device("cuda"), rank)
x = torch.arange(5.0, device="mps") + 10 * rank
source = "kernel void k(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= x[i]; }"
torch.mps.compile_shader(source).k(x)
x = am.torch.custom_op(am.negative)(x)
dist.all_reduce(x)
assert x.tolist() == [-(i**2) - (i + 10) ** 2 for i in range(5)]
dist.destroy_process_group()
"""


def start(program, *arguments):
    # PyTorch must not take the simulator for a driver.
    hidden = "import torch; torch.cuda.is_available = lambda: False\n" if "torch" in program else ""
    environment = {"LD_LIBRARY_PATH": str(SIMULATOR), "ANYMETAL_CUDA_ARCH": "sm_90"}
    return subprocess.Popen(
        [sys.executable, "-c", hidden + PRELUDE + program, *arguments],
        env=os.environ | environment | {"GLOO_SOCKET_IFNAME": "lo"},
    )


@needs_simulator
@pytest.mark.parametrize("case", CASES)
def test_the_choice_of_a_gpu(case):
    assert start(CASES[case]).wait() == 0


@needs_simulator
def test_each_rank_has_its_own_gpu(tmp_path):
    ranks = [start(RANK, rank, tmp_path / "store") for rank in "01"]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


@pytest.mark.parametrize("name", ["cpu:", "cpu:-1", "cpu:1x", "cpu: 0", ":0", "cpu:99999999999"])
def test_a_name_without_a_whole_number(name):
    with pytest.raises(am.Error, match="name one by its kind and a whole number"):
        am.Device(name)


def test_other_kinds_have_one_device():
    assert am.Device("cpu:0") == am.Device("cpu")
    with pytest.raises(am.Error, match="there is only one 'cpu'"):
        am.Device("cpu:1")
