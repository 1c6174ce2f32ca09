import platform
from pathlib import Path

import pytest

import anymetal as am

# The older two take the lowerings that do without mask registers, and without any masked access.
PROCESSORS = ["host", "x86-64-v3", "x86-64-v2"] if platform.machine() == "x86_64" else ["host"]


@pytest.fixture(scope="session", params=PROCESSORS)
def cpu(request):
    """The cpu device, generating code for each processor in turn."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "host":
            patch.setenv("ANYMETAL_CPU", request.param)
        # Devices with equal options are shared, so each processor gets a time limit of its own.
        return am.Device("cpu", time_limit=30 + PROCESSORS.index(request.param))


@pytest.fixture(scope="session")
def lowerings():
    return am.Program.load(Path(__file__).with_name("lowerings.metal"))
