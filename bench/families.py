"""Times operations against PyTorch's, on cases that a seed draws from families."""

import argparse
import math
import os
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from harness import alternate, cuda_graph_timer, keep_freed_memory, wall_timer
from products import awaited, batch_timer, processor_timer

import anymetal as am


@dataclass(frozen=True)
class Case:
    label: str
    shapes: Sequence[Sequence[int]]  # Of the operands.
    dtype: str
    ours: Callable[..., am.Array]
    theirs: Callable[..., torch.Tensor]


class Draw(random.Random):
    on_gpu = False
    dtype = "float32"

    def between(self, low: float, high: float, multiple: int = 1) -> int:
        """Each doubling is as likely as any other."""
        drawn = math.exp(self.uniform(math.log(low), math.log(high)))
        return max(round(drawn / multiple), 1) * multiple


Family = Callable[[Draw], Case]
TOLERANCES = {"complex64": 1e-5, "float32": 1e-3, "float16": 3e-3, "bfloat16": 2e-2}


def compile_ahead(cases: Sequence[Case], name: str) -> None:
    """Fills the disk cache. A device compiles one kernel at a time, so each thread opens one,
    with options of its own."""

    def run(first: int) -> None:
        device = am.Device(name, time_limit=3600 + first)
        for case in cases[first::threads]:
            case.ours(*(am.empty(tuple(s), dtype=case.dtype, device=device) for s in case.shapes))
            am.synchronize(device)

    threads = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(threads)))


def measure(case: Case, device: am.Device, rounds: int, one_thread: bool) -> list[float]:
    """Our seconds and PyTorch's, once the two agree."""
    dtype = getattr(torch, case.dtype)
    tensors = [torch.randn(shape, dtype=dtype, device=device.name) for shape in case.shapes]
    arrays = [am.asarray(tensor, device=device, copy=True) for tensor in tensors]

    def ours() -> Any:
        return case.ours(*arrays).eval()

    def theirs() -> torch.Tensor:
        return case.theirs(*tensors)

    expected = theirs()
    error = (torch.from_dlpack(ours()) - expected).abs().max() / expected.abs().max()
    if not error <= TOLERANCES[case.dtype]:
        raise SystemExit(f"{case.label}: the result is wrong, with a relative error of {error:.3g}")
    if device.name == "cuda":
        return alternate([batch_timer([ours] * 8, device), cuda_graph_timer([theirs] * 8)], rounds)
    if one_thread:
        return alternate([processor_timer(awaited(ours, device)), processor_timer(theirs)], rounds)
    # Short work is repeated, or it would end before a sleeping thread is awake.
    repeats = min(max(round(0.004 / wall_timer(theirs)()), 1), 50)
    timers = [wall_timer(work, repeats) for work in (awaited(ours, device), theirs)]
    return alternate(timers, rounds, rest=0.02)


def parser_for(description: str, families: Mapping[str, Family]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="+", default=list(families), choices=list(families))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=4, help="cases from each family")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--compile-only", action="store_true", help="fill the disk cache and end")
    parser.add_argument(
        "--one-thread",
        action="store_true",
        help="on cpu, compare the processor time of one thread each; for a busy machine",
    )
    parser.add_argument("--verbose", action="store_true", help="print each case's figures")
    return parser


def run(families: Mapping[str, Family], options: argparse.Namespace, dtype: str) -> None:
    """Prints each family's geometric mean and worst ratio."""
    keep_freed_memory()
    torch.manual_seed(options.seed)
    cases = []
    for name in options.only:
        draw = Draw(f"{name} {options.seed}")
        draw.on_gpu, draw.dtype = options.device == "cuda", dtype
        cases += [(name, families[name](draw)) for _ in range(options.count)]
    if options.device == "cuda" or options.compile_only:
        compile_ahead([case for _, case in cases], options.device)
    if options.compile_only:
        return
    if options.one_thread:
        torch.set_num_threads(1)
    device = am.Device(options.device, threads=int(options.one_thread))
    ratios: dict[str, list[tuple[float, str]]] = {name: [] for name in [*options.only, "all"]}
    for name, case in cases:
        ours, theirs = measure(case, device, options.rounds, options.one_thread)
        for group in name, "all":
            ratios[group].append((theirs / ours, case.label))
        if options.verbose:
            times = f"{ours * 1e6:.1f} us against {theirs * 1e6:.1f}"
            print(f"{theirs / ours:.2f}x  {case.label}: {times}", flush=True)
    print(f"\n{device.info.description}, {dtype}, seed {options.seed}\n")
    print("| Family | Geometric mean | Worst | At |\n|---|--:|--:|---|")
    for name, found in ratios.items():
        mean = statistics.geometric_mean(ratio for ratio, _ in found)
        print(f"| {name} | {mean:.2f}x | {min(found)[0]:.2f}x | {min(found)[1]} |")
