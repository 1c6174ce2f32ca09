"""QR, eigenvalues, singular values and what is built on them."""

import numpy as np
import pytest
import torch

from anymetal import linalg
from linalg.matrices import (
    adjoint,
    assert_near_lapack,
    check_eigh,
    check_lu,
    check_qr,
    check_svd,
    hermitian,
    normal,
    on,
    relative,
    wide,
    with_eigenvalues,
    with_singular_values,
)

TYPES = ["float32", "complex64"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("shape", "mode"),
    [
        ((1, 1), "reduced"),
        ((2, 3, 7, 5), "complete"),
        ((5, 67), "reduced"),
        ((2, 37, 37), "complete"),
        ((139, 37), "reduced"),
        ((2, 2053, 3), "reduced"),
    ],
)
def test_qr(tiled_device, rng, shape, mode, dtype):
    check_qr(tiled_device, normal(rng, shape, dtype), mode)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 5, 5), (2, 37, 37)])
def test_eigh(tiled_device, rng, shape, dtype):
    check_eigh(tiled_device, hermitian(normal(rng, shape, dtype)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("shape", "full"),
    [((1, 1), False), ((2, 3, 5, 3), True), ((3, 7), True), ((5, 7), False), ((37, 37), False)],
)
def test_svd(tiled_device, rng, shape, full, dtype):
    check_svd(tiled_device, normal(rng, shape, dtype), full)


def test_deep_complex_products(device, rng):
    check_qr(device, normal(rng, (263, 19), "complex64"))
    if not device.info.finds_hazards:
        check_eigh(device, hermitian(normal(rng, (263, 263), "complex64")))


def test_narrow_matrices_of_low_rank_and_in_any_layout(tiled_device, rng):
    a = normal(rng, (3, 67, 5))
    a[0], a[1, :, 2], a[2, :, 3] = 1, 0, a[2, :, 0]
    check_qr(tiled_device, a)
    check_lu(tiled_device, a)
    r = linalg.qr(on(tiled_device, a.mT.copy()).mT, mode="r")
    np.testing.assert_array_equal(r, linalg.qr(on(tiled_device, a)).R)


def test_threadgroups_share_the_first_steps_of_a_reduction(device, rng):
    a = normal(rng, (133, 133) if device.info.finds_hazards else (293, 293))
    for ours, theirs, x in (
        (linalg.eigvalsh, np.linalg.eigvalsh, hermitian(a)),
        (linalg.svdvals, np.linalg.svdvals, a),
    ):
        np.testing.assert_allclose(ours(on(device, x)), theirs(wide(x)), atol=5e-5)


def test_long_rows_are_summed_in_runs(fast_device, rng):
    a = normal(rng, (547, 547))
    check_eigh(fast_device, hermitian(a))
    check_svd(fast_device, a)


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


def hard_matrices(rng, n):
    """Symmetric ones with spectra that have tripped solvers."""
    places = np.arange(n)
    yield np.zeros((n, n))
    yield np.eye(n)
    yield np.ones((n, n))
    yield np.diag(rng.permutation(places) - 3.0)
    yield 1 / (1 + places + places[:, None])
    yield tridiagonal(np.full(n, 2), np.full(n - 1, -1))
    yield tridiagonal(abs(places - n // 2), np.ones(n - 1))
    yield tridiagonal(abs(places % 21 - 10), np.where(places[1:] % 21, 1, 1e-6))
    yield tridiagonal(np.zeros(n), np.geomspace(1e-25, 1, n - 1))
    grades = np.geomspace(1, 1e-15, n)
    yield hermitian(normal(rng, (n, n))) * grades * grades[:, None]
    for values in (
        np.geomspace(1, 1e-12, n),
        1 + 1e-6 * places,
        places % 3 - 1.0,
        np.where(places < 5, 1 + places, 0),
    ):
        yield with_eigenvalues(rng, values)
    for scale in 1e-30, 1e30:
        yield scale * hermitian(normal(rng, (n, n)))


@pytest.mark.parametrize("n", [7, 37, 293])
@pytest.mark.parametrize("check", [check_qr, check_eigh, check_svd])
def test_hard_matrices(fast_device, rng, check, n):
    for a in hard_matrices(rng, n):
        check(fast_device, a.astype(np.float32))


@pytest.mark.parametrize("rows", [9, 67])
def test_columns_of_very_different_sizes_keep_their_digits(device, rng, rows):
    a = normal(rng, (rows, 5)) * np.float32([1e-30, 1e30, 1, 1e-20, 1e20])
    q, r = map(wide, linalg.qr(on(device, a)))
    assert np.all(np.linalg.norm(q @ r - a, axis=0) < 1e-6 * np.linalg.norm(wide(a), axis=0))


@pytest.mark.parametrize("dtype", TYPES)
def test_eigh_reads_one_triangle(device, rng, dtype):
    a = hermitian(normal(rng, (5, 5), dtype))
    for name, half in ("L", np.tril(a)), ("U", np.triu(a)):
        values, vectors = map(wide, linalg.eigh(on(device, np.where(half == 0, np.nan, a)), name))
        np.testing.assert_allclose(vectors * values @ adjoint(vectors), a, atol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("name", "rows"), [("eigh", 5), ("eigvalsh", 5), ("svd", 5), ("svdvals", 7), ("pinv", 3)]
)
def test_a_matrix_that_is_not_finite_is_named(device, rng, name, rows, bad):
    a = normal(rng, (3, rows, 5))
    a[2, 2, 1] = bad
    with pytest.raises(
        linalg.LinAlgError, match=rf"{name}: the matrix at \(2,\) .* infinity or NaN"
    ):
        getattr(linalg, name)(on(device, a))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("rows", "columns", "rank"), [(19, 7, 7), (19, 7, 4), (7, 19, 7), (7, 7, 7)]
)
def test_least_squares_rank_and_pseudo_inverse(device, rng, rows, columns, rank, dtype):
    a = with_singular_values(rng, np.geomspace(1, 0.01, rank), rows, columns, dtype)
    assert int(linalg.matrix_rank(on(device, a))) == rank
    exact = np.linalg.pinv(wide(a), rtol=1e-5)
    assert relative(wide(linalg.pinv(on(device, a))) - exact, exact) < 1e-4
    for b in normal(rng, rows, dtype), normal(rng, (rows, 2), dtype), normal(rng, (rows, 9), dtype):
        for ours, theirs in zip(linalg.lstsq(on(device, a), b), np.linalg.lstsq(wide(a), b, 1e-5)):
            assert ours.shape == np.shape(theirs)
            np.testing.assert_allclose(
                ours, theirs, rtol=1e-3, atol=1e-4 * np.max(abs(theirs), initial=0)
            )


def test_least_squares_of_many_rows_keep_their_small_singular_values(fast_device, rng):
    a = with_singular_values(rng, np.geomspace(1, 1e-4, 5), 100_003, 5)
    b = (a @ normal(rng, (5, 1))).astype(np.float32)
    x, _, rank, _ = linalg.lstsq(on(fast_device, a), b)
    assert int(rank) == 5
    expected = torch.linalg.lstsq(torch.tensor(a), torch.tensor(b), driver="gels").solution
    assert_near_lapack(lambda x: relative(wide(a) @ x - b, wide(a), x), x, expected)


def test_each_matrix_has_its_tolerance(device):
    a = on(device, np.stack([np.diag(np.float32([4, 2, 1]))] * 2))
    assert linalg.matrix_rank(a, rtol=on(device, np.float32([0.1, 0.3]))).tolist() == [3, 2]
    assert linalg.matrix_rank(a, tol=2).tolist() == [1, 1]
    np.testing.assert_allclose(linalg.pinv(a, rtol=0.3)[0], np.diag([0.25, 0.5, 0]), atol=1e-7)
