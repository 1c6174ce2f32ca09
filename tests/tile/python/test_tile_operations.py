"""Tile operations in Python kernels, and the kernels of examples/kernels."""

import re
import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from examples.kernels import delta_rule, flash_attention, gemm, histogram, linear, softmax

import anymetal as am
from anymetal import tiles
from tile.emitted import Emitted, small_integers, unset, wide

ROOT = Path(__file__).parents[3]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/kernels/*.py")), ids=lambda x: x.stem)
def test_an_example_checks_its_result(device, path, monkeypatch, capsys):
    monkeypatch.setenv("ANYMETAL_DEVICE", device.name)
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out


def test_the_guides_examples_hold(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-kernels.md").read_text(), re.S)
    assert len(blocks) > 3
    (tmp_path / "guide.py").write_text("\n".join(blocks))
    runpy.run_path(str(tmp_path / "guide.py"))


def test_products_of_strided_operands(device, rng):
    a, b = small_integers(rng, (45, 38), np.float16).T, small_integers(rng, (45, 60), np.float16)
    b, c = b[::-1, 1::2], unset((40, 33))[1:39, 3:]
    gemm.gemm(a, b, c, rows=16, columns=24, depth=16, threadgroup=64, device=device)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))
    w, bias, y = small_integers(rng, (21, 45), np.float16), small_integers(rng, 21), unset((38, 21))
    linear.linear(a, w, bias, y, rows=32, columns=16, threadgroup=64, device=device)
    np.testing.assert_array_equal(y, np.maximum(wide(a) @ wide(w).T + bias, 0))


def test_inputs_that_overlap_keep_no_alignment_in_a_copy(device, rng):
    @am.kernel(threadgroup=32)
    def difference(a, b, c):
        c[:128] = a[:128] - b[:128]

    x, c = small_integers(rng, 140), unset(128)
    difference(x[1:], x[4:], c, groups=1, device=device)
    np.testing.assert_array_equal(c, x[1:129] - x[4:132])


def test_attention_with_grouped_heads_in_another_layout(device, rng):
    shapes = [(19, 4, 16), (45, 2, 16), (45, 2, 16)]
    q, k, v = (rng.standard_normal(shape, np.float32).transpose(1, 0, 2) for shape in shapes)
    o = unset(q.shape)
    flash_attention.flash_attention(q, k, v, o, causal=False, rows=16, columns=16, device=device)
    np.testing.assert_allclose(o, flash_attention.reference(q, k, v, False), atol=1e-5)


def test_the_delta_rule_in_both_languages(device, rng):
    given = delta_rule.inputs(rng, 2, 41, 24, 20, np.float16)
    ours, theirs = unset((2, 2, 41, 20), np.float16)
    delta_rule.delta_rule(*given, ours, chunk=16, columns=16, threadgroup=64, device=device)
    options = {"type": "float16", "dim": 24, "chunk": 16, "columns": 16, "threads": 64}
    kernel = Emitted("delta_rule", {"heads": 2, "length": 41, "width": 20}, **options)
    kernel.run(device, **dict(zip(["Q", "K", "V", "G", "beta"], given)), O=theirs)
    for result in (ours, theirs):
        np.testing.assert_allclose(result, delta_rule.reference(*given), atol=3e-3)


def test_softmax_and_a_histogram_follow_their_widths(device, rng):
    for width in (5, 72):
        x = rng.standard_normal((9, width), np.float32)
        expected = np.exp(wide(x)) / np.exp(wide(x)).sum(1, keepdims=True)
        softmax.softmax(x, x, device=device)
        np.testing.assert_allclose(x, expected, rtol=1e-5)
    values, counts = rng.integers(0, 300, 999), np.zeros(300, np.uint32)
    histogram.histogram(values, counts, groups=3, device=device)
    np.testing.assert_array_equal(counts, np.bincount(values, minlength=300))


def test_decoded_and_gathered_operands(device, rng):
    @am.kernel(threadgroup=64)
    def expert(X, chosen, W, scales, Y):
        weights = W.decoded("float4_e2m1").scaled(scales.decoded("float8_e8m0"), group=32)
        y = tiles.zeros((16, 16))
        tiles.gemm(X[chosen[:16]], weights[:16].T, y, depth=16, stages=1)
        Y[:16, :16] = y

    x, chosen = small_integers(rng, (30, 64)), rng.integers(0, 30, 13, np.int32)
    w, y = rng.integers(0, 256, (11, 32), np.uint8), unset((13, 11))
    scales = (2.0 ** rng.integers(-2, 3, (11, 2))).astype(ml_dtypes.float8_e8m0fnu)
    expert(x, chosen, w, scales, y, groups=1, device=device)
    nibbles = np.stack([w & 15, w >> 4], -1).reshape(11, 64).view(ml_dtypes.float4_e2m1fn)
    np.testing.assert_array_equal(
        y, wide(x)[chosen] @ (wide(nibbles) * wide(scales).repeat(32, 1)).T
    )


def test_named_results_are_values_and_views_are_not(device, rng):
    @am.kernel(threadgroup=64)
    def mixed(X, Y, totals):
        x = tiles.full(X.shape, X)
        doubled, mirror = 2 * x, tiles.view(X.shape, lambda i, j: X[j, i])
        x[:] = am.where(tiles.arange(8)[:, None] > tiles.arange(8), x, am.relu(mirror))
        Y[:] = doubled + x - x.min(axis=0)
        total, least = x.sum(), X[3].min()
        for i in tiles.parallel(8):
            if i % 2:
                continue
            totals[i] = total + least

    x, y, totals = small_integers(rng, (8, 8)), unset((8, 8)), np.zeros(8, np.float32)

    @am.kernel(threadgroup=64)
    def checked(X, Y, totals):
        assert X.shape == Y.shape == (8, 8)
        mixed(X, Y, totals)

    checked(x, y, totals, groups=1, device=device)
    z = np.where(np.tri(8, k=-1), x, np.maximum(x.T, 0))
    np.testing.assert_array_equal(y, 2 * x + z - z.min(0))
    assert totals.tolist() == [z.sum() + x[3].min(), 0] * 4


def test_barriers_are_placed_around_jumps(device, rng):
    @am.kernel(threadgroup=64)
    def jumps(X, Y, skip, stop):
        tile, other = tiles.threadgroup(64), tiles.threadgroup(64)
        tile[:] = X[0, :64]
        step = 0
        while True:
            step += 1
            other[:] = tile[::-1]
            tile[:] = other + X[step, :64]
            if step == skip:
                continue
            if step == stop:
                break
            other[:] = tile[::-1] * 2
            Y[step, :64] = other[::-1]
        with tiles.on_threads(32, 32):
            other[:] = tile[::-1]
        t = am.thread_index_in_threadgroup()
        if t >= 40:
            return
        Y[0, t] = other[t]

    x, y = small_integers(rng, (5, 64)), np.zeros((5, 64), np.float32)
    jumps(x, y, 2, 4, groups=1, device=device)
    tile, expected = x[0], np.zeros_like(y)
    for step in range(1, 5):
        tile = tile[::-1] + x[step]
        expected[step] = 2 * tile if step in (1, 3) else 0
    expected[0, :40] = tile[::-1][:40]
    np.testing.assert_array_equal(y, expected)


def test_a_pipelined_loop_fetches_nothing_that_a_break_guards(device, rng):
    @am.kernel(threadgroup=32)
    def sums(X, Y):
        tile, total = tiles.threadgroup(32), tiles.zeros(32)
        for step in tiles.pipelined(100):
            if step >= len(X):
                break
            tile[:] = X[step, :32]
            total += tile[::-1]
        Y[:32] = total

    x, y = small_integers(rng, (3, 32)), unset(32)
    sums(x, y, groups=1, device=device)
    np.testing.assert_array_equal(y, x.sum(0)[::-1])
