"""Headers that other projects ship compile as they are."""

import importlib.util
import math
from pathlib import Path

import numpy as np


def test_every_c10_metal_header(device, rng):
    """Its log_gamma is the one that recurses, through gamma."""
    include = Path(importlib.util.find_spec("torch").origin).parent / "include"
    headers = sorted((include / "c10" / "metal").glob("*.h"))
    source = "".join(f"#include <c10/metal/{header.name}>\n" for header in headers)
    source += """kernel void k(device float* x, uint i [[thread_position_in_grid]]) {
      x[i] = c10::metal::log_gamma(x[i]);
    }"""
    library = device.compile(source, include_dirs=[include], math_functions="precise")
    x = rng.uniform(0.1, 30, 77).astype(np.float32)
    expected = [math.lgamma(value) for value in x]
    library.kernel("k").run([x], grid=len(x), threadgroup=32)
    np.testing.assert_allclose(x, expected, rtol=1e-5, atol=1e-5)
    assert set(headers) <= set(library.program.dependencies)
