"""Layouts, types, empty arrays, norms and bad input."""

import numpy as np
import pytest

import anymetal as am
from anymetal import linalg
from linalg.matrices import normal, on, positive_definite, wide
from test_guides import blocks

OF_A_MATRIX = [
    *("cholesky", "det", "eigh", "eigvalsh", "inv", "matrix_norm"),
    *("pinv", "qr", "slogdet", "svd", "svdvals"),
]


def results(result):
    return [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("name", OF_A_MATRIX)
def test_a_layout_changes_nothing(device, rng, name):
    a = positive_definite(rng, (3, 5, 5))
    padded = np.full((4, 11, 13), np.nan, np.float32)
    padded[1:, 2:7, 3:8] = a
    spread = np.full((5, 3, 10), np.nan, np.float32)
    spread[..., ::2] = a.swapaxes(0, 1)
    function = getattr(linalg, name)
    expected = results(function(on(device, a)))
    for view in (
        on(device, padded)[1:, 2:7, 3:8],
        on(device, padded)[1:, 2:7, 3:8].mT,
        am.moveaxis(on(device, spread)[..., ::2], 0, 1),
        on(device, a[::-1, ::-1].copy())[::-1, ::-1],
        on(device, a / 2) * 2,
    ):
        for found, wanted in zip(results(function(view)), expected):
            np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize("name", OF_A_MATRIX)
@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3), (3, 0), (2, 0, 3)])
def test_empty_arrays_give_what_numpy_gives(cpu, name, shape):
    a = np.zeros(shape, np.float32)
    try:
        expected = results(getattr(np.linalg, name)(a))
    except np.linalg.LinAlgError:
        with pytest.raises(linalg.LinAlgError, match="is not square"):
            getattr(linalg, name)(on(cpu, a))
        return
    for found, wanted in zip(results(getattr(linalg, name)(on(cpu, a))), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize(("a", "b"), [((0, 0), (0, 2)), ((3, 0), (3, 2)), ((0, 3), (0,))])
def test_empty_systems(cpu, a, b):
    a, b = np.ones(a, np.float32), np.ones(b, np.float32)
    for found, wanted in zip(linalg.lstsq(on(cpu, a), b), np.linalg.lstsq(a, b)):
        np.testing.assert_allclose(found, wanted)
        assert found.shape == np.shape(wanted)
    assert linalg.solve(am.eye(3, device=cpu), np.ones((3, 0))).shape == (3, 0)
    assert int(linalg.matrix_rank(on(cpu, a))) == 0


def test_other_types_are_computed_in_float32(cpu):
    a = [[2, 1], [1, 3]]
    for dtype in am.int32, am.float16:
        x = linalg.solve(am.asarray(a, dtype=dtype, device=cpu), [3, 5])
        assert (x.dtype, x.device, x.tolist()) == (am.float32, cpu, pytest.approx([0.8, 1.4]))
    assert linalg.solve(on(cpu, a), [3j, 5j]).tolist() == pytest.approx([0.8j, 1.4j])
    assert linalg.matrix_power(on(cpu, a), 2).tolist() == [[5, 5], [5, 10]]


@pytest.mark.parametrize("order", [None, 0, 1, 3, -1, np.inf, -np.inf])
def test_norms_of_vectors(cpu, rng, order):
    a = normal(rng, (3, 4, 5), "complex64")
    a[0, 0, 0] = 0
    with np.errstate(divide="ignore"):
        expected = np.linalg.norm(wide(a), order, 1, True)
    np.testing.assert_allclose(linalg.norm(on(cpu, a), order, 1, True), expected, rtol=1e-5)


@pytest.mark.parametrize("order", ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_norms_and_conditions_of_matrices(cpu, rng, order):
    a = normal(rng, (4, 3, 5))
    expected = np.linalg.norm(wide(a), order, (2, 0), True)
    found = linalg.norm(on(cpu, a), order, (2, 0), True)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert found.shape == expected.shape
    expected = np.linalg.cond(wide(a[..., :3]), order)
    np.testing.assert_allclose(linalg.cond(on(cpu, a)[..., :3], order), expected, rtol=1e-3)
    assert float(linalg.cond(am.zeros((3, 3), device=cpu), order)) == (0 if order == -2 else np.inf)


def test_the_condition_of_nan_is_nan(cpu):
    assert np.isnan(float(linalg.cond(on(cpu, np.float32([[1, np.nan], [3, -2]])), 1)))


@pytest.mark.parametrize("host", [list, np.array])
def test_each_matrix_takes_its_own_tolerance_from_the_host(cpu, host):
    a = np.float32([np.diag([4, 2, 1])] * 3) * np.float32([1, 1, 2])[:, None, None]
    absolute, relative = host([0.5, 3, 9]), host([0.1, 0.3, 0.6])
    assert linalg.matrix_rank(on(cpu, a), absolute).tolist() == [3, 1, 0]
    assert linalg.matrix_rank(on(cpu, a), rtol=relative).tolist() == [3, 2, 1]
    expected = np.linalg.pinv(a, relative)
    np.testing.assert_allclose(linalg.pinv(on(cpu, a), relative), expected, atol=1e-6)
    assert linalg.lstsq(on(cpu, a), [1, 2, 3], relative).rank.tolist() == [3, 2, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("end", "dtype"), [(1e5, "float32"), (1e-6, "float32"), (99, "float16")])
def test_a_polynomial_is_fitted_at_any_scale(cpu, end, dtype):
    x = np.linspace(0, end, 30).astype(dtype)
    y = np.float32((wide(x) / end) ** 4)
    fitted = wide(am.polyfit(on(cpu, x), y, 4))
    np.testing.assert_allclose(np.polyval(fitted, wide(x)), y, atol=1e-4)


def test_a_polynomial_that_the_points_do_not_decide_is_a_warning(cpu):
    years = am.arange(2000.0, 2020, device=cpu)
    with pytest.warns(np.exceptions.RankWarning, match="of 6 coefficients"):
        am.polyfit(years, am.sin(years), 5)


def test_a_norm_has_the_range_of_its_result(device):
    scales = np.float32([0, 1e-25, 1e-10, 1, 5e7, 1e9, 1e20, 6e37, np.inf, np.nan])
    vectors = on(device, scales[:, None] * np.float32([3, -4]))
    np.testing.assert_allclose(linalg.vector_norm(vectors, axis=1), 5 * scales, rtol=2e-7)
    cubes = linalg.vector_norm(vectors, axis=1, ord=3)
    np.testing.assert_allclose(cubes, 91 ** (1 / 3) * scales, rtol=1e-6)


def test_products_and_diagonals(cpu, rng):
    a, b = normal(rng, (2, 3, 3)), normal(rng, (3,))
    for name, arguments, options in [
        ("cross", (a, b), {}),
        ("diagonal", (a,), {"offset": 1}),
        ("trace", (a,), {"offset": -1}),
        ("outer", (b, b), {}),
        ("matmul", (a, b), {}),
        ("vecdot", (a, b), {}),
        ("tensordot", (a, b), {"axes": 1}),
        ("matrix_transpose", (a,), {}),
    ]:
        found = getattr(linalg, name)(*(on(cpu, x) for x in arguments), **options)
        np.testing.assert_allclose(
            found, getattr(np.linalg, name)(*arguments, **options), atol=1e-5
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: linalg.inv(x[0]), r"inv: float32 \(3,\) is not a matrix"),
        (lambda x: linalg.det(x[:2]), r"det: float32 \(2, 3\) is not square"),
        (lambda x: linalg.solve(x, x[:2]), "they need as many rows"),
        (lambda x: linalg.solve(am.stack([x] * 2), am.stack([x] * 3)), "do not broadcast"),
        (lambda x: linalg.solve(x, am.ones(3, device="sanitize")), "sanitize"),
        (lambda x: linalg.lu_solve(x, x[0], x), r"integers of shape \(3,\)"),
        (lambda x: linalg.lu_solve(x, [1, 2, 3], x), "a pivot is 3, but the rows are 0 to 2"),
        (lambda x: linalg.lu_solve(x, [0, -1, 2], x), "a pivot is -1"),
        (lambda x: linalg.qr(x, mode="raw"), "use 'reduced', 'complete' or 'r'"),
        (lambda x: linalg.eigh(x, "X"), "use 'L' or 'U'"),
        (lambda x: linalg.matrix_norm(x, ord=3), "ord cannot be '3'"),
        (lambda x: linalg.norm(x[0], "fro"), "ord cannot be 'fro'"),
        (lambda x: linalg.norm(x[None], 2), "one axis or two"),
        (lambda x: linalg.pinv(am.stack([x] * 2), rtol=x[0]), "rtol is float32"),
        (lambda x: linalg.addmm(x, x[:2], x), "cannot hold the product"),
        (lambda x: linalg.cond(x[:2], 1), "has no condition number"),
        (lambda x: linalg.outer(x, x), "it takes vectors"),
    ],
)
def test_bad_arguments_are_named(cpu, call, message):
    with pytest.raises(am.Error, match=message):
        call(am.eye(3, device=cpu))


def test_other_widths_of_a_simd_group_are_refused():
    with pytest.raises(am.LimitError, match="needs SIMD groups of 32 lanes, not 16"):
        linalg.inv(am.eye(3, device=am.Device("sanitize", simd_width=16)))


def test_the_guides_examples_hold():
    exec("\n".join(blocks("docs/linalg.md", "python")), {})
