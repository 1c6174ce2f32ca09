"""A kernel culls spheres and encodes their draws: python culling.py PICTURE.png [ZOOM]

It culls for a view with that zoom. The picture's own is 2, so a greater one shows the cut.
"""

import numpy as np
import spheres

import anymetal as am


def render(device: am.Device, zoom: str = "3.2") -> np.ndarray:
    rng = np.random.default_rng(2)
    low, high = [-20, -12, 14, 0.3, 0, 0, 0, 1], [20, 12, 24, 0.7, 1, 0.6, 1, 1]
    count = 600
    balls = device.buffer(np.float32(rng.uniform(low, high, (count, 8))))
    points, indices = spheres.ball(device, rings=10)
    kernel = spheres.library(device, __file__).kernel

    draws = device.encoded_draws(count)
    commands = device.queue().commands()
    arguments = [
        {"commands": draws},
        balls,
        spheres.projection(float(zoom)),
        indices,
        indices.length // 2,
    ]
    commands.dispatch(kernel("cull"), arguments, grid=count, threadgroup=64)

    image = device.texture(format=spheres.FORMAT, shape=spheres.SHAPE)
    several = {"shape": spheres.SHAPE, "samples": 4, "storage": "memoryless"}
    color = am.Attachment(device.texture(format=image.format, **several), clear=0.9, resolve=image)
    depth = device.texture(format="depth32Float", **several)
    pipeline = device.render_pipeline(
        kernel("place_sphere"),
        kernel("shade"),
        colors=[image.format],
        depth=depth.format,
        samples=4,
    )
    passing = am.RenderPass([color], depth).draw_encoded(
        draws,
        pipeline,
        vertex=[points, balls, spheres.projection()],
        cull="back",
        **spheres.NEAREST,
    )
    commands.render(passing).commit().wait()
    return image.read()


if __name__ == "__main__":
    spheres.save(render)
