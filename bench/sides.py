"""The ways to run a case. Each checks its result once and returns a timer."""

import functools
import importlib.util
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from cases import CHECKED, Case
from harness import Timer, check, cuda_timer, dispatch_timer, wall_timer

HERE = Path(__file__).parent
REPEATS = 10


def mlx_include() -> Path:
    if folder := os.environ.get("ANYMETAL_MLX_INCLUDE"):
        return Path(folder)
    spec = importlib.util.find_spec("mlx")
    if spec is None or not spec.submodule_search_locations:
        raise SystemExit("MLX's headers are missing: install mlx or set ANYMETAL_MLX_INCLUDE")
    return Path(next(iter(spec.submodule_search_locations))) / "include"


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)


def verify(case: Case, side: str, output: Any) -> None:
    check(f"{case.title} in {side}", output[:CHECKED], case.expected, case.tolerance)


def padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape, 1, 1)[:3]


def ours(case: Case, device: Any) -> Timer:
    library = device.load(HERE / "kernels" / case.file, include_dirs=[mlx_include()])
    kernel = library.kernel(case.name, constants=case.constants)
    values = [
        device.buffer(x, storage="private") if is_array(x) else getattr(x, "item", lambda x=x: x)()
        for x in case.arguments
    ]
    arguments = {p.name: value for p, value in zip(kernel.signature.parameters, values)}
    launch = {"groups": case.groups, "threadgroup": case.threadgroup}
    kernel.run(arguments, **launch)
    verify(case, "anymetal", values[case.output].read())
    queue = device.queue()

    def encode(commands: Any) -> None:
        commands.dispatch(kernel, arguments, **launch)

    if device.name == "cuda":
        return dispatch_timer(device, encode, REPEATS)

    def submit() -> None:
        commands = queue.commands()
        for _ in range(REPEATS):
            encode(commands)
        commands.commit().wait()

    whole = wall_timer(submit)
    return lambda: whole() / REPEATS


def pytorch(case: Case, device: str) -> Timer:
    import torch

    values = [torch.tensor(x, device=device) if is_array(x) else x.item() for x in case.arguments]
    assert case.library is not None
    work = functools.partial(case.library, torch, *values)
    verify(case, "PyTorch", work().cpu())
    return (cuda_timer if device == "cuda" else wall_timer)(work, REPEATS)


def blas(case: Case, device: str) -> Timer:
    """cuBLAS through PyTorch, or OpenBLAS through NumPy."""
    a, b = (x for i, x in enumerate(case.arguments[:3]) if i != case.output)
    if device == "cpu":
        product = a @ b
        verify(case, "OpenBLAS", product)
        return wall_timer(lambda: np.matmul(a, b, out=product), REPEATS)
    import torch

    a, b = (torch.tensor(x, device=device) for x in (a, b))
    product = a @ b
    verify(case, "cuBLAS", product.cpu())
    return cuda_timer(lambda: torch.matmul(a, b, out=product), REPEATS)


@functools.cache
def cuda_module() -> Any:
    import cupy

    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "general.cubin"
        flags = ["-O3", "--use_fast_math", "-arch=native", "-cubin"]
        subprocess.run(["nvcc", *flags, "-o", cubin, HERE / "peers" / "general.cu"], check=True)
        module = cupy.RawModule(path=str(cubin))
        module.compile()
    return module


def cuda_cpp(case: Case) -> Timer:
    import cupy

    values = tuple(cupy.asarray(x) if is_array(x) else x for x in case.arguments)
    kernel = cuda_module().get_function(case.name)
    work = functools.partial(kernel, case.groups, case.threadgroup, values)
    work()
    verify(case, "CUDA C++", values[case.output].get())
    return cuda_timer(work, REPEATS)


@functools.cache
def opencl_program() -> tuple[Any, Any]:
    import pyopencl as cl

    found = [p for p in cl.get_platforms() if "PoCL 7" in p.version]
    if not found:
        raise SystemExit("PoCL 7 is missing: name its `vendors` folder in OCL_ICD_VENDORS")
    context = cl.Context(found[0].get_devices()[:1])
    program = cl.Program(context, (HERE / "peers" / "general.cl").read_text())
    return program.build(["-cl-fast-relaxed-math"]), cl.CommandQueue(context)


def opencl(case: Case) -> Timer:
    import pyopencl as cl

    program, queue = opencl_program()
    values = [
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) if is_array(x) else x
        for x in case.arguments
    ]
    kernel = cl.Kernel(program, case.name)
    kernel.set_scalar_arg_dtypes([None if is_array(x) else x.dtype for x in case.arguments])
    threads = tuple(g * t for g, t in zip(padded(case.groups), padded(case.threadgroup)))
    work_group = padded((32,) if case.is_one_simd_group_each else case.threadgroup)

    def work() -> None:
        kernel(queue, threads, work_group, *values)

    def submit() -> None:
        for _ in range(REPEATS):
            work()
        queue.finish()

    work()
    output = np.empty_like(case.arguments[case.output])
    cl.enqueue_copy(queue, output, values[case.output])
    verify(case, "OpenCL", output)
    whole = wall_timer(submit)
    return lambda: whole() / REPEATS
