import pytest

import anymetal as am


@pytest.fixture(autouse=True)
def clean_run(request):
    """A test leaves no failed batch behind, and no warning from `sanitize`."""
    device = request.getfixturevalue("device") if "device" in request.fixturenames else None
    yield
    if device:
        assert am.synchronize(device).findings == []


@pytest.fixture
def cpu():
    """For rules that do not depend on the device."""
    return am.Device("cpu")
