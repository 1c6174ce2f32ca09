import pytest

from render.stage import Stage


@pytest.fixture(scope="session")
def stage(device):
    if device.info.apple_gpu:
        pytest.skip("this device takes no render passes")
    return Stage(device)
