"""Times unmodified Metal kernels against native code and libraries, checking every result first."""

import argparse
import fnmatch
import statistics
from collections import defaultdict

import cases
import sides
from harness import HEADING, Row, Timer, alternate, use_native_blas

import anymetal as am


def peers_of(case: cases.Case, device: str, with_opencl: bool) -> dict[str, Timer]:
    if case.unit == "GFLOP/s":
        return {"cuBLAS" if device == "cuda" else "OpenBLAS": sides.blas(case, device)}
    peers = {}
    if device == "cuda":
        peers["CUDA C++"] = sides.cuda_cpp(case)
    elif with_opencl:
        peers["PoCL"] = sides.opencl(case)
    if case.library is not None:
        peers["PyTorch"] = sides.pytorch(case, device)
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="kernels to run")
    parser.add_argument("--opencl", action="store_true", help="on cpu, compare with PoCL 7 too")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    use_native_blas()

    device = am.Device(options.device)
    on_gpu = options.device == "cuda"
    print(f"{device.info.description}\n\n{HEADING}")
    chosen = cases.streaming(16384 if on_gpu else 512)
    chosen += cases.products(4096, "float16") if on_gpu else cases.products(1024, "float32")

    ratios = defaultdict(list)
    for case in chosen:
        if not fnmatch.fnmatch(case.name, options.only):
            continue
        peers = peers_of(case, options.device, options.opencl)
        # OpenBLAS's threads spin for about a tenth of a second after a call, and OpenMP's for less.
        rest = 0 if on_gpu else 0.2 if "OpenBLAS" in peers else 0.02
        ours, *theirs = alternate([sides.ours(case, device), *peers.values()], options.rounds, rest)
        for peer, seconds in zip(peers, theirs):
            row = Row(case.title, peer, ours, seconds, case.amount, case.unit)
            ratios[peer].append(row.ratio)
            print(row, flush=True)
    print()
    for peer, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"Against {peer}: geometric mean {mean:.2f}x, least {min(values):.2f}x")


if __name__ == "__main__":
    main()
