import itertools

import numpy as np
import pytest

import anymetal as am

SOURCE = """
#include <metal_stdlib>
using namespace metal;

kernel void inputs(device uint* out, uint3 at [[thread_position_in_grid]],
                   uint3 grid [[threads_per_grid]], uint3 size [[threads_per_threadgroup]],
                   uint lane [[thread_index_in_simdgroup]],
                   uint group [[simdgroup_index_in_threadgroup]]) {
  out += 3 * ((at.z * grid.y + at.y) * grid.x + at.x);
  out[0] += 1 + group * 32 + lane;
  out[1] = size.x * size.y * size.z;
  out[2] = simd_sum(1);
}

kernel void positions(device uint* out, uint3 at [[thread_position_in_grid]],
                      uint3 grid [[threads_per_grid]]) {
  out[(at.z * grid.y + at.y) * grid.x + at.x] += 1 + at.x + 1000 * at.y + 1000000 * at.z;
}

kernel void wraps(device uchar* bytes, constant uint& first, uint i [[thread_position_in_grid]]) {
  bytes[first + i] = i + 1;
}

kernel void carry(device const uint* in, device uint* out, uint i [[thread_position_in_grid]]) {
  for (uint j = 0; j < 3; ++j) out[4 * i + j] = in[4 * i + j] + 1;
}

kernel void hand_over(device uint* out, uint group [[simdgroup_index_in_threadgroup]],
                      uint t [[thread_index_in_threadgroup]]) {
  threadgroup atomic_uint turn;
  if (t == 0) atomic_store_explicit(&turn, 3, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  while (atomic_load_explicit(&turn, memory_order_relaxed) != group) {}
  if (t % 32 == 0) atomic_store_explicit(&turn, group - 1, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  out[t] = atomic_load_explicit(&turn, memory_order_relaxed);
}
"""

LAUNCHES = [
    ((1, 1, 1), (1, 1, 1)),
    ((2050, 1, 1), (1024, 1, 1)),
    ((32, 48, 1), (16, 16, 1)),
    ((32, 41, 1), (16, 16, 1)),
    ((200, 5, 1), (96, 2, 1)),
    ((37, 9, 7), (5, 4, 3)),
    ((3, 70, 2), (1, 64, 1)),
]


@pytest.fixture(scope="module")
def library():
    return am.Device("cpu", time_limit=20).compile(SOURCE)


def expected_inputs(grid, threadgroup):
    want = np.zeros((*grid[::-1], 3), np.uint32)
    starts = [range(0, extent, step) for extent, step in zip(grid, threadgroup, strict=True)]
    for x, y, z in itertools.product(*starts):
        block = want[z : z + threadgroup[2], y : y + threadgroup[1], x : x + threadgroup[0]]
        count = block[..., 0].size
        index = np.arange(count).reshape(block.shape[:3])
        block[..., 0] = 1 + index
        block[..., 1] = count
        block[..., 2] = np.minimum(32, count - index // 32 * 32)
    return want


@pytest.mark.parametrize(("grid", "threadgroup"), LAUNCHES)
def test_each_thread_runs_once_in_its_place(library, grid, threadgroup):
    want = expected_inputs(grid, threadgroup)
    got = np.zeros_like(want)
    library.kernel("inputs").run([got], grid=grid, threadgroup=threadgroup)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(("grid", "threadgroup"), LAUNCHES)
def test_a_kernel_that_ignores_threadgroups_covers_the_grid(library, grid, threadgroup):
    got = np.zeros(grid[::-1], np.uint32)
    library.kernel("positions").run([got], grid=grid, threadgroup=threadgroup)
    z, y, x = np.indices(got.shape)
    np.testing.assert_array_equal(got, 1 + x + 1000 * y + 1000000 * z)


def test_indirect_dispatch(library):
    want = expected_inputs((18, 14, 2), (6, 7, 2))
    got = np.zeros_like(want)
    counts = library.device.buffer(np.array([3, 2, 1], np.uint32))
    library.kernel("inputs").run([got], indirect=counts, threadgroup=(6, 7, 2))
    np.testing.assert_array_equal(got, want)


def test_an_index_may_wrap_around_inside_a_huge_buffer(library):
    # Only the pages that are touched take memory.
    data = np.zeros(2**32 + 64, np.uint8)
    library.kernel("wraps").run([data, 2**32 - 5], grid=32, threadgroup=32)
    np.testing.assert_array_equal(data[2**32 - 5 :], [1, 2, 3, 4, 5] + [0] * 64)
    np.testing.assert_array_equal(data[:27], np.arange(6, 33))


def test_arguments_may_overlap(library):
    data = library.device.buffer(np.arange(0, 2560, 10, dtype=np.uint32))
    library.kernel("carry").run([data, data.view(4)], grid=64, threadgroup=64)
    want = np.arange(0, 2560, 40)[:, None] + np.arange(4)
    np.testing.assert_array_equal(data.read().reshape(64, 4), want)


def test_a_simd_group_may_spin_on_a_later_one(library):
    out = np.zeros(128, np.uint32)
    library.kernel("hand_over").run([out], grid=128, threadgroup=128)
    assert (out == 2**32 - 1).all()
