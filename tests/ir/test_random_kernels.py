import numpy as np
import pytest

import anymetal as am
from ir.random_kernels import disagreements


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_kernels_agree_with_the_oracle(device, first):
    if device.name == "sanitize":  # The oracle's results must not depend on its schedule.
        device = am.Device("sanitize", schedule_seed=first + 1)
    assert disagreements(range(first, first + 10), [device]) == []


def test_constant_operands_follow_the_rules_of_variable_ones(device):
    source = """kernel void k(device int* y) {
      y[0] = 5 << 33;
      y[1] = -64 >> -30;
      y[2] = 3 << (1 << 34);
      y[3] = 7 / 0;
      y[4] = 7 % 0;
      y[5] = (-2147483647 - 1) / -1;
    }"""
    y = np.ones(6, np.int32)
    device.compile(source).kernel("k").run([y], grid=(1,), threadgroup=(1,))
    assert y.tolist() == [10, -16, 48, 7, 0, -(2**31)]
