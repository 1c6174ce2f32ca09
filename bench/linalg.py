"""Linear algebra on shapes that a seed draws from families, against PyTorch.

python bench/linalg.py --device cuda [--seed 1] [--count 3] [--only lu cholesky solve]

Both sides are timed from Python until the result is there, with their checks for singular matrices.
"""

import argparse
import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from harness import alternate, keep_freed_memory, wall_timer

import anymetal as am

Tensor = torch.Tensor


@dataclass(frozen=True)
class Operation:
    call: Callable[..., Any]  # Of a `linalg` module and the operands.
    rebuild: Callable[[Any], Tensor] = lambda x: x  # What any two right results have in common.
    matrix: str = "square"  # Or "positive", "triangular" or "tall".
    has_right_side: bool = False
    is_spectral: bool = False  # It takes many times as long, and gets smaller sizes.


def least_squares(linalg: Any, a: Any, b: Any) -> Any:
    """On a CPU, LAPACK's driver that also finds singular values. On a GPU PyTorch has none."""
    is_lapack = linalg is torch.linalg and not a.is_cuda
    return linalg.lstsq(a, b, **({"driver": "gelsd"} if is_lapack else {}))[0]


OPERATIONS = {
    "lu": Operation(
        lambda m, a: m.lu_factor(a)[0], lambda x: x.diagonal(0, -2, -1).abs().log().sum(-1)
    ),
    "cholesky": Operation(lambda m, a: m.cholesky(a), matrix="positive"),
    "solve": Operation(lambda m, a, b: m.solve(a, b), has_right_side=True),
    "inv": Operation(lambda m, a: m.inv(a)),
    "slogdet": Operation(lambda m, a: m.slogdet(a)[1]),
    "solve_triangular": Operation(
        lambda m, a, b: m.solve_triangular(a, b, upper=False),
        matrix="triangular",
        has_right_side=True,
    ),
    "qr": Operation(lambda m, a: m.qr(a), lambda f: f[0] @ f[1], "tall"),
    "eigh": Operation(
        lambda m, a: m.eigh(a),
        lambda f: f[1] * f[0][..., None, :] @ f[1].mH,
        "positive",
        is_spectral=True,
    ),
    "eigvalsh": Operation(lambda m, a: m.eigvalsh(a), matrix="positive", is_spectral=True),
    "svd": Operation(
        lambda m, a: m.svd(a, full_matrices=False),
        lambda f: f[0] * f[1][..., None, :] @ f[2],
        "tall",
        is_spectral=True,
    ),
    "svdvals": Operation(lambda m, a: m.svdvals(a), matrix="tall", is_spectral=True),
    "pinv": Operation(lambda m, a: m.pinv(a), matrix="tall", is_spectral=True),
    "lstsq": Operation(least_squares, matrix="tall", has_right_side=True, is_spectral=True),
    "matrix_norm": Operation(lambda m, a: m.matrix_norm(a), matrix="tall"),
}
FAMILIES = ["small", "large", "batched"]


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    count: int
    rows: int
    columns: int
    sides: int

    def __str__(self) -> str:
        sides = f", {self.sides} right sides" * OPERATIONS[self.name].has_right_side
        return f"{self.count} of " * (self.count > 1) + f"{self.rows}x{self.columns}{sides}"

    def operands(self, dtype: torch.dtype, device: str) -> list[Tensor]:
        """Well conditioned, so that results can be compared, and with pivots in any row."""
        operation, n = OPERATIONS[self.name], self.columns
        batch = (self.count,) * (self.count > 1)
        a = torch.randn(*batch, self.rows, n, dtype=dtype, device=device)
        identity = torch.eye(self.rows, n, device=device)
        if operation.matrix == "positive":
            a = a @ a.mH + n * identity
        elif operation.matrix == "triangular":
            a = (a + 4 * n**0.5 * identity).tril()
        else:
            a = (a + 4 * n**0.5 * identity)[..., torch.randperm(self.rows), :]
        b = torch.randn(*batch, self.rows, self.sides, dtype=dtype, device=device)
        return [a, b] if operation.has_right_side else [a]


def draw(name: str, family: str, seed: int, count: int, on_gpu: bool) -> Iterator[Case]:
    """One size from each of `count` equal parts of the family's range of doublings."""
    chance, operation = random.Random(f"{name} {family} {seed}"), OPERATIONS[name]
    largest = (4096 if on_gpu else 2048) // (2 if operation.is_spectral else 1)
    low, high = {"small": (8, 128), "large": (128, largest), "batched": (3, 128)}[family]
    for part in range(count):
        n = round(low * (high / low) ** ((part + chance.random()) / count))
        stretch = chance.choice([1, 1, 2, 8]) if operation.matrix == "tall" else 1
        rows, columns = round(n * stretch**0.5), max(round(n / stretch**0.5), 2)
        elements = (2**22 if on_gpu else 2**19) // (16 if operation.is_spectral else 1)
        matrices = min(max(elements // n**2, 4), 4096) if family == "batched" else 1
        yield Case(name, family, matrices, rows, columns, chance.choice([1, max(n // 8, 2), n]))


def compile_ahead(cases: list[Case], dtype: torch.dtype) -> None:
    """Fills the disk cache. A device compiles one kernel at a time, so each thread opens one."""

    def run(first: int) -> None:
        device = am.Device("cuda", time_limit=3600 + first)
        for case in cases[first::threads]:
            operands = (
                am.asarray(x, device=device, copy=True) for x in case.operands(dtype, "cuda")
            )
            OPERATIONS[case.name].call(am.linalg, *operands)
            am.synchronize(device)

    threads = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(threads)))


def measure(
    case: Case, device: am.Device, dtype: torch.dtype, rounds: int, one_thread: bool
) -> list[float]:
    """Our seconds and PyTorch's."""
    operation, tensors = OPERATIONS[case.name], case.operands(dtype, device.name)
    arrays = [am.asarray(x, device=device, copy=True) for x in tensors]

    def ours() -> Any:
        result = operation.call(am.linalg, *arrays)
        for array in result if isinstance(result, tuple) else [result]:
            array.eval()
        am.synchronize(device)
        return result

    def theirs() -> Any:
        result = operation.call(torch.linalg, *tensors)
        if device.name == "cuda":
            torch.cuda.synchronize()
        return result

    found, expected = ours(), operation.rebuild(theirs())
    found = (
        [torch.from_dlpack(x) for x in found]
        if isinstance(found, tuple)
        else torch.from_dlpack(found)
    )
    error = float((operation.rebuild(found) - expected).norm() / expected.norm())
    if not error <= 2e-3:
        raise SystemExit(f"{case.name} of {case}: the result is wrong, by {error:.3g}")

    repeats = math.ceil(1e-3 / wall_timer(theirs)())
    clock = time.process_time if one_thread else time.perf_counter

    def timer(work: Callable[[], Any]) -> Callable[[], float]:
        def run() -> float:
            start = clock()
            for _ in range(repeats):
                work()
            return (clock() - start) / repeats

        return run

    rest = 0.02 if device.name == "cpu" and not one_thread else 0
    return alternate([timer(ours), timer(theirs)], rounds, rest)


def summary(results: list[tuple[Case, float]]) -> Iterator[str]:
    yield f"| Operation | {' | '.join(FAMILIES).title()} | All | Worst | At |"
    yield "|---|" + "--:|" * (len(FAMILIES) + 2) + "---|"
    for name in dict.fromkeys(case.name for case, _ in results):
        own = [(case, ratio) for case, ratio in results if case.name == name]
        means = [
            statistics.geometric_mean(ratio for case, ratio in own if family in (case.family, None))
            for family in [*FAMILIES, None]
        ]
        at, worst = min(own, key=lambda result: result[1])
        yield f"| `{name}` | {' | '.join(f'{x:.2f}x' for x in [*means, worst])} | {at} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="+", default=list(OPERATIONS), choices=list(OPERATIONS))
    parser.add_argument("--dtype", default="float32", choices=["float32", "complex64"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=3, help="sizes from each family")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--one-thread",
        action="store_true",
        help="on cpu, compare the processor time of one thread each; for a busy machine",
    )
    parser.add_argument("--verbose", action="store_true", help="print each size's times")
    options = parser.parse_args()
    on_gpu, dtype = options.device == "cuda", getattr(torch, options.dtype)
    if on_gpu and options.one_thread:
        parser.error("--one-thread is for the cpu device")
    keep_freed_memory()
    torch.manual_seed(options.seed)
    cases = [
        case
        for name in options.only
        for family in FAMILIES
        for case in draw(name, family, options.seed, options.count, on_gpu)
    ]
    if on_gpu:
        compile_ahead(cases, dtype)
    if options.one_thread:
        torch.set_num_threads(1)
    device = am.Device("cpu", threads=1) if options.one_thread else am.Device(options.device)
    results = []
    for case in cases:
        ours, theirs = measure(case, device, dtype, options.rounds, options.one_thread)
        results.append((case, theirs / ours))
        if options.verbose:
            times = f"{ours * 1e6:,.0f} us, PyTorch {theirs * 1e6:,.0f} us"
            print(f"{case.name}, {case}: {times}, {theirs / ours:.2f}x", flush=True)
    print(f"\n{device.info.description}, {options.dtype}, seed {options.seed}\n")
    print("\n".join(summary(results)))


if __name__ == "__main__":
    main()
