"""Fixtures that all test folders share."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest
from bench import harness

import anymetal as am

pytest_plugins = ["backend.cuda.ptx_assembly"]

# Tests neither fill the user's cache nor depend on the user's choice of device.
os.environ.setdefault("ANYMETAL_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "test-cache"))
os.environ.pop("ANYMETAL_DEVICE", None)


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        metavar="NAME[,NAME]",
        help="run kernel tests on these devices (default: every device present)",
    )
    parser.addoption(
        "--exhaustive",
        action="store_true",
        help="test every array operator with every type and layout (slow; needs 8 GB)",
    )


def pytest_configure(config):
    present = am.devices()
    chosen = [name for names in config.getoption("device") or [] for name in names.split(",")]
    for name in chosen:
        if name not in present:
            raise pytest.UsageError(f"--device {name}: the devices here are {', '.join(present)}")
    config.stash[DEVICE_NAMES] = chosen or present


DEVICE_NAMES = pytest.StashKey[list[str]]()


def pytest_generate_tests(metafunc):
    if "device_name" in metafunc.fixturenames:
        metafunc.parametrize("device_name", metafunc.config.stash[DEVICE_NAMES], scope="session")
    if "tiled_device" in metafunc.fixturenames:
        names = metafunc.config.stash[DEVICE_NAMES]
        names = names + ["sanitize-as-cpu"] * ("sanitize" in names)
        metafunc.parametrize("tiled_device", names, indirect=True)


@pytest.fixture
def tiled_device(request):
    """Each device present, and `sanitize` again with the kernels that libraries give `cpu`."""
    as_cpu = request.param == "sanitize-as-cpu"
    device = am.Device("sanitize", cpu_tilings=True) if as_cpu else am.Device(request.param)
    yield device
    assert am.synchronize(device).findings == []


@pytest.fixture(scope="session")
def device(device_name):
    """Each device present, in turn."""
    return am.Device(device_name)


@pytest.fixture
def true_counters(device):
    """For tests that count dispatches, commits or compilations."""
    if device.name == "apple" and device.info.description.startswith("anymetal "):
        pytest.skip("on our own metal-cpp, the device below `apple` counts everything again")


@pytest.fixture
def in_software(device):
    """For tests of what our sampling and rasterising define, and Metal does not promise."""
    if device.info.apple_gpu and not device.info.description.startswith("anymetal "):
        pytest.skip("Metal promises neither these roundings nor results for what it leaves open")


@pytest.fixture
def not_simulated(device):
    """For tests that need more of a GPU than its instructions, such as PyTorch on it."""
    if device.info.description.startswith("PTX simulator"):
        pytest.skip("needs a real GPU")


@pytest.fixture
def rng(request):
    """Random numbers that depend on the test's name alone, so every device sees the same data."""
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


@pytest.fixture(scope="session")
def mlx_include():
    return harness.mlx_include()
