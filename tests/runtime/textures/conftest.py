import pytest


@pytest.fixture
def device(device):
    if device.info.apple_gpu:
        pytest.skip("this device has no textures")
    return device
