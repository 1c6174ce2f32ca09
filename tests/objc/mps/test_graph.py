"""MPSGraph against PyTorch. A process has one Metal device, so each device gets a process."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="a Mac has Apple's own"),
    pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch"),
]


def test_graphs_equal_pytorchs(device, not_simulated):
    # The operations are those of arrays, whose own tests run on `sanitize`.
    folder = Path(__file__).parent
    cases = sorted(folder.glob("model_cases.py" if device.info.finds_hazards else "*_cases.py"))
    words = ["anymetal", "exec", "--", sys.executable, "-m", "pytest", "-q", "--noconftest"]
    result = subprocess.run(
        [*words, "-p", "no:cacheprovider", "-p", "host", *cases],
        cwd=folder,
        env=os.environ | {"ANYMETAL_DEVICE": device.name, "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
