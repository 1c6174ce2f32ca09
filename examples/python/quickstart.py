"""Runs a Metal softmax on each device, checks it against NumPy and prints its speed."""

import time
from pathlib import Path

import numpy as np

import anymetal as am

ROWS, COLUMNS = 4096, 1000
x = np.random.default_rng(0).standard_normal((ROWS, COLUMNS), dtype=np.float32)

start = time.perf_counter()
expected = np.exp(x - x.max(axis=1, keepdims=True))
expected /= expected.sum(axis=1, keepdims=True)
print(f"softmax of {ROWS}x{COLUMNS} floats\n{'NumPy':>8}: {time.perf_counter() - start:.6f} s")

for name in am.devices():
    if name == "sanitize":  # It checks every access, so it is no contestant.
        continue
    kernel = am.Device(name).load(Path(__file__).with_name("softmax.metal")).kernel("softmax")
    y = np.zeros_like(x)
    arguments = {"x": x, "y": y, "columns": COLUMNS}
    seconds = min(
        kernel.run(arguments, grid=(32, ROWS), threadgroup=(32, 4)).seconds for _ in range(5)
    )
    np.testing.assert_allclose(y, expected, rtol=1e-4)
    print(f"{name:>8}: {seconds:.6f} s, {2 * x.nbytes / seconds / 1e9:.0f} GB/s, matches NumPy")
