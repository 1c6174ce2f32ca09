import sys

import pytest

import anymetal as am


@pytest.fixture(scope="module")
def mps(device):
    """PyTorch's `mps` device, on each of ours in turn."""
    if sys.platform != "linux" or device.name == "apple":
        pytest.skip("a Mac has its own")
    if device.info.description.startswith("PTX simulator"):
        pytest.skip("needs a real GPU")
    uninstall = am.torch.install(device)
    yield device
    uninstall()
