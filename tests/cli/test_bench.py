import json
from pathlib import Path

import numpy as np
import pytest

KERNELS = """\
#define ARGUMENTS const device float* x, device float* y, uint i [[thread_position_in_grid]]
#ifndef BIAS
#define BIAS 0
#endif
kernel void add(ARGUMENTS) { y[i] += x[i] + (i >= 7 ? BIAS : 0); }
kernel void also_add(ARGUMENTS) { y[i] = x[i] + y[i]; }
kernel void sized(ARGUMENTS, uint size [[threads_per_threadgroup]]) { y[i] = size > 128; }

// Never ends if it meets its own output.
kernel void once(const device float* x, volatile device float* y,
                 uint i [[thread_position_in_grid]]) {
  while (y[i] != 1) {}
  y[i] = 2;
}
"""
LAUNCH = (
    "bench b.metal --grid 1000 --threadgroup 64 --rounds 12 "
    "--arg x=random:float32:1000 --arg y=ones:float32:1000"
)


@pytest.fixture(autouse=True)
def source(anymetal):
    Path("b.metal").write_text(KERNELS)


def test_medians_and_spread_from_a_launch_file(anymetal, device):
    launch = {"file": "b.metal", "kernel": "add", "grid": 100, "threadgroup": 32}
    launch["args"] = {"x": "x.npy", "y": "ones:float32:100"}
    Path("l.json").write_text(json.dumps(launch))
    (result,) = anymetal.json(f"bench l.json --rounds 7 --out y=y.npy --device {device.name}")[
        "results"
    ]
    assert len(result["seconds"]) == 14
    figures = [result["least"], result["quartiles"][0], result["median"], result["quartiles"][1]]
    assert figures == pytest.approx(np.quantile(result["seconds"], [0, 0.25, 0.5, 0.75]))
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy") + 1)


def test_every_run_starts_from_the_same_contents(anymetal):
    text = anymetal(f"{LAUNCH} --kernel once --device cpu --time-limit 5").stdout
    assert "do not predict an Apple GPU's" in text


def test_paired_comparison_of_in_place_kernels(anymetal, device):
    result = anymetal.json(
        f"{LAUNCH} --kernel add --against-kernel also_add --device {device.name}"
    )
    a, b = (np.reshape(each["seconds"], (12, 2)).sum(axis=1) for each in result["results"])
    ratios = np.sort(a / b)
    assert result["speedup"]["median"] == pytest.approx(np.median(ratios))
    # The sign test's table gives the third and the tenth of twelve.
    assert result["speedup"]["interval"] == pytest.approx(ratios[[2, 9]])
    assert (result["speedup"]["verdict"] == "faster") == (ratios[2] > 1)


def test_versions_that_differ_are_not_timed(anymetal):
    line = f"{LAUNCH} --kernel add --against b.metal --against-define BIAS=0.25"
    result = anymetal(line, status=1)
    assert "993 of 1000 values differ\n  first: y[7] is" in result.stderr
    assert "median" not in result.stdout
    assert "The outputs agree" in anymetal(f"{line} --atol 0.25").stdout


def test_sweep_ranks_the_sizes_that_give_the_same_outputs(anymetal):
    result = anymetal.json(f"{LAUNCH} --kernel sized --sweep --try-threadgroup 2048")
    assert sorted(each["threadgroup"][0] for each in result["results"]) == [32, 64, 128]
    assert [each["threadgroup"][0] for each in result["rejected"]] == [256, 512, 1024, 2048]
    medians = [each["median"] for each in result["results"]]
    assert medians == sorted(medians)


def test_a_long_run_shows_progress(anymetal):
    line = LAUNCH.replace("--rounds 12", "--seconds 2.3 --warm-up 0").replace("1000", "1000000")
    assert "% done after" in anymetal(f"{line} --kernel add --device cpu").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LAUNCH} --sweep --against b.metal", "not both"),
        (LAUNCH.replace("12", "5"), "--rounds"),
        (f"{LAUNCH} --against l.json", "takes a .metal file"),
    ],
)
def test_wrong_usage(anymetal, line, message):
    assert message in anymetal(f"{line} --kernel add", status=2).stderr
