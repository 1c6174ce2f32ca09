"""Calls of Python kernels: arrays of each library, layouts, the cache, export and tuning."""

import collections
import gc
import math
import runpy
import subprocess
import sys
import types

import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from anymetal import tiles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@am.kernel
def axpy(a, x, y, out):
    i = am.thread_position_in_grid().x
    if i < out.size:
        out.flat[i] = a * x.flat[i] + y.flat[i]


LAYOUTS = [
    lambda x: x[:3, :4, :2],
    lambda x: x[:3, :2, :4].mT,
    lambda x: x[::-2, 4:0:-1, 1::3],
    lambda x: x[1:4, 1:, ::-4],
]


@pytest.mark.parametrize("shift", range(3))
@pytest.mark.parametrize("ours", [False, True])
def test_any_strides(device, rng, shift, ours):
    hosts = list(rng.integers(-99, 99, (3, 5, 5, 5)).astype(np.float32))
    arrays = [am.asarray(x, device=device) if ours else x.copy() for x in hosts]
    x, y, out = (f(a) for f, a in zip(LAYOUTS[shift:] + LAYOUTS, hosts))
    out[...] = 3 * x + y
    axpy(3, *(f(a) for f, a in zip(LAYOUTS[shift:] + LAYOUTS, arrays)), grid=24, device=device)
    np.testing.assert_array_equal([np.asarray(array) for array in arrays], hosts)


def test_aliases_broadcasts_and_empty_arrays(device):
    x = np.arange(6, dtype=np.int32)
    axpy(2, x, np.broadcast_to(np.int32(1), 6), x, grid=6, device=device)
    axpy(1, x[:3], x[:3], x[3:], grid=3, device=device)
    assert x.tolist() == [1, 3, 5, 2, 6, 10]
    for empty in (x[:0], am.zeros((2, 0), device=device)):
        axpy(1, empty, empty, empty, grid=1, device=device)
    out = np.zeros((), np.int64)
    axpy(2**40, np.array(3, np.uint8), np.array(True), out, grid=1, device=device)
    assert out == 3 * 2**40 + 1


def test_more_extents_and_strides_than_buffers(device, rng):
    x, y, out = (a[::2, ::2, ::2, ::2, ::2, ::2] for a in rng.random((3, *[3] * 6), np.float32))
    axpy(np.float32(0.5), x, y, out, grid=out.size, device=device)
    np.testing.assert_array_equal(out, x / 2 + y)


def test_our_arrays_stay_in_order_with_their_other_work(device):
    x = am.arange(5, dtype=am.float32, device=device) + 1
    before = x * 10
    axpy(2, x, x, x, grid=5)
    host, buffer = np.zeros(5, np.float32), device.buffer(np.ones(5, np.float32))
    axpy(1, x + 1, buffer, host, grid=5)
    assert (before.tolist(), host.tolist()) == ([10, 20, 30, 40, 50], [5, 8, 11, 14, 17])
    commands = device.queue().commands()
    axpy(1, x, buffer, buffer, grid=5, commands=commands)
    axpy(1, buffer, buffer, x, grid=5, commands=commands)
    commands.commit().wait()
    assert x.tolist() == [8, 14, 20, 26, 32]


def test_pytorch_tensors(device, not_simulated):
    torch = pytest.importorskip("torch")
    place = "cuda" if device.name == "cuda" and torch.cuda.is_available() else "cpu"
    x = torch.arange(6.0, device=place, dtype=torch.bfloat16).reshape(2, 3)
    out, weight = torch.ones(2, 3, device=place).T, torch.ones(1, device=place, requires_grad=True)
    loss = (out * weight).sum()
    axpy(2, x.T, x[0, :, None].expand(3, 2), out, grid=6, device=device if place == "cpu" else None)
    assert out.tolist() == [[0, 6], [3, 9], [6, 12]]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_mps_tensors_run_on_their_device():
    pytest.importorskip("torch")
    script = """if True:
        import torch, anymetal as am
        am.torch.install("sanitize")

        @am.kernel
        def count(x):
            x[am.thread_position_in_grid().x] += 1

        x = torch.ones(2, device="mps")
        count(x, grid=2)
        assert x.tolist() == [2, 2]
        count(x, grid=3)
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "KernelFault" in result.stderr and "outside axis 0 of 'x'" in result.stderr


def test_mlx_arrays(device):
    mx = pytest.importorskip("mlx.core")
    x, out = mx.arange(6).reshape(2, 3).astype(mx.bfloat16), mx.zeros((3, 2))
    axpy(2, x.T, mx.ones(6), out, grid=6, device=device)
    assert out.tolist() == [[1, 7], [3, 9], [5, 11]]


SETTINGS = types.SimpleNamespace(offsets=[0])


def test_code_is_kept_by_type_layout_and_constants(monkeypatch):
    scale = 1

    @am.kernel
    def fill(x, value, *, shift=0):
        x[am.thread_position_in_grid().x] = scale * value + shift / 2 + SETTINGS.offsets[0]

    compilations, compile = [], fill._compile
    monkeypatch.setattr(fill, "_compile", lambda *a: compilations.append(1) or compile(*a))

    def run(x, *arguments, **named):
        before = len(compilations)
        fill(x, *arguments, grid=len(x), device="cpu", **named)
        return float(x[-1]), len(compilations) - before

    floats = np.zeros(1024, np.float32)
    assert [run(floats[:n], n) for n in (7, 1, 1024)] == [(7, 1), (1, 0), (1024, 0)]
    assert [run(floats[::n], value=2) for n in (2, 3)] == [(2, 1), (2, 0)]
    assert [run(floats, 2.5), run(floats.astype(ml_dtypes.bfloat16), 2.5)] == [(2.5, 1), (2.5, 1)]
    assert [run(floats, 0, shift=n) for n in (1, 2, 1)] == [(0.5, 1), (1, 1), (0.5, 0)]
    scale = 3
    assert [run(floats, 1), run(floats, 2)] == [(3, 1), (6, 0)]
    monkeypatch.setattr(SETTINGS, "offsets", [0])
    SETTINGS.offsets[0] = 10
    assert run(floats, 1) == (13, 1)


def test_a_name_may_come_to_mean_another_function_or_item(monkeypatch):
    activation, table, factors = math.sin, collections.UserDict(shift=0), [1]

    @am.kernel
    def apply(x, *, scales=factors):
        x[0] = scales[0] * abs(activation(x[0])) + table["shift"]

    def run():
        apply(x := np.full(1, -2, np.float32), grid=1, device="cpu")
        return pytest.approx(x[0], 1e-5)

    assert run() == math.sin(2)
    activation = math.cos
    assert run() == -math.cos(2)
    monkeypatch.setitem(globals(), "abs", float)
    assert run() == math.cos(2)
    table["shift"] = 3
    assert run() == math.cos(2) + 3
    factors[0] = 2
    assert run() == 2 * math.cos(2) + 3


def test_a_constant_is_not_taken_for_one_that_had_its_address():
    @am.kernel
    def pick(x, out, *, part):
        out[0] = x[part][0]

    x, out, parts = np.arange(4, dtype=np.int32), np.zeros(1, np.int32), [slice(1, 4)]
    pick(x, out, part=parts[0], grid=1, device="cpu")
    address = id(parts.pop())
    gc.collect()
    parts = [slice(2, 4) for _ in range(10000)]
    pick(x, out, part=min(parts, key=lambda part: id(part) != address), grid=1, device="cpu")
    assert out[0] == 2


def test_a_helper_is_the_one_that_was_imported(tmp_path):
    file, x = tmp_path / "edited.py", np.zeros(1, np.int32)
    text = "import anymetal as am\n@am.kernel\ndef put(x): x[0] = value()\ndef value(): return {}\n"
    kernels = {}
    for number in (1, 22):
        file.write_text(text.format(number))
        kernels[number] = runpy.run_path(file)["put"]
    file.write_text(text.format(333))
    for number, put in kernels.items():
        put(x, grid=1, device="cpu")
        assert x[0] == number


def test_assumptions_are_checked_for_each_call(device):
    @am.kernel
    def last(x, y, n):
        assert x.shape == y.shape and len(x) % 4 == 0
        y[-1] = sum(x[i] for i in range(n))

    x, y = np.arange(12, dtype=np.int32), np.zeros(12, np.int32)
    for length, n in [(8, 3), (12, 5), (4, 3)]:
        last(x[:length], y[:length], n, grid=1, device=device)
        assert y[length - 1] == sum(range(n))
    with pytest.raises(am.BindingError, match=r"assert x.shape == y.shape: 8 is not 4"):
        last(x[:8], y[:4], 3, grid=1, device=device)
    with pytest.raises(am.BindingError, match="6 is no multiple of 4"):
        last(x[:6], y[:6], 3, grid=1, device=device)


@am.kernel(threadgroup=32)
def double(x, y, *, width=32):
    start = tiles.grid(tiles.ceil_div(len(x), width)).x * width
    y[start : start + width] = 2 * x[start : start + width]


@am.kernel(threadgroup=32)
def clear(x):
    x[:32] = 0


X = np.zeros(64, np.float32)
FROZEN = np.frombuffer(bytes(256), np.float32)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: axpy(1, X, X, X), "needs either grid="),
        (lambda: axpy(1, X, X, X, grid=1, groups=1), "needs either grid="),
        (lambda: axpy(1, X, X, X, grid=-1), "grid must be a whole number"),
        (lambda: axpy(1, X, X, X, grid=2**31), "at most 2147483647 threads"),
        (lambda: axpy(1, X, X, X, grid=1, threadgroup=(64, 64)), "1 to 1024 threads, not 4096"),
        (lambda: axpy(1, X, X, X, grid=1, threadgroup=1.5), "one to three whole numbers"),
        (lambda: axpy(1, X, X, grid=1), "missing a required argument: 'out'"),
        (lambda: axpy(1, X, X, X, grid=1, block=3), "unexpected keyword argument 'block'"),
        (lambda: axpy(1, [1.0], X, X, grid=1), "'x' is a list"),
        (lambda: axpy(2**64, X, X, X, grid=1), "'a' does not fit in 64 bits"),
        (lambda: axpy(1, np.zeros(4), X, X, grid=1), "'x' holds float64"),
        (lambda: axpy(1, X.view(np.complex64), X, X, grid=1), "'x' holds complex64"),
        (lambda: axpy(1, X, X, FROZEN, grid=1), "read-only"),
        (
            lambda: axpy(1, X, X, np.lib.stride_tricks.as_strided(X, (4,), (0,)), grid=1),
            "broadcast",
        ),
        (lambda: axpy(1, am.ones(1, device="sanitize"), X, X, grid=1, device="cpu"), "'x' is on"),
        (lambda: double(X, X, grid=64), "sets its own grid"),
        (lambda: double(X[1:], X[:-1]), "writes 'y', which overlaps 'x'"),
        (lambda: double(X, X, width=X), "keyword-only and so a constant"),
        (lambda: clear(X, grid=33), "need whole threadgroups"),
        (lambda: am.kernel(print), "takes a Python function"),
        (lambda: am.kernel(lambda *xs: None), "name each parameter"),
        (lambda: am.autotune(rows=[1])(double), "'rows' is not a keyword-only parameter"),
        (lambda: am.autotune(width=[0, -1])(double)(X, X), "is 0 long"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises((am.Error, TypeError), match=words):
        call()


@pytest.mark.parametrize("rank", [2, 6])
def test_export(device, rng, rank):
    x, y = (a[(np.s_[::2],) * rank] for a in rng.random((2, *[3] * rank), np.float32))
    out = np.zeros((4,) * rank, np.float32)[(np.s_[::2],) * rank]
    export = axpy.export(0.5, x, y, out, grid=x.size, threadgroup=4)
    arguments, launch = export.for_torch()
    getattr(am.compile_shader(export.source, device=device), export.name)(*arguments, **launch)
    np.testing.assert_array_equal(out, x / 2 + y)

    definition, call = axpy.export(0.5, x, y, out.copy(), grid=x.size).for_mlx()
    (result,) = am.metal_kernel(**definition, device=device)(**call)
    np.testing.assert_array_equal(result, out)


def test_a_tile_kernel_exports_its_own_grid(device):
    mx = pytest.importorskip("mlx.core")
    definition, call = double.export(mx.arange(70), mx.zeros(70)).for_mlx()
    assert call["grid"] == (96, 1, 1)
    assert am.metal_kernel(**definition, device=device)(**call)[0].tolist() == list(
        range(0, 140, 2)
    )


def test_autotune_passes_over_what_is_wrong_or_too_large(device, capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("ANYMETAL_CACHE_DIR", str(tmp_path))

    @am.kernel
    def accumulate(x, y, *, each):
        for i in range(min(each, 2)):
            at = am.thread_position_in_grid().x * each + i
            if at < len(y):
                y[at] += x[at]

    x, y = np.arange(100, dtype=np.float32)[::-1], np.ones(100, np.float32)
    grid = lambda candidate: -(-100 // candidate["each"])  # noqa: E731
    choices = {"each": [2, 4], "threadgroup": [2048, 32], "verbose": True}
    tuned = am.autotune(**choices)(accumulate)
    for _ in range(2):
        tuned(x, y, grid=grid, device=device)
    np.testing.assert_array_equal(y, 2 * x + 1)
    assert tuned.best(x, y, grid=grid, device=device) == {"each": 2, "threadgroup": 32}
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 4 and "not 2048" in lines[0] and "wrong result" in lines[3]

    am.autotune(**choices)(accumulate)(x, y, grid=grid, device=device)
    assert not capfd.readouterr().err, "the winner is on disk"
    checked = am.autotune(each=[4, 1], check=lambda x, y: (y == x + 1).all())(accumulate)
    assert checked.best(x, np.ones_like(y), grid=grid, device=device) == {"each": 1}
