"""Gives pytest the options `--anymetal-mlx` and `--anymetal-torch`."""

from collections.abc import Generator
from typing import Any

import pytest

from anymetal.errors import KernelFault


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("anymetal")
    group.addoption(
        "--anymetal-mlx",
        action="store_true",
        help="run mx.fast.metal_kernel on anymetal's default device ($ANYMETAL_DEVICE)",
    )
    group.addoption(
        "--anymetal-torch",
        action="store_true",
        help="give PyTorch an mps device, whose shaders run on anymetal's default device",
    )


# Before any conftest.py is read, since one may ask the library whether it has a GPU.
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.anymetal_mlx:
        from anymetal import mlx

        early_config.add_cleanup(mlx.install())
    if early_config.known_args_namespace.anymetal_torch:
        from anymetal import torch

        early_config.add_cleanup(torch.install())
        early_config.pluginmanager.register(_SwallowedFaults())


def _is_expected(fault: KernelFault) -> bool:
    """Whether the function that caught it names its class, as `pytest.raises` makes it do."""
    catcher = fault.__traceback__
    return catcher is not None and KernelFault.__name__ in catcher.tb_frame.f_code.co_names


class _SwallowedFaults:
    """Fails a test whose kernel has a finding, even if the program falls back on other code."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        faults: list[KernelFault] = []
        initialise = KernelFault.__init__

        def noting(fault: KernelFault, *args: Any, **kwargs: Any) -> None:
            initialise(fault, *args, **kwargs)
            faults.append(fault)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(KernelFault, "__init__", noting)
            result = yield
        for fault in faults:
            if fault.findings and not _is_expected(fault):
                pytest.fail(f"the program caught a kernel's fault:\n{fault}", pytrace=False)
        return result

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call
