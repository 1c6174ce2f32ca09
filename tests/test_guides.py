"""The examples in the guides that belong to no one part."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anymetal as am

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_testing_guides_test_passes(tmp_path):
    (tmp_path / "test_guide.py").write_text(blocks("docs/testing.md", "python")[0])
    output = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, text=True
    )
    assert "8 passed" in output


def test_the_ported_kernel_sums_its_blocks(device, rng):
    kernel = device.compile(blocks("docs/porting.md", "metal")[0]).kernel("block_sums")
    x, sums = rng.uniform(1, 2, 250).astype(np.float32), np.zeros(3, np.float32)
    kernel.run([x, sums, x.size], groups=(3,), threadgroup=(96,))
    np.testing.assert_allclose(sums, np.add.reduceat(x.astype(np.float64), [0, 96, 192]), 1e-6)


def test_the_demo_checks_its_result():
    output = subprocess.check_output([sys.executable, ROOT / "examples/python/quickstart.py"])
    assert b"matches NumPy" in output


def test_the_readmes_example_runs_and_its_report_is_real():
    (example,) = blocks("README.md", "python")
    exec(example)
    racy = re.sub(r"  threadgroup_barrier.*\n", "", example).replace(
        "Device()", "Device('sanitize')"
    )
    with pytest.raises(am.KernelFault) as fault:
        exec(racy)
    assert str(fault.value) in (ROOT / "README.md").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="a Mac has Apple's own")
@pytest.mark.parametrize("page", ["docs/objective-c.md", "docs/mps.md"])
def test_the_objective_c_hosts_check_their_results(tmp_path, page):
    (tmp_path / "host.m").write_text(blocks(page, "objc")[0])
    subprocess.run(["sh", "-ec", blocks(page, "sh")[0]], cwd=tmp_path, check=True)


def test_the_texture_guides_examples_hold():
    examples = blocks("docs/textures.md", "python")
    assert len(examples) == 3
    exec("\n".join(examples), {})


def test_the_linking_guides_examples_hold():
    examples = blocks("docs/linking.md", "python")
    assert len(examples) == 4
    exec("\n".join(examples), {})


@pytest.mark.parametrize("page", ["docs/fft.md", "docs/convolution.md"])
def test_the_examples_of_transforms_and_convolution_hold(page):
    (example,) = blocks(page, "python")
    exec(example, {})
