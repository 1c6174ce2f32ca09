import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

SOURCE = """\
#include <metal_stdlib>
#include "inner/factor.h"
#include <extra.h>
using namespace metal;
constant half2 lift [[function_constant(4)]];
struct Pair { short a; float b; };
kernel void advance(device float* y, constant float& by, constant Pair& pair,
                    threadgroup float* staged, uint i [[thread_position_in_grid]],
                    uint own [[thread_index_in_threadgroup]]) {
  staged[own] = y[i] * FACTOR + by;
  y[i] = staged[own] + lift.y + pair.a * pair.b + EXTRA + OUTER;
}
kernel void shift(device int* to, const device int* from, uint i [[thread_position_in_grid]]) {
  to[i] += 100;
  to[i] += from[i] + from[i + 10];
}
kernel void mark(device int* y, constant uint& at) { y[at] += 1; }
kernel void blur(texture2d<float> image, sampler how, texture2d<float, access::write> out,
                 uint2 at [[thread_position_in_grid]]) {
  out.write(image.sample(how, float2(at) / 3), at);
}
struct Table { device int* y; };
kernel void through(constant Table& table) { *table.y = 1; }
"""
PROGRAM = """
import sys
import numpy as np
import anymetal as am

device = am.Device()
library = device.load("src/c.metal", include_dirs=["more"], defines={"OUTER": "0.25f"})
commands = device.queue().commands()
if sys.argv[1] == "advance":
    y = device.buffer(np.load("x.npy"))
    kernel = library.kernel("advance", {"lift": (1, 0.5)})
    for by in (1, 2, 3):
        arguments = [y, by, {"a": -3, "b": 0.5}]
        commands.dispatch(kernel, arguments, grid=100, threadgroup=32, threadgroup_memory={0: 128})
else:
    y = device.buffer(np.arange(40, dtype=np.int32))
    if sys.argv[1] == "shift":
        commands.dispatch(library.kernel("shift"), [y.view(12, 40)] + [y.view(12, 80)], grid=10,
                          threadgroup=4)
    elif sys.argv[1] == "through":
        commands.dispatch(library.kernel("through"), [{"y": y}], grid=1, threadgroup=1)
    else:
        for at in map(int, sys.argv[2:]):
            commands.dispatch(library.kernel("mark"), [y, at], grid=1, threadgroup=1)
commands.commit().wait()
np.save("final.npy", y.read())
"""
PYTHON = ["--", sys.executable, "program.py"]


@pytest.fixture(autouse=True)
def project(anymetal):
    Path("src/inner").mkdir(parents=True)
    Path("more").mkdir()
    Path("src/c.metal").write_text(SOURCE)
    Path("src/inner/factor.h").write_text("#define FACTOR 2\n")
    Path("more/extra.h").write_text("#define EXTRA 8\n")
    Path("program.py").write_text(PROGRAM)


def test_a_dispatch_replays_without_its_project(anymetal, device, monkeypatch):
    monkeypatch.setenv("ANYMETAL_DEVICE", device.name)
    anymetal("capture --dispatch 2 --kernel adv*", *PYTHON, "advance")
    shutil.rmtree("src")
    shutil.rmtree("more")
    Path("capture").rename("moved")
    states = [np.load("x.npy")]
    for by in (1, 2, 3):
        states.append(states[-1] * 2 + by + 7.25)
    np.testing.assert_array_equal(np.load("final.npy"), states[3])
    np.testing.assert_array_equal(np.load("moved/y.npy"), states[1])
    assert json.loads(Path("moved/launch.json").read_text())["args"]["by"] == 2
    for command in ("run", "bench --rounds 6"):
        anymetal(f"{command} moved/launch.json --out y=y.npy")
        np.testing.assert_array_equal(np.load("y.npy"), states[2])
        Path("y.npy").unlink()


def test_bindings_that_overlap_stay_one_buffer(anymetal):
    anymetal("capture", *PYTHON, "shift")
    anymetal("run capture/launch.json --device sanitize --out to=to.npy")
    start = np.arange(3, 13)
    np.testing.assert_array_equal(np.load("to.npy"), 2 * (start + 100) + start + 10)


def test_the_first_dispatch_with_a_finding(anymetal):
    result = anymetal("capture --finding -o found", *PYTHON, "mark", "3", "3", "40", "41")
    assert "out-of-bounds" in result.stderr
    assert np.load("found/y.npy")[3] == 5
    fault = anymetal("run found/launch.json --device sanitize", status=1).stderr
    assert "bytes 160 to 163" in fault
    if shutil.which("gdb"):
        shown = anymetal("debug found/launch.json --batch --ex continue --ex", "print at").stdout
        assert "@0x" in shown and ": 40" in shown


def test_textures_and_samplers(anymetal):
    line = (
        "run src/c.metal -Imore -DOUTER=0 --kernel blur --grid 7,5 --threadgroup 4,4 "
        "--arg image=random:bgra8Unorm:3x4 --arg how=linear,mirrorRepeat "
        "--arg out=zeros:rgba16Float:7x5 --out out=first.npy"
    )
    anymetal("capture --kernel blur --", anymetal.path, *line.split())
    anymetal("run capture/launch.json --out out=second.npy")
    assert len(np.unique(np.load("first.npy"))) > 20
    np.testing.assert_array_equal(np.load("second.npy"), np.load("first.npy"))


def test_listing_and_what_cannot_be_captured(anymetal):
    listed = anymetal("capture --list", *PYTHON, "mark", "1", "2").stderr
    assert listed == "anymetal: dispatch 1: mark\nanymetal: dispatch 2: mark\n"
    assert "no dispatch 3" in anymetal("capture --dispatch 3", *PYTHON, "mark", status=1).stderr
    assert "had an error" in anymetal("capture --finding", *PYTHON, "mark", "1", status=1).stderr
    assert "'table' holds pointers" in anymetal("capture", *PYTHON, "through", status=1).stderr
    assert not Path("capture").exists()
    assert "src exists" in anymetal("capture -o src", *PYTHON, "mark", "1", status=1).stderr
    assert Path("src/c.metal").read_text() == SOURCE


@pytest.mark.parametrize(
    ("view", "status", "message"),
    [("@12", 1, "which has 8"), ("@4:0:8", 1, "within bytes 4 to 8"), ("@0:4", 2, "@OFFSET")],
)
def test_bad_views(anymetal, view, status, message):
    Path("b.bin").write_bytes(bytes(8))
    line = f"run k.metal --kernel keep --grid 1 --threadgroup 1 --arg x=b.bin{view}"
    assert message in anymetal(line, status=status).stderr
