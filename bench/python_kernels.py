"""The kernels of examples/kernels against the same ones from C++ and, on cuda, against Triton.

It also measures what a call costs, the first and later ones. Each side of a comparison with Triton
takes the fastest of its tilings, and C++ takes that of Python.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import numpy as np

import anymetal as am

sys.path.append(str(Path(__file__).parents[1]))
from examples.kernels import add, delta_rule, flash_attention, gemm, histogram, linear, softmax


@dataclass
class Case:
    name: str  # Of the C++ kernel.
    title: str
    kernel: Any
    arrays: dict[str, Any]  # By the names that C++ has for them. The last is the result.
    sizes: dict[str, int]
    options: dict[str, Any]  # For C++, besides the tiling.
    tilings: list[dict[str, int]]
    amount: float
    unit: str = "GFLOP/s"
    tolerance: float = 2e-3


def cases(on_gpu: bool) -> Iterator[Callable[[], Case]]:
    rng, dtype = np.random.default_rng(0), "float16" if on_gpu else "float32"

    def normal(*shape: int, dtype: str = dtype) -> Any:
        return np.resize(rng.standard_normal(1_000_003, np.float32).astype(dtype), shape)

    def tilings(names: str, *rows: tuple[int, ...]) -> list[dict[str, int]]:
        return [dict(zip(names.split(), row)) for row in rows[: None if on_gpu else 1]]

    def add_case(n: int = 2**25 if on_gpu else 2**22) -> Case:
        arrays = {name: normal(n, dtype="float32") for name in "abc"}
        launch = [{"grid": n, "threadgroup": 256}]
        return Case("add", f"{n:,} floats", add.add, arrays, {"n": n}, {}, launch, 12 * n, "GB/s")

    def histogram_case(n: int = 2**26 if on_gpu else 2**21) -> Case:
        arrays = {"x": rng.integers(0, 256, n, np.uint8), "counts": np.zeros(256, np.int32)}
        launch = tilings("groups", (64,), (1056,), (4224,))
        title, kernel = f"{n:,} bytes", histogram.histogram
        return Case("histogram", title, kernel, arrays, {"n": n}, {"bins": 256}, launch, n, "GB/s")

    def softmax_case(rows: int = 32768 if on_gpu else 2048, width: int = 1024) -> Case:
        arrays = {name: normal(rows, width, dtype="float32") for name in "XY"}
        fields = arrays, {"rows": rows}, {"width": width}, [{}], 8 * rows * width, "GB/s"
        return Case("softmax", f"{rows} x {width} floats", softmax.softmax, *fields)

    def gemm_case(n: int = 4096 if on_gpu else 512) -> Case:
        arrays, sizes = {name: normal(n, n) for name in "ABC"}, dict.fromkeys("MNK", n)
        tiles = tilings(
            "rows columns depth threadgroup",
            (64, 64, 32, 128),
            (128, 128, 32, 128),
            (128, 256, 32, 256),
        )
        options = {"type": dtype, "stages": 2}
        return Case("gemm", f"{n}^3 {dtype}", gemm.gemm, arrays, sizes, options, tiles, 2 * n**3)

    def linear_case(n: int = 4096 if on_gpu else 512) -> Case:
        arrays = {"X": normal(n, n), "W": normal(n, n), "bias": normal(n), "Y": normal(n, n)}
        tiles = tilings("rows columns threadgroup", (64, 64, 128), (128, 128, 256), (128, 256, 256))
        fields = dict.fromkeys("MNK", n), {"type": dtype, "metal": 4}, tiles, 2 * n**3
        return Case("linear", f"{n}^3 {dtype}", linear.linear, arrays, *fields)

    def attention_case(heads: int = 32 if on_gpu else 2, n: int = 4096 if on_gpu else 512) -> Case:
        arrays = {name: np.roll(normal(heads, n, 128), ord(name)) for name in "QKVO"}
        sizes = {"heads": heads, "kv_heads": heads, "queries": n, "keys": n}
        options = {"type": dtype, "dim": 128, "causal": 1, "stages": 2}
        tiles = tilings(
            "rows columns threadgroup", (64, 32, 128), (64, 64, 128), (128, 64, 256), (128, 32, 128)
        )
        title, kernel = f"causal, {heads} x {n} x 128 {dtype}", flash_attention.flash_attention
        return Case(
            "flash_attention", title, kernel, arrays, sizes, options, tiles, 256 * heads * n * n
        )

    def delta_case(heads: int = 64 if on_gpu else 4, n: int = 2048 if on_gpu else 512) -> Case:
        dim = 128 if on_gpu else 64
        given = delta_rule.inputs(rng, heads, n, dim, dim, dtype)
        arrays = dict(zip(["Q", "K", "V", "G", "beta", "O"], [*given, given[2]]))
        tiles = tilings(
            "chunk columns threadgroup", (32, 32, 128), (16, 32, 64), (16, 64, 128), (32, 16, 64)
        )
        fields = {"heads": heads, "length": n, "width": dim}, {"type": dtype, "dim": dim}, tiles
        title, kernel = f"{heads} x {n} x {dim} {dtype}", delta_rule.delta_rule
        return Case(
            "delta_rule", title, kernel, arrays, *fields, 6 * heads * n * dim**2, tolerance=5e-3
        )

    yield from (
        add_case,
        histogram_case,
        softmax_case,
        gemm_case,
        linear_case,
        attention_case,
        delta_case,
    )


def from_cpp(device: am.Device, case: Case, tiling: dict[str, int], buffers: list[Any]) -> Any:
    """A function that encodes the C++ kernel."""
    threads = tiling.get("threadgroup", 128)
    options = case.options | tiling | {"threads": threads, "simdgroups": threads // 32}
    words = [f"{name}={value}" for name, value in options.items()]
    words += [f"size.{name}={value}" for name, value in case.sizes.items()]
    emitter = Path(am.__file__).parents[2] / "bin/tile_emit"
    fields = subprocess.check_output([emitter, case.name, *words], text=True).split("\f")
    kernel = device.compile(fields[8], std=fields[5]).kernel(fields[0])
    launch: Any = {name: tiling[name] for name in ("grid", "groups") if name in tiling}
    launch = launch or {"groups": tuple(map(int, fields[2].split()))}
    arguments = dict(zip(case.arrays, buffers)) | case.sizes
    return lambda commands: commands.dispatch(
        kernel, arguments, threadgroup=int(fields[1]), **launch
    )


def from_triton(case: Case) -> list[Callable[[], Any]]:
    """A function for each tuning."""
    import torch
    from peers import triton_examples as more, triton_kernels as peers

    given = [torch.from_numpy(x).cuda() for x in list(case.arrays.values())[:-1]]
    if case.name == "linear":
        given = [given[0], given[1].T.contiguous()]
    elif case.name == "flash_attention":
        given = [x[None] for x in given]
    function, tunings = {
        "add": (more.add, peers.BLOCKS),
        "histogram": (
            more.histogram,
            peers.tunings("block programs num_warps", (1024, 2048, 4), (4096, 1024, 4)),
        ),
        "softmax": peers.PEERS["softmax"],
        "gemm": peers.PEERS["matmul"],
        "linear": peers.PEERS["matmul"],
        "flash_attention": peers.PEERS["attention"],
        "delta_rule": (
            more.delta_rule,
            # Chunks of 64 by 32 columns are a tenth faster, but Triton 3.6's code for them faults.
            peers.tunings("chunk columns num_warps num_stages", (32, 32, 4, 2), (64, 64, 4, 2)),
        ),
    }[case.name]
    return [functools.partial(function, *given, **tuning) for tuning in tunings]


def compare(device: am.Device, case: Case) -> None:
    on_gpu = device.name == "cuda"
    buffers = [device.buffer(x, storage="private") for x in case.arrays.values()]

    def timer(encode: Any) -> harness.Timer:
        return harness.dispatch_timer(device, encode, 10 if on_gpu else 1)

    def result_of(encode: Any) -> Any:
        encode(commands := device.queue().commands().fill(buffers[-1]))
        commands.commit().wait()
        return buffers[-1].read()

    def from_python(tiling: dict[str, int]) -> Any:
        return lambda commands: case.kernel(*buffers, commands=commands, **tiling)

    times = harness.alternate([timer(from_python(tiling)) for tiling in case.tilings], 1)
    tiling = case.tilings[int(np.argmin(times))]
    sides = from_python(tiling), from_cpp(device, case, tiling, buffers)
    result = result_of(sides[0])
    harness.check(case.name, result_of(sides[1]), result, case.tolerance)
    timers, names = list(map(timer, sides)), ["C++"]
    if on_gpu:
        works = from_triton(case)
        best = works[int(np.argmin(harness.alternate(list(map(harness.cuda_timer, works)), 1)))]
        theirs = best()
        if case.name == "linear":
            theirs = (theirs + theirs.new_tensor(case.arrays["bias"])).relu()
        harness.check("Triton", theirs.cpu().numpy().reshape(result.shape), result, case.tolerance)
        timers.append(harness.cuda_timer(best))
        names.append("Triton, product alone" if case.name == "linear" else "Triton")
    ours, *others = harness.alternate(timers, 7 if on_gpu else 150)
    for name, seconds in zip(names, others):
        print(
            harness.Row(f"{case.name}, {case.title}", name, ours, seconds, case.amount, case.unit)
        )
    print(f"  with {tiling}", file=sys.stderr, flush=True)


def first_call(device: am.Device) -> None:
    a, b, c = np.ones((3, 1000), np.float32)
    start = time.perf_counter()
    add.add(a, b, c, grid=1000, device=device)
    print(time.perf_counter() - start)


def call_costs(device: am.Device) -> None:
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, __file__, "--device", device.name, "--first-call"]
        seconds = subprocess.check_output(command, env=os.environ | {"ANYMETAL_CACHE_DIR": empty})
    print(f"The first call in a process, with an empty cache: {float(seconds) * 1e3:.0f} ms")
    arrays = [am.ones(256, device=device) for _ in range(3)]
    buffers = [device.buffer(np.ones(256, np.float32), storage="private") for _ in range(3)]
    plain = device.compile(add.add.source(*buffers)).kernel("add")

    def host_time(call: Callable[[am.CommandBuffer], object], count: int = 50) -> harness.Timer:
        def run() -> float:
            commands = device.queue().commands()
            seconds = harness.wall_timer(lambda: call(commands), count)()
            commands.commit().wait()
            am.synchronize(device)
            return seconds

        return run

    calls = {
        "CommandBuffer.dispatch": lambda c: c.dispatch(
            plain, [256, *buffers], grid=256, threadgroup=128
        ),
        "A cached call into a command buffer": lambda c: add.add(*buffers, grid=256, commands=c),
        "A cached call on arrays": lambda _: add.add(*arrays, grid=256),
    }
    for name, seconds in zip(calls, harness.alternate(list(map(host_time, calls.values())), 21)):
        print(f"{name}: {seconds * 1e6:.1f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", help="such as `gemm`, `delta` or `calls`")
    parser.add_argument("--first-call", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    device = am.Device(options.device)
    if options.first_call:
        return first_call(device)
    if not options.only or "calls" in options.only:
        call_costs(device)
    print(harness.HEADING)
    for make in cases(device.name == "cuda"):
        if not options.only or make.__name__.removesuffix("_case") in options.only:
            compare(device, make())


if __name__ == "__main__":
    main()
