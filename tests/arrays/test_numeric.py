"""The functions of <anymetal/array/numeric.h>, against NumPy on the shapes that choose a path."""

import numpy as np
import pytest

import anymetal as am
from arrays.helpers import assert_close, put, sample

EINSUMS = [
    ("bij,bjk->bik", [(3, 9, 5), (3, 5, 11)]),
    ("ij,jk,kl,l", [(7, 2), (2, 9), (9, 3), (3,)]),
    ("...ii->...i", [(2, 3, 4, 4)]),
    ("iji", [(3, 5, 3)]),
    ("...a, a...B -> B...", [(2, 1, 4), (4, 5, 3)]),
    ("Ba,c", [(2, 3), (4,)]),
    ("ab,ab,bc->ca", [(1, 3), (4, 1), (3, 2)]),
    ("ab,cb->", [(3, 1), (2, 5)]),
    ("ij,jk->ik", [(3, 0), (0, 2)]),
    (",i->i", [(), (3,)]),
]


@pytest.mark.parametrize(("subscripts", "shapes"), EINSUMS)
def test_einsum(device, rng, subscripts, shapes):
    operands = [sample(rng, "float32", shape, special=False) for shape in shapes]
    result = am.einsum(subscripts, *(put(x.T, "float32", device).T for x in operands))
    assert_close(result, np.einsum(subscripts, *operands), floor=100)


@pytest.mark.parametrize("name", ["bool", "int8", "complex64"])
def test_einsum_keeps_the_type(cpu, rng, name):
    a, b = sample(rng, name, (3, 2, 2), special=False), sample(rng, name, (2, 4), special=False)
    result = am.einsum("ijl,jk->ki", put(a, name, cpu), put(b, name, cpu))
    assert_close(result, np.einsum("ijl,jk->ki", a, b), floor=10)


def test_einsum_never_forms_a_product_that_it_can_avoid(cpu):
    x = am.ones(300_000, device=cpu)
    assert am.einsum("i,j,i,j", x, x, x, x).item() == pytest.approx(9e10)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(device, rng, mode):
    x = sample(rng, "int16", (4, 1, 7))
    for widths in 2, ((11, 0), (2, 1), (0, 17)):
        result = am.pad(put(x, "int16", device)[::-1, :, 1::2], widths, mode)
        assert_close(result, np.pad(x[::-1, :, 1::2], widths, mode))


@pytest.mark.parametrize("name", ["float32", "int64"])
@pytest.mark.parametrize(("length", "k"), [(1, 1), (37, 37), (37, 0), (1031, 5), (2048, 1)])
def test_topk_is_the_start_of_a_stable_sort(device, rng, name, length, k):
    x = sample(rng, name, (length, 3))
    x[:, 0] = rng.permutation(length)
    x[-1, 0] = length
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    for largest in True, False:
        expected = np.argsort(-ranks if largest else ranks, 0, kind="stable")[:k]
        values, indices = am.topk(put(x, name, device), k, 0, largest)
        assert_close(indices, expected)
        assert_close(values, np.take_along_axis(x, expected, 0))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_median_and_quantile(device, rng, axis):
    x = sample(rng, "float32", (4, 7, 5), special=False)
    ours = put(x, "float32", device)
    expected = np.quantile(x, [0, 0.3, 1], axis, keepdims=True)
    assert_close(am.quantile(ours, [0, 0.3, 1], axis, keepdims=True), expected, "float32", 1)
    x[0, 0, 0], x[1, :, 1], x[:, 2] = np.nan, np.inf, 3e38
    assert_close(
        am.median(put(x, "float32", device), axis), np.median(np.float64(x), axis), "float32", 1
    )
    assert np.isnan(am.median(ours[:0]).item())


@pytest.mark.parametrize(
    ("name", "count", "bins"), [("uint8", 9001, 7), ("int64", 5003, 6000), ("int64", 0, 1)]
)
def test_bincount(device, rng, name, count, bins):
    x, weights = rng.integers(0, bins, count).astype(name), rng.random(count, np.float32)
    ours = put(x, name, device)
    assert_close(am.bincount(ours, minlength=9), np.bincount(x, minlength=9))
    assert_close(am.bincount(ours, weights), np.bincount(x, weights), "float32")


def test_long_sums_of_weights_stay_accurate(cpu):
    count = 3_000_000
    total = am.bincount(am.zeros(count, "int8", device=cpu), am.full(count, 0.1, device=cpu))
    assert total.item() == pytest.approx(count / 10, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": 8, "range": (-1, 1)},
        {"bins": [-2, -0.5, 0, 3], "density": True},
        {"weights": 1},
    ],
)
def test_histogram(device, rng, options):
    x = np.round(rng.normal(0, 2, (50, 31)) * 4).astype(np.float32) / 4
    if "bins" in options:
        x[0, :3] = np.nan, np.inf, -np.inf
    if "weights" in options:
        options = {"weights": rng.random(x.shape, np.float32)}
    counts, edges = np.histogram(x, **options)
    ours = am.histogram(put(x, "float32", device), **options)
    assert_close(ours[0], counts, "int64" if counts.dtype.kind == "i" else "float32")
    assert_close(ours[1], edges, "float32", 10)


@pytest.mark.parametrize("name", ["float32", "complex64", "int64"])
def test_isclose(device, rng, name):
    a = sample(rng, name, 300)
    with np.errstate(all="ignore"):
        b = np.where(
            rng.random(300) < 0.7, a + (a * rng.choice([0, 0.01, 0.2], 300)).astype(name), a[::-1]
        )
        for equal_nan in False, True:
            result = am.isclose(put(a, name, device), put(b, name, device), 0.05, 1e-4, equal_nan)
            assert_close(result, np.isclose(a, b, 0.05, 1e-4, equal_nan))
    assert not am.allclose(put(2**40, "int64", device), 2**40 + 1, rtol=0)


COMPOSE = """struct compose_functor {
  // Each is the function x -> high x + low, on words that wrap around.
  ulong operator()(ulong first, ulong then) {
    const uint factor = uint(then >> 32);
    return ulong(factor * uint(first >> 32)) << 32 | (factor * uint(first) + uint(then));
  }
};"""


@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 37), 1), ((20011,), 0), ((2, 9001), 1), ((1501, 19), 0)]
)
def test_scan_with_an_operator_that_does_not_commute(device, rng, shape, axis):
    compose = am.define_operator("compose", COMPOSE, arity=2, types=["uint64"])
    factors, terms = rng.integers(0, 2**32, (2, *shape), np.uint64) | np.uint64(1)
    result = np.asarray(
        am.scan(put(factors << 32 | terms, "uint64", device), compose, 1 << 32, axis)
    )
    # It is right if each total is one step from the one before it.
    totals, factors, terms = (
        np.moveaxis(x, axis, 0).astype(np.uint32) for x in (result, factors, terms)
    )
    assert np.array_equal(
        totals, np.concatenate([terms[:1], totals[:-1] * factors[1:] + terms[1:]])
    )


def test_scan_with_a_function_fills_gaps_forward(device, rng):
    x = np.where(rng.random(9000) < 0.01, rng.random(9000, np.float32), np.nan)
    filled = am.scan(put(x, "float32", device), lambda a, b: am.where(am.isnan(b), a, b), np.nan)
    assert_close(filled, x[np.maximum.accumulate(np.where(np.isnan(x), 0, np.arange(9000)))])


def ones(*shape, dtype="float32"):
    return am.ones(shape, dtype, device="cpu")


REFUSED = {
    "it names 2 operands, and there are 1": lambda: am.einsum("i,i", ones(2)),
    "'j' has both 3 and 4 elements": lambda: am.einsum("ij,jk", ones(2, 3), ones(4, 2)),
    "'i' has both 1 and 3": lambda: am.einsum("ii", ones(1, 3)),
    "'ij' does not name the axes of float32": lambda: am.einsum("ij", ones(2)),
    "only letters and one": lambda: am.einsum("i.é", ones(2)),
    "the result's 'k' must occur": lambda: am.einsum("i->k", ones(2)),
    "the result needs a": lambda: am.einsum("...i->i", ones(2, 2)),
    "widths of an axis cannot be -1": lambda: am.pad(ones(2), -1),
    "widths are integers": lambda: am.pad(ones(2), 1.5),
    "a pair, or 1 pairs": lambda: am.pad(ones(2), (1, 2, 3)),
    "mode cannot be 'mean'": lambda: am.pad(ones(2), 1, "mean"),
    "no elements to continue": lambda: am.pad(ones(0), 1, "edge"),
    "k is 3; along axis 0": lambda: am.topk(ones(2), 3),
    "median: the elements of complex64": lambda: am.median(ones(2, dtype="complex64")),
    "q is 101": lambda: am.percentile(ones(2), 101),
    "an element is -1": lambda: am.bincount(-ones(2, dtype="int8")),
    "not one axis of integers": lambda: am.bincount(ones(2)),
    "at most 2147483646; use unique_counts": lambda: am.bincount(ones(2, dtype="int64") << 40),
    "the range is from nan": lambda: am.histogram(ones(2) * np.nan),
    "never fall": lambda: am.histogram(ones(2), [3, 2]),
    "cannot tell 1000000000 bins": lambda: am.histogram(ones(2), 10**9, (1, 2)),
    "does not have 2 equal parts": lambda: am.split(ones(3), 2),
    "neither a vector nor a matrix": lambda: am.diag(ones(2, 2, 2)),
    "elements, not bytes": lambda: am.lib.stride_tricks.as_strided(ones(5), (4, 2), (4, 4)),
    "sum takes no where; it takes x, axis": lambda: ones(3).sum(where=True),
    "scan: less does not make one float32": lambda: am.scan(ones(3), am.less, 0),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message):
    with pytest.raises(am.Error, match=message):
        REFUSED[message]()
