"""Pipelines and small passes for the tests."""

from pathlib import Path

import numpy as np

import anymetal as am

SHADERS = Path(__file__).with_name("shaders.metal")
SIZE = (45, 70)  # Height and width: two rows of three tiles, cut short both ways.
ADD = am.Blend("one", "one")
LESS = {"depth_compare": "less", "writes_depth": True}
# One triangle over the whole target.
COVER = np.float32([[-1, -1, 0.5, 1], [3, -1, 0.5, 1], [-1, 3, 0.5, 1]])


def points_of(positions, colors=0):
    points = np.empty((len(positions), 2, 4), np.float32)
    points[:, 0], points[:, 1] = positions, colors
    return points


def from_pixels(pixels, depth=0.5, w=1.0, size=SIZE):
    """Clip positions for these on the screen."""
    pixels = np.asarray(pixels, np.float64).reshape(-1, 2)
    x, y = 2 * pixels[:, 0] / size[1] - 1, 1 - 2 * pixels[:, 1] / size[0]
    return (np.stack(np.broadcast_arrays(x, y, depth, 1.0), 1) * np.reshape(w, (-1, 1))).astype("f")


class Stage:
    def __init__(self, device, source=None):
        self.device = device
        self.library = device.load(SHADERS) if source is None else self.compile(source)
        self._pipelines = {}

    def compile(self, source):
        return self.device.compile(SHADERS.read_text() + source, "shaders.metal")

    def having(self, source):
        return Stage(self.device, source)

    def pipeline(self, vertex, fragment, *colors, tile=None, **state):
        key = repr((vertex, fragment, colors, tile, state))
        if key not in self._pipelines:
            vertex, fragment, tile = (
                name and self.library.kernel(name) for name in (vertex, fragment, tile)
            )
            self._pipelines[key] = self.device.render_pipeline(
                vertex, fragment, tile=tile, colors=colors, **state
            )
        return self._pipelines[key]

    def target(self, format, size=SIZE, **options):
        return self.device.texture(format=format, shape=size, **options)

    def draw(self, functions, color, points, *, depth=None, clear=0, size=SIZE, **options):
        """The colour, and the depth if it has a format, after one draw."""
        target = self.target(color if isinstance(color, str) else color.format, size)
        depths = depth and self.target(depth, size)
        render = am.RenderPass([am.Attachment(target, clear=clear)], depths)
        vertex = {"points": self.device.buffer(points), **options.pop("vertex", {})}
        if "indices" not in options:
            options.setdefault("count", len(points))
        render.draw(self.pipeline(*functions, color, depth=depth), vertex=vertex, **options)
        self.device.render(render)
        return (target.read(), depths.read()) if depth else target.read()

    def count(self, positions, **options):
        """How often each pixel is drawn."""
        color = am.ColorTarget("r32Float", ADD)
        return self.draw(("plain", "counted"), color, points_of(positions), **options)
