"""A file that also tessellates: its kernels serve, and each tool says which functions do not."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
struct Point { float4 place [[position]]; };
float4 shade(intersector<float> image) { return image.read(uint2(0)); }
[[patch(quad, 4)]] vertex Point draw(const device Point* points) { return points[0]; }
kernel void paint(intersector<float> image, device float4* y) { *y = shade(image); }
kernel void move(device Point* points, uint i [[thread_position_in_grid]]) { points[i].place += i; }
"""


@pytest.fixture(autouse=True)
def source(anymetal):
    Path("mixed.metal").write_text(SOURCE)


def assert_only_move_runs(library, rng):
    assert library.kernel_names == ["draw", "paint", "move"]
    given = rng.integers(1, 99, (5, 4)).astype(np.float32)
    points = given.copy()
    library.kernel("move").run([points], grid=5, threadgroup=5)
    np.testing.assert_array_equal(points, given + np.arange(5)[:, None])
    with pytest.raises(am.CompileError, match=r"mixed.metal:6:\d+: error: 'intersector' is not"):
        library.kernel("paint")


def test_the_other_kernel_runs(device, rng):
    assert_only_move_runs(device.load("mixed.metal"), rng)


def test_check_reports_each_function(anymetal):
    report = anymetal.json("check --no-advice mixed.metal", status=1)
    assert report["files"][0]["failed"] == ["draw", "paint"]
    findings = [error["findings"][0] for error in report["errors"]]
    assert [(f["kind"], f["locations"][0]["line"]) for f in findings] == [
        ("unsupported", 5),
        ("unsupported", 6),
    ]
    assert [warning["locations"][0]["line"] for warning in report["warnings"]] == [4]
    anymetal("check mixed.metal --kernel move")


@pytest.mark.parametrize("flags", ["", "--threadgroup 5"])
def test_an_archive_keeps_them_as_source(anymetal, device, rng, flags):
    result = anymetal.json(f"compile mixed.metal --device cpu -o mixed.amlib {flags}")
    assert result["source_only"] == ["draw", "paint"]
    assert "not supported: draw, paint" in result["warnings"][-1]["message"]
    assert_only_move_runs(device.load("mixed.amlib"), rng)
    anymetal("compile mixed.metal --device cpu --kernel paint -o paint.amlib", status=1)


def test_apples_tools_build_the_library_and_warn(anymetal, device, rng):
    tools = anymetal("config --tools-dir").stdout.strip()
    command = [os.path.join(tools, "metal"), "mixed.metal", "-o", "mixed.metallib"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "'draw' cannot be used" in done.stderr and "'paint' cannot be used" in done.stderr
    assert_only_move_runs(device.load("mixed.metallib"), rng)
