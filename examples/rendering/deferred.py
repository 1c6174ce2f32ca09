"""Deferred lighting: python deferred.py PICTURE.png [one-pass | two-pass]

In one pass, the geometry buffer is memoryless and never leaves its tile.
"""

import numpy as np
import spheres

import anymetal as am

GEOMETRY = {"albedo": "rgba8Unorm", "normal": "rgba16Float", "place": "rgba32Float"}


def render(device: am.Device, passes: str = "one-pass") -> np.ndarray:
    rng = np.random.default_rng(5)
    x, y = (
        axis.ravel() for axis in np.meshgrid(np.linspace(-8.4, 8.4, 13), np.linspace(-4.2, 4.2, 7))
    )
    balls = np.column_stack(
        [x, y, 10 + np.sin(x + y), 0 * x + 0.66, rng.uniform(0.4, 1, (len(x), 4))]
    )
    places = rng.uniform([-8, -4, 6.5, 0], [8, 4, 8, 0], (24, 4))
    lights = {"lights": np.float32([*zip(places, 3 * rng.random((24, 4)) ** 5)]), "count": 24}

    is_one = passes == "one-pass"
    image = device.texture(format=spheres.FORMAT, shape=spheres.SHAPE)
    depth = device.texture(format="depth32Float", shape=spheres.SHAPE, storage="memoryless")
    storage = "memoryless" if is_one else "private"
    geometry = {
        name: device.texture(format=format, shape=spheres.SHAPE, storage=storage, label=name)
        for name, format in GEOMETRY.items()
    }
    kernel = spheres.library(device, __file__).kernel
    formats = {
        "colors": [image.format if is_one else None, *GEOMETRY.values()],
        "depth": depth.format,
    }
    points, indices = spheres.ball(device)

    first = am.RenderPass([image if is_one else None, *geometry.values()], depth, label="geometry")
    first.draw(
        device.render_pipeline(kernel("place_sphere"), kernel("fill"), **formats),
        indices=indices,
        instances=len(balls),
        vertex=[points, np.float32(balls), spheres.projection()],
        cull="back",
        **spheres.NEAREST,
    )
    commands = device.queue().commands()
    if is_one:
        lighting = device.render_pipeline(kernel("cover"), kernel("light_tile"), **formats)
        commands.render(first.draw(lighting, 3, fragment=lights))
    else:
        lighting = device.render_pipeline(
            kernel("cover"), kernel("light_textures"), colors=[image.format]
        )
        second = am.RenderPass([image], label="lighting").draw(
            lighting, 3, fragment=lights | geometry
        )
        commands.render(first).render(second)
    commands.commit().wait()
    return image.read()


if __name__ == "__main__":
    spheres.save(render)
