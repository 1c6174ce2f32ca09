"""Division, subnormal numbers and overflow, in every type and however an operand arrives."""

import ml_dtypes
import numpy as np
import pytest

from stdlib.harness import DTYPES, check, evaluate, kernel

INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
BITS = {"half": "ushort", "bfloat": "ushort", "float": "uint"}
MODES = ["fast", "safe"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def wrapped(values, name):
    return np.array([value % 2**64 for value in values], np.uint64).astype(DTYPES[name])


def edge_pairs(rng, name):
    info = np.iinfo(DTYPES[name])
    edges = [0, 1, 2, 3, 7, -1, -2, -7, info.min, info.min + 1, info.max, info.max - 1]
    edges += [
        int(value) >> shift for value, shift in zip(rng.integers(2**63, size=5), range(0, 60, 13))
    ]
    return [values.ravel() for values in np.meshgrid(*[wrapped(edges, name)] * 2)]


def quotient(x, y):
    return x if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_division(device, rng, name):
    x, y = edge_pairs(rng, name)
    expected = {}
    divisors = {"y": y} | {f"{name}({n})": wrapped([n] * len(y), name) for n in (0, -1, 7, -2)}
    divisors["y_in[i / 32 * 32]"] = y[np.arange(len(y)) // 32 * 32]
    for text, values in divisors.items():
        pairs = list(zip(x.tolist(), values.tolist()))
        results = {
            "/": [quotient(a, b) for a, b in pairs],
            "%": [0 if b == 0 else a - quotient(a, b) * b for a, b in pairs],
        }
        for operator, result in results.items():
            expected[f"x {operator} {text}"] = wrapped(result, name)
            expected[f"({name}2(x) {operator} {name}2({text})).y"] = wrapped(result, name)
    check(device, name, expected, {"x": x, "y": y})


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_results_wrap(device, rng, name):
    x, y = edge_pairs(rng, name)
    expected = {"-x": -x, "abs(x)": np.abs(x)}
    for operator, result in {"+": x + y, "-": x - y, "*": x * y}.items():
        expected[f"x {operator} y"] = expected[f"({name}3(x) {operator} {name}3(y)).z"] = result
    check(device, name, expected, {"x": x, "y": y})


def flushed(values):
    """As float64, with the subnormals of float and bfloat as zeros."""
    wide = values.astype(np.float64)
    is_lost = (values.dtype != np.float16) & (np.abs(wide) < 2.0**-126)
    return np.where(is_lost, np.copysign(0, wide), wide)


def rounded(exact, name):
    # Through float32 is as good as directly: it has over twice the digits of the narrow types.
    return flushed(exact.astype(np.float32)).astype(DTYPES[name])


def from_bits(bits, name):
    return np.asarray(bits).astype(DTYPES[BITS[name]]).view(DTYPES[name])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["half", "bfloat"])
def test_narrow_division_is_correctly_rounded(device, rng, name, mode):
    x, y = from_bits(rng.integers(0, 2**16, (2, 20011)), name)
    y[:3000] = x[:3000]
    special = np.array([0, 1, -3, np.inf, np.nan], DTYPES[name])
    x[-25:], y[-25:] = (values.ravel() for values in np.meshgrid(special, special))
    # Subnormal quotients of halves can be ties.
    x[3000:6000] = from_bits(rng.integers(0, 2**10, 3000), name)
    y[3000:6000] = rng.integers(1, 60, 3000)
    expected = {
        "x / y": rounded(flushed(x) / flushed(y), name),
        f"({name}3(x) / {name}3(y)).y": rounded(flushed(x) / flushed(y), name),
        f"x / {name}(3)": rounded(flushed(x) / 3, name),
        f"({name}2(x) / {name}(49)).y": rounded(flushed(x) / 49, name),
    }
    check(device, name, expected, {"x": x, "y": y}, math_mode=mode)


@pytest.mark.parametrize("division", ["x[j] / s", "T(float(x[j]) / float(s))"])
@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("name", ["half", "bfloat"])
def test_a_divisor_that_does_not_change_is_not_inverted_in_a_narrow_type(
    device, rng, name, rounds, division
):
    loop = "for (uint j = i; j < n; j += 70)" if rounds > 1 else "uint j = i;"
    source = f"""using T = {name};
        kernel void test(device T* x, constant T* divisor, constant uint& n,
                         uint i [[thread_position_in_grid]]) {{
          const T s = *divisor;
          {loop} x[j] = {division};
        }}"""
    divide = kernel(device, source)
    for s in np.array([1e-5, 41, 47, 55, 61, 83, 60000], DTYPES[name]).reshape(-1, 1):
        x = (s.astype(np.float64) * rng.uniform(0, 1, 70 * rounds)).astype(s.dtype)
        x[:2] = 0, s[0]
        want = rounded(flushed(x) / flushed(s), name)
        divide.run([x, s, len(x)], grid=70, threadgroup=64)
        np.testing.assert_array_equal(x, want, err_msg=f"x / {s}")


def subnormal_results(x, y, name):
    """What expressions in a subnormal or small `X` and any `y` give, as floats."""
    a, b = flushed(x), flushed(y)
    results = {
        "bool(X)": a != 0,
        "!X": a == 0,
        "X != T(0)": a != 0,
        "X == T(0)": a == 0,
        "X > T(0)": a > 0,
        "X < T(0)": a < 0,
        "X >= T(0)": a >= 0,
        "X == y": a == b,
        "X < y": a < b,
        "float(X) != 0": a != 0,
        "float(X) > 0": a > 0,
        "fabs(float(X)) > 0": a != 0,
        "(T2(X) == T2(T(0))).y": a == 0,
        "bool2(T2(X)).y": a != 0,
        "X > T(0) ? T(1) : T(2)": np.where(a > 0, 1, 2),
        "ceil(float(X))": np.ceil(a),
        "floor(float(X))": np.floor(a),
        "float(X) * 0x1p100f": a * 2.0**100,
        "int(X)": 0 * a,
    }
    for operator, exact in {"+": a + b, "-": a - b, "*": a * b}.items():
        results[f"X {operator} y"] = results[f"(T2(X) {operator} T2(y)).y"] = rounded(exact, name)
    return results


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", BITS)
def test_only_half_keeps_subnormals(device, rng, name, mode):
    info = ml_dtypes.finfo(DTYPES[name])
    signs = rng.integers(0, 2, (2, 300)) << info.bits - 1
    x, y = from_bits(rng.integers(0, 3 << info.nmant, (2, 300)) | signs, name)
    y[100:] = rng.choice([0, 0.25, -3, 1024], 200)
    bits = x.view(DTYPES[BITS[name]])
    x[0] = info.smallest_subnormal
    same = np.ones_like(x)
    forms = {
        "x": x,
        "as_type<T>(bits)": x,
        "x_in[0]": x[[0] * len(x)],
        "as_type<T>(bits_in[0])": x[[0] * len(x)],
        "known()": -8 * info.smallest_subnormal * same,
    }
    expected = {
        expression.replace("X", form): result
        for form, values in forms.items()
        for expression, result in subnormal_results(values, y, name).items()
    }
    del expected["floor(float(known()))"]  # LLVM folds it, and never flushes a constant for that.
    header = f"""using T = {name}; using T2 = {name}2;
        T known() {{
          T values[] = {{T({float(info.smallest_subnormal) * -8:.9e}f)}};
          return values[0];
        }}"""
    inputs = {"x": x, "y": y, "bits": bits}
    got = evaluate(device, "float", list(expected), inputs, header=header, math_mode=mode)
    wrong = [text for text, want in expected.items() if np.any(got[text] != want)]
    assert not wrong, "; ".join(wrong)


@pytest.mark.parametrize("name", ["bfloat", "float"])
@pytest.mark.parametrize("index", ["0", "i"])
def test_a_subnormal_that_is_made_from_bits_equals_zero(device, rng, name, index):
    """Each is read once, which tempts an optimiser to test the integer."""
    normal = 1 << ml_dtypes.finfo(DTYPES[name]).nmant
    bits = rng.choice([0, 1, normal - 1, normal], 70).astype(DTYPES[BITS[name]])
    bits[0] = 3
    tests = {"bool({})": False, "{} == T(0)": True, "T(0) != {}": False, "float({}) == 0": True}
    tests |= {"{} == zero()": True, "(vec<T, 2>({}) == vec<T, 2>(T(0))).y": True}
    tests |= {"fabs(float({})) < FLT_MIN": True, "fabs(float({})) <= 0": True, "{} > T(0)": False}
    is_zero = (bits if index == "i" else bits[0]) < normal
    expected = {
        test.format(f"as_type<T>({BITS[name]}(bits{n}_in[{index}] ^ 1))"): is_zero == says_zero
        for n, (test, says_zero) in enumerate(tests.items())
    }
    header = f"using T = {name}; T zero() {{ T value = T(0); return value; }}"
    inputs = {f"bits{n}": bits ^ 1 for n in range(len(tests))}
    check(device, "bool", expected, inputs, header=header)


@pytest.mark.parametrize("name", BITS)
def test_moving_a_subnormal_keeps_its_bits(device, rng, name):
    x = from_bits(rng.integers(1, 1 << ml_dtypes.finfo(DTYPES[name]).nmant, 70), name)
    moves = ["x", "lane % 2 ? x : x_in[i]", f"{name}4(x).z", f"{name}(float(x))"]
    for text, got in evaluate(device, name, moves, {"x": x}).items():
        assert got.tobytes() == x.tobytes(), text


@pytest.mark.parametrize("name", BITS)
def test_choosing_the_larger_of_two_keeps_a_subnormal_in_safe_mode(device, rng, name):
    x = from_bits(rng.integers(1, 1 << ml_dtypes.finfo(DTYPES[name]).nmant, 70), name)
    inputs = {"x": x, "low": -np.ones_like(x), "high": np.ones_like(x)}
    choices = ["x > low ? x : low", "high < x ? high : x", "x_in[0] > low_in[0] ? x : low"]
    for text, got in evaluate(device, name, choices, inputs, math_mode="safe").items():
        assert got.tobytes() == x.tobytes(), text


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", BITS)
def test_a_minimum_or_maximum_passes_over_a_signalling_nan(device, rng, name, mode):
    y = rng.uniform(-3, 3, 96).astype(DTYPES[name])
    x = np.full_like(y, np.inf)
    x.view(DTYPES[BITS[name]])[:] += rng.integers(1, 64, 96, np.uint8)
    expected = {
        "fmax(T(x), T(y))": y,
        "fmin(T(y), T(x))": y,
        "fmax(T(x_in[0]), T(y_in[0]))": y[0],
        "fmin3(T(y), T(x), T(x))": y,
        "clamp(T(x), T(y), T(4))": y,
        "saturate(T(x))": 0,
        "quad_max(T(lane % 4 == 2 ? y : x))": y[2::4].repeat(4),
        "simd_min(T(lane == 5 ? y : x))": y[5::32].repeat(32),
    }
    header = f"using T = {name.removeprefix('b')};"  # A bfloat has none of these functions.
    check(device, name, expected, {"x": x, "y": y}, header=header, math_mode=mode)


@pytest.mark.parametrize("other", ["-1.0f", "y * y - 2"])
def test_a_clamp_keeps_a_subnormal_that_arithmetic_also_uses(device, rng, other):
    x = from_bits(rng.integers(1, 1 << 23, 70), "float")
    inputs = {"x": x, "y": rng.random(70, np.float32)}
    header = """float most(float a, float b) { return a > b ? a : b; }
                float least(float a, float b) { return a < b ? a : b; }"""
    clamped = f"least(most(x, {other}), 1.0f)"
    expected = {clamped: x, f"{clamped} * 0x1p100f": 0}
    check(device, "float", expected, inputs, header=header, math_mode="safe")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", BITS)
def test_floats_overflow_to_infinity(device, rng, name, mode):
    largest = float(ml_dtypes.finfo(DTYPES[name]).max)
    x, y = (rng.uniform(-1, 1, (2, 300)) * largest).astype(DTYPES[name])
    n = rng.integers(-(2**63), 2**63, 300) >> rng.integers(30, 55, 300) << 40 >> 40
    a, b = flushed(x), flushed(y)
    expected = {
        "x + y": rounded(a + b, name),
        "x * y": rounded(a * b, name),
        f"x / {name}(0.5)": rounded(a * 2, name),
        "n": n.astype(np.float32).astype(DTYPES[name]),
        "int(n)": n.astype(np.float32).astype(DTYPES[name]),
        "half(x)": a.astype(np.float16).astype(np.float32),
    }
    check(device, name, expected, {"x": x, "y": y, "n": n}, math_mode=mode)


@pytest.mark.parametrize("name", BITS)
def test_a_change_of_sign_keeps_a_subnormal(device, rng, name):
    sign = 1 << (8 * np.dtype(DTYPES[name]).itemsize - 1)
    bits = (rng.integers(1, 128, 77) | sign * rng.integers(0, 2, 77)).astype(DTYPES[BITS[name]])
    source = f"""using T = {name};
        kernel void test(device const T* x, device T* y, uint i [[thread_position_in_grid]]) {{
          y[2 * i] = T(abs(x[i])), y[2 * i + 1] = -x[i];
        }}"""
    out = np.zeros((77, 2), DTYPES[name])
    kernel(device, source).run([from_bits(bits, name), out], grid=77, threadgroup=64)
    np.testing.assert_array_equal(out.view(bits.dtype).T, [bits & (sign - 1), bits ^ sign])
