"""What the sanitizer costs: its speed against Oclgrind's race detection, and its shadow memory.

Needs `oclgrind-kernel` (Debian: apt install oclgrind). Both tools run the same kernel bodies on one
thread. Neither side's compile time counts: Oclgrind's is measured on one work-group and subtracted.
"""

import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import numpy as np

import anymetal as am

METAL = """#include <metal_stdlib>
using namespace metal;
#define LOCAL threadgroup
#define SYNC threadgroup_barrier(mem_flags::mem_threadgroup)
kernel void k(const device float* x, device float* y, uint gid [[thread_position_in_grid]],
              uint tid [[thread_index_in_threadgroup]],
              uint group [[threadgroup_position_in_grid]]) {
"""

OPENCL = """#define LOCAL local
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
kernel void k(const global float* x, global float* y) {
  uint gid = get_global_id(0), tid = get_local_id(0), group = get_group_id(0);
"""

THREADGROUP = 256


@dataclass(frozen=True)
class Work:
    name: str
    threads: int
    body: str
    reference: Callable[[Any], Any]


WORKS = [
    Work("scale and add", 1 << 18, "y[gid] += 2.0f * x[gid];", lambda x: 2 * x),
    Work(
        "stencil of 5",
        1 << 17,
        """float sum = 0;
        for (uint i = 0; i < 5; ++i) sum += x[(gid + i) % (1 << 17)];
        y[gid] = sum;""",
        lambda x: sum(np.roll(x, -i) for i in range(5)),
    ),
    Work(
        "tree reduction",
        1 << 16,
        """LOCAL float s[256];
        s[tid] = x[gid];
        for (uint step = 128; step > 0; step /= 2) {
          SYNC;
          if (tid < step) s[tid] += s[tid + step];
        }
        SYNC;
        y[gid] = s[0];""",
        lambda x: x.reshape(-1, 256).sum(1).repeat(256),
    ),
    Work(
        "tiled matmul 128^3",
        1 << 14,
        """LOCAL float a[256];
        LOCAL float b[256];
        uint r = tid / 16, c = tid % 16, row = group / 8 * 16 + r, column = group % 8 * 16 + c;
        float sum = 0;
        for (uint t = 0; t < 128; t += 16) {
          a[tid] = x[row * 128 + t + c];
          b[tid] = x[(t + r) * 128 + column];
          SYNC;
          for (uint i = 0; i < 16; ++i) sum += a[r * 16 + i] * b[i * 16 + c];
          SYNC;
        }
        y[row * 128 + column] = sum;""",
        lambda x: (x.reshape(128, 128) @ x.reshape(128, 128)).ravel(),
    ),
]


def run_oclgrind(work: Work, x: Any, threads: int) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(OPENCL + work.body + "}")
        Path(folder, "k.sim").write_text(
            f"k.cl\nk\n{threads} 1 1\n{THREADGROUP} 1 1\n"
            f"<size={x.nbytes} float>\n{' '.join(map(str, x))}\n"
            f"<size={x.nbytes} float fill=0 dump>\n"
        )
        command = ["oclgrind-kernel", "--data-races", "--num-threads", "1", "k.sim"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.stderr:
        raise SystemExit(f"{work.name}: Oclgrind says {done.stderr[:500]}")
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, np.array(re.findall(r"\] = (\S+)", done.stdout), np.float32)


def run_ours(work: Work, x: Any) -> tuple[float, Any]:
    kernel = am.Device("sanitize").compile(METAL + work.body + "}").kernel("k")
    kernel.pipeline()
    y = np.zeros_like(x)
    start = time.process_time()
    report = kernel.run([x, y], grid=work.threads, threadgroup=THREADGROUP)
    seconds = time.process_time() - start
    if report.findings:
        raise SystemExit(f"{work.name}: {report.findings[0].message}")
    return seconds, y


def compare_speed() -> None:
    print("| Work | Threads | anymetal, s | Oclgrind, s | Ratio |\n|---|--:|--:|--:|--:|")
    for work in WORKS:
        x = np.random.default_rng(0).random(work.threads, np.float32)
        ours, y = run_ours(work, x)
        harness.check(work.name, y, work.reference(x), 1e-5)
        theirs, y = run_oclgrind(work, x, work.threads)
        harness.check(f"{work.name} on Oclgrind", y, work.reference(x), 1e-4)
        theirs -= run_oclgrind(work, x, THREADGROUP)[0]
        print(
            f"| {work.name} | {work.threads} | {ours:.3f} | {theirs:.2f} | {theirs / ours:.0f}x |"
        )


def measure_shadow(element: str) -> None:
    """Updates 16 MiB in place, which needs a record of both a read and a write for each element."""
    source = f"""kernel void k(device {element}* x, uint i [[thread_position_in_grid]]) {{
        x[i] += {element}(1);
    }}"""
    kernel = am.Device("sanitize").compile(source).kernel("k")
    size = kernel.signature.parameters[0].type.size
    x = kernel.device.buffer(16 << 20)
    kernel.run([x], grid=THREADGROUP, threadgroup=THREADGROUP)
    status = Path("/proc/self/status")
    before = int(re.findall(r"VmRSS:\s*(\d+)", status.read_text())[0])
    kernel.run([x], grid=x.length // size, threadgroup=THREADGROUP)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
    print(f"| {element} | {(peak - before) * 1024 / x.length:.1f}x |")


def main() -> None:
    if len(sys.argv) > 1:
        measure_shadow(sys.argv[1])
        return
    if shutil.which("oclgrind-kernel") is None:
        raise SystemExit("oclgrind-kernel is not on PATH: install Oclgrind")
    compare_speed()

    million = Work("a million threads", 1 << 20, WORKS[0].body, WORKS[0].reference)
    x = np.random.default_rng(0).random(million.threads, np.float32)
    seconds, y = run_ours(million, x)
    harness.check(million.name, y, million.reference(x), 1e-5)
    print(f"\n{million.threads} threads of {WORKS[0].name}: {seconds:.2f} s")

    # The peak of a process only rises, so each element type gets its own.
    print("\n| Element | Shadow for each byte touched |\n|---|--:|", flush=True)
    for element in ("uchar", "half", "float", "float4"):
        subprocess.run([sys.executable, __file__, element], check=True)


if __name__ == "__main__":
    main()
