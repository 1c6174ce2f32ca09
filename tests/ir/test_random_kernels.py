import pytest

from ir.random_kernels import disagreements


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_kernels_agree_with_the_oracle(device, first):
    assert disagreements(range(first, first + 10), [device]) == []
