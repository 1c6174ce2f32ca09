"""Runs the kernels of tests/tile/emitter, which are written in C++."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

import anymetal as am

PROGRAMS = Path(am.__file__).parents[2] / "bin"
TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}


class Emitted:
    def __init__(self, kernel, sizes=None, **options):
        self.sizes = {name: int(value) for name, value in (sizes or {}).items()}
        words = [f"{name}={value}" for name, value in options.items()]
        words += [f"size.{name}={value}" for name, value in self.sizes.items()]
        result = subprocess.run(
            [PROGRAMS / "tile_emit", kernel, *words], capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        fields = result.stdout.split("\f")
        self.name, self.threads = fields[0], int(fields[1])
        self.groups = tuple(map(int, fields[2].split()))
        self.inputs, self.outputs = fields[3].split(), fields[4].split()
        self.standard, self.header, self.body, self.source = fields[5:]

    def run(self, device, math_mode="fast", **arguments):
        """Fails on any warning too, whether the compiler's or the sanitizer's."""
        library = device.compile(self.source, std=self.standard, math_mode=math_mode)
        assert not library.program.warnings
        report = library.kernel(self.name).run(
            arguments | self.sizes, groups=self.groups, threadgroup=self.threads
        )
        assert not report.findings


def small_integers(rng, shape, dtype=np.float32):
    """Non-zero numbers whose products and sums are exact, so that results can be compared as is."""
    return (rng.integers(1, 4, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def unset(shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def wide(array):
    return array.astype(np.float64)
