"""SIMD operations and barriers in control flow that parts the lanes."""

import random

import numpy as np
import pytest

HEADER = """
#include <metal_stdlib>
using namespace metal;
#define IDS uint id [[thread_position_in_grid]], uint lane [[thread_index_in_simdgroup]], \\
            uint group [[simdgroup_index_in_threadgroup]]
"""
LANES = np.arange(32, dtype=np.uint32)


def quad_sums(values, active):
    return np.repeat((values * active).reshape(8, 4).sum(axis=1), 4)


# MSL, and what it gives in each lane, of `v` and the active lanes.
OPERATIONS = [
    ("simd_sum(v & 255)", lambda v, on: (v & 255)[on].sum()),
    ("uint(simd_sum(float(v & 255)))", lambda v, on: (v & 255)[on].sum()),
    ("uint(simd_min(float(v & 255)))", lambda v, on: (v & 255)[on].min()),
    ("simd_max(v)", lambda v, on: v[on].max()),
    ("simd_prefix_inclusive_sum(v & 7)", lambda v, on: np.cumsum((v & 7) * on)),
    ("simd_prefix_exclusive_sum(v & 7)", lambda v, on: np.cumsum((v & 7) * on) - (v & 7)),
    ("quad_sum(v & 63)", lambda v, on: quad_sums(v & 63, on)),
    ("simd_broadcast_first(v)", lambda v, on: v[on][0]),
    ("uint(ulong(simd_ballot(v % 3 == 0)))", lambda v, on: (1 << LANES)[on & (v % 3 == 0)].sum()),
    ("lane", lambda v, on: LANES),
]


class Warp:
    """One SIMD group, run with a mask as the language defines it."""

    def __init__(self, values, group):
        self.v = values
        self.group = group
        self.broken = self.continued = np.zeros(32, bool)


class Generator:
    """Makes each construct twice: as MSL, and as a function from a mask to the mask after it."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def condition(self, compound=True):
        n = self.random.randrange(2, 6)
        simple = [
            (f"lane % {n} == 0", lambda w: LANES % n == 0),
            (f"lane < {5 * n}", lambda w: 5 * n > LANES),
            (f"(v >> 3) % {n} != 0", lambda w: (w.v >> 3) % n != 0),
            (f"group == {n % 2}", lambda w: np.full(32, w.group == n % 2)),
        ]
        if not compound or self.random.random() < 0.6:
            return self.random.choice(simple)
        (a, first), (b, second) = self.condition(False), self.condition(False)
        if self.random.random() < 0.5:
            return f"{a} && {b}", lambda w: first(w) & second(w)
        return f"{a} || {b}", lambda w: first(w) | second(w)

    def operation(self):
        text, compute = self.random.choice(OPERATIONS)

        def run(warp, on):
            if on.any():
                result = np.asarray(compute(warp.v, on)).astype(np.uint32)
                warp.v = np.where(on, warp.v * np.uint32(5) + result, warp.v)
            return on

        return f"v = v * 5 + {text};", run

    def jump(self, in_loop):
        kind = self.random.choice(["break", "continue", "break", "return"][0 if in_loop else 3 :])

        def run(warp, on):
            if kind == "break":
                warp.broken = warp.broken | on
            elif kind == "continue":
                warp.continued = warp.continued | on
            return np.zeros(32, bool)

        return ("data[id] = v; return;" if kind == "return" else f"{kind};"), run

    def branch(self, depth, in_loop):
        text, holds = self.condition()
        then_text, then = self.block(depth, in_loop, jumps=self.random.random() < 0.5)
        else_text, otherwise = self.block(depth, in_loop, count=self.random.randrange(2))

        def run(warp, on):
            taken = holds(warp)
            return then(warp, on & taken) | otherwise(warp, on & ~taken)

        return f"if ({text}) {{\n{then_text}\n}} else {{\n{else_text}\n}}", run

    def loop(self, depth):
        text, limit = self.random.choice(
            [("lane % 4", lambda w: LANES % 4), ("group + 2", lambda w: w.group + 2)]
        )
        body_text, body = self.block(depth, in_loop=True)

        def run(warp, on):
            outer = warp.broken, warp.continued
            warp.broken = np.zeros(32, bool)
            for i in range(4):
                warp.broken = warp.broken | (on & (i >= limit(warp)))
                warp.continued = np.zeros(32, bool)
                on = body(warp, on & (i < limit(warp))) | warp.continued
            left, (warp.broken, warp.continued) = warp.broken, outer
            return left

        i = f"i{depth}"
        return f"for (uint {i} = 0; {i} < {text}; ++{i}) {{\n{body_text}\n}}", run

    def block(self, depth, in_loop, count=None, jumps=False):
        statements = []
        for _ in range(self.random.randrange(1, 3) if count is None else count):
            dice = self.random.random() if depth > 0 else 0
            if dice < 0.35:
                statements.append(self.operation())
            elif dice < 0.75:
                statements.append(self.branch(depth - 1, in_loop))
            else:
                statements.append(self.loop(depth - 1))
        if jumps:
            statements.append(self.jump(in_loop))

        def run(warp, on):
            for _, statement in statements:
                on = statement(warp, on)
            return on

        return "\n".join(text for text, _ in statements), run


PROGRAMS = [Generator(seed).block(3, in_loop=False, count=3) for seed in range(16)]

# Looking at the cells of a matrix makes `cuda` renumber its lanes. The product is the identity.
RENUMBER = """
simdgroup_float8x8 unit(1.0f);
v += uint((unit * unit).thread_elements()[0] != unit.thread_elements()[0]);
"""


def renumbers(index):
    return index % 4 == 3


@pytest.fixture(scope="module")
def programs(device):
    kernels = [
        f"kernel void program{index}(device uint* data, IDS) {{\nuint v = data[id];\n"
        f"{RENUMBER * renumbers(index)}{text}\ndata[id] = v;\n}}"
        for index, (text, _) in enumerate(PROGRAMS)
    ]
    return device.compile(HEADER + "\n".join(kernels))


@pytest.mark.parametrize("index", range(len(PROGRAMS)))
def test_random_control_flow_matches_a_masked_interpreter(programs, rng, index):
    threads = 128 if renumbers(index) or index % 2 == 0 else 107
    data = rng.integers(0, 2**32, 128, dtype=np.uint32)
    expected = data.copy()
    for start in range(0, threads, 32):
        warp = Warp(data[start : start + 32], group=start // 32 % 2)
        PROGRAMS[index][1](warp, start + LANES < threads)
        expected[start : start + 32] = warp.v
    programs.kernel(f"program{index}").run([data], grid=(threads,), threadgroup=(64,))
    np.testing.assert_array_equal(data, expected)


FENCES = """
kernel void barrier_in_branch(device uint* data, IDS) {
  threadgroup uint firsts[4];
  uint v = data[id];
  if (lane == 0) {
    firsts[group] = v;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    v = firsts[3 - group];
  }
  data[id] = simd_broadcast(v, 0) + lane;
}

kernel void return_before_barrier(device uint* data, IDS) {
  threadgroup uint values[128];
  if (id >= 70) return;
  values[id] = data[id];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  data[id] = values[69 - id];
}

kernel void tree_in_lock_step(device uint* data, IDS) {
  threadgroup uint sums[128];
  sums[id] = data[id];
  for (uint step = 16; step > 0; step /= 2) {
    if (lane < step) sums[id] += sums[id + step];
  }
  data[id] = sums[group * 32];
}

kernel void read_after_skipped_fence(device uint* data, IDS) {
  threadgroup uint totals[4];
  if (lane == 7) {
    uint total = 0;
    for (uint i = 0; i < 32; ++i) total += data[group * 32 + i];
    totals[group] = total;
    simdgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
  }
  data[id] = totals[group];
}

kernel void renumbered_shuffles(device uint* data, IDS) {
  uint v = data[id];
  RENUMBER
  data[id] = simd_shuffle(v, lane * 7 % 32) + 3 * simd_shuffle_xor(v, 6) +
             5 * simd_shuffle_up(v, 3);
}
""".replace("RENUMBER", RENUMBER)


def group_sums(rows):
    return np.repeat(rows.sum(axis=1), 32)


EXPECTED = {
    "barrier_in_branch": lambda rows: rows[::-1, :1] + LANES,
    "return_before_barrier": lambda rows: np.r_[rows.ravel()[69::-1], rows.ravel()[70:]],
    "tree_in_lock_step": group_sums,
    "read_after_skipped_fence": group_sums,
    "renumbered_shuffles": lambda rows: (
        rows[:, LANES * 7 % 32]
        + 3 * rows[:, LANES ^ 6]
        + 5 * rows[:, np.where(LANES < 3, LANES, LANES - 3)]
    ),
}


@pytest.fixture(scope="module")
def fences(device):
    return device.compile(HEADER + FENCES)


@pytest.mark.parametrize("name", EXPECTED)
def test_lanes_exchange_values(fences, rng, name):
    data = rng.integers(1, 1000, 128, dtype=np.uint32)
    expected = EXPECTED[name](data.reshape(4, 32)).ravel()
    fences.kernel(name).run([data], grid=(128,), threadgroup=(128,))
    np.testing.assert_array_equal(data, expected)
