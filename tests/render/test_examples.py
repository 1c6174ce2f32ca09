"""The examples give the pictures in the manual, and the profiler tells their passes apart."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "rendering"
PIXELS = 270 * 480


@pytest.fixture
def example(stage, monkeypatch, not_simulated):
    if stage.device.info.finds_hazards:
        pytest.skip("too slow here")
    monkeypatch.syspath_prepend(EXAMPLES)

    def render(name, *words):
        if name == "culling" and stage.device.info.apple_gpu:
            pytest.skip("this device refuses draws that a kernel encodes")
        return importlib.import_module(name).render(stage.device, *words)

    return render


@pytest.mark.parametrize("name", ["deferred", "transparency", "culling"])
@pytest.mark.usefixtures("in_software")
def test_the_picture_is_the_manuals(example, name):
    expected = np.asarray(Image.open(ROOT / "docs" / "pictures" / f"{name}.png"), int)
    # Fast math may move a corner by a step, and with it a few samples.
    assert (np.abs(example(name)[..., :3] - expected).max(-1) > 1).mean() < 1e-3


def test_one_pass_equals_two(example):
    assert_array_equal(example("deferred", "one-pass"), example("deferred", "two-pass"))


def test_transparency_does_not_depend_on_order(example):
    assert_array_equal(example("transparency", "1"), example("transparency", "2"))


def test_culling_for_the_view_itself_changes_nothing(example):
    assert_array_equal(example("culling", "2"), example("culling", "0.01"))


def profile(*words):
    command = ["anymetal", "profile", "--json", "--", sys.executable, *map(str, words)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def total(report, what):
    return sum(one[what] for each in report["render_passes"] for one in each["attachments"])


def test_the_profiler_shows_what_one_pass_saves(tmp_path):
    one, two = (
        profile(EXAMPLES / "deferred.py", tmp_path / "lit.png", passes)
        for passes in ("one-pass", "two-pass")
    )
    assert total(one, "stored") == 4 * PIXELS
    assert total(two, "stored") == (4 + 4 + 8 + 16) * PIXELS
    assert total(one, "saved") - total(two, "saved") == (4 + 8 + 16) * PIXELS
    assert not one["warnings"] + two["warnings"]
    counts = two["render_passes"][1]["counts"]
    assert (counts["vertices"], counts["binned"], counts["clipped"]) == (3, 1, 1)
    assert counts["covered"] == counts["shaded"] == PIXELS
    counts = two["render_passes"][0]["counts"]
    assert counts["primitives"] == 91 * 2 * 19 * 39 > 2 * counts["binned"] > 0
    assert 91 * 800 <= counts["vertices"] < counts["primitives"]
    assert counts["covered"] > counts["shaded"] > PIXELS / 2


WASTEFUL = """
import sys
sys.path.insert(0, sys.argv[1])
import anymetal as am
from render.stage import *
stage = Stage(am.Device())
color, extra, depth = map(stage.target, ["r32Float", "r8Unorm", "depth32Float"])
stage.device.render(am.RenderPass([extra], am.Attachment(depth, store="dontCare")))
commands = stage.device.queue().commands().render(am.RenderPass([None, color]))
commands.render(am.RenderPass([None, am.Attachment(color, load="load")])).commit().wait()
render = am.RenderPass([color], stage.target("depth16Unorm"))
for target in (am.ColorTarget("r32Float", ADD), "r32Float"):
    pipeline = stage.pipeline("plain", "counted", target, depth="depth16Unorm")
    render.draw(pipeline, 3, vertex=[points_of(COVER)], **LESS)
stage.device.render(render)
"""


LOADING = """
import sys
sys.path.insert(0, sys.argv[1])
import anymetal as am
from render.stage import *
stage = Stage(am.Device())
target = am.Attachment(stage.target("rg16Float"), load="load")
color, scissor = eval(sys.argv[2])
pipeline = stage.pipeline("plain", "colored", color)
render = am.RenderPass([target]).draw(pipeline, 3, vertex=[points_of(COVER)], scissor=scissor)
stage.device.render(render)
"""


@pytest.mark.parametrize(
    ("draw", "is_needless"),
    [
        ("'rg16Float', ()", True),
        ("'rg16Float', (0, 0, 69, 45)", False),
        ("am.ColorTarget('rg16Float', ADD), ()", False),
        ("am.ColorTarget('rg16Float', writes='r'), ()", False),
    ],
)
def test_a_load_is_needless_if_all_of_it_is_drawn_over(draw, is_needless):
    warnings = profile("-c", LOADING, ROOT / "tests", draw)["warnings"]
    assert [one["kind"] for one in warnings] == ["needless-load"] * is_needless


def test_advice_on_passes():
    advice = {
        one["kind"]: one["message"] for one in profile("-c", WASTEFUL, ROOT / "tests")["warnings"]
    }
    assert "the depth attachment of render pass (70x45) stores 6.2 KiB" in advice["needless-store"]
    assert "command 0 ('counted')" in advice["opaque-after-ordered"]
    assert len(advice) == 4
    assert advice.keys() > {"could-be-memoryless", "passes-could-merge"}
