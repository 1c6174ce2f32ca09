"""What the three examples share: a ball, a camera, and the way to a picture."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import anymetal as am

SHAPE = (270, 480)
FORMAT = "rgba8Unorm_srgb"
NEAREST: dict[str, Any] = {"depth_compare": "less", "writes_depth": True}


def ball(device: am.Device, rings: int = 20) -> tuple[am.Buffer, am.Buffer]:
    """Points on the unit sphere, and the indices of triangles that are clockwise from outside."""
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 2 * rings), np.linspace(0, np.pi, rings))
    points = np.stack(
        [np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)], -1
    )
    first = np.arange(around.size).reshape(around.shape)[:-1, :-1].reshape(-1, 1)
    indices = first + np.array([0, 1, 2 * rings, 2 * rings, 1, 2 * rings + 1])
    return device.buffer(points.astype(np.float32)), device.buffer(indices.astype(np.uint16))


def projection(zoom: float = 2.0) -> np.ndarray:
    """Column by column, for a camera that looks along z."""
    across = zoom * SHAPE[0] / SHAPE[1]
    return np.float32([[across, 0, 0, 0], [0, zoom, 0, 0], [0, 0, 1.001, 1], [0, 0, -0.1, 0]])


def library(device: am.Device, script: str) -> am.Library:
    return device.load(Path(script).with_suffix(".metal"))


def save(render: Callable[..., np.ndarray]) -> None:
    """To the file that the command line names first. Further words go to `render`."""
    Image.fromarray(render(am.Device(), *sys.argv[2:])[..., :3]).save(sys.argv[1])
