import pytest

import anymetal as am


@pytest.fixture(autouse=True)
def clean_run(request):
    """A test leaves no finding of `sanitize`, not even a warning."""
    device = request.getfixturevalue("device") if "device" in request.fixturenames else None
    yield
    assert not device or am.synchronize(device).findings == []


@pytest.fixture
def fast_device(device, not_simulated):
    """For sizes that checking every access would take too long over."""
    if device.info.finds_hazards:
        pytest.skip("the matrices are large")
    return device


@pytest.fixture
def cpu():
    """For rules that do not depend on the device."""
    return am.Device("cpu")
