"""Real debuggers, driven by scripts."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
struct Params { float scale; uint2 size; };
template <typename T>
T squared(T value) {
  T product = value * value;
  return product;
}
kernel void mix(const device float* x, device float* y, constant Params& params,
                uint2 at [[thread_position_in_grid]], uint own [[thread_index_in_threadgroup]]) {
  threadgroup float staged[16];
  const device float* row = x + at.y * params.size.x;
  float mine = row[at.x] * params.scale;
  staged[own] = mine;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  float other = staged[15 - own];
  float total = simd_sum(mine);
  half2 pair = half2(at) + 0.5h;
  float sum = 0;
  for (int k = 0; k < 4; ++k) {
    sum += squared(other + k);
  }
  y[at.y * params.size.x + at.x] = sum + total + pair.x;
}
kernel void stray(device float* y, uint i [[thread_position_in_grid]]) {
  uint place = i < 37 ? i : i + 1000;
  y[place] = 1;
  y[i] = 2;
}
constant bool has_extra [[function_constant(0)]];
kernel void walk(device float* y, const device float* extra [[function_constant(has_extra)]]) {
  float unused = *extra;
  for (device float* at = y; at < y + 3; ++at)
    *at += 1;
}
"""
MIX = (
    "debug d.metal --kernel mix --grid 8,12 --threadgroup 4,4 --arg x=x.npy "
    "--arg y=zeros:float32:96 --arg params.scale=2 --arg params.size=8,12"
)
STRAY = "debug d.metal --kernel stray --groups 3 --threadgroup 16 --arg y=zeros:float32:48"


@pytest.fixture(autouse=True)
def source(anymetal):
    Path("d.metal").write_text(SOURCE)


@pytest.fixture
def x():
    return np.load("x.npy")[:96].reshape(12, 8)


def debug(anymetal, debugger, line, *commands):
    if shutil.which(debugger) is None:
        pytest.skip(f"{debugger} is not installed")
    words = [word for command in commands for word in ("--ex", command)]
    result = anymetal(f"{line} --debugger {debugger} --batch", *words, input="")
    return result.stdout + result.stderr


def printed(output):
    return re.findall(r"(?m)^\$\d+ = (.*)$", output)


@pytest.mark.parametrize(("thread", "at"), [("5,6", (5, 6)), ("3,0 --group 0,2", (3, 8))])
def test_gdb_stops_in_one_thread_and_prints_its_values(anymetal, x, thread, at):
    column, row = at
    group = 2 * x[row // 4 * 4 :, column // 4 * 4 :][:4, :4]
    names = ["at", "mine", "other", "total", "pair", "row[1]", "params.scale", "staged[5]"]
    prints = [f"print {name}" for name in names]
    output = debug(anymetal, "gdb", f"{MIX} --thread {thread}", "break 19", "c", *prints, "c")
    assert printed(output) == [
        f"{{x = {column}, y = {row}}}",
        f"{2 * x[row, column]:g}",
        f"{group[3 - row % 4, 3 - column % 4]:g}",
        f"{group.sum():g}",
        f"{{x = {column}.5, y = {row}.5}}",
        f"{x[row, 1]:g}",
        "2",
        f"{group[1, 1]:g}",
    ], output
    assert output.count("Breakpoint 1, ") == 1
    assert "exited normally" in output


def test_gdb_steps_over_barriers_and_into_functions(anymetal, x):
    commands = [*["next"] * 10, "break squared<float> if value == " + f"{2 * x[3, 3] + 2:g}", "c"]
    commands += ["next", "print product", "up", "print k", "backtrace"]
    output = debug(anymetal, "gdb", f"{MIX} --thread 0", *commands)
    lines = [int(number) for number in re.findall(r"(?m)^(\d+)\t", output)]
    assert [line for line in lines if line >= 12][:9] == [*range(12, 21)], output
    assert printed(output) == [f"{(2 * x[3, 3] + 2) ** 2:g}", "2"], output
    assert re.search(r"#0 +squared<float> .* at d.metal:7\n#1 +mix .* at d.metal:21\n", output)


def test_a_variable_that_is_set_changes_the_result(anymetal):
    line = f"{MIX} --thread 2,1 --out y=y.npy"
    debug(anymetal, "gdb", line, "break 23", "c", "set var sum = 7", "set var total = 1", "c")
    assert np.load("y.npy")[10] == 7 + 1 + 2.5


@pytest.mark.parametrize(("choice", "thread"), [("", 37), ("--thread 44", 44)])
def test_gdb_stops_at_a_finding(anymetal, choice, thread):
    output = debug(anymetal, "gdb", f"{STRAY} {choice}", "c", "print place", "print y[i]")
    assert f"thread {thread - 32} (SIMD group 0, lane {thread - 32}) of threadgroup 2" in output
    assert "error: out-of-bounds" in output
    assert "27\t  y[place] = 1;" in output
    assert printed(output) == [str(thread + 1000), "0"]


def test_pointers_move_and_an_absent_argument_is_no_finding(anymetal, x):
    line = "debug d.metal --kernel walk --constant has_extra=false --grid 1 --threadgroup 1"
    commands = ["break 34", "c", "c", "c", "print at - y", "print *at", "c"]
    output = debug(anymetal, "gdb", f"{line} --arg y=x.npy", *commands)
    assert printed(output) == ["2", f"{x[0, 2]:g}"], output
    assert "exited normally" in output


def test_lldb(anymetal, x):
    commands = ["b d.metal:19", "c", "v at.y mine row[1] params.scale", "next", "next"]
    output = debug(anymetal, "lldb", f"{MIX} --thread 5,6", *commands)
    values = re.findall(r"(?m)^\(.*\) (?:at.y|mine|row\[1\]|params.scale) = (.*)$", output)
    assert values == ["6", f"{2 * x[6, 5]:g}", f"{x[6, 1]:g}", "2"], output
    assert "d.metal:21" in output


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [
        ("--thread 48", 2, "thread (48, 0, 0) is outside a grid of 48x1x1"),
        ("--thread 16 --group 1", 2, "outside a threadgroup of 16x1x1"),
        ("--thread 0,0,0,0", 2, "4 coordinates"),
        ("--thread 0 --debugger ./absent", 1, "cannot run './absent'"),
    ],
)
def test_refusals(anymetal, more, status, message):
    assert message in anymetal(f"{STRAY} --debugger gdb {more}", status=status).stderr
