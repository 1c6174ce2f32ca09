import os
import subprocess
from pathlib import Path

import pytest

import anymetal as am

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "output"), [("saxpy", "25 50 75"), ("replay", "10 10"), ("texture", "0 2 6 8")]
)
def test_example_prints_what_it_says(device, name, output):
    program = Path(am.__file__).parents[2] / "bin" / f"example_{name}"
    environment = {**os.environ, "ANYMETAL_DEVICE": device.name}
    result = subprocess.run([program], capture_output=True, text=True, timeout=60, env=environment)
    assert (result.stdout.strip(), result.stderr) == (output, "")
    assert f"// {output}\n" in (ROOT / "examples" / "runtime" / f"{name}.cpp").read_text()


def test_the_guide_opens_with_the_example():
    example = (ROOT / "examples" / "runtime" / "saxpy.cpp").read_text()
    assert f"```cpp\n{example}```" in (ROOT / "docs" / "runtime.md").read_text()
