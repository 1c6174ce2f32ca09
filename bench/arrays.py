"""Array operations against eager PyTorch, and against the device's bandwidth for a plain copy.

Both sides allocate their results, and are timed on the wall clock up to the end of their work.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from harness import Timer, alternate, check

import anymetal as am

Work = Callable[[Any, Any, Any], Any]


def transposed(xp: Any, a: Any, b: Any) -> Any:
    return a.T.contiguous() if xp is torch else am.contiguous(a.T)


def cumulative(axis: int, flat: bool = False) -> Work:
    def work(xp: Any, a: Any, b: Any) -> Any:
        a = xp.reshape(a, (-1,)) if flat else a
        return torch.cumsum(a, axis) if xp is torch else am.cumulative_sum(a, axis)

    return work


def activation(name: str) -> Work:
    return lambda xp, a, b: getattr(torch.nn.functional if xp is torch else am, name)(a)


def ordered(function: str, width: int | None) -> Work:
    """A stable sort of rows of that width; of all elements for 0, of the array's rows for None."""

    def work(xp: Any, a: Any, b: Any) -> Any:
        a = a if width is None else xp.reshape(a, (-1, width) if width else (-1,))
        result = getattr(xp, function)(a, stable=True)
        return result.values if isinstance(result, tuple) else result

    return work


def histogram(bins: int) -> Work:
    def work(xp: Any, a: Any, b: Any) -> Any:
        weights, scaled = xp.reshape(a, (-1,)), xp.reshape(b, (-1,)) * bins
        sums = xp.zeros(bins, dtype=a.dtype, device=a.device)
        if xp is torch:
            return sums.scatter_add_(0, scaled.long(), weights)
        am.scatter(sums, am.astype(scaled, am.int64), weights, accumulate=True)
        return sums

    return work


def complex_product(xp: Any, a: Any, b: Any) -> Any:
    side = a.shape[0] // 2
    left, right = (x[:side, :side] + 1j * x[-side:, -side:] for x in (a, b))
    return xp.imag(left @ right)


def best(k: int, width: int) -> Work:
    return lambda xp, a, b: xp.topk(xp.reshape(a, (-1, width)), k).values


def median(xp: Any, a: Any, b: Any) -> Any:
    odd = a[:, 1:]  # PyTorch does not average two middle elements.
    return torch.median(odd, 1).values if xp is torch else am.median(odd, 1)


def counts(bins: int) -> Work:
    def work(xp: Any, a: Any, b: Any) -> Any:
        scaled = xp.reshape(a, (-1,)) * bins
        return xp.bincount(scaled.int() if xp is torch else scaled.astype(am.int32))

    return work


def equal_bins(xp: Any, a: Any, b: Any) -> Any:
    return torch.histc(a, 128, 0, 1) if xp is torch else am.histogram(a, 128, (0, 1))[0]


def padded(mode: str) -> Work:
    def work(xp: Any, a: Any, b: Any) -> Any:
        return (
            torch.nn.functional.pad(a[None], (3,) * 4, mode) if xp is torch else am.pad(a, 3, mode)
        )

    return work


def scores(xp: Any, a: Any, b: Any) -> Any:
    q, k = (xp.reshape(x, (-1, 256, 8, 128)) for x in (a, b))
    return xp.einsum("bqhd,bkhd->bhqk", q, k)


def running_maximum(xp: Any, a: Any, b: Any) -> Any:
    return torch.cummax(a, 1).values if xp is torch else am.scan(a, am.maximum, 0, 1)


# The work, its type, and how many whole arrays it has to read or write.
CASES: dict[str, tuple[Work, str, int]] = {
    "a + b": (lambda xp, a, b: a + b, "float32", 3),
    "a + b, half": (lambda xp, a, b: a + b, "float16", 3),
    "a * row": (lambda xp, a, b: a * b[0], "float32", 2),
    "a + b.T": (lambda xp, a, b: a + b.T, "float32", 3),
    "exp": (lambda xp, a, b: xp.exp(a), "float32", 2),
    "tanh": (lambda xp, a, b: xp.tanh(a), "float32", 2),
    "gelu": (activation("gelu"), "float32", 2),
    "silu, bfloat": (activation("silu"), "bfloat16", 2),
    "gelu, half": (activation("gelu"), "float16", 2),
    "chain of four": (lambda xp, a, b: xp.exp(a * b + a) * 0.5, "float32", 3),
    "sum": (lambda xp, a, b: xp.sum(a), "float32", 1),
    "sum of rows": (lambda xp, a, b: xp.sum(a, 1), "float32", 1),
    "sum of columns": (lambda xp, a, b: xp.sum(a, 0), "float32", 1),
    "sum of rows, half": (lambda xp, a, b: xp.sum(a, 1), "float16", 1),
    "max": (lambda xp, a, b: xp.max(a), "float32", 1),
    "argmax of rows": (lambda xp, a, b: xp.argmax(a, 1), "float32", 1),
    "sum(a * b)": (lambda xp, a, b: xp.sum(a * b), "float32", 2),
    "transposed copy": (transposed, "float32", 2),
    "transposed copy, half": (transposed, "float16", 2),
    "cumulative sum, flat": (cumulative(0, flat=True), "float32", 2),
    "cumulative sum of rows": (cumulative(1), "float32", 2),
    "cumulative sum of columns": (cumulative(0), "float32", 2),
    "sort, flat": (ordered("sort", 0), "float32", 2),
    "sort, flat, half": (ordered("sort", 0), "float16", 2),
    "sort of rows": (ordered("sort", None), "float32", 2),
    "sort of rows of 64": (ordered("sort", 64), "float32", 2),
    "argsort, flat": (ordered("argsort", 0), "float32", 3),
    "histogram of 2^10 bins": (histogram(1 << 10), "float32", 2),
    "histogram of 2^20 bins": (histogram(1 << 20), "float32", 2),
    "complex product": (complex_product, "float32", 1),
    "top 50 of 2^17": (best(50, 1 << 17), "float32", 1),
    "top 10 of 2^12": (best(10, 1 << 12), "float32", 1),
    "top 8 of 256": (best(8, 256), "float32", 1),
    "median of rows": (median, "float32", 1),
    "bincount of 2^8": (counts(1 << 8), "float32", 1),
    "bincount of 2^16": (counts(1 << 16), "float32", 1),
    "equal bins": (equal_bins, "float32", 1),
    "pad with zeros": (padded("constant"), "float32", 2),
    "pad by reflection": (padded("reflect"), "float32", 2),
    "einsum": (scores, "float32", 4),
    "running maximum": (running_maximum, "float32", 2),
}


def timer(work: Callable[[], object], finish: Callable[[], object], repeats: int) -> Timer:
    def run() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        finish()
        return (time.perf_counter() - start) / repeats

    return run


def compare(name: str, device: am.Device, side: int, rounds: int) -> tuple[float, float, float]:
    """Bytes per second of our work, of PyTorch's and of PyTorch's plain copy."""
    work, dtype, passes = CASES[name]
    on_gpu = device.name == "cuda"
    t, u = torch.rand(2, side, side, device=device.name).to(getattr(torch, dtype))
    a, b = (am.asarray(x, device=device) for x in (t, u))
    ours = torch.from_dlpack(work(am, a, b)).double()
    theirs = work(torch, t.double(), u.double())
    check(
        name,
        ours.flatten()[::97].cpu(),
        theirs.flatten()[::97].cpu(),
        1e-5 if dtype == "float32" else 1e-2,
    )
    del ours, theirs

    finish = torch.cuda.synchronize if on_gpu else lambda: None
    repeats, target = 30 if on_gpu else 3, torch.empty_like(t)
    timers = [
        timer(lambda: work(am, a, b).eval(), lambda: am.synchronize(device), repeats),
        timer(lambda: work(torch, t, u), finish, repeats),
        timer(lambda: target.copy_(t), finish, repeats),
    ]
    seconds = alternate(timers, rounds, rest=0 if on_gpu else 0.02)
    return passes * a.nbytes / seconds[0], passes * a.nbytes / seconds[1], 2 * a.nbytes / seconds[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--side", type=int, help="of the square arrays (8192 on cuda, else 2048)")
    parser.add_argument("--threads", type=int, default=0, help="on cpu, for both sides")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run the cases whose names contain one"
    )
    options = parser.parse_args()
    device = am.Device(options.device, threads=options.threads)
    side = options.side or (8192 if device.name == "cuda" else 2048)
    if device.name == "cpu":
        torch.set_num_threads(device.info.compute_units)

    print(f"{device.info.description}, {device.info.compute_units} units, {side} x {side}\n")
    print("| Work | GB/s | PyTorch's | Ratio | Of a copy |\n|---|--:|--:|--:|--:|")
    ratios = []
    for name in (name for name in CASES if any(part in name for part in options.only)):
        ours, theirs, copy = compare(name, device, side, options.rounds)
        ratios.append(ours / theirs)
        rates = f"{ours / 1e9:,.0f} | {theirs / 1e9:,.0f}"
        print(f"| {name} | {rates} | {ratios[-1]:.2f}x | {ours / copy:.2f} |")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x PyTorch")


if __name__ == "__main__":
    main()
