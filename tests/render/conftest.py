import pytest

from render.stage import Stage


@pytest.fixture(scope="session")
def stage(device):
    return Stage(device)
