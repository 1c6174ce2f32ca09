"""A pytest plug-in for machines with no GPU: `--assemble-ptx` runs ptxas on every test kernel."""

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


def assemble(program, name, constants):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANYMETAL_DUMP_DIR", folder)
        patch.setenv("ANYMETAL_CUDA_ARCH", "sm_90")
        program.check(name, constants, device="cuda")
        (ptx,) = Path(folder).glob("*.ptx")
        command = ["ptxas", "-O0", "-arch=sm_90", ptx, "-o", ptx.with_suffix(".cubin")]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"ptxas refuses kernel '{name}':\n{result.stderr}"


@pytest.fixture(scope="session")
def built_kernels():
    """What `Library.kernel` has built on cpu, less what has been assembled since."""
    pending, seen = [], {}
    build = am.Library.kernel

    def note(library, name, constants=None):
        kernel = build(library, name, constants)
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
    pending = request.getfixturevalue("built_kernels") if wanted and shutil.which("ptxas") else []
    yield
    while pending:
        assemble(*pending.pop())
