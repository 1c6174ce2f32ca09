"""Transparency in any order: python transparency.py PICTURE.png [SEED]

Each pixel sorts its four nearest surfaces in an imageblock. The seed shuffles the draws.
"""

import numpy as np
import spheres

import anymetal as am


def render(device: am.Device, seed: str = "0") -> np.ndarray:
    turns = np.arange(9) * 2 * np.pi / 9
    colors = 0.5 + 0.5 * np.cos(turns[:, None] + [0, 2, 4])
    centres = np.column_stack([3 * np.cos(turns), 1.1 * np.sin(turns), 7 + 1.5 * np.sin(turns)])
    balls = np.column_stack([centres, np.full(9, 1.45), colors**2, np.full(9, 0.6)])

    image = device.texture(format=spheres.FORMAT, shape=spheres.SHAPE)
    kernel = spheres.library(device, __file__).kernel
    colors = [image.format]
    points, indices = spheres.ball(device)
    passing = am.RenderPass(
        [am.Attachment(image, clear=(0.9, 0.9, 0.9, 1))], tile_width=32, tile_height=16
    )
    passing.dispatch_tiles(device.render_pipeline(tile=kernel("start"), colors=colors))
    passing.draw(
        device.render_pipeline(kernel("place_sphere"), kernel("insert"), colors=colors),
        indices=indices,
        instances=len(balls),
        vertex=[
            points,
            np.random.default_rng(int(seed)).permutation(np.float32(balls)),
            spheres.projection(),
        ],
        cull="back",
    )
    passing.dispatch_tiles(device.render_pipeline(tile=kernel("combine"), colors=colors))
    device.render(passing)
    return image.read()


if __name__ == "__main__":
    spheres.save(render)
