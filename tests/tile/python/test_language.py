"""Thread-level Python kernels, against Python and NumPy."""

import collections
import functools
import math

import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from anymetal import metal

pytestmark = pytest.mark.filterwarnings("error")


@am.kernel
def each(function, out, *, width=None):
    i = am.thread_position_in_grid().x
    for column, value in enumerate(function(i)):
        out[i, column] = value


def as_in_python(device, function, dtype=np.int64, count=40, **tolerance):
    """The function takes a thread's number and gives a tuple."""
    expected = np.array([function(i) for i in range(count)], dtype)
    out = np.zeros_like(expected)
    each(function, out, grid=count, device=device)
    np.testing.assert_allclose(out, expected, **tolerance) if tolerance else None
    assert tolerance or out.tolist() == expected.tolist()


Point = collections.namedtuple("Point", "x y")


def gcd(a, b):
    while b:
        a, b = b, a % b
    return a


def first_factor(n, start=2):
    for p in range(start, n):
        for q in range(p, n):
            if p * q == n:
                return p, q
    return n, 1


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def total(*items, scale=1):
    return scale * sum(items)


def test_helpers_closures_and_tuples(device):
    def function(i):
        def shifted(by=i):
            return by + late

        late = 2 * i
        head, *rest = [k * i for k in range(4) if k != 2]
        point = Point(i, y=-i)
        for last in range(i + 1):  # noqa: B007
            pass
        twice = functools.partial(total, scale=2) if False else (lambda *xs: total(*xs, scale=2))
        return (
            gcd(i, 24),
            *first_factor(i),
            power(i, 3),
            shifted(),
            twice(head, *rest),
            point.y,
            last,
        )

    as_in_python(device, function)


def test_a_name_takes_the_widest_of_its_types(device):
    def function(i):
        mean, flag, pair = 0, False, (0, 0)
        for k in range(i % 5):
            mean += k / 4
            flag = flag + (k > 1)
            pair = pair[1], k / 2
        if i % 2:
            t = i / 2
            t = int(t)
        else:
            t = 3
        return mean, flag, *pair, (5, 6, 7)[t % 3]

    as_in_python(device, function, np.float32)


def test_integers_of_64_bits_and_without_a_sign(device):
    def function(i):
        h = 2166136261
        for k in range(i):
            h = (h ^ k) * 16777619 & 0xFFFFFFFF
        big = (i - 20) * 2**40 + 3
        return (
            h,
            big // -7,
            big % 1000,
            big >> i + 30,
            sum([1, h > -1]),
            len(range(2**33, 2**33 + i, 3)),
        )

    as_in_python(device, function)

    @am.kernel
    def mix(x, out):
        i = am.thread_position_in_grid().x
        h = x[i] * 2654435761
        out[i, 0], out[i, 1], out[i, 2] = h ^ h >> 16, h << i, (h > -1) + (h < i - 5)
        out[i, 3] = metal.popcount(h) + metal.clz(x[i]) + metal.mulhi(h, 3) + metal.rotate(h, 8)

    x, out = np.arange(1, 41, dtype=np.uint32) * 77777, np.zeros((40, 4), np.uint32)
    mix(x, out, grid=40, device=device)
    for i, n in enumerate(x.tolist()):
        h = n * 2654435761 % 2**32
        bits = h.bit_count() + 32 - n.bit_length() + (3 * h >> 32) + (h << 8 | h >> 24)
        assert out[i].tolist() == [h ^ h >> 16, (h << i) % 2**32, 1, bits % 2**32]


def test_math(device):
    def function(i):
        x = (i - 20) / 7 + 1e-4
        return (
            *(f(x) for f in (math.erf, math.expm1, math.tanh, math.atan, math.cos, np.exp2, abs)),
            math.log1p(x * x / 10), math.log(abs(x), 3), math.hypot(x, 2), math.atan2(x, -1),
            x**3, x**-2, (-2.0) ** (i % 7), math.fmod(x, 0.7), np.clip(x, -1, 1), np.sign(x),
            math.isnan(x * math.inf * (i % 2)), max(-math.inf, x),
        )  # fmt: skip

    as_in_python(device, function, np.float32, rtol=1e-5, atol=1e-6)


def test_effects_happen_in_pythons_order(device):
    def bump(x, i):
        x[i] += 1
        return x[i]

    def work(i, x, out):
        out[i][0] = x[i] + 10 * bump(x, i)
        out[i][1] = i % 2 and bump(x, i) or -bump(x, i)  # noqa: RUF021
        x[i] += bump(x, i)
        out[i][2] = x[i] if i % 3 else bump(x, i)
        out[i][bump(x, i) % 2 + 3] = x[i]
        out[i][5] = 3 < i < bump(x, i)

    @am.kernel
    def run(x, out):
        work(am.thread_position_in_grid().x, x, out)

    arrays = np.arange(12, dtype=np.int32), np.zeros((12, 6), np.int32)
    expected = [x.tolist() for x in arrays]
    for i in range(12):
        work(i, *expected)
    run(*arrays, grid=12, device=device)
    assert [x.tolist() for x in arrays] == expected


def test_views_index_as_numpys_do(device, rng):
    def views(x):
        return (
            x[1, ::2, -3:].T,
            x[..., 2][::-1, None],
            x.transpose(2, 0, 1)[-1, 1:],
            x.reshape(-1, 4),
        )

    @am.kernel
    def flatten(x, out):
        i = am.thread_position_in_grid().x
        for row, view in enumerate(views(x)):
            if i < view.size:
                out[row, i] = view.flat[i]

    x, out = rng.standard_normal((3, 5, 4), np.float32), np.zeros((4, 60), np.float32)
    flatten(x, out, grid=60, device=device)
    for row, view in zip(out, views(x)):
        assert row.tolist() == view.ravel().tolist() + [0] * (60 - view.size)


def test_a_threads_own_array_sorts(device, rng):
    @am.kernel
    def sort_rows(x):
        row = x[am.thread_position_in_grid().x]
        own = am.thread_array(len(row), x.dtype)
        for i, value in enumerate(row):
            j = i
            while j > 0 and own[j - 1] > value:
                own[j] = own[j - 1]
                j -= 1
            own[j] = value
        for i in range(len(row)):
            row[i] = own[i]

    x = rng.standard_normal((33, 7)).astype(ml_dtypes.bfloat16)
    expected = np.sort(x.astype(np.float32))
    sort_rows(x, grid=33, device=device)
    np.testing.assert_array_equal(x.astype(np.float32), expected)


def test_thread_inputs(device):
    @am.kernel(threadgroup=(4, 2))
    def places(out):
        x, y, z = am.thread_position_in_grid()
        group, local = am.threadgroup_position_in_grid(), am.thread_position_in_threadgroup()
        numbers = group.x, local.y, am.thread_index_in_threadgroup(), am.threads_per_grid().y
        for i, number in enumerate((*numbers, am.threadgroups_per_grid().z)):
            out[z, y, x, i] = number

    out = np.zeros((3, 4, 8, 5), np.uint8)
    places(out, groups=(2, 2, 3), device=device)
    _, y, x = np.indices(out.shape[:3])
    np.testing.assert_array_equal(
        out.T, [a.T for a in (x // 4, y % 2, y % 2 * 4 + x % 4, 0 * x + 4, 0 * x + 3)]
    )


def test_a_reduction_with_barriers_and_simd_operations(device, rng):
    @am.kernel(threadgroup=128)
    def sums(x, out, lanes):
        i, t = am.thread_position_in_grid().x, am.thread_index_in_threadgroup()
        shared = am.threadgroup_array(128, am.int32)
        shared[t] = x[i]
        stride = 64
        while stride >= 32:
            am.threadgroup_barrier()
            if t < stride:
                shared[t] += shared[t + stride]
            stride //= 2
        lanes[i, 0], lanes[i, 1] = am.simd_prefix_inclusive_sum(x[i]), am.simd_shuffle_xor(x[i], 1)
        lanes[i, 2], lanes[i, 3] = metal.popcount(am.simd_ballot(x[i] > 0)), am.simd_any(x[i] == 9)
        if t >= 32:
            return
        simd_sum = am.simd_sum(shared[t])
        if am.simd_is_first():
            out[i // 128] = simd_sum

    x, out, lanes = (
        rng.integers(-9, 10, 256, np.int32),
        np.zeros(2, np.int32),
        np.zeros((256, 4), np.int32),
    )
    sums(x, out, lanes, grid=256, device=device)
    assert out.tolist() == x.reshape(2, -1).sum(1).tolist()
    rows = x.reshape(-1, 32)
    votes = [votes.repeat(32) for votes in ((rows > 0).sum(1), (rows == 9).any(1))]
    np.testing.assert_array_equal(lanes.T, [rows.cumsum(1).ravel(), x[np.arange(256) ^ 1], *votes])


def test_atomics(device, rng):
    @am.kernel
    def tally(x, counts, kept, reals):
        value = x[am.thread_position_in_grid().x]
        if value > 0:
            kept[am.atomic_fetch_add(counts[0], 1)] = value
        am.atomic_fetch_sub(counts[1], value)
        am.atomic_fetch_max_explicit(counts[2], value)
        am.atomic_store(counts[-1], 7)
        am.atomic_fetch_add(reals[0], value / 2)
        seen = am.atomic_load(reals[1])
        while seen < value:
            seen = am.atomic_compare_exchange(reals[1], seen, value)

    x, counts = rng.integers(-50, 50, 300, np.int32), np.zeros(4, np.int32)
    kept, reals = np.zeros(300, np.int32), np.zeros(2, np.float32)
    tally(x, counts, kept, reals, grid=300, device=device)
    assert counts.tolist() == [(x > 0).sum(), -x.sum(), x.max(), 7]
    assert sorted(kept[: counts[0]]) == sorted(x[x > 0])
    assert reals.tolist() == [x.sum() / 2, x.max()]


def test_print(device, capfd):
    @am.kernel
    def speak(x, *, label='100% "ok"\\??/'):
        i = am.thread_position_in_grid().x
        if i == 1:
            print(label, i, x[i], f"{x[i]:6.2f}|{i + 254:#x}", x.shape, i * 2**40, sep=";")

    speak(np.float16([1, 2.5]), grid=2, device=device)
    assert '100% "ok"\\??/;1;2.5;  2.50|0xff;(2,);1099511627776\n' in capfd.readouterr().err


def test_names_that_msl_cannot_have(device):
    @am.kernel
    def kernel(device_, α, β, a_size0, a):
        float2, fract, __ = α, metal.fract(β), a_size0
        a[0] = float2 + fract + __ + device_

    a = np.zeros(1, np.float32)
    kernel(1, 2, 3.5, 4, a, grid=1, device=device)
    assert a[0] == 7.5


def test_the_msl_reads_like_the_python():
    @am.kernel
    def collatz(steps):
        i = am.thread_position_in_grid().x
        if i >= len(steps):
            return
        n, count = i + 1, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            count += 1
        steps[i] = count

    source = " ".join(collatz.source(np.zeros(9, np.int32)).split())
    for line in ["while (n != 1) {", "count += 1;", "int n = i + 1;", "} steps[i] = count; }"]:
        assert line in source
