"""Seeded geometry."""

import numpy as np

from render.stage import SIZE, from_pixels


def scattered(rng, count, reach=25.0, size=SIZE, grid=None):
    """Triangles in perspective, with their corners on a grid of this step if there is one."""
    centres = rng.uniform(-5, np.array(size[::-1]) + 5, (count, 1, 2))
    pixels = centres + rng.uniform(-reach, reach, (count, 3, 2)) * rng.random((count, 1, 1)) ** 2
    pixels = pixels if grid is None else np.round(pixels / grid) * grid
    w = 2.0 ** rng.integers(-2, 3, 3 * count)
    return from_pixels(pixels, rng.uniform(0.05, 0.95, 3 * count), w, size)


def grid_indices(rows, columns):
    """Two triangles for each cell between so many vertices."""
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].ravel()
    steps = np.array([0, 1, columns, columns, 1, columns + 1])
    return (corner[:, None] + steps).ravel().astype(np.uint32)


def mesh(rng, rows, columns, size=SIZE, grid=None):
    """A jittered grid that reaches past the target, and its indices."""
    step = (np.array(size[::-1]) + 20) / (np.array([columns, rows]) - 1)
    pixels = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1) * step - 10
    pixels += rng.uniform(-0.2, 0.2, pixels.shape) * np.minimum(step, 20)
    pixels = pixels if grid is None else np.round(pixels / grid) * grid
    w = 2.0 ** rng.integers(-2, 3, rows * columns)
    return from_pixels(pixels, 0.5, w, size), grid_indices(rows, columns)


def project(points, near=0.01, far=1e4):
    x, y, z = points.T
    return np.stack([x, y, (z - near) * far / (far - near), z], 1).astype(np.float32)


def room(rng, side):
    """A closed, turned box around the eye, with so many vertices along each edge."""
    u, v = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1, 1, side)] * 2))
    walls = [np.roll([u, v, np.full_like(u, end)], k, 0).T for k in range(3) for end in (-1, 1)]
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    points, shared = np.unique(np.concatenate(walls), axis=0, return_inverse=True)
    indices = np.concatenate([grid_indices(side, side) + k * side**2 for k in range(6)])
    positions = project((points + rng.uniform(-0.8, 0.8, 3)) @ turn)
    return positions, shared.ravel()[indices].astype(np.uint32)
