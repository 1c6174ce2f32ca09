import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

KERNELS = """\
#include <metal_stdlib>
using namespace metal;

kernel void saxpy(const device float* x, device float* y, constant float& a,
                  uint i [[thread_position_in_grid]]) {
  y[i] += a * x[i];
}

kernel void keep(device uchar* x) {}

struct Params { uint columns; float2 scale; };
constant bool negate [[function_constant(0)]];
kernel void flip(const device half* x, device float* y, constant Params& params,
                 threadgroup float* row [[threadgroup(0)]],
                 uint2 at [[thread_position_in_grid]]) {
  row[at.x] = x[at.y * params.columns + at.x] * params.scale.x + params.scale.y;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float value = row[params.columns - 1 - at.x];
  y[at.y * params.columns + at.x] = negate ? -value : value;
}

kernel void spin(volatile device float* y) { while (*y == 0) {} }
kernel void store(device float* y, constant long& at) { y[at] = 1; }
"""


class Command:
    """The `anymetal` that belongs to the package under test."""

    def __init__(self):
        package = Path(am.__file__).parent
        self.path = next(
            p for d in (package, package.parents[1]) if (p := d / "bin/anymetal").exists()
        )

    def __call__(self, line, *more, status=0, **options):
        words = [self.path, *line.split(), *more]
        result = subprocess.run(words, capture_output=True, text=True, timeout=60, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, line, *more, **options):
        result = self(line, *more, "--json", **options)
        assert result.stderr == ""
        return json.loads(result.stdout)


@pytest.fixture
def anymetal(tmp_path, monkeypatch, rng):
    """Runs the command in a folder that holds k.metal and x.npy."""
    monkeypatch.chdir(tmp_path)
    Path("k.metal").write_text(KERNELS)
    np.save("x.npy", rng.integers(-99, 99, 100).astype(np.float32))
    return Command()
