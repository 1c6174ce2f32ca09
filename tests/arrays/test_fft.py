"""Fourier transforms against NumPy's in float64."""

import numpy as np
import pytest

import anymetal as am

REAL_INPUT = ("rfft", "ihfft", "rfftn", "rfft2")


def draw(rng, shape, name):
    values = rng.standard_normal(shape)
    return values if name in REAL_INPUT else values + 1j * rng.standard_normal(shape)


def on(device, values):
    narrow = values.astype(np.complex64 if np.iscomplexobj(values) else np.float32)
    return am.asarray(narrow, device=device)


def host(x):
    return np.array(x.to_device("cpu"))


def compare(name, x, **options):
    """The error may be ten roundings of the result's root mean square, anywhere."""
    values = host(x)
    wide = values.astype(np.complex128 if np.iscomplexobj(values) else np.float64)
    expected = getattr(np.fft, name)(wide, **options)
    result = getattr(am.fft, name)(x, **options)
    assert result.dtype == (am.complex64 if np.iscomplexobj(expected) else am.float32)
    assert result.shape == expected.shape
    if expected.size:
        scale = np.sqrt(np.mean(np.abs(expected) ** 2))
        np.testing.assert_allclose(host(result), expected, rtol=0, atol=2e-6 * scale)


def compare_along(name, rng, device, outer, n, inner):
    extent = n // 2 + 1 if name in ("irfft", "hfft") else n
    compare(name, on(device, draw(rng, (outer, extent, inner), name)), n=n, axis=1)


# Outer extent, points, inner extent.
SIZES = {
    "fft": [(3, 1, 1), (35, 13, 1), (17, 360, 1), (2, 8192, 1), (1, 9900, 1), (2, 62, 37)],
    "ifft": [(33, 64, 1), (18, 37, 1), (1, 4099, 1), (1, 2187, 13), (2, 41, 19), (5, 12, 3)],
    "rfft": [(3, 2, 1), (37, 256, 1), (17, 45, 1), (2, 74, 1), (1, 16400, 1), (2, 30, 35)],
    "irfft": [(3, 2, 1), (37, 200, 1), (17, 43, 1), (1, 20000, 1), (1, 1001, 1), (2, 16, 35)],
    "hfft": [(2, 10, 1), (2, 7, 1)],
    "ihfft": [(2, 10, 1), (2, 7, 1)],
}


@pytest.mark.parametrize(("name", "size"), [(n, s) for n in SIZES for s in SIZES[n]], ids=str)
def test_one_axis(tiled_device, rng, name, size):
    compare_along(name, rng, tiled_device, *size)


def test_drawn_sizes(tiled_device, request):
    for seed in range(100 if request.config.getoption("exhaustive") else 1):
        rng = np.random.default_rng(seed)
        name = str(rng.choice(list(SIZES)))
        n = int(np.exp(rng.uniform(0, 10)))
        outer, inner = (
            int(rng.choice([1, rng.integers(1, 2 + 20000 // n) % 70 + 1])) for _ in "oi"
        )
        print(seed, name, outer, n, inner)
        compare_along(name, rng, tiled_device, outer, n, inner)


@pytest.mark.parametrize(("name", "n"), [("ifft", 392), ("irfft", 1200), ("rfft", 1042)])
def test_many_long_rows(tiled_device, rng, name, n):
    """Enough of them for a processor to take each through two passes at once."""
    compare_along(name, rng, tiled_device, 4 * tiled_device.info.compute_units + 1, n, 1)


def test_long_transforms_and_shares_of_a_batch(rng):
    device = am.Device("cpu", threads=1)
    compare_along("fft", rng, device, 1, 3 << 19, 1)
    compare_along("rfft", rng, device, 7, 1 << 16, 1)


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward", None])
@pytest.mark.parametrize("name", SIZES)
def test_norms_cutting_and_padding(device, rng, name, norm):
    for extent in 4, 13:
        compare(name, on(device, draw(rng, (2, extent), name)), n=10, norm=norm)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_several_axes(device, rng, name):
    x = on(device, draw(rng, (10, 6, 10), name + "n"))
    compare(name + "n", x, s=(10, 10, 10), axes=(0, 1, 2), norm="ortho")
    compare(name + "n", x, s=(-1, 10), axes=(2, 0))
    compare(name + "2", x[..., :6] if name == "irfft" else x[:, :2].mT.mT)


def test_views(device, rng):
    x = on(device, draw(rng, (21, 10), "fft"))
    for view in x[1:11].mT, x[::-2], am.broadcast_to(x[0], (3, 10)), am.conj(x) * 2:
        compare("fft", view)
    # A real row that does not start at a multiple of 8 bytes cannot be read in pairs.
    compare("rfft", on(device, draw(rng, 11, "rfft")).eval()[1:])


@pytest.mark.parametrize("dtype", ["int32", "bool", "float16", "float32"])
def test_other_types_are_converted(device, rng, dtype):
    x = am.asarray(rng.integers(0, 9, (2, 10)).astype(dtype), device=device)
    compare("fft", x)
    compare("rfft", x)


def test_empty_arrays(device):
    compare("rfft", am.zeros((0, 6), device=device))
    compare("irfft2", am.zeros((0, 3, 4), dtype="complex64", device=device))
    assert host(am.fft.fft(am.zeros((2, 0), device=device), n=3)).tolist() == [[0] * 3] * 2


def test_a_nan_stays_in_its_transform(tiled_device, rng):
    values = draw(rng, (37, 256), "rfft")
    values[5, 7] = np.nan
    result = host(am.fft.rfft(on(tiled_device, values)))
    assert np.isnan(result).any(axis=1).tolist() == [row == 5 for row in range(37)]


@pytest.mark.parametrize("n", [1, 8, 9])
def test_frequencies_and_shifts(device, n):
    for name in "fftfreq", "rfftfreq":
        result = getattr(am.fft, name)(n, 0.3, device=device)
        assert result.dtype == am.float32
        np.testing.assert_allclose(host(result), getattr(np.fft, name)(n, 0.3), rtol=3e-7)
    values = np.arange(5 * n, dtype=np.int32).reshape(5, n)
    for name in "fftshift", "ifftshift":
        for axes in None, 1, (-2,):
            result = getattr(am.fft, name)(am.asarray(values, device=device), axes=axes)
            np.testing.assert_array_equal(host(result), getattr(np.fft, name)(values, axes))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (am.OperandError, "fft: n is 0", lambda x: am.fft.fft(x, n=0)),
        (am.OperandError, "there would be 0 points", lambda x: am.fft.irfft(x[:, :1])),
        (am.OperandError, "there would be -2 points", lambda x: am.fft.fftn(x, s=(2, -2))),
        (am.OperandError, "must be equally long", lambda x: am.fft.fftn(x, s=(2,), axes=(0, 1))),
        (am.OperandError, "it must be real", lambda x: am.fft.rfft(x * 1j)),
        (am.OperandError, "at least one axis", lambda x: am.fft.rfftn(x, axes=())),
        (am.OperandError, "d must not be 0", lambda x: am.fft.fftfreq(4, 0)),
        (am.OperandError, "real floating-point", lambda x: am.fft.fftfreq(4, dtype=am.int32)),
        (am.OutOfRangeError, "axis", lambda x: am.fft.fft(x, axis=2)),
        (am.OutOfRangeError, "axis", lambda x: am.fft.fft2(x[0])),
        (am.LimitError, "at most 268435456", lambda x: am.fft.fft(x, n=2**40)),
        (am.LimitError, "does not fit", lambda x: am.fft.fftn(x, s=(2**28, 2**28))),
        (am.Error, "norm cannot be 'unit'", lambda x: am.fft.fft(x, norm="unit")),
    ],
)
def test_bad_operands_are_refused(error, message, call):
    with pytest.raises(error, match=message):
        call(am.ones((3, 4), device="cpu"))


def test_lists_and_numpy_arrays_are_operands():
    assert host(am.fft.fft([1, 2, 3, 4])).tolist() == [10, -2 + 2j, -2, -2 - 2j]
    assert host(am.fft.fftshift(np.arange(4.0), range(1))).tolist() == [2, 3, 0, 1]
