"""Views, broadcasting, indexing and the functions that arrange elements, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as arrays

import anymetal as am
from arrays.helpers import assert_close
from arrays.references import philox

seeded = settings(max_examples=80, derandomize=True, deadline=None, database=None)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def numbered(shape, device):
    host = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
    return host, am.asarray(host, device=device)


def draw_view(data, x, a):
    for _ in range(data.draw(st.integers(1, 3))):
        key = data.draw(arrays.basic_indices(x.shape, allow_newaxis=True, max_dims=5))
        key = key if isinstance(key, tuple) else (key,)
        x, a = x[key if ... in key else (*key, ...)], a[key]
        order = data.draw(st.permutations(range(x.ndim)))
        x, a = x.transpose(order), am.permute_dims(a, order)
    return x, a


@seeded
@given(shapes, st.data())
def test_a_view_reads_and_writes_what_numpys_does(device, shape, data):
    host, array = numbered(shape, device)
    x, a = draw_view(data, host, array)
    assert_close(a, x)
    x[...] = -1 - x
    a[...] = -1 - a
    assert_close(array, host)


@seeded
@given(shapes, st.data())
def test_reshape_is_a_view_whenever_numpys_is(device, shape, data):
    x, a = draw_view(data, *numbered(shape, device))
    first = data.draw(st.sampled_from([n for n in range(1, 26) if x.size % n == 0]))
    target = data.draw(st.permutations([first, x.size // first, 1]))
    assert_close(am.reshape(a, target), x.reshape(target))
    if np.shares_memory(x, x.reshape(target)):
        am.reshape(a, target, copy=False)
    elif x.size:
        with pytest.raises(am.OperandError, match="without a copy"):
            am.reshape(a, target, copy=False)


@seeded
@given(arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=5, min_side=0, max_side=4))
def test_broadcasting(device, shapes):
    (x, a), (y, b), (z, c) = (numbered(shape, device) for shape in shapes.input_shapes)
    assert_close((a * 7 + b) * c, (x * 7 + y) * z, "int32")


@seeded
@given(shapes, st.data())
def test_a_view_of_a_pending_array(device, shape, data):
    host, array = numbered(shape, device)
    x, a = draw_view(data, np.asarray(host + 1), array + 1)
    assert_close(a + 1, x + 1, "int32")


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        (["float32"], (2, 68, 132)),
        (["float16", "int8"], (2, 67, 35)),
        (["int64"] * 4, (1, 34, 40)),  # More tiles than fit in threadgroup memory.
    ],
)
def test_operands_that_lie_across_the_output(device, rng, names, shape):
    x, a = numbered(shape, device)
    hosts = [rng.integers(-9, 9, x.mT.shape).astype(name) for name in names]
    first, *others = (am.asarray(host, device=device).mT for host in hosts)
    a -= am.astype(sum((other[:, ::-1] for other in others), first), am.int32)
    assert_close(a, x - sum((host.mT[:, ::-1] for host in hosts[1:]), hosts[0].mT), "int32")


@pytest.mark.parametrize("axes", [16, 18])
def test_rank_32(device, axes):
    x, a = numbered((1,) * (32 - axes) + (2,) * axes, device)
    order = [*range(32 - axes), *range(32 - axes, 32, 2), *range(31, 32 - axes, -2)]
    assert_close(am.permute_dims(a, order) + a, x.transpose(order) + x)
    assert_close(am.max(a), x.max())
    with pytest.raises(am.LimitError, match="33 axes are more than the 32"):
        a[None]


ROWS, MASK = np.array([[2], [-1]]), np.array([True, False, True, True])


@pytest.mark.parametrize(
    "key",
    [
        np.s_[ROWS],
        np.s_[:, []],
        np.s_[ROWS, :, [0, 1, 1]],
        np.s_[:, MASK],
        np.s_[::-1, ROWS, 1],
        np.s_[0, :, ROWS],
    ],
)
def test_arrays_as_indices(device, key):
    x, a = numbered((3, 4, 5), device)
    assert_close(a[key], x[key])
    values, source = numbered(x[key].shape, device)
    x[key], a[key] = values, source
    assert_close(a, x)


def test_scatter_adds_or_keeps_the_last(device, rng):
    x, a = numbered((3, 9), device)
    places, values = rng.integers(-9, 9, (2, 3, 50))
    indices, source = (am.asarray(v, dtype=am.int32, device=device) for v in (places, values))
    assert_close(am.take_along_axis(a, indices), np.take_along_axis(x, places, -1))
    am.scatter(a, indices, source, accumulate=True)
    np.add.at(x, (np.arange(3)[:, None], places), values)
    assert_close(a, x)
    am.scatter(a, indices, source)
    np.put_along_axis(x, places, values, -1)
    assert_close(a, x)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.concat([x, x[:, :1], x[::-1]], axis=1),
        lambda xp, x: xp.stack([x, x[::-1]], axis=-1),
        lambda xp, x: xp.roll(x, (1, -7), axis=(0, 1)),
        lambda xp, x: xp.tile(x, (2, 1, 3)),
        lambda xp, x: xp.repeat(x, x[0], axis=1),
        lambda xp, x: xp.take(x, x[0, ::-1], axis=1),
        lambda xp, x: xp.triu(x, k=1),
        lambda xp, x: xp.clip(x, 3, 9),
        lambda xp, x: xp.diff(x, n=2, prepend=x),
        lambda xp, x: xp.meshgrid(x[0], x[:, 0])[1],
        lambda xp, x: xp.tensordot(x, x, axes=([0], [0])),
        lambda xp, x: xp.searchsorted(x[1], x, side="right"),
        lambda xp, x: xp.nonzero(x % 3)[1],
        lambda xp, x: xp.unique_all(x // 3).inverse_indices,
        lambda xp, x: xp.unique_counts(x // 3).counts,
    ],
)
def test_arrangements(device, call):
    x, a = numbered((3, 5), device)
    assert_close(call(am, a), call(np, x))


def test_creation(device):
    assert_close(am.arange(9, -4, -3, device=device), np.arange(9, -4, -3))
    assert_close(am.arange(0.5, 2, 0.25, device=device), np.arange(0.5, 2, 0.25), "float32")
    assert_close(am.linspace(-1, 3, 7, device=device), np.linspace(-1, 3, 7), "float32")
    assert_close(am.eye(3, 4, k=-1, device=device), np.eye(3, 4, k=-1), "float32")
    assert_close(
        am.full((2, 2), 2**64 - 1, dtype="uint64", device=device), np.full((2, 2), 2**64 - 1)
    )


def test_random_numbers_depend_on_seed_and_position_alone(device):
    bits = philox(np.uint64(7), np.arange(5, 20_005, dtype=np.uint64))
    uniform = am.random.uniform((100, 200), seed=7, offset=5, device=device)
    np.testing.assert_array_equal(np.asarray(uniform).ravel(), (bits >> 8 & 0xFFFFFF) / 2**24)
    normal = np.asarray(am.random.normal(20_000, seed=1, device=device))
    np.testing.assert_allclose(
        [normal.mean(), normal.var(), (normal**4).mean() / 3], [0, 1, 1], atol=0.05
    )
    faces = np.asarray(am.random.integers(-2, 4, 20_000, seed=2, device=device))
    np.testing.assert_allclose(np.bincount(faces + 2), [20_000 / 6] * 6, rtol=0.06)


def test_an_empty_ellipsis_parts_the_indices_around_it(device, rng):
    host, at = rng.normal(size=(2, 5, 4)).astype(np.float32), np.array([3, 0, 1])
    for key in (
        np.s_[:, at, ..., at],
        np.s_[:, 1, ..., at],
        np.s_[:, ..., at, at],
        np.s_[:, at, at, ...],
    ):
        x, expected = am.asarray(host, device=device), host.copy()
        assert np.array_equal(x[key], host[key])
        x[key] = am.asarray(-host[key], device=device)
        expected[key] *= -1
        assert np.array_equal(x, expected)
