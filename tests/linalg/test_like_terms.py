"""Constant columns, whose like terms would all round one way in a long sum.

LAPACK loses from one rounding to thousands on these, by luck, so the bounds here are absolute.
"""

import numpy as np
import pytest

from anymetal import linalg
from linalg.matrices import ROUNDING, adjoint, check_qr, normal, on, relative, skew, wide

BOUND = 12 * ROUNDING


def constant_columns(rng, shape, dtype="float32"):
    """A batch: all ones, a constant for each column, and a constant matrix of full rank."""
    ones = np.ones(shape)
    return np.stack([ones, ones * normal(rng, shape[1], dtype), 0.3 + np.eye(*shape)]).astype(dtype)


def assert_qr_is_within_bound(device, a):
    q, r = map(wide, linalg.qr(on(device, a)))
    assert relative(q @ r - a, wide(a)) < BOUND
    assert skew(q) < BOUND


@pytest.mark.parametrize("shape", [(90, 90), (114, 5), (188, 20)])
def test_qr_of_ones(device, shape):
    assert_qr_is_within_bound(device, np.ones(shape, np.float32))


@pytest.mark.parametrize(("shape", "dtype"), [((2039, 3), "float32"), ((907, 17), "complex64")])
def test_qr_of_tall_matrices(tiled_device, rng, shape, dtype):
    assert_qr_is_within_bound(tiled_device, constant_columns(rng, shape, dtype)[1])


@pytest.mark.parametrize("shape", [(293, 293), (2000, 20), (1499, 171)])
def test_qr_of_large_matrices(fast_device, rng, shape):
    batch = constant_columns(rng, shape)
    assert_qr_is_within_bound(fast_device, batch)
    check_qr(fast_device, batch[0])


def test_eigh(fast_device):
    a = np.full((601, 601), 0.1, np.float32)
    values, vectors = map(wide, linalg.eigh(on(fast_device, a)))
    assert relative(a @ vectors - vectors * values, wide(a)) < BOUND
    assert skew(vectors) < BOUND


def test_svd(fast_device, rng):
    a = constant_columns(rng, (1031, 67))[1]
    u, s, vh = map(wide, linalg.svd(on(fast_device, a), full_matrices=False))
    assert relative(u * s @ vh - a, wide(a)) < BOUND
    assert max(skew(u), skew(adjoint(vh))) < BOUND


@pytest.mark.parametrize("sides", [1, 19])
def test_least_squares_find_an_intercept(fast_device, rng, sides):
    a = normal(rng, (2039, 19))
    a[:, 0] = 1
    levels = 1 + np.arange(sides, dtype=np.float32) / 7
    x = wide(linalg.lstsq(on(fast_device, a), a[:, :1] * levels)[0])
    expected = np.eye(19, 1) * levels
    assert relative(x - expected, expected) < BOUND
