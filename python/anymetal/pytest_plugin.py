"""Gives pytest the option `--anymetal-mlx`."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("anymetal").addoption(
        "--anymetal-mlx",
        action="store_true",
        help="run mx.fast.metal_kernel on anymetal's default device ($ANYMETAL_DEVICE)",
    )


# Before any conftest.py is read, since one may ask MLX whether it has a GPU.
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.anymetal_mlx:
        from anymetal.mlx import install

        early_config.add_cleanup(install())
