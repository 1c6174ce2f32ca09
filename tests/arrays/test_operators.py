"""Every operator in the registry against an independent reference.

Compiling takes most of the time, so a usual run gives each operator one type and some layouts, in
rotation. `--exhaustive` runs each with all its types and all layouts.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from arrays.helpers import TYPES, assert_close, put, rotation, rounded, sample, widened
from arrays.references import CANCELLING, philox, reference_for

BUILT_IN = [op for op in am.operators() if getattr(am, op.name, None) is not None]

# A shape to make, and the view of it that each operand takes. Arrays of up to 1024 elements share
# one kernel; each of the larger layouts has its own.
SMALL = [
    ((0, 3), [np.s_[:]]),
    ((), [np.s_[...]]),
    ((31, 33), [np.s_[:]]),
    ((14, 21), [np.s_[::2, 1::3]]),
    ((9, 11), [np.s_[::-1], np.s_[:, ::-1]]),
    ((9, 11), [np.s_[:, :1], np.s_[0], np.s_[:]]),
]
LARGE = {
    "dense": ((37, 41), [np.s_[:]]),
    "aligned rows": ((36, 64), [np.s_[:, 16:]]),
    "strided": ((75, 70), [np.s_[::-2, ::2], np.s_[::2, ::-2]]),
    "broadcast": ((35, 48), [np.s_[:], np.s_[:, :1], np.s_[0]]),
    "transposed": ((67, 35), ["T"]),
    "overlapping": None,
}


def pytest_generate_tests(metafunc):
    if "op" not in metafunc.fixturenames:
        return
    cases = []
    for turn, op in enumerate(BUILT_IN):
        names = [name for name in TYPES if op.result_for(name)]
        if op.result == "float" and not metafunc.config.getoption("exhaustive"):
            names = [name for name in names if op.result_for(name).name == name]
        layouts = rotation(metafunc.config, list(LARGE), 1 if turn % 4 == 0 else 0, turn // 4)
        for name in rotation(metafunc.config, names, 1, turn):
            cases.append(pytest.param(op, name, layouts, id=f"{op.name}-{name}"))
    metafunc.parametrize(("op", "name", "layouts"), cases)


def check(op, name, result, operands):
    operands = [widened(np.asarray(x)) for x in operands]
    if op.result == "float" and operands[0].dtype.kind in "biu":
        operands = [x.astype(np.float32).astype(np.float64) for x in operands]
    with np.errstate(all="ignore"):
        expected = reference_for(op.name)(*operands)
    floor = 0
    if op.name in CANCELLING:
        floor = 4 if op.name != "lerp" else 100
    scale = 20 if op.name in ("erfc", "gelu") or (op.name, name) == ("pow", "complex64") else 1
    assert_close(result, expected, op.result_for(name).name, floor, scale)


def test_operator(device, rng, op, name, layouts):
    for shape, keys in SMALL + [LARGE[layout] for layout in layouts if LARGE[layout]]:
        views = []
        for i in range(op.arity):
            host, key = sample(rng, name, shape), keys[i % len(keys)]
            views.append([x.T if key == "T" else x[key] for x in (host, put(host, name, device))])
        hosts, arrays = zip(*views)
        check(op, name, op(*arrays), hosts)

    if "overlapping" in layouts and op.result_for(name).name == name:
        host = sample(rng, name, 1300)
        array = put(host, name, device)
        parts = [np.s_[i : i + 1290] for i in range(op.arity)]
        for out in (parts[0], np.s_[7:1297]):
            array[...] = put(host, name, device)
            result = op(*(array[part] for part in parts), out=array[out])
            check(op, name, result, [host[part] for part in parts])


PARTS = [0.0, -0.0, 0.5, -1.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
ON_COMPLEX = [op for op in BUILT_IN if op.result_for("complex64") and op.arity < 3]


def test_complex_infinities_nans_and_zeros_part_by_part(device, request):
    z = np.array([complex(re, im) for re in PARTS for im in PARTS])
    a = put(z, "complex64", device)
    for op in rotation(request.config, ON_COMPLEX, 6, 4):
        with np.errstate(all="ignore"):
            expected = reference_for(op.name)(*[z, z[:, None]][: op.arity])
        result = np.asarray(op(*[a, a[:, None]][: op.arity]))
        # Where these are NaN, C leaves the sign of an infinity in the result open.
        sign_from = {"sin": expected, "sinh": expected, "asinh": z.real}
        is_open = np.isnan((sign_from | {"acos": z.imag, "asin": z.imag}).get(op.name, 0))
        for part in (np.real, np.imag):
            ours, theirs = (part(x).astype(float) for x in (result, expected))
            ours, theirs = (np.where(is_open, abs(x), x) for x in (ours, theirs))
            if op.name == "pow":
                # A part that cancels is as exact as the other part is large.
                size = np.where(np.isfinite(expected), np.maximum(abs(expected), 1), 1)
                ours, theirs = ours / size, theirs / size
            np.testing.assert_allclose(ours, theirs, 2e-5, 2e-5, err_msg=op.name)
            if op.arity == 1 and op.name not in ("expm1", "reciprocal"):
                is_zero = np.isfinite(z) & (ours == 0) & (theirs == 0)
                assert np.array_equal(np.signbit(ours[is_zero]), np.signbit(theirs[is_zero])), op


def test_complex_logarithms_near_one_keep_their_real_part(device, rng):
    z = (1 + 1e-4j * rng.standard_normal(99)).astype(np.complex64)
    result = np.asarray(am.log(put(z, "complex64", device)))
    np.testing.assert_allclose(result.real, np.log1p(z.imag.astype(float) ** 2) / 2, rtol=1e-5)


APPROXIMATED = ["exp", "expm1", "log1p", "tanh", "erf", "erfc", "silu", "gelu", "mish"]


@pytest.mark.parametrize(("name", "bits"), [("float16", 11), ("bfloat16", 8)])
def test_short_approximations_round_within_a_twentieth_of_a_place(device, request, name, bits):
    codes = np.arange(0, 2**16, 31 if device.name == "sanitize" else 1, dtype=np.uint16)
    x = am.asarray(codes, device=device).view(name)
    for function in rotation(request.config, APPROXIMATED, 4, int(name == "float16")):
        with np.errstate(all="ignore"):
            host = widened(np.asarray(x))
            exact = reference_for(function)(host)
            nearest = widened(rounded(exact, name))
            result = widened(np.asarray(getattr(am, function)(x)))
            place = np.maximum(np.ldexp(1.0, np.frexp(exact)[1] - bits), 2.0**-24 * (bits == 11))
            # Float's subnormal numbers are flushed, also on the way.
            is_near = np.abs(result - exact) <= 0.55 * place + 1e-35
        is_right = is_near | (result == nearest) | (np.isnan(result) & np.isnan(exact))
        assert is_right.all(), f"{function} of {host[~is_right]}"


def test_philox_reference_gives_the_published_words():
    assert philox(np.zeros(1, np.uint64), np.zeros(1, np.uint64))[0] == 0xE169C58D_6627E8D5


def cell(op, name):
    result = op.result_for(name)
    if not result:
        return "uint64 only" if name == "int32" and op.result_for("uint64") else ""
    if result.name == name:
        return "same"
    return "real" if op.result == "real" else result.name


def support_matrix():
    kinds = {
        "bool": "bool",
        "integers": "int32",
        "half, bfloat": "float16",
        "float": "float32",
        "complex": "complex64",
    }
    groups = {}
    for op in BUILT_IN:
        cells = [cell(op, name) for name in kinds.values()]
        alpha = "" if op.alpha is None else f" (alpha {op.alpha:g})"
        groups.setdefault((op.arity, *cells), []).append(f"`{op.name}`{alpha}")
    rows = [["Operators", "Operands", *kinds], ["---"] * 7]
    rows += [[", ".join(names), *map(str, key)] for key, names in sorted(groups.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def test_the_manual_has_the_support_matrix():
    text = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    assert re.search(r"^\| Operators .*?\n(?!\|)", text, re.M | re.S)[0] == support_matrix(), (
        support_matrix()
    )


def test_promotion_is_numpys_within_a_kind_and_pytorchs_across(cpu):
    for a in TYPES[:9]:
        for b in TYPES[:9]:
            if np.result_type(a, b).kind != "f":
                assert am.result_type(a, b).name == np.result_type(a, b).name
    for a, b, result in [
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("complex32", "float32", "complex64"),
        ("complex32", "float16", "complex32"),
        ("int8", 1, "int8"),
        ("int8", 1.0, "float32"),
        ("bool", 1, "int64"),
        ("bfloat16", 1.0, "bfloat16"),
        ("float16", 1j, "complex32"),
    ]:
        assert am.result_type(a, b).name == result


def test_numbers_as_operands(device):
    x = am.asarray([0.1, 0.25], dtype=am.float16, device=device)
    assert (x == 0.1).tolist() == [True, False]
    assert (x * 100_000).tolist() == [10_000, 24_992]
    small = am.asarray([0, 255], dtype=am.uint8, device=device)
    assert ((small < 300) & (small > -1)).tolist() == [True, True]
    assert am.leaky_relu(1 - x, alpha=3).tolist() == (1 - x).tolist()
    assert am.leaky_relu(-x, alpha=2).tolist()[1] == -0.5


def test_conversions(device, rng, request):
    pairs = [(a, b) for a in TYPES for b in TYPES if "complex" not in a or "complex" in b]
    for source, target in pairs if request.config.getoption("exhaustive") else pairs[::19]:
        host = np.abs(sample(rng, source, 50, special=False))
        host = host.astype(np.complex64) if "complex" in source else host
        array = put(host, source, device)
        assert_close(am.astype(array, target), widened(np.asarray(array)), target)


def test_a_users_operator_has_every_form(device, rng):
    axpy = am.define_operator(
        "axpy",
        """struct axpy_functor {
          template <class T> T operator()(T a, T b, T alpha) { return a + alpha * b; }
        };""",
        arity=2,
        types=["float32", "int32"],
        alpha=1,
    )
    x, y = rng.integers(-9, 9, (2, 5, 6)).astype(np.int32)
    a, b = (am.asarray(v, device=device) for v in (x, y))
    assert_close(axpy(a, b), x + y)
    assert_close(axpy(a.T, b[:, 0], alpha=3), x.T + 3 * y[:, 0])
    assert_close(axpy(0.5, b, alpha=0.25), 0.5 + 0.25 * y, "float32")
    assert axpy(a, b, alpha=2, out=a) is a
    assert_close(a, x + 2 * y)
    with pytest.raises(am.OperandError, match="axpy: an alpha of 0.5 does not fit int32"):
        axpy(a, b, alpha=0.5)


@pytest.mark.parametrize(
    ("name", "source", "options", "message"),
    [
        ("a b", "", {}, "cannot be named 'a b'"),
        ("f", "", {"arity": 5}, "arity of 5; it must be from 1 to 4"),
        ("f", "", {"types": []}, "has no types"),
        ("f", "", {}, "f_functor"),
        (
            "f",
            "struct f_functor {\n float operator()(float x) { return y; } };",
            {},
            "operator f:2:",
        ),
        ("exp", "struct exp_functor { float operator()(float x) { return x; } };", {}, "built-in"),
    ],
)
def test_a_bad_definition_is_refused_at_once(name, source, options, message):
    with pytest.raises(am.Error, match=message):
        am.define_operator(name, source, **options)
