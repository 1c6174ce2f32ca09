"""Times `anymetal check` of projects: on one thread, on all, and again with nothing changed.

python bench/project_check.py FOLDER... [--rounds 3]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path


def check(folder: Path, cache: str, *flags: str) -> tuple[float, bytes]:
    environment = {**os.environ, "ANYMETAL_CACHE_DIR": cache}
    start = time.perf_counter()
    done = subprocess.run(
        ["anymetal", "check", ".", *flags], cwd=folder, env=environment, capture_output=True
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode(errors="replace"))
    return time.perf_counter() - start, done.stdout


def row(folder: Path, rounds: int) -> str:
    one, every, repeat = [], [], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            one.append(check(folder, first, "-j1")[0])
            every.append(check(folder, second)[0])
            repeat += [check(folder, second)[0] for _ in range(5)]
            if len(one) == rounds:
                files = json.loads(check(folder, second, "--json")[1])["files"]
    kernels = sum(len(file["kernels"]) for file in files)
    a, b, c = min(one), min(every), min(repeat)
    times = f"{a:.2f} s | {b:.2f} s ({a / b:.2f}x) | {c * 1e3:.0f} ms ({b / c:.0f}x)"
    return f"| {folder.resolve().name} | {kernels:,} | {times} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Project | Kernels | One thread | All cores | A repeat |\n|---|--:|--:|--:|--:|")
    for folder in options.folders:
        print(row(folder, options.rounds), flush=True)


if __name__ == "__main__":
    main()
