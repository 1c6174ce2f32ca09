"""Matrix products of shapes that a seed draws from families, against PyTorch.

python bench/products.py --device cuda [--seed 1] [--count 6] [--only matmul linear int4 attention]
"""

import argparse
import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import torch
from harness import Row, Timer, alternate, check, cuda_graph_timer, keep_freed_memory, wall_timer
from torch.nn import functional

import anymetal as am
from anymetal import nn


@dataclass(frozen=True)
class Size:
    """For attention: queries, keys, the width of a head, and heads."""

    m: int
    n: int
    k: int
    batch: int = 1

    def __str__(self) -> str:
        return f"{self.batch} of " * (self.batch > 1) + f"{self.m}x{self.n}x{self.k}"


# The hidden width, that of the feed-forward layer, and that of queries, keys and values together.
MODELS = {
    "GPT-2": (768, 3072, 2304),
    "SmolLM2 135M": (576, 1536, 960),
    "Llama 3.2 1B": (2048, 8192, 3072),
    "Phi-3 mini": (3072, 8192, 9216),
    "Qwen2.5 7B": (3584, 18944, 4608),
    "Llama 2 7B": (4096, 11008, 12288),
    "Llama 3 8B": (4096, 14336, 6144),
    "Llama 2 13B": (5120, 13824, 15360),
    "Llama 3 70B": (8192, 28672, 10240),
}
WORKS = ["matmul", "linear", "int4", "attention"]
TOKENS = [1, 16, 2048]
REPEATS = 12
HEAD_START = 2_000_000  # Cycles of the GPU.

Work = Callable[[], Any]


class Families:
    """Each method draws a size. A CPU gets smaller ones."""

    def __init__(self, seed: str, on_gpu: bool) -> None:
        self.random = random.Random(seed)
        self.shrink = 1 if on_gpu else 4
        self.models = [widths for widths in MODELS.values() if on_gpu or widths[0] <= 2048]

    def between(self, low: int, high: int, multiple: int = 1) -> int:
        """Each doubling is as likely as any other."""
        drawn = math.exp(self.random.uniform(math.log(low), math.log(high)))
        return max(round(drawn / multiple), 1) * multiple

    def side(self, low: int, high: int, multiple: int) -> int:
        return self.between(low // self.shrink, high // self.shrink, multiple)

    def square(self) -> Size:
        return Size(*[self.side(512, 8192, 64)] * 3)

    def ragged(self) -> Size:
        """Half of the extents are multiples of 8, and the others are anything."""
        m, n, k = (self.side(300, 6000, self.random.choice([1, 8])) for _ in range(3))
        return Size(m, n, k)

    def few_rows(self) -> Size:
        return Size(self.between(1, 128), self.side(1024, 16384, 64), self.side(1024, 16384, 64))

    def deep(self) -> Size:
        return Size(self.side(64, 1024, 8), self.side(64, 1024, 8), self.side(8192, 131072, 64))

    def batched(self) -> Size:
        m, n, k = (self.side(64, 1024, 16) for _ in range(3))
        return Size(m, n, k, self.between(8, 256 // self.shrink))

    def layer(self, tokens: int | None = None) -> Size:
        hidden, inner, attention = self.random.choice(self.models)
        n, k = self.random.choice(
            [(attention, hidden), (hidden, hidden), (inner, hidden), (hidden, inner)]
        )
        return Size(tokens or self.side(128, 8192, 1), n, k)

    def heads(self, queries: int, keys: int) -> Size:
        return Size(queries, keys, self.random.choice([64, 128]), self.side(16, 64, 4))

    def prompt(self) -> Size:
        return self.heads(*[self.side(512, 8192, 1)] * 2)

    def decoding(self) -> Size:
        return self.heads(1, self.side(1024, 32768, 1))


@dataclass(frozen=True)
class Case:
    work: str
    family: str
    size: Size

    def shapes(self) -> list[tuple[int, ...]]:
        m, n, k, batch = astuple(self.size)
        if self.work == "attention":
            return [(1, batch, m, k), (1, batch, n, k), (1, batch, n, k)]
        return [(batch, m, k), (batch, k, n)] if self.work == "matmul" else [(m, k), (n, k)]

    def operations(self) -> int:
        is_whole_attention = self.work == "attention" and self.family != "causal"
        return (4 if is_whole_attention else 2) * math.prod(astuple(self.size))

    def prepare(self, *others: am.Array) -> list[Any]:
        """Our operands after the first."""
        return [nn.quantize(b, "int4") if self.work == "int4" else b for b in others]

    def ours(self, *operands: Any) -> am.Array:
        if self.work == "attention":
            return nn.attention(*operands, causal=self.family == "causal").eval()
        return (am.matmul if self.work == "matmul" else nn.linear)(*operands).eval()

    def theirs(self, *operands: torch.Tensor) -> torch.Tensor:
        if self.work == "attention":
            is_causal = self.family == "causal"
            return functional.scaled_dot_product_attention(*operands, is_causal=is_causal)
        return (torch.matmul if self.work == "matmul" else functional.linear)(*operands)


def draw(works: list[str], seed: int, count: int, on_gpu: bool) -> Iterator[Case]:
    for work in works:
        families = Families(f"{work} {seed}", on_gpu)
        if work == "int4":
            for tokens in TOKENS:
                for _ in range(count):
                    yield Case(work, f"layers, m = {tokens}", families.layer(tokens))
            continue
        draws: dict[str, Callable[[], Size]] = {
            "square": families.square,
            "ragged": families.ragged,
            "1 to 128 rows": families.few_rows,
            "deep K": families.deep,
            "layers": families.layer,
        }
        if work == "matmul":
            draws["batched"] = families.batched
        if work == "attention":
            draws = {
                "causal": families.prompt,
                "unmasked": families.prompt,
                "one query": families.decoding,
            }
        for family, size in draws.items():
            yield from (Case(work, family, size()) for _ in range(count))


def compile_ahead(cases: list[Case], name: str, dtype: str) -> None:
    """Fills the disk cache. A device compiles one kernel at a time, so each thread opens one."""

    threads = len(os.sched_getaffinity(0))

    def run(first: int) -> None:
        device = am.Device(name, time_limit=3600 + first)  # The same options give the same device.
        for case in cases[first::threads]:
            a, *rest = (am.empty(shape, dtype=dtype, device=device) for shape in case.shapes())
            case.ours(a, *case.prepare(*rest))
            am.synchronize(device)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run, range(threads)))


def batch_timer(works: list[Work], device: am.Device) -> Timer:
    """Mean device time of works that are submitted together."""

    def run() -> float:
        am.synchronize(device)
        with am.Batch(device):
            for work in works:
                work()
        return float(am.synchronize(device).seconds) / len(works)

    return run


def from_cold_cache(timer: Timer) -> Timer:
    """The GPU is also kept busy until all is launched, so that neither side waits for the host."""
    size = torch.cuda.get_device_properties(0).L2_cache_size
    filler = torch.zeros(2 * size, device="cuda")

    def run() -> float:
        filler.sum()
        torch.cuda._sleep(HEAD_START)
        return timer()

    return run


def awaited(work: Work, device: am.Device) -> Work:
    def run() -> None:
        work()
        am.synchronize(device)

    return run


def processor_timer(work: Work) -> Timer:
    def run() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return run


def both_sides(case: Case, device: am.Device, dtype: str) -> tuple[list[Work], list[Work]]:
    """Ours and PyTorch's, checked. On a GPU they are repeated, each time with other weights, since
    a model's do not stay in the cache either."""

    def normal(shape: tuple[int, ...]) -> torch.Tensor:
        return torch.randn(shape, dtype=getattr(torch, dtype), device=device.name)

    first, *others = case.shapes()
    a = normal(first)
    x = am.asarray(a, device=device, copy=True)
    ours, theirs = [], []
    for _ in range(REPEATS if device.name == "cuda" else 1):
        rest = [normal(shape) for shape in others]
        arrays = case.prepare(*(am.asarray(b, device=device, copy=True) for b in rest))
        if isinstance(arrays[0], nn.Weights):
            rest = [torch.from_dlpack(nn.dequantize(arrays[0], x.dtype)).clone()]
        ours.append(partial(case.ours, x, *arrays))
        theirs.append(partial(case.theirs, a, *rest))

    # The norms of each row and of each column show a wrong edge, and are small enough for the host.
    expected = theirs[0]().float()
    error = torch.from_dlpack(ours[0]()).float() - expected
    tolerance = {"float32": 1e-4, "float16": 3e-3, "bfloat16": 2e-2}[dtype]
    for axis in -1, -2:
        wrong, whole = (x.norm(dim=axis).cpu() for x in (error, expected))
        check(f"{case.work} of {case.size}", whole + wrong, whole, tolerance)
    return ours, theirs


def measure(case: Case, device: am.Device, dtype: str, rounds: int, one_thread: bool) -> Row:
    ours, theirs = both_sides(case, device, dtype)
    if device.name == "cuda":
        timers = [batch_timer(ours, device), cuda_graph_timer(theirs)]
        seconds = alternate([from_cold_cache(timer) for timer in timers], rounds)
    elif one_thread:
        timers = [processor_timer(work) for work in (awaited(ours[0], device), theirs[0])]
        seconds = alternate(timers, rounds)
    else:
        # A short product is repeated, or it would end before a sleeping thread is awake.
        repeats = min(max(2**29 // case.operations(), 1), 50)
        timers = [wall_timer(work, repeats) for work in (awaited(ours[0], device), theirs[0])]
        seconds = alternate(timers, rounds, rest=0.02)
    return Row(f"{case.work}, {case.size}", "PyTorch", *seconds, case.operations(), "GFLOP/s")


def summary(results: list[tuple[Case, Row]]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[tuple[float, str]]] = {}
    for case, row in results:
        groups.setdefault((case.work, case.family), []).append((row.ratio, str(case.size)))
    for name, works in ("matmul and linear", ["matmul", "linear"]), ("all", WORKS):
        if ratios := [(row.ratio, str(case.size)) for case, row in results if case.work in works]:
            groups[name, "all"] = ratios
    yield "| Work | Family | Geometric mean | Worst | At m x n x k |\n|---|---|--:|--:|---|"
    for (work, family), ratios in groups.items():
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        worst, size = min(ratios)
        yield f"| {work} | {family} | {mean:.2f}x | {worst:.2f}x | {size} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="+", default=WORKS, choices=WORKS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=6, help="sizes from each family")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--dtype",
        choices=["float16", "bfloat16", "float32"],
        help="by default float16 on cuda, and float32 on cpu",
    )
    parser.add_argument(
        "--one-thread",
        action="store_true",
        help="on cpu, compare the processor time of one thread each; for a busy machine",
    )
    parser.add_argument("--verbose", action="store_true", help="print each size's figures")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    if on_gpu and options.one_thread:
        parser.error("--one-thread is for the cpu device")
    dtype = options.dtype or ("float16" if on_gpu else "float32")
    keep_freed_memory()
    torch.manual_seed(options.seed)
    cases = list(draw(options.only, options.seed, options.count, on_gpu))
    if on_gpu:
        compile_ahead(cases, options.device, dtype)
    if options.one_thread:
        torch.set_num_threads(1)
    device = am.Device("cpu", threads=1) if options.one_thread else am.Device(options.device)
    results = []
    for case in cases:
        results.append((case, measure(case, device, dtype, options.rounds, options.one_thread)))
        torch.cuda.empty_cache()
        if options.verbose:
            print(results[-1][1], flush=True)
    print(f"\n{device.info.description}, {dtype}, seed {options.seed}\n")
    print("\n".join(summary(results)))


if __name__ == "__main__":
    main()
