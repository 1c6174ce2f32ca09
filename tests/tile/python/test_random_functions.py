"""Seeded random functions give, as kernels, exactly what Python gives."""

import os

import numpy as np
import pytest

import anymetal as am
from tile.python.programs import LIMIT, SLOTS, module_of, program

THREADS = 48
FIRST, END = map(int, os.environ.get("ANYMETAL_FUZZ_SEEDS", "0:12").split(":"))


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_a_random_function(device, seed, tmp_path):
    work = module_of(program(seed), tmp_path / f"program_{seed}.py").work

    @am.kernel
    def run(given, kept, ints, floats):
        work(am.thread_position_in_grid().x, given, kept, ints, floats)

    rng = np.random.default_rng(seed)
    given, kept = (rng.integers(-LIMIT, LIMIT, (THREADS, n), np.int32) for n in (2, SLOTS))
    given[::2] //= 100
    arrays = [given, kept, np.full((THREADS, 3), 7, np.int32), np.full((THREADS, 2), 7, np.float32)]
    expected = [array.tolist() for array in arrays]
    for i in range(THREADS):
        work(i, *expected)
    run(*arrays, grid=THREADS, threadgroup=32, device=device)
    assert [array.tolist() for array in arrays] == expected
