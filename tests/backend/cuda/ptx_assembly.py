"""A pytest plug-in for machines with no GPU: `--assemble-ptx` runs ptxas on every test kernel."""

import functools
import importlib.metadata
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import anymetal as am


def pytest_addoption(parser):
    parser.addoption(
        "--assemble-ptx",
        action="store_true",
        help="also compile each kernel that a test builds on cpu for cuda, and run ptxas on it",
    )


def pytest_configure(config):
    if config.getoption("assemble_ptx") and find_ptxas() is None:
        raise pytest.UsageError(
            "--assemble-ptx needs ptxas: install the 'test' extra, which has nvidia-cuda-nvcc, "
            "or put a CUDA toolkit on PATH"
        )


@functools.cache
def find_ptxas():
    """The one in NVIDIA's Python package, whose version we choose, or else the one on PATH."""
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    return next((file.locate() for file in files if file.name == "ptxas"), shutil.which("ptxas"))


@functools.cache
def run_ptxas(text):
    """Tests for several processors build the same kernel, and a large one takes ptxas a minute."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(text)
        command = [find_ptxas(), "-O0", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def assemble(program, name, constants):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANYMETAL_DUMP_DIR", folder)
        patch.setenv("ANYMETAL_CUDA_ARCH", "sm_90")
        program.check(name, constants, device="cuda")
        (ptx,) = Path(folder).glob("*.ptx")
        result = run_ptxas(ptx.read_text())
    assert result.returncode == 0, f"ptxas refuses kernel '{name}':\n{result.stderr}"


@pytest.fixture(scope="session")
def built_kernels():
    """What `Library.kernel` has built on cpu, less what has been assembled since."""
    pending, seen = [], {}
    build = am.Library.kernel

    @functools.wraps(build)
    def note(library, name, constants=None, functions=()):
        kernel = build(library, name, constants, functions)
        key = (id(library), name, repr(constants))
        if library.device.name == "cpu" and key not in seen:
            seen[key] = library  # Keeps the id in use.
            pending.append((library.program, name, constants))
        return kernel

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(am.Library, "kernel", note)
        yield pending


@pytest.fixture(autouse=True)
def assemble_built_kernels(request):
    wanted = request.config.getoption("assemble_ptx") and "device" in request.fixturenames
    pending = request.getfixturevalue("built_kernels") if wanted else []
    yield
    while pending:
        assemble(*pending.pop())
