"""Work that cuda merges: threadgroups into one block, and SIMD groups' products into wgmma."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

# Each is right for `n` threads, with x and y of that length.
BODIES = {
    "if (i < n) y[i] += 3 * x[i];": lambda x, y: y + 3 * x,
    "if (i >= n) return; y[i] = i % 3 ? x[n - 1 - i] : y[i] + 1;": lambda x, y: np.where(
        np.arange(len(x)) % 3, x[::-1], y + 1
    ),
    "if (i < n) y[i] = x[x[i] % n];": lambda x, y: x[x % len(x)],
    "if (i < n) { y[i] = 7; if (x[i] & 1) y[i] += x[i]; }": lambda x, y: 7 + x * (x & 1),
    "if (i < n) y[i] = i / 128;": lambda x, y: np.arange(len(x)) // 128,
}


@pytest.fixture(autouse=True)
def only_on_cuda(device):
    if device.name != "cuda":
        pytest.skip("other devices merge nothing")


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("rows", [1, 3])
def test_each_threadgroup_of_a_large_grid_runs_once(device, rng, body, rows):
    kernel = device.compile(f"""
        kernel void k(device const uint* x, device uint* y, constant uint& n,
                      uint2 at [[thread_position_in_grid]], uint2 grid [[threads_per_grid]]) {{
          const uint i = at.y * grid.x + at.x;
          {body}
        }}""").kernel("k")
    # Enough to be merged, with threadgroups and threads left over.
    width = (device.info.compute_units * 132 // rows | 1) * 128
    for launch, n in (width, width * rows - 45), (width + 7, (width + 7) * rows):
        x, y = rng.integers(0, 1 << 20, (2, n), dtype=np.uint32)
        expected = BODIES[body](x, y)
        kernel.run([x, y, n], grid=(launch, rows), threadgroup=(128,))
        np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("n", [100, 5000])
def test_a_chain_of_kernels_sees_each_ones_writes(device, rng, n):
    kernel = device.compile("""
        kernel void k(device const uint* x, device uint* y, constant uint& n,
                      uint i [[thread_position_in_grid]]) {
          if (i < n) y[i] = 3 * x[n - 1 - i] + x[i * 7 % n];
        }""").kernel("k")
    x = rng.integers(0, 1 << 32, n, dtype=np.uint32)
    buffers = [device.buffer(x, "private") for _ in range(2)]
    commands = device.queue().commands()
    for _ in range(20):
        commands.dispatch(kernel, [*buffers, n], groups=-(-n // 64), threadgroup=64)
        buffers.reverse()
        x = 3 * x[::-1] + x[np.arange(n) * 7 % n]
    commands.commit().wait()
    np.testing.assert_array_equal(buffers[0].read(), x)


@pytest.mark.parametrize(
    ("type_name", "columns", "depth", "padding", "transposed", "peeks"),
    [
        ("half", 64, 64, 0, True, False),
        ("half", 128, 32, 8, False, False),
        ("bfloat", 72, 48, 8, True, True),
        ("bfloat", 96, 16, 0, False, True),
        ("half", 256, 16, 24, False, False),
    ],
)
def test_simd_groups_multiply_by_one_tile(
    device, rng, type_name, columns, depth, padding, transposed, peeks
):
    source = (Path(__file__).parent / "shared_tile.metal").read_text()
    arguments = f"{type_name}, {columns}, {depth}, {padding}, {transposed:d}, {peeks:d}"
    kernel = device.compile(f'{source}SHARED_TILE("k", {arguments})').kernel("k")
    dtype = np.float16 if type_name == "half" else ml_dtypes.bfloat16
    rounds = 4
    a = rng.uniform(-1, 1, (128, rounds * depth)).astype(dtype)
    b = rng.uniform(-1, 1, (rounds, depth, columns)).astype(dtype)
    stored = b.swapaxes(1, 2).copy() if transposed else b
    c, seen = np.zeros((128, columns), np.float32), np.zeros(256, np.float32)
    kernel.run([a, stored.view(np.uint32), c, seen, rounds], groups=(1,), threadgroup=(256,))
    exact = a.astype(np.float64) @ b.astype(np.float64).reshape(-1, columns)
    np.testing.assert_allclose(c, exact, atol=1e-4)
    cells = stored.reshape(rounds, -1)[:, np.arange(256) * 3].astype(np.float32)
    np.testing.assert_allclose(seen, peeks * cells.sum(0), atol=1e-5)
