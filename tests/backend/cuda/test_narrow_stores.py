"""NVIDIA's assembler converts a float whose register is wider than the store that takes it."""

import re

import numpy as np

import anymetal as am

SOURCE = """
kernel void k(const device float* x, const device half* h, device uchar* bytes,
              device ushort* shorts, uint i [[thread_position_in_grid]]) {
  threadgroup uchar staged[64];
  staged[i] = as_type<uint>(x[i] * 3);
  threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  bytes[i] = staged[i ^ 1];
  bytes[64 + i] = as_type<uint>(x[i] + 5);
  bytes[128 + i] = as_type<ushort>(half(h[i] * 3));
  shorts[i] = as_type<uint>(x[i] * 7);
}"""


def test_a_narrow_store_takes_the_low_bits_of_a_float(device, rng):
    x = rng.uniform(1, 9, 64).astype(np.float32)
    h = x.astype(np.float16)
    low, shorts = np.zeros((3, 64), np.uint8), np.zeros(64, np.uint16)
    device.compile(SOURCE).kernel("k").run([x, h, low, shorts], grid=64, threadgroup=64)
    np.testing.assert_array_equal(low[0, np.arange(64) ^ 1], (x * 3).view(np.uint8)[::4])
    np.testing.assert_array_equal(low[1], (x + 5).view(np.uint8)[::4])
    np.testing.assert_array_equal(low[2], (h * 3).view(np.uint8)[::2])
    np.testing.assert_array_equal(shorts, (x * 7).view(np.uint16)[::2])


def test_no_store_is_left_to_truncate_a_float(tmp_path, monkeypatch):
    """Only a GPU shows the fault, so this looks for its cause."""
    monkeypatch.setenv("ANYMETAL_DUMP_DIR", str(tmp_path))
    am.Device("cpu").compile(SOURCE).program.check("k", device="cuda")
    (ptx,) = tmp_path.glob("*.ptx")
    stored = re.findall(r"st\.\w+\.b(?:8|16)\s.*, (%\w+);", ptx.read_text())
    assert stored.count("%narrow") >= 4
    assert not any(re.match(r"%rd?\d", register) for register in stored)
