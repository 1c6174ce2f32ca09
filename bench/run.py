"""Times anymetal against native code and libraries, checking every result first."""

import argparse
import fnmatch
import importlib.metadata
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import cases
import operations
import report
import sides
import torch
from harness import Timer, alternate, keep_freed_memory, processor_model, use_native_blas
from report import OURS, Result

import anymetal as am

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
Work = cases.Case | operations.Operation


class Bench:
    def __init__(self, device: str, with_opencl: bool, rounds: int) -> None:
        self.device = am.Device(device)
        self.on_gpu = device == "cuda"
        self.with_opencl = with_opencl
        self.rounds = rounds
        self.rows = 16384 if self.on_gpu else 512
        if not self.on_gpu:
            torch.set_num_threads(self.device.info.compute_units)

    def groups(self) -> Iterator[tuple[str, list[Work]]]:
        if self.on_gpu:
            size, dtype = 4096, "float16"
            large = [operations.matmul(n, t) for t in (dtype, "bfloat16") for n in (4096, 8192)]
            large.append(operations.attention(4, 32, 4096, dtype))
        else:
            size, dtype = 1024, "float32"
            large = [operations.matmul(size, dtype), operations.attention(1, 8, 1024, dtype)]
        yield "Unmodified Metal kernels", [*cases.streaming(self.rows)]
        yield "Fused chains, softmax and norms", [*operations.row_wise(self.rows, dtype)]
        yield "Matrix products and attention", [*cases.products(size, dtype), *large]

    def kernel_sides(self, case: cases.Case) -> dict[str, Timer]:
        timers = {OURS: sides.ours(case, self.device)}
        if case.unit == "GFLOP/s":
            return timers | sides.blas_of(case, self.device.name)
        if self.on_gpu:
            timers["CUDA C++"] = sides.cuda_cpp(case)
        elif self.with_opencl:
            timers["PoCL"] = sides.opencl(case)
        if case.library is not None:
            timers["PyTorch"] = sides.pytorch(case, self.device.name)
        return timers

    def operation_sides(self, operation: operations.Operation) -> dict[str, Timer]:
        side = sides.OperationSides(operation, self.device)
        timers = {OURS: side.ours()}
        timers |= side.blas() if operation.name == "matmul" else {"PyTorch": side.eager()}
        if operation.unit == "GB/s":
            timers["`torch.compile`"] = side.compiled()
        if self.on_gpu:
            timers["Triton"] = side.triton()
        return timers

    def time(self, work: Work, timers: dict[str, Timer]) -> Result:
        # OpenBLAS's threads spin for about a tenth of a second after a call, and OpenMP's for less.
        rest = 0 if self.on_gpu else 0.2 if "OpenBLAS" in timers else 0.02
        seconds = alternate(list(timers.values()), self.rounds, rest)
        rates = {side: work.amount / time / 1e9 for side, time in zip(timers, seconds)}
        figures = (f"{side} {report.rate_text(x, work.unit)}" for side, x in rates.items())
        print(f"{work.title}: {', '.join(figures)}", file=sys.stderr, flush=True)
        return Result(work.title, work.unit, rates)

    def measure(self, work: Work) -> Result:
        is_kernel = isinstance(work, cases.Case)
        return self.time(work, (self.kernel_sides if is_kernel else self.operation_sides)(work))

    def peaks(self) -> report.Peaks:
        copy = cases.copy(self.rows)
        copies = {OURS: sides.ours(copy, self.device)}
        probes = [self.time(copy, copies | {"PyTorch": sides.pytorch(copy, self.device.name)})]
        if self.on_gpu:
            product = operations.matmul(8192, "bfloat16")
            probes.append(self.time(product, sides.OperationSides(product, self.device).blas()))
        else:
            loops = map(cases.multiply_add, (3, 6))
            probes += [self.time(loop, {OURS: sides.ours(loop, self.device)}) for loop in loops]
        return {
            unit: max(x for probe in probes if probe.unit == unit for x in probe.rates.values())
            for unit in ("GB/s", "GFLOP/s")
        }

    def method(self, peaks: report.Peaks) -> str:
        info = self.device.info
        packages = {"PyTorch": "torch"} | ({"Triton": "triton"} if self.on_gpu else {})
        peers = [f"{name} {importlib.metadata.version(key)}" for name, key in packages.items()]
        peers += sides.native_versions(self.device.name, self.with_opencl)
        bandwidth, arithmetic = (report.rate_text(rate, unit) for unit, rate in peaks.items())
        hardware = info.description
        if not self.on_gpu:
            hardware = f"{processor_model()} ({hardware}), {info.compute_units} threads"
        return textwrap.fill(
            f"{hardware}; {', '.join(peers)}. Each figure is the median of "
            f"{self.rounds} turns of {sides.REPEATS} calls, in "
            f"{'device' if self.on_gpu else 'wall'} time. Streaming work goes through about "
            f"{self.rows}x4096 elements. The peaks are {bandwidth} for a copy of as many floats, "
            f"and {arithmetic} for "
            f"{'bfloat16 in cuBLAS at 8192^3' if self.on_gpu else 'multiply-adds in registers'}.",
            width=100,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--opencl", action="store_true", help="on cpu, compare with PoCL 7 too")
    parser.add_argument("--rounds", type=int, default=7)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--only", default="*", metavar="PATTERN", help="kernels and operations")
    scope.add_argument("--write", action="store_true", help=f"update {PAGE.name} and its chart")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    use_native_blas()
    keep_freed_memory()

    bench = Bench(options.device, options.opencl, options.rounds)
    chosen, names = {}, []
    for title, works in bench.groups():
        names += [work.name for work in works]
        if matches := [work for work in works if fnmatch.fnmatch(work.name, options.only)]:
            chosen[title] = matches
    if not chosen:
        parser.error(f"'{options.only}' matches none of {', '.join(dict.fromkeys(names))}")

    peaks = bench.peaks()
    groups = {title: list(map(bench.measure, works)) for title, works in chosen.items()}
    parts = [f"## On `{options.device}`", bench.method(peaks)]
    for title, results in groups.items():
        parts += [f"### {title}", report.table(results, peaks)]
    print("\n\n".join(parts))
    if options.write:
        chart = PAGE.with_name(f"performance-{options.device}.svg")
        chart.write_text(report.chart(groups, peaks))
        parts.insert(2, f"![Each side's share of the peak, as in the tables]({chart.name})")
        PAGE.write_text(report.with_section(PAGE.read_text(), options.device, "\n\n".join(parts)))


if __name__ == "__main__":
    main()
