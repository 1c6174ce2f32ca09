"""Metal's rules for triangles, in exact integers and in float64, a pixel at a time."""

import numpy as np

from render.stage import SIZE

STANDARD_POSITIONS = {1: [(8, 8)], 2: [(12, 12), (4, 4)], 4: [(6, 2), (14, 6), (2, 10), (10, 14)]}


def snapped(positions, size=SIZE):
    """In 256ths of a pixel."""
    half = np.float32(size[::-1]) / 2
    ndc = positions[:, :2] * (1 / positions[:, 3:])
    return np.rint((ndc * half * np.float32([1, -1]) + half) * 256).astype(np.int64)


def weights(corners, size=SIZE, sample=(8, 8)):
    """Which pixels the snapped triangle covers, and the weight of each corner on the screen."""
    y, x = np.mgrid[: size[0], : size[1]] * 256 + 16 * np.reshape(sample[::-1], (2, 1, 1))
    (x0, y0), (x1, y1), (x2, y2) = corners.tolist()
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    covered, parts = np.full(size, area != 0), []
    for k in range(3):
        p, q = corners[(k + 1) % 3], corners[(k + 2) % 3]
        p, q = (p, q) if area > 0 else (q, p)
        # Going clockwise, a top edge leads right and a left edge leads up.
        side = (q[0] - p[0]) * (y - p[1]) - (q[1] - p[1]) * (x - p[0])
        is_top_left = q[1] < p[1] or (q[1] == p[1] and q[0] > p[0])
        covered &= (side > 0) | ((side == 0) & is_top_left)
        parts.append(side / max(abs(area), 1))
    return covered, np.stack(parts, -1)


def triangles(positions, size=SIZE, sample=(8, 8)):
    for first in range(0, len(positions) - 2, 3):
        yield first, *weights(snapped(positions[first : first + 3], size), size, sample)


def counts(positions, size=SIZE):
    return sum(covered.astype(int) for _, covered, _ in triangles(positions, size))


def nearest(positions, size=SIZE, sample=(8, 8)):
    """The number, from 1, of the nearest triangle in each pixel, and its depth."""
    shown, depths = np.zeros(size, int), np.ones(size)
    for first, covered, parts in triangles(positions, size, sample):
        corners = positions[first : first + 3].astype(np.float64)
        depth = parts @ (corners[:, 2] / corners[:, 3])
        passes = covered & (depth < depths)
        shown[passes], depths[passes] = first // 3 + 1, depth[passes]
    return shown, depths


def rays(corners, size=SIZE):
    """The weights of any triangle's corners along each pixel's ray, over w. Needs no clipping."""
    y, x = np.mgrid[: size[0], : size[1]] + 0.5
    ndc = np.stack([2 * x / size[1] - 1, 1 - 2 * y / size[0], np.ones(size)], -1)
    return ndc @ np.linalg.inv(corners.astype(np.float64)[:, [0, 1, 3]])
