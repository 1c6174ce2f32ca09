"""LU, Cholesky and what is built on them."""

import numpy as np
import pytest
import torch

import anymetal as am
from anymetal import linalg
from linalg.matrices import (
    adjoint,
    assert_near_lapack,
    check_cholesky,
    check_lu,
    check_solve,
    normal,
    on,
    positive_definite,
    relative,
    wide,
    with_eigenvalues,
    with_singular_values,
)

TYPES = ["float32", "complex64"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 7, 7), (2, 37, 37), (67, 5), (5, 67), (139, 37)])
def test_lu(tiled_device, rng, shape, dtype):
    check_lu(tiled_device, normal(rng, shape, dtype))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_thread_takes_each_of_many_tiny_matrices(tiled_device, rng, dtype):
    count = 32 * tiled_device.info.compute_units + 5
    for shape in (7, 3), (3, 7):
        check_lu(tiled_device, normal(rng, (count, *shape), dtype))
    a, b = positive_definite(rng, (count, 5, 5), dtype), normal(rng, (5, 2), dtype)
    check_cholesky(tiled_device, a)
    check_solve(tiled_device, normal(rng, a.shape, dtype), b)
    x = wide(linalg.cholesky_solve(linalg.cholesky(on(tiled_device, a)), b))
    assert relative(wide(a) @ x - b, wide(a), x) < 1e-6
    x = wide(linalg.solve_triangular(on(tiled_device, a), b, upper=True, unitriangular=True))
    assert relative(np.triu(a, 1) @ x + x - b, wide(a), x) < 1e-6
    a[-2, :, 3] = 0
    for factor in linalg.lu_factor, linalg.cholesky:
        with pytest.raises(linalg.LinAlgError, match=rf"at \({count - 2},\) .* pivot 3 "):
            factor(on(tiled_device, a))


@pytest.mark.parametrize("rows", [521, 1031, 2053, 4099, 16411])
def test_a_higher_panel_is_narrower(device, rng, rows):
    check_lu(device, normal(rng, (rows, 3 if device.info.finds_hazards else 37)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(1, 1), (3, 29, 29), (37, 37), (2, 101, 101)])
def test_cholesky(tiled_device, rng, shape, dtype):
    check_cholesky(tiled_device, positive_definite(rng, shape, dtype))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 1, 7, 7), (3, 7, 9)),
        ((2, 37, 37), (37, 1)),
        ((37, 37), (2, 37, 67)),
    ],
)
def test_solve(tiled_device, rng, a, b, dtype):
    check_solve(tiled_device, normal(rng, a, dtype), normal(rng, b, dtype))


@pytest.mark.parametrize("n", [229, 1061])
def test_large_and_ill_conditioned(fast_device, rng, n):
    values = np.geomspace(1, 1e-6, n)
    a = with_singular_values(rng, values, n, n)
    check_lu(fast_device, a)
    for columns in 1, 165:
        check_solve(fast_device, a, normal(rng, (n, columns)))
    check_cholesky(fast_device, with_eigenvalues(rng, values + 1e-5))


def test_lu_of_several_blocks(fast_device, rng):
    check_lu(fast_device, normal(rng, (1829, 1829 + 64)))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("dtype", TYPES)
def test_solves_at_the_ends_of_the_range(device, rng, dtype, scale):
    a, b = normal(rng, (7, 7), dtype), normal(rng, (7, 2), dtype)
    x = linalg.solve(on(device, a * np.float32(scale)), on(device, b))
    np.testing.assert_allclose(wide(x) * scale, np.linalg.solve(a, b), rtol=2e-3)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("columns", [2, 37])
def test_a_triangular_solve_reads_only_its_triangle(tiled_device, rng, columns, dtype):
    n = 37
    for upper, left, unit in np.ndindex(2, 2, 2):
        a = normal(rng, (n, n), dtype) / 8 + np.eye(n, dtype=dtype)
        b = normal(rng, (n, columns) if left else (columns, n), dtype)
        inside = np.tri(n, k=-unit, dtype=bool)
        inside = inside.T if upper else inside
        options = {"upper": bool(upper), "left": bool(left), "unitriangular": bool(unit)}
        x = linalg.solve_triangular(on(tiled_device, np.where(inside, a, np.nan)), b, **options)
        expected = torch.linalg.solve_triangular(torch.tensor(a), torch.tensor(b), **options)
        t = wide(np.where(inside, a, np.eye(n)))
        assert_near_lapack(
            lambda x, t=t, b=b, left=left: relative((t @ x if left else x @ t) - b, t, x),
            x,
            expected,
        )


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(37, 37), (33, 5, 5)])
def test_factors_are_used_again(device, rng, shape, dtype):
    a, b = positive_definite(rng, shape, dtype), normal(rng, (shape[-1], 2), dtype)
    for upper in False, True:
        half = np.triu(a) if upper else np.tril(a)
        factor = linalg.cholesky(on(device, np.where(half == 0, np.nan, a)), upper=upper)
        np.testing.assert_allclose(factor, np.linalg.cholesky(a, upper=upper), atol=1e-4)
        x = linalg.cholesky_solve(factor, b, upper=upper)
        assert relative(wide(a) @ wide(x) - b, wide(a), wide(x)) < 1e-6
    a = normal(rng, shape, dtype)
    x = linalg.lu_solve(*linalg.lu_factor(on(device, a)), b, transposed=True)
    assert relative(wide(a).mT @ wide(x) - b, wide(a), wide(x)) < 1e-6


def test_pivots_that_name_no_row_swap_nothing(device):
    pivots = am.asarray([7, -1, 2], dtype=am.int32, device=device)
    assert linalg.lu_solve(am.eye(3, device=device), pivots, [1, 2, 3], check=False).tolist() == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("dtype", TYPES)
def test_inverse_determinant_and_powers(device, rng, dtype):
    a = normal(rng, (35, 7, 7), dtype)
    x, exact = on(device, a), wide(a)
    assert_near_lapack(
        lambda y: relative(exact @ y - np.eye(7), exact, y),
        linalg.inv(x),
        torch.tensor(a).inverse(),
    )
    np.testing.assert_allclose(linalg.det(x), np.linalg.det(exact), rtol=1e-3)
    np.testing.assert_allclose(linalg.slogdet(x), np.linalg.slogdet(exact), atol=1e-3)
    for n in -2, 0, 1, 5:
        power = np.linalg.matrix_power(exact, n)
        assert relative(wide(linalg.matrix_power(x, n)) - power, power) < 1e-3


def test_a_determinant_overflows_only_in_the_end(device):
    a = on(device, np.diag(np.float32([1e30, -1e30, 1e-30, 2e-30])))
    assert float(linalg.det(a)) == pytest.approx(-2)
    assert float(linalg.det(a[:2, :2])) == -np.inf
    assert tuple(map(float, linalg.slogdet(a[:2, :2]))) == pytest.approx((-1, 60 * np.log(10)))
    assert tuple(map(float, linalg.slogdet(a * 0))) == (0, -np.inf)
    assert np.isnan(float(linalg.det(a * np.nan)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("count", "n"), [(3, 5), (3, 37)])
def test_a_singular_or_indefinite_matrix_is_named(tiled_device, rng, count, n, dtype):
    a = normal(rng, (2, count, n, n), dtype)
    a[1, 2, :, n - 1] = 0
    with pytest.raises(
        linalg.LinAlgError, match=rf"inv: .* at \(1, 2\) .* singular.* pivot {n - 1} "
    ):
        linalg.inv(on(tiled_device, a))
    with pytest.raises(linalg.LinAlgError, match=rf"at \(1, 2\) .* element {n - 1} of its diag"):
        linalg.solve_triangular(on(tiled_device, a), np.ones(n), upper=True)
    assert linalg.det(on(tiled_device, a))[1, 2] == 0
    check_lu(tiled_device, a)

    a = positive_definite(rng, (2, count, n, n), dtype)
    a[1, 0, n - 2, n - 2] = -1
    with pytest.raises(linalg.LinAlgError, match=rf"at \(1, 0\) .* definite.* pivot {n - 2} "):
        linalg.cholesky(on(tiled_device, a))
    info = np.asarray(linalg.cholesky_ex(on(tiled_device, a))[1])
    assert (info[1, 0], info.sum()) == (n - 1, n - 1)


@pytest.mark.parametrize("dtype", TYPES)
def test_equal_rows_and_nan_are_not_passed_over(device, rng, dtype):
    a = normal(rng, (7, 7), dtype)
    for spoiled in np.vstack([a[:6], a[:1]]), np.where(np.eye(7, k=2), np.nan, a):
        with pytest.raises(linalg.LinAlgError, match="singular or not finite"):
            linalg.solve(on(device, spoiled), np.ones(7))
    with pytest.raises(linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(on(device, np.where(np.eye(7, k=-2), np.nan, a @ adjoint(a))))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [3, 37])
def test_a_solution_that_overflows_is_refused(device, n, dtype):
    a, b = np.stack([np.eye(n, dtype=dtype)] * 2), np.ones((3, 1, n, 2), dtype)
    b[0, 0, 1, 0] = np.nan
    x = np.asarray(linalg.solve(on(device, a), b))
    assert np.isnan(x[0, :, 1, 0]).all()
    assert (x[..., 1] == 1).all()
    a[1, -1, -1], b[2, 0, -1, 1] = 1e-30, 1e30
    with pytest.raises(linalg.LinAlgError, match=r"at \(2, 1\) .* solution overflows"):
        linalg.solve(on(device, a), b)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (-2, 0.5)])
def test_addmm_changes_only_its_view(device, rng, alpha, beta):
    for part in np.s_[:, 1:6, 2:9], np.s_[:, :5, 0:14:2]:
        whole, a = normal(rng, (2, 8, 15)), normal(rng, (2, 5, 5))
        x = on(device, whole)
        linalg.addmm(x[part], on(device, a).mT, x[part], alpha=alpha, beta=beta)
        whole[part] = alpha * a.mT @ whole[part] + beta * whole[part]
        np.testing.assert_allclose(x, whole, atol=1e-5)


def test_addmm_into_matrices_whose_rows_alternate(rng):
    device = am.Device("cpu", threads=8)
    a, b = normal(rng, (2, 13, 9000)), normal(rng, (9000, 7))
    out = am.zeros((13, 2, 7), device=device)
    linalg.addmm(am.moveaxis(out, 1, 0), a, b)
    np.testing.assert_allclose(out, (wide(a) @ b).swapaxes(0, 1), atol=2e-3)
