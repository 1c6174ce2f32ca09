"""Runs the custom Metal kernels of an MLX program through anymetal."""

import functools
import importlib
from collections.abc import Callable

from anymetal._core import Device
from anymetal.custom_kernel import metal_kernel


def install(device: Device | None = None) -> Callable[[], None]:
    """Routes `mx.fast.metal_kernel` to anymetal, and returns a function that undoes it.

    Where MLX has no GPU, it is also made to say that Metal is available, and `mx.gpu` names its
    CPU, so that code which checks for a GPU or asks for its stream goes on to its kernels.
    `mx.compile` is turned off, since it cannot trace a kernel that runs outside MLX.
    """
    mx = importlib.import_module("mlx.core")
    patches = [
        (mx.fast, "metal_kernel", functools.partial(metal_kernel, device=device)),
        (mx.metal, "is_available", lambda: True),
    ]
    if not mx.is_available(mx.gpu):
        patches.append((mx, "gpu", mx.cpu))
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in patches]
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)
    mx.disable_compile()

    def uninstall() -> None:
        for owner, name, original in originals:
            setattr(owner, name, original)
        mx.enable_compile()

    return uninstall
