"""Loops that copy tiles to threadgroup memory, which cuda runs ahead of where it can."""

from pathlib import Path

import numpy as np
import pytest

import anymetal as am

KINDS = ["Plain", "Edged", "Indirect", "SomeThreads", "SomeRounds", "Preset", "Twice", "FedBack"]
TYPES = {"uint": (np.uint32, 1), "uint2": (np.uint32, 2), "ushort4": (np.uint16, 4)}
CASES = [("uint4", kind) for kind in KINDS] + [(name, "Edged") for name in TYPES]


def expected(kind, values, order, length):
    tile = np.full_like(values[:64], 7 if kind == "Preset" else 0)
    total = np.zeros_like(tile)
    if kind == "Edged":
        values[length:] = 0
    for index in range(-(-length // 64)):
        at = 64 * (order[index] if kind == "Indirect" else index) + 64 * (kind == "Twice")
        first = 24 if kind in ("Preset", "SomeThreads") else 0
        if kind != "SomeRounds" or index % 2 == 0:
            tile[first:] = values[at + first : at + 64]
        total += (index + 1) * tile[::-1]
        if kind == "FedBack":
            values[at + 64 : at + 128] = total
    return np.concatenate([total, 2 * tile[::-1] * (length > 0)])


@pytest.mark.parametrize(("type_name", "kind"), CASES)
def test_each_round_sees_its_own_tile(device, rng, type_name, kind):
    source = (Path(__file__).parent / "tiles.metal").read_text()
    kernel = device.compile(f'{source}TILES("k", {type_name}, k{kind})').kernel("k")
    dtype, width = TYPES.get(type_name, (np.uint32, 4))
    for length in [0, 5, 128, 150, 449]:
        values = rng.integers(1, 99, (576, width)).astype(dtype)
        order = rng.permutation(8).astype(np.uint32)[: max(-(-length // 64), 1)]
        out = np.zeros((128, width), dtype)
        want = expected(kind, values.copy(), order, length)
        kernel.run([values, order, out, length], grid=(64,), threadgroup=(64,))
        np.testing.assert_array_equal(out, want)


AWKWARD = {
    "two loops before one read": """
        uint r = 0;
        if (mode) do { tile[id] = a[64 * r + id]; B; s += tile[63 - id]; B; } while (++r < n);
        else do { tile[id] = b[128 * r + id]; B; s ^= tile[id ^ 5]; B; } while (++r < n);
        s += tile[(id + 1) % 64];""",
    "another thread overwrites": """
        for (uint r = 0; r < n; ++r) {
          tile[id] = a[64 * r + id]; B;
          if (id >= 56) tile[63 - id] = b[8 * r + id];
          B; s += tile[63 - id]; B;
        }""",
    "a division in the place": """
        for (uint r = 0; r < n; ++r) {
          if (id < 40 + mode)
            tile[id / 32 * 64 + id % 32 + id % 32 / (id / 32 + 4)] = a[64 * r + id];
          B; s += tile[id % 4]; B;
        }""",
    "an inner loop forgets the value": """
        for (uint r = 0; r < n; ++r) {
          uint v = a[64 * r + id], last, j = 0;
          #pragma nounroll
          do { B; last = v; s = s * 3 + v; v = 0; } while (++j <= mode);
          tile[id] = last; B; s += tile[63 - id]; B;
        }""",
    "plain": """
        for (uint r = 0; r < n; ++r) { tile[id] = a[64 * r + id]; B; s += tile[63 - id]; B; }""",
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_loops_agree_with_the_sanitizer(device, rng, name):
    # With `plain`, a number binds to a device parameter.
    source = f"""
        #define B metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
        kernel void k(const device uint* a, const device uint* b, device uint* out,
                      const {"device" if name == "plain" else "constant"} uint& rounds,
                      constant uint& mode, uint id [[thread_position_in_threadgroup]]) {{
          threadgroup uint tile[256];
          const uint n = rounds;
          uint s = 0;
          {AWKWARD[name]}
          out[id] = s;
        }}"""
    a, b = rng.integers(1, 2**32, (2, 640), np.uint32)
    kernels = [one.compile(source).kernel("k") for one in (device, am.Device("sanitize"))]
    for rounds, mode in [(2, 0), (5, 0), (5, 1)]:
        ours, theirs = np.zeros((2, 64), np.uint32)
        for kernel, out in zip(kernels, (ours, theirs)):
            kernel.run([a, b, out, rounds, mode], grid=64, threadgroup=64)
        np.testing.assert_array_equal(ours, theirs)
