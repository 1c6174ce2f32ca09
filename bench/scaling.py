"""How time and memory grow with ten times the grid, source or dispatches, and speed with cores.

Each measurement has a process of its own and an empty cache. Memory is what it adds to the host's
peak, so on cuda it leaves out the grid's buffer.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

from harness import alternate, check, dispatch_timer, wall_timer

import anymetal as am

KERNEL = """
kernel void step{0}(device uint* x, uint i [[thread_position_in_grid]]) {{
  const uint last = x[i];
  x[i] = last + {0} + 1;
}}
"""
BUSY = """
kernel void busy(device uint* x, uint i [[thread_position_in_grid]]) {
  uint state = i;
  for (int round = 0; round < 1000; ++round) state = (state ^ state >> 7) * 2654435761u;
  x[i] = state;
}
"""


def steps(device: am.Device, threads: int, kernels: int, dispatches: int) -> float:
    """Seconds to compile the kernels, if there are several, and to run the first."""
    start = time.perf_counter()
    kernel = device.compile("".join(map(KERNEL.format, range(kernels)))).kernel("step0")
    x = device.buffer(4 * threads, storage="private")

    def run(count: int) -> None:
        commands = device.queue().commands()
        for _ in range(count):
            commands.dispatch(kernel, [x], grid=threads, threadgroup=256)
        commands.commit().wait()

    run(1)
    seconds = time.perf_counter() - start
    rounds = [wall_timer(partial(run, dispatches))() for _ in range(5)]
    check("step", x.view(x.length - 4).read("uint32"), 1 + 5 * dispatches, 0)
    return seconds if kernels > 1 else statistics.median(rounds)


WORK: dict[str, Callable[[int], tuple[int, int, int]]] = {
    "Two dispatches of 2^25 threads": lambda factor: (factor << 25, 1, 2),
    "A source of 10,000 lines": lambda factor: (256, 2000 * factor, 1),
    "10,000 dispatches in a command buffer": lambda factor: (256, 1, 10_000 * factor),
}


def measure(device_name: str, sizes: tuple[int, int, int]) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as os.environ["ANYMETAL_CACHE_DIR"]:
        device = am.Device(device_name)
        steps(device, 256, 1, 1)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds = steps(device, *sizes)
        return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def speed_of_two_cores() -> float:
    timers, results = [], []
    for threads in (1, 2):
        device = am.Device("cpu", threads=threads)
        kernel, x = device.compile(BUSY).kernel("busy"), device.buffer(4 << 18)
        launch = {"kernel": kernel, "arguments": [x], "grid": 1 << 18, "threadgroup": 256}
        timers.append(dispatch_timer(device, lambda c, launch=launch: c.dispatch(**launch), 3))
        results.append(x)
    one, two = alternate(timers)
    check("busy", *(x.read("uint32") for x in results), 0)
    return one / two


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    print("| Work | ms | Ten times as much | MB | Ten times as much |\n|---|--:|--:|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, sizes in WORK.items():
            usual, large = (pool.apply(measure, (device, sizes(factor))) for factor in (1, 10))
            times = f"{usual[0] * 1e3:,.1f} | {large[0] * 1e3:,.1f}"
            print(f"| {name} | {times} | {usual[1]:,.0f} | {large[1]:,.0f} |")
    if device == "cpu":
        print(f"\nTwo cores against one, compute-bound: {speed_of_two_cores():.2f}x")


if __name__ == "__main__":
    main()
