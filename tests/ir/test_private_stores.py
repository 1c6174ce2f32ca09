"""A store outside a private array is dropped, except that the sanitizer reports it."""

import numpy as np
import pytest

import anymetal as am

SOURCE = """
kernel void pad(device int* y, const device int* count, uint i [[thread_position_in_grid]]) {
  int row[4] = {1, 2, 3, 4};
  for (int j = count[i]; j < 4; ++j) row[j] = 0;
  y[i] = row[0] + row[1] + row[2] + row[3];
}
"""


def test_negative_index(device, rng):
    count = rng.integers(0, 5, 100, dtype=np.int32)
    count[[7, 40, 99]] = -3, -5000, -200_000
    kernel = device.compile(SOURCE).kernel("pad")
    y = np.full(100, -1, np.int32)
    if device.name == "sanitize":
        with pytest.raises(am.KernelFault, match="'row'") as fault:
            kernel.run([y, count], grid=100, threadgroup=64)
        assert fault.value.findings[0].kind == "out-of-bounds"
    else:
        kernel.run([y, count], grid=100, threadgroup=64)
        kept = np.maximum(count, 0)
        np.testing.assert_array_equal(y, kept * (kept + 1) // 2)
