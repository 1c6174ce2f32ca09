"""Arrays and the world outside: NumPy, PyTorch, files, text, kernels and errors."""

import copy
import inspect
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from arrays.helpers import TYPES, assert_close, put, sample


@pytest.mark.parametrize("storage", ["private", "shared", "managed"])
def test_storage(device, storage):
    a = am.asarray([[1, 2], [3, 4]], device=device, storage=storage)
    a += 1
    assert (a.storage, a.dtype, a.tolist()) == (storage, am.int64, [[2, 3], [4, 5]])


def test_files(device, rng, tmp_path):
    from safetensors.numpy import load_file

    hosts = {name: sample(rng, name, (2, 3)) for name in TYPES if name != "complex32"}
    arrays = {name: put(host, name, device) for name, host in hosts.items()}
    am.save_safetensors(tmp_path / "all.safetensors", arrays)
    for name, array in am.load_safetensors(tmp_path / "all.safetensors", device=device).items():
        assert_close(array, hosts[name], name)
        am.save(tmp_path / "one.npy", array)
        assert np.load(tmp_path / "one.npy").tobytes() == hosts[name].tobytes()
        assert_close(am.load(tmp_path / "one.npy", device=device), hosts[name], name)
    np.testing.assert_array_equal(
        load_file(tmp_path / "all.safetensors")["complex64"], hosts["complex64"]
    )


def test_the_bytes_of_8_bit_floats_are_not_converted_as_integers(cpu, rng, tmp_path):
    import torch
    from safetensors.torch import save_file

    w = torch.from_numpy(rng.standard_normal((3, 5))).to(torch.float8_e5m2)
    path = tmp_path / "w.safetensors"
    save_file({"w": w}, path)
    assert am.load_safetensors(path, device=cpu)["w"].tolist() == w.view(torch.uint8).tolist()
    with pytest.raises(am.OperandError, match="'w' holds F8_E5M2, which cannot be converted"):
        am.load_safetensors(path, dtype=am.float32, device=cpu)


def test_printing(cpu):
    assert repr(am.asarray([[1.5, -2], [am.nan, 0.1]], dtype="float16", device=cpu)) == (
        "Array([[1.5,  -2],\n       [nan, 0.1]], dtype=float16, device=cpu)"
    )
    assert (
        str(am.asarray(np.arange(2000), device=cpu)) == "[   0,    1,    2, ..., 1997, 1998, 1999]"
    )
    assert str(am.asarray(1 - 2j, device=cpu)) == "1-2j"


def test_copies_pickles_and_formats(cpu):
    a = am.asarray([[1, 2j], [3, 4]], dtype=am.complex32, device=cpu, storage="shared").T
    others = [copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a))]
    a += 1
    for other in others:
        assert (other.dtype, other.device, other.storage) == (am.complex32, cpu, "shared")
        assert other.tolist() == [[1, 3], [2j, 4]]
    assert f"{am.real(a[1, 1]):.2f} {am.real(a[0])}" == "5.00 [2, 4]"


def test_a_product_in_place_shows_in_views(cpu):
    a = am.asarray([[1, 2], [3, 4]], device=cpu)
    row = a[0]
    a @= a
    assert row.tolist() == [7, 10]


def test_signatures_can_be_inspected():
    for function, text in [
        (am.sum, "(x, axis=None, *, dtype=None, keepdims=False)"),
        (am.map_reduce, "(function, combine, identity, *arrays, axis=None, keepdims=False)"),
        (
            am.random.integers,
            "(low, high, shape, seed, offset=0, dtype=None, *, device=None, storage='private')",
        ),
        (am.Array.to_device, "(self, device, *, stream=None)"),
        (am.where, "(x1, x2, x3, /, *, out=None)"),
        (am.elu, "(x, /, *, alpha=1.0, out=None)"),
    ]:
        assert str(inspect.signature(function)) == text
    for name, value in vars(sys.modules["anymetal._arrays"]).items():
        if inspect.isfunction(value):
            assert "kwargs" not in inspect.signature(value).parameters, name


def test_numpy_shares_memory_both_ways(cpu):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    a = am.from_dlpack(x[::-1, 1::2])
    doubled = a * 2
    x[...] = 0
    a += 1
    assert doubled.tolist() == [[18, 22], [10, 14], [2, 6]]
    assert x[0].tolist() == [0, 1, 0, 1]
    np.from_dlpack(doubled.T)[1] = 7
    assert doubled.tolist() == [[18, 7], [10, 7], [2, 7]]
    x.flags.writeable = False
    with pytest.raises(am.OperandError, match="read-only"):
        am.from_dlpack(x)[0] = 1


def test_two_wraps_of_one_memory_may_overlap(cpu):
    x = np.arange(5000, dtype=np.float32)
    am.from_dlpack(x[1:])[...] = am.from_dlpack(x[:-1])
    np.testing.assert_array_equal(x[1:], np.arange(4999))


def test_pytorch(device, not_simulated):
    if device.name == "apple":
        pytest.skip("DLPack copies to and from this device")
    import torch

    place = "cuda" if device.name == "cuda" else "cpu"
    t = torch.arange(6, dtype=torch.bfloat16, device=place).reshape(2, 3)
    a = am.from_dlpack(t.T, device=device)
    a += 1
    assert t.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert torch.from_dlpack(a).data_ptr() == t.data_ptr()
    assert torch.from_dlpack(am.flip(a * 2)).tolist() == [[12, 6], [10, 4], [8, 2]]

    elu = am.torch.custom_op(am.elu)
    x = torch.linspace(-3, 3, 2000, device=place).reshape(40, 50).T
    torch.testing.assert_close(torch.ops.anymetal.elu(x, alpha=2), torch.nn.functional.elu(x, 2))
    assert elu(x.to("meta")).shape == x.shape


def test_arrays_are_arguments_of_any_kernel(device):
    kernel = device.compile(
        "kernel void f(const device float* x, device float* y, uint i [[thread_position_in_grid]])"
        "{ y[i] += x[i]; }"
    ).kernel("f")
    x = am.reshape(am.arange(6.0, device=device), (2, 3))
    y = am.ones(6, device=device)
    kernel.run({"x": x.T, "y": y}, grid=6, threadgroup=32)
    device.queue().commands().dispatch(kernel, [x * 10, y], grid=6, threadgroup=32).commit().wait()
    assert y.tolist() == [1, 14, 22, 35, 43, 56]
    with pytest.raises(am.BindingError, match="read-only"):
        kernel.run({"x": y, "y": x.T}, grid=6, threadgroup=32)


def test_reading_elements_in_a_loop_warns_but_reading_a_loss_does_not(cpu, recwarn):
    a = am.arange(200, device=cpu)
    for _ in range(150):
        am.sum(a).item()
    assert not recwarn
    with pytest.warns(am.PerformanceWarning, match="read one at a time"):
        assert [int(element) for element in a] == list(range(200))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x, n: x + n,
            r"add: the shapes of float32 \(2, 3\) and int32 \(4,\) do not broadcast",
        ),
        (
            lambda x, n: x & n[0],
            r"bitwise_and: cannot take float32 \(2, 3\) and int32 \(\) as float32",
        ),
        (
            lambda x, n: n * am.astype(n, "uint64"),
            r"multiply: no type holds both int32 \(4,\) and uint64",
        ),
        (lambda x, n: n.__iadd__(0.5), r"add: the result for int32 \(4,\) and 0.5 is float32"),
        (lambda x, n: n + 2**40, "add: 1099511627776 does not fit in int32"),
        (lambda x, n: x @ x, r"matmul: cannot multiply float32 \(2, 3\) by float32 \(2, 3\)"),
        (
            lambda x, n: x[:, :2].__imatmul__(x),
            r"matmul: .* \(2, 2\) and float32 \(2, 3\) does not fit",
        ),
        (lambda x, n: x @ 2, "matmul must be an Array, not a int"),
        (lambda x, n: n.mT, r"int32 \(4,\) has fewer than two axes"),
        (lambda x, n: am.concat([x, x.T]), r"concat: float32 \(2, 3\) and float32 \(3, 2\) differ"),
        (lambda x, n: x - x.to_device("sanitize"), "subtract: .* on another device, 'sanitize'"),
        (lambda x, n: am.multiply(x, "3"), "multiply: a str is not an Array"),
        (
            lambda x, n: am.exp(x, out=am.broadcast_to(x[0], (2, 3))),
            "exp: elements .* share memory",
        ),
        (lambda x, n: am.asarray(np.ones(2)), r"Metal has no float64; .*dtype=float32"),
        (lambda x, n: am.asarray([1, None]), "asarray: None is not a number"),
        (lambda x, n: am.ones((2, -3)), r"ones: the shape \(2, -3\) has a negative extent"),
        (lambda x, n: am.zeros(2, dtype=np.complex128), "Metal has no complex128"),
        (lambda x, n: am.sum(x, axis=2), "sum: there is no axis 2 in an array of rank 2"),
        (lambda x, n: x[2], "index 2 is outside an axis of 2 elements"),
        (lambda x, n: x[n], "index 3 is outside an axis of 2 elements"),
        (lambda x, n: am.reshape(x, (4, -1)), r"the 6 elements of .* shape \(4, -1\)"),
        (lambda x, n: bool(x), "is not one number"),
    ],
)
def test_errors_name_the_operation_and_its_operands(cpu, call, message):
    with pytest.raises(am.OperandError, match=message):
        call(am.ones((2, 3), device=cpu), am.arange(4, dtype=am.int32, device=cpu))


def test_running_out_of_memory_leaves_arrays_intact(device):
    a = am.asarray([1.0, 2.0], device=device)
    huge = am.broadcast_to(a, (2**40, 2)) + 1
    for fails in (huge.eval, lambda: a.__iadd__(1), lambda: am.empty(2**41, device=device)):
        with pytest.raises(am.LimitError, match="memory"):
            fails()
    del huge, fails
    assert a.tolist() == [1, 2]
    a += 1
    assert a.tolist() == [2, 3]


@pytest.mark.parametrize("page", ["arrays.md", "numpy.md", "operators.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert blocks
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks), {})


def pytest_generate_tests(metafunc):
    if "size" in metafunc.fixturenames:
        metafunc.parametrize(
            "size", [2**31 + 4099 if metafunc.config.getoption("exhaustive") else 4099]
        )


def test_a_very_long_array(device, size):
    # `sanitize` keeps many bytes for each one that it checks.
    size = size % 2**31 if device.name == "sanitize" else size
    a = am.astype(am.arange(size, device=device) % 251, am.uint8).eval()
    whole, rest = divmod(size, 251)
    assert am.sum(a).item() == whole * sum(range(251)) + sum(range(rest))
    a[-2] = 255
    assert am.argmax(a).item() == size - 2
    assert (a[::-1] + 1)[:3].tolist() == [(size - 1) % 251 + 1, 0, (size - 3) % 251 + 1]
    assert am.cumulative_sum(a, dtype=am.uint8)[-1].item() == am.sum(a).item() % 256
