"""The examples on the pages of the manual run, each page as one script."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "".join(re.findall(f"(?ms)^```{language}\n(.*?)^```$", (DOCS / page).read_text()))


def test_python_page():
    output = subprocess.check_output([sys.executable, "-c", examples("python.md", "python")])
    assert b" us on " in output


@pytest.mark.parametrize("page", ["sanitizer.md", "compatibility.md", "rendering.md"])
def test_page_shows_what_its_example_prints(page):
    output = subprocess.check_output([sys.executable, "-c", examples(page, "python")], text=True)
    assert output.strip()
    assert output.strip() in (DOCS / page).read_text()


def test_command_line_page(anymetal, monkeypatch):
    monkeypatch.setenv("PATH", str(anymetal.path.parent), prepend=os.pathsep)
    subprocess.run(["bash", "-ec", examples("command-line.md", "sh")], check=True)
    assert np.load("y.npy").any()
    np.testing.assert_array_equal(np.load("z.npy"), 0.5 * np.load("y.npy") + 1)
    np.testing.assert_array_equal(np.asarray(Image.open("mirror.png"))[3, 0], [199, 3, 0, 255])


def test_projects_page(anymetal, monkeypatch):
    monkeypatch.setenv("PATH", str(anymetal.path.parent), prepend=os.pathsep)
    output = subprocess.check_output(["bash", "-ec", examples("projects.md", "sh")], text=True)
    assert "kernels/scale.metal: 1 kernel compiled" in output
    assert output.endswith("2 passed, 0 failed\n")
    Path("anymetal.toml").write_text(examples("projects.md", "toml"))
    Path("host.m").write_text('const char* prelude = "#define T int\\n#define SCALE 2";')
    Path("metal").mkdir()
    for name in ("metal/common", "metal/dense", "kernels/tensor_a"):
        Path(f"{name}.metal").write_text("kernel void k() {}" if "dense" in name else "")
    assert "host.m joined with 2 more: 1 kernel" in anymetal("check -DT=int").stdout


def test_profiler_page(anymetal, monkeypatch):
    monkeypatch.setenv("PATH", str(anymetal.path.parent), prepend=os.pathsep)
    assert b"B is " in subprocess.check_output(["bash", "-ec", examples("profiler.md", "sh")])
    subprocess.run([sys.executable, "-c", examples("profiler.md", "python")], check=True)


@pytest.mark.skipif(shutil.which("gdb") is None, reason="gdb is not installed")
def test_debugging_page(anymetal, monkeypatch):
    for folder in (anymetal.path.parent, Path(sys.executable).parent):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    output = subprocess.check_output(["bash", "-ec", examples("debugging.md", "sh")], text=True)
    assert output[output.rindex("4\t") :] in (DOCS / "debugging.md").read_text()
