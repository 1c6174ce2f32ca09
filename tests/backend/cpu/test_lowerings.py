"""Each lowering against `sanitize`, which runs thread by thread and shares none of them."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

SOURCE = Path(__file__).with_name("lowerings.metal").read_text()
CASES = re.findall(r"^CASE\((\w+)\)", SOURCE, re.MULTILINE)
WORDS = np.random.default_rng(1).integers(0, 2**32, 2**16, dtype=np.uint32)

# Whole SIMD groups; and a size known only at run time, which leaves some partly filled.
WHOLE = (512, 128)
RAGGED = (333, 77)


def run(device, program, name, launch, n):
    out = np.zeros_like(WORDS)
    grid, threadgroup = launch
    device.library(program).kernel(name).run([WORDS, out, n], grid=grid, threadgroup=threadgroup)
    return out


@functools.cache
def expected(program, name, launch, n):
    return run(am.Device("sanitize"), program, name, launch, n)


@pytest.mark.parametrize("name", CASES)
def test_matches_the_sanitizer(cpu, lowerings, name):
    for n in (301, 448):
        want = expected(lowerings, name, RAGGED, n)
        assert want.any()
        np.testing.assert_array_equal(run(cpu, lowerings, name, RAGGED, n), want)


@pytest.mark.parametrize("name", CASES)
def test_matches_with_a_known_threadgroup_size(lowerings, name):
    got = run(am.Device("cpu"), lowerings, name, WHOLE, 301)
    np.testing.assert_array_equal(got, expected(lowerings, name, WHOLE, 301))
