"""matmul2d from memory, which the cpu device packs, against NumPy and the sanitize device."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import anymetal as am

DTYPES = {"float": np.float32, "half": np.float16, "bfloat": ml_dtypes.bfloat16}

PRODUCT = Path(__file__).with_name("products.metal").read_text()


def build(device, source, **defines):
    defines = {name: str(value) for name, value in defines.items()}
    library = device.compile(source, std="metal4.0", defines=defines)
    return library.kernel(library.kernel_names[0])


def scattered(matrix, step):
    """The matrix with NaN between its elements and around its rows, and its shape for a kernel."""
    rows, columns = matrix.shape
    memory = np.full((rows + 1, columns * step + 3), np.nan, matrix.dtype)
    memory[:rows, : columns * step : step] = matrix
    return memory, [columns, rows, step, memory.shape[1]]


@pytest.mark.parametrize(
    ("left", "right", "tile", "groups", "flip_a", "flip_b", "adds"),
    [
        ("float", "float", (128, 128, 0), 1, 0, 0, 0),
        ("half", "bfloat", (96, 160, 0), 4, 1, 1, 1),
        ("bfloat", "float", (40, 48, 0), 1, 0, 1, 1),
        ("float", "half", (16, 272, 150), 2, 1, 0, 0),
    ],
)
def test_any_extents_and_strides(cpu, rng, left, right, tile, groups, flip_a, flip_b, adds):
    rows, columns, most = tile
    defines = {"LEFT": left, "RIGHT": right, "FLIP_A": flip_a, "FLIP_B": flip_b, "ADDS": adds}
    defines |= {"ROWS": rows, "COLUMNS": columns, "DEPTH": most or -1, "GROUPS": groups}
    kernel = build(cpu, PRODUCT, **defines)
    sizes = [(rows, columns, 512), (1, 1, 1), (rows + 1, 3, 0), (2 * rows, columns + 17, 259)]
    for m, n, k in sizes + rng.integers(1, 300, (12, 3)).tolist():
        a = rng.uniform(-1, 1, (m, k)).astype(DTYPES[left])
        b = rng.uniform(-1, 1, (k, n)).astype(DTYPES[right])
        # The result is larger than the product, whose missing cells count as zeros.
        c = rng.uniform(-1, 1, (m + 2, n + 2)).astype(np.float32)
        expected = c * np.float64(adds)
        expected[:m, :n] += a[:, : most or k].astype(float) @ b[: most or k].astype(float)

        stored = [a.T if flip_a else a, b.T if flip_b else b, c]
        memory, shapes = zip(*(scattered(x, rng.choice([1, 1, 1, 3])) for x in stored))
        grid = (-(-c.shape[1] // columns), -(-c.shape[0] // rows))
        arguments = [*memory, np.array(shapes, np.int32).tobytes()]
        kernel.run(arguments, groups=grid, threadgroup=32 * groups)
        np.testing.assert_allclose(memory[2], scattered(expected, shapes[2][2])[0], 0, 1e-4)


# Each round overwrites what the last one multiplied, and the sums live across barriers.
STAGED = """
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;
using Size = dextents<int, 2>;

kernel void staged(device const half* a, constant float* b, device float* c,
                   uint index [[thread_index_in_threadgroup]]) {
  threadgroup half tile[ROWS * 48];
  auto left = tensor(tile, Size(48, ROWS));
  auto right = tensor(b, Size(64, 96));
  matmul2d<matmul2d_descriptor(ROWS, 64, 48, false, false, false,
                               matmul2d_descriptor::mode::multiply_accumulate),
           execution_simdgroups<GROUPS>> op;
  auto sums = op.get_destination_cooperative_tensor<decltype(left), decltype(right), float>();
  for (int k = 0; k < 96; k += 48) {
    for (uint i = index; i < ROWS * 48; i += 32 * GROUPS) tile[i] = a[i / 48 * 96 + k + i % 48];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    op.run(left, right.slice(0, k), sums);
    threadgroup_barrier(mem_flags::mem_threadgroup);
#pragma unroll
    for (int i = 0; i < sums.get_capacity(); ++i) sums[i] *= 0.5f;
  }
  for (int i = 0; i < sums.get_capacity(); ++i) c[index * sums.get_capacity() + i] = sums[i];
}
"""


@pytest.mark.parametrize(("rows", "groups"), [(64, 1), (128, 2)])
def test_each_lane_gets_the_sums_that_sanitize_gives_it(rng, rows, groups):
    a = rng.uniform(-1, 1, (rows, 96)).astype(np.float16)
    b = rng.uniform(-1, 1, (96, 64)).astype(np.float32)
    results = np.zeros((2, rows * 64), np.float32)
    for name, c in zip(["cpu", "sanitize"], results):
        kernel = build(am.Device(name), STAGED, ROWS=rows, GROUPS=groups)
        assert not kernel.run([a, b, c], groups=1, threadgroup=32 * groups).findings
    exact = (a.astype(float) * np.repeat([0.25, 0.5], 48)) @ b
    np.testing.assert_allclose(np.sort(results[1]), np.sort(exact, None), 0, 1e-5)
    np.testing.assert_allclose(results[0], results[1], 0, 1e-5)


def test_a_product_that_runs_wild_or_too_long_is_stopped():
    defines = {"LEFT": "float", "RIGHT": "float", "FLIP_A": 0, "FLIP_B": 0, "ADDS": 0}
    defines |= {"ROWS": 128, "COLUMNS": 128, "DEPTH": -1, "GROUPS": 1}
    kernel = build(am.Device("cpu", time_limit=0.2), PRODUCT, **defines)
    x = np.ones((128, 128), np.float32)
    longest = 2**31 - 1
    for stride, kind in [(0, "timeout"), (longest, "fault")]:
        shapes = [[longest, 128, 0, 128], [128, longest, 1, stride], [128, 128, 1, 128]]
        with pytest.raises(am.KernelFault) as fault:
            arguments = [x, x, x.copy(), np.array(shapes, np.int32).tobytes()]
            kernel.run(arguments, groups=1, threadgroup=32)
        assert [finding.kind for finding in fault.value.findings] == [kind]
