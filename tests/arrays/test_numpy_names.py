"""What NumPy's users type, against NumPy; and what happens where the two libraries meet."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

TEXT = (Path(__file__).parent / "numpy_expressions.txt").read_text()
LINES = [line for line in TEXT.splitlines() if not line.startswith("#")]


def assert_same(result, expected, where):
    if isinstance(expected, list | tuple):
        assert len(result) == len(expected), where
        for i, pair in enumerate(zip(result, expected)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(expected, str):
        assert result == expected, where
    else:
        assert isinstance(result, am.Array) or not isinstance(expected, np.ndarray), where
        result, expected = np.asarray(result), np.asarray(expected)
        assert (result.shape, result.dtype.kind) == (expected.shape, expected.dtype.kind), where
        np.testing.assert_allclose(result, expected, rtol=2e-5, atol=2e-5, err_msg=where)


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:24])
def test_same_as_numpy(line, rng, monkeypatch):
    data = {
        "x": rng.standard_normal((4, 6), np.float32),
        "v": rng.standard_normal(7, np.float32),
        "n": rng.integers(0, 5, 9),
        "z": rng.standard_normal(10, np.float32).view(np.complex64),
    }
    host = rng.standard_normal(6)

    def run(library):
        names = {"np": library, "host": host, **{k: library.array(x) for k, x in data.items()}}
        exec(line if ";" in line else f"result = {line}", names)
        return [names.get("result", ()), *(names[key] for key in data)]

    with warnings.catch_warnings(action="ignore"):
        expected = run(np)
    with monkeypatch.context() as patch, warnings.catch_warnings(action="error"):
        patch.setenv("ANYMETAL_DEVICE", "cpu")
        patch.setattr(am.Array, "__array__", lambda *_, **__: pytest.fail("an array was read"))
        result = run(am)
    assert_same(result, expected, "")


@pytest.mark.filterwarnings("error")
def test_numpys_arrays_and_functions_come_to_the_device(device):
    host = np.arange(3.0)
    x = am.asarray(host, am.float16, device=device)
    for result, expected in [
        (host * x, host**2),
        (np.exp2(x), 2**host),
        (np.concatenate([host, x]), [*host, *host]),
        (np.sum(x, axis=0, keepdims=True), [3]),
        (np.maximum.accumulate(x[::-1]), [2, 2, 2]),
        (am.where(host > 0, [4, 5, 6], x), [0, 5, 6]),
    ]:
        assert result.device == device
        assert np.array_equal(result, expected)
    assert (np.float64(2) * x).dtype == (np.sqrt(2) + x).dtype == np.float16


def test_a_copy_to_the_host_is_announced_and_cannot_lose_a_write(cpu):
    x, host = am.asarray([1.0, 2.0], device=cpu), np.ones(2)
    with pytest.warns(am.PerformanceWarning, match="numpy.i0 copies an Array to the host"):
        assert np.array_equal(np.i0(x), np.i0(np.float32([1, 2])))
    with pytest.warns(am.PerformanceWarning, match="numpy.add copies"):
        host += x
    assert host.tolist() == [2, 3]
    with pytest.warns(am.PerformanceWarning), pytest.raises(ValueError, match="read-only"):
        np.place(x, [True, False], 5)
    with pytest.warns(am.PerformanceWarning), pytest.raises(ValueError, match="read-only"):
        np.spacing(x, out=x)
    with pytest.raises(TypeError):
        np.multiply.at(x, [0], 2)
    with pytest.warns(am.PerformanceWarning, match="random.poisson copies"):
        assert am.random.default_rng(0).poisson(x).device == cpu
    with pytest.raises(am.OperandError, match="MaskedArray is not an Array"):
        x + np.ma.masked_array([1, 2], [True, False])


def test_types_equal_numpys(cpu):
    for name in "bool", "uint16", "float32", "complex64", "bfloat16":
        ours = am.dtype(name)
        theirs = np.dtype(ours)
        assert theirs.name == name
        assert ours == theirs and theirs == ours and ours == theirs.type and theirs.type == ours
        assert not any(ours == other for other in (np.float64, "int8", None, 3, dict, "f3"))


def test_a_shape_and_a_seed_keep_their_meaning(cpu):
    expected = np.asarray(am.random.normal(5, seed=2))
    assert np.array_equal(am.random.normal((5,), 2), expected)
    with pytest.warns(UserWarning, match="takes 5 as a shape and 2 as a seed"):
        assert np.array_equal(am.random.normal(5, 2), expected)
    assert am.random.normal(5.0, 2, 7).shape == (7,)


def test_a_diagonal_may_be_any_distance_past_the_corner(cpu):
    assert not am.eye(3, k=10**30, device=cpu).any()
    assert am.triu(am.ones((2, 3), device=cpu), -(10**30)).all()


def test_floating_point_errors_can_be_ignored_but_not_raised(cpu):
    with am.errstate(divide="ignore"):
        assert am.seterr(over="ignore")["divide"] == "ignore"
        assert am.isinf(1 / am.zeros(1, device=cpu))
    with pytest.raises(am.OperandError, match="kernels cannot 'raise'"):
        am.errstate(invalid="raise")
