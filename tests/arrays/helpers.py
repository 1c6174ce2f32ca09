"""Data, layouts and comparisons for the tests of arrays."""

import ml_dtypes
import numpy as np

import anymetal as am

INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
TYPES = ["bool", *INTEGERS, "float16", "bfloat16", "float32", "complex32", "complex64"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-3, 30.0, -30.0]
TOLERANCE = {
    "float16": 1e-3,
    "bfloat16": 8e-3,
    "float32": 4e-6,
    "complex32": 2e-3,
    "complex64": 2e-5,
}


def rounded(values, name):
    """The values in the type; complex32, which NumPy lacks, as complex64."""
    with np.errstate(all="ignore"):
        values = np.asarray(values)
        if name == "complex32":
            parts = np.stack([values.real, values.imag], -1).astype(np.float16).astype(np.float32)
            return np.ascontiguousarray(parts).view(np.complex64)[..., 0]
        return values.astype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def widened(values):
    if values.dtype.kind in "biu":
        return values
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def sample(rng, name, shape, special=True):
    """Random values; with `special`, a quarter of them are edge cases."""
    if name == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    is_edge = rng.random(shape) < (0.25 if special else 0)
    if name in INTEGERS:
        limits = np.iinfo(name)
        edges = np.array([limits.min, limits.max, limits.max // 3, 64], name)
        small = rng.integers(max(limits.min, -9), 10, shape).astype(name)
        return np.where(is_edge, rng.choice(edges, shape), small)
    values = np.where(is_edge, rng.choice(SPECIAL, shape), rng.normal(0, 2, shape))
    if name.startswith("complex"):
        values = values.astype(np.complex128)
        values.imag = rng.normal(0, 2, shape)
    return rounded(values, name)


def put(values, name, device):
    """An evaluated array, so that the kernel under test reads this very type."""
    return am.asarray(values, dtype=name, device=device).eval()


def assert_close(result, expected, name=None, floor=0.0, scale=1):
    """`floor` is a magnitude below which errors count as absolute; `scale` widens the tolerance."""
    name = name or np.asarray(expected).dtype.name
    assert (result.dtype.name, result.shape) == (name, np.shape(expected))
    actual, expected = widened(np.asarray(result)), widened(rounded(expected, name))
    if name not in TOLERANCE:
        np.testing.assert_array_equal(actual, expected)
        return
    if name.startswith("complex"):
        # Which part is NaN and which infinite has a test of its own.
        actual, expected = (np.where(np.isfinite(x), x, np.nan) for x in (actual, expected))
    tolerance = TOLERANCE[name] * scale
    smallest = 1e-7 if name in ("float16", "complex32") else 1e-37
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * floor + smallest)


def dispatches(device, work):
    """How many kernels it takes to compute what `work` returns."""
    am.synchronize(device)
    before = am.counters().dispatches
    work().eval()
    am.synchronize(device)
    return am.counters().dispatches - before


def rotation(config, cases, count, turn):
    """With --exhaustive all the cases, else `count` of them, which move on with `turn`."""
    if config.getoption("exhaustive"):
        return list(cases)
    return [cases[(turn * count + i) % len(cases)] for i in range(count)]
