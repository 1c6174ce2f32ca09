"""The examples of docs/pytorch.md. That of several GPUs is in test_gpus.py."""

import re
import runpy
from pathlib import Path

import pytest

import anymetal as am

GUIDE = (Path(__file__).parents[3] / "docs/pytorch.md").read_text()
FIRST, ATAN2, *CUSTOM, _ = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_program_and_its_custom_operators(mps, tmp_path, capsys):
    (path := tmp_path / "guide.py").write_text("\n".join([FIRST, *CUSTOM]))
    runpy.run_path(str(path))
    assert f"# {capsys.readouterr().out}" in FIRST


def test_atan2_is_added_and_tested_in_under_20_lines(mps):
    if mps.info.finds_hazards:
        pytest.skip("some of the samples have a million elements")
    assert ATAN2.count("\n") < 20
    exec(ATAN2, names := {})
    try:
        names["test_atan2"]()
    finally:
        am.torch.implement("atan2", am.atan2)()
