"""Programs that are written for NumPy leave the same variables with either import."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "numpy").glob("*.py"))


def variables_of(source, path):
    variables = {}
    exec(compile(source, path, "exec"), variables)
    return variables


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(device, path, monkeypatch):
    source = path.read_text()
    assert source.count("anymetal") == 1
    theirs = variables_of(source.replace("import anymetal", "import numpy"), path)
    with monkeypatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("error")
        patch.setenv("ANYMETAL_DEVICE", device.name)
        patch.setattr(am.Array, "__array__", lambda *_, **__: pytest.fail("an array was read"))
        ours = variables_of(source, path)
    arrays = [name for name, value in theirs.items() if isinstance(value, np.ndarray)]
    assert len(arrays) > 3
    assert all(ours[name].device == device for name in arrays)
    # The signs of a QR decomposition are free.
    for name in theirs.keys() - {"Q", "R"}:
        if isinstance(theirs[name], np.ndarray | np.generic | int | float):
            result, expected = np.asarray(ours[name]), np.asarray(theirs[name])
            assert result.shape == expected.shape, name
            assert result.dtype.kind == expected.dtype.kind, name
            limit = 2e-4 * np.abs(expected).max() if expected.dtype.kind in "fc" else 0
            np.testing.assert_allclose(result, expected, rtol=0, atol=limit, err_msg=name)
