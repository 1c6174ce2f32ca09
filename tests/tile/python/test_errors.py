"""What goes wrong in a Python kernel is reported at its line."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from anymetal import metal
from tile.python.programs import module_of

HEAD = """\
import math, random
import numpy as np
import anymetal as am
from anymetal import tiles
TABLE = np.ones(3)
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)  # !
@am.kernel
def f(x, m):
    i = am.thread_position_in_grid().x
"""

# The line with `# !`, or else the last, is the one at fault.
REFUSED = [
    ("try:  # !\n    pass\nexcept ValueError:\n    pass", "cannot have `try`"),
    ("raise ValueError", "`raise`; use `assert`"),
    ("import os", "`import`"),
    ("del i", "`del`"),
    ("global TABLE", "`global`"),
    ("match i:  # !\n    case 1: pass", "`match`"),
    ("yield i", "`yield`"),
    ("x[i] = (j := i)", "`:=`"),
    ("d = {1: 2}", "a dict"),
    ("with open('x'):  # !\n    pass", "cannot call open()"),
    ("x[i] = random.random()", "cannot call random()"),
    ("x[i] = np.linalg.norm(x)", "cannot call norm()"),
    ("x[i] = am.sort(x)[0]", "cannot call sort()"),
    ("x[i] = math.gamma(x[i])", "cannot call gamma()"),
    ("x[i] = 1j", "complex numbers"),
    ("x[i] = missing", "'missing' is not defined"),
    ("x[i] = TABLE[0]", "pass it as an argument"),
    ("x[i] = 'a'", "a number is needed here, not a str"),
    ("x[i] = x[i] + 'a'", "+ cannot take a run-time float32 and a str"),
    ("x[i / 2] = 0", "an index must be an integer, not a run-time float32"),
    ("x[i, i] = 0", "'x' takes at most 1 indices"),
    ("x[i] = x[i] & 1", "an operand of & must be an integer"),
    ("x[i] = i // 0", "ZeroDivisionError"),
    ("x[i] = (1, 2)[2]", "IndexError"),
    ("x[i] = 2**70 + i", "does not fit in 64 bits"),
    ("x.base = 1", "cannot assign to `x.base`"),
    ("x[i] = x.mean()", "has no 'mean'"),
    ("a, b = 1, 2, 3", "3 values are unpacked into 2"),
    ("items = [1, 2]\nitems[0] = 3", "am.thread_array"),
    ("items = []\nitems.append(i)", "am.thread_array"),
    ("return i", "a kernel returns nothing"),
    ("for j in range(i):\n    total += j", "'total' has no value yet"),
    ("y = None\nif i:\n    y = 1\nx[i] = y", "'y' is None on some paths"),
    ("t = tiles.zeros(8)\nfor j in range(9):\n    t = t + 1", "write t[:] = ..."),
    ("s = 0\nfor j in tiles.parallel(8):\n    s += x[j]", "each step's own in a parallel loop"),
    ("for j in tiles.parallel(8):\n    break", "`break` cannot leave a parallel loop"),
    ("if x:  # !\n    pass", "neither true nor false"),
    ("t = am.threadgroup_array(i)", "known before the kernel runs"),
    ("t = tiles.zeros(8, np.float64)", "not a type that a kernel has"),
    ("x[:] = 0", "needs a constant shape"),
    ("t = tiles.zeros(8) + tiles.zeros(4)", "(8) and (4) do not broadcast"),
    ("x[i] = tiles.zeros(8)[i]", "spread over the threads"),
    ("if i < 3:\n    am.threadgroup_barrier()", "may not agree on the condition at line 11"),
    ("if i < 3:\n    return\nam.threadgroup_barrier()", "some may return at line 12"),
    ("for j in range(4):\n    am.threadgroup_barrier()  # !\n    if i: break", "may not agree"),
    ("am.atomic_fetch_max(x[i], 1)", "no atomic fetch_max"),
    ("am.atomic_fetch_add(x, 1)", "takes an element first"),
    ("x[i] = am.simd_sum(1, 2)", "takes 1 arguments, not 2"),
    ("t = tiles.zeros()", "zeros(): missing a required argument: 'shape'"),
    ("t = m.decoded('int3')", "the format cannot be 'int3'"),
    ("t = am.threadgroup_array(10000)  # !\nt[i] = 1", "the limit is 32768"),
    ("assert len(x) == 5, 'five'", "assert five: 4 is not 5"),
    ("assert m.ndim == 3", "assert m.ndim == 3: 2 is not 3"),
]


@pytest.mark.parametrize(("body", "words"), REFUSED)
def test_a_refusal_names_the_thing_and_the_line(body, words, tmp_path):
    lines, path = body.splitlines(), tmp_path / "refused.py"
    kernel = module_of(HEAD + textwrap.indent(body, "    "), path).f
    index = next((i for i, line in enumerate(lines) if "# !" in line), len(lines) - 1)
    line = HEAD.count("\n") + 1 + index
    with pytest.raises(am.Error, match=re.escape(words)) as error:
        kernel.source(np.zeros(4, np.float32), np.zeros((4, 4), np.uint8), device="cpu")
    assert str(error.value).startswith(f"{path}:{line}: ")
    assert error.value.findings[0].locations[0].line == line
    assert lines[index].strip() in error.value.__notes__[0]


def test_endless_recursion_is_refused_with_its_caller(tmp_path):
    kernel = module_of(HEAD + "    x[i] = fib(i)", tmp_path / "deep.py").f
    with pytest.raises(am.LimitError, match=r"deep.py:7: calls of fib\(\) nest") as error:
        kernel.source(np.zeros(4, np.float32), 0, device="cpu")
    assert error.value.__notes__[-1].endswith("deep.py:11")


def marked_lines(kernel):
    lines, first = inspect.getsourcelines(kernel)
    return {(__file__, first + i) for i, line in enumerate(lines) if "# !" in line}


def fault_of(kernel, *arguments, device="sanitize", **launch):
    with pytest.raises(am.KernelFault) as fault:
        kernel(*arguments, device=device, **launch)
        am.synchronize(device)
    finding = fault.value.findings[-1]
    assert {(place.file, place.line) for place in finding.locations} >= marked_lines(kernel)
    return finding


@am.kernel
def racy(x):
    shared, t = am.threadgroup_array(64), am.thread_index_in_threadgroup()
    shared[t] = x[t]  # !
    x[t] = shared[63 - t]  # !


@am.kernel
def past_the_row(x):
    i = am.thread_position_in_grid().x
    if i < 3 and x[0, i] > 0:
        pass
    x[0, i] = 1  # !


@am.kernel
def divides(x):
    x[0] = 7 // x[1]  # !


def test_the_sanitizer_names_python_lines():
    assert fault_of(racy, np.ones(64, np.float32), grid=64, threadgroup=64).kind == "race"
    assert fault_of(racy, am.ones(64, device="sanitize"), grid=64, threadgroup=64).kind == "race"
    assert (
        "outside axis 1 of 'x'" in fault_of(past_the_row, np.ones((2, 3), np.int32), grid=4).message
    )
    assert "zero" in fault_of(divides, np.zeros(2, np.int32), grid=1).message


def test_a_report_quotes_the_python():
    with pytest.raises(am.KernelFault, match=re.escape("x[t] = shared[63 - t]  # !")):
        racy(np.ones(64, np.float32), grid=64, threadgroup=64, device="sanitize")


def test_a_store_outside_an_array_is_dropped_elsewhere():
    x = np.zeros((2, 3), np.int32)
    past_the_row(x, grid=100, device="cpu")
    assert x.tolist() == [[1, 1, 1], [0, 0, 0]]


def test_assert_fails_at_its_line(device):
    if device.name == "apple":
        pytest.skip("Metal reports assertions in its own way")

    @am.kernel
    def positive(x):
        assert x[am.thread_position_in_grid().x] > 0  # !

    positive(np.ones(3, np.float32), grid=3, device=device)
    finding = fault_of(positive, np.float32([1, -1, 1]), grid=3, device=device)
    assert "x[am.thread_position_in_grid().x] > 0" in finding.message


def test_msl_that_does_not_compile_is_saved(tmp_path, monkeypatch):
    @am.kernel
    def unknown(x):
        x[0] = metal.call("no_such_function", float, x[0])  # !

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    x = np.zeros(1, np.float32)
    with pytest.raises(am.CompileError, match="no_such_function") as error:
        unknown(x, grid=1, device="cpu")
    (saved,) = tmp_path.glob("*/unknown.metal")
    assert str(saved) in str(error.value)
    assert Path(saved).read_text() == unknown.source(x)
    place = error.value.findings[0].locations[0]
    assert {(place.file, place.line)} == marked_lines(unknown)


def test_a_function_needs_its_source():
    text = "import anymetal as am\n@am.kernel\ndef f(x):\n    x[0] = 5\nx = am.zeros(1)\n"
    text += "f(x, grid=1)\nprint(int(x[0]))"
    assert subprocess.check_output([sys.executable, "-c", text], text=True) == "5\n"
    with pytest.raises(am.CompileError, match="the source of 'f' cannot be found"):
        exec(text, {})
    with pytest.raises(am.CompileError, match="only be called inside"):
        am.simd_sum(1)
