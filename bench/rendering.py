"""Five scenes beside OpenGL: llvmpipe for `cpu`, with as many threads, or the GPU's own for `cuda`.

    python bench/rendering.py [--device cuda] [--scaling]

It needs `moderngl` and an EGL driver. `--scaling` draws ever more triangles at 4K instead.
"""

import argparse
import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import Timer, check, wall_timer

import anymetal as am

SIZE = (1920, 1080)
LIGHTS = np.float32([(0, 0, 1, 0.3), (1, 0, 0.5, 0.2), (0, 1, 0.7, 0.25), (1, 1, 2, 0.15)])

# OpenGL's y points the other way and its depths start at -1.
VERTEX = """#version 330
in vec3 position; in vec2 given; out vec2 coordinates;
void main() {
  gl_Position = vec4(position.x, -position.y, 2 * position.z - 1, 1);
  coordinates = given;
}"""
PRELUDE = """#version 330
in vec2 coordinates; out vec4 color; uniform sampler2D image; uniform vec4 lights[4];
"""
FRAGMENTS = {
    "textured": "color = texture(image, coordinates);",
    "plain": "color = vec4(coordinates, 0.5, 1);",
    "lit": """
      vec4 texel = texture(image, coordinates);
      vec3 normal = normalize(texel.rgb + vec3(-0.5, -0.5, 0.5)), sum = vec3(0);
      for (int i = 0; i < 4; ++i) {
        vec3 toward = normalize(lights[i].xyz - vec3(coordinates, 0));
        vec3 halfway = normalize(toward + vec3(0, 0, 1));
        sum += lights[i].w * (max(dot(normal, toward), 0.0) * texel.rgb +
                              pow(max(dot(normal, halfway), 0.001), 16.0));
      }
      color = vec4(sum, 1);""",
}


@dataclass
class Scene:
    function: str
    corners: np.ndarray
    indices: np.ndarray
    blends: bool = False
    has_mips: bool = False


def grid(rows: int, columns: int, depth: Any, scale: float = 1, turn: float = 0) -> tuple[Any, Any]:
    """Two triangles for each cell, over the whole target."""
    x, y = np.meshgrid(np.linspace(0, 1, columns + 1), np.linspace(0, 1, rows + 1))
    u, v = (
        scale * (x * np.cos(turn) - y * np.sin(turn)),
        scale * (x * np.sin(turn) + y * np.cos(turn)),
    )
    corners = np.stack([2 * x - 1, 1 - 2 * y, 0 * x + depth, u, v], -1).reshape(-1, 5)
    first = np.arange(len(corners), dtype=np.uint32).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    steps = np.uint32([0, 1, columns + 1, columns + 1, 1, columns + 2])
    return corners.astype(np.float32), (first + steps).ravel()


def layers(depths: Any, scale: float) -> tuple[Any, Any]:
    quads = [grid(1, 1, depth, scale, 0.03 * i) for i, depth in enumerate(depths)]
    indices = [quad[1] + 4 * i for i, quad in enumerate(quads)]
    return np.concatenate([quad[0] for quad in quads]), np.concatenate(indices)


def triangles(rng: np.random.Generator, count: float) -> Scene:
    rows = round((count / 2 * 9 / 16) ** 0.5)
    columns = round(count / 2 / rows)
    return Scene("plain", *grid(rows, columns, rng.uniform(0.1, 0.9, (rows + 1, columns + 1))))


def scenes(rng: np.random.Generator) -> dict[str, Scene]:
    depths = np.linspace(0.1, 0.9, 16)
    return {
        "8 blended quads, bilinear": Scene("textured", *layers(depths[:8], 1), True),
        "8 blended quads, trilinear": Scene("textured", *layers(depths[:8], 2.7), True, True),
        "a million triangles": triangles(rng, 1e6),
        "16 lit layers, back to front": Scene("lit", *layers(depths[::-1], 1)),
        "16 lit layers, front to back": Scene("lit", *layers(depths, 1)),
    }


def smooth_texels(rng: np.random.Generator) -> np.ndarray:
    places = np.moveaxis(np.mgrid[:1024, :1024], 0, -1) * 2 * np.pi / 1024
    return np.uint8(128 + 120 * np.sin(places @ rng.integers(1, 9, (2, 4))))


def ours(
    device: am.Device, scene: Scene, texels: np.ndarray, size: Any = SIZE
) -> tuple[Timer, Any]:
    library = device.load(Path(__file__).with_name("kernels") / "scenes.metal")
    blend = am.Blend("sourceAlpha", "oneMinusSourceAlpha") if scene.blends else None
    depth = None if scene.blends else "depth32Float"
    pipeline = device.render_pipeline(
        library.kernel("place"),
        library.kernel(scene.function),
        colors=[am.ColorTarget("rgba8Unorm", blend)],
        depth=depth,
        attributes=[("float3", 0), ("float2", 12)],
        layouts=[20],
    )
    image = device.texture(texels, levels="all" if scene.has_mips else 1)
    if scene.has_mips:
        image.generate_mipmaps()
    mips = "linear" if scene.has_mips else "notMipmapped"
    given = {"image": image, "state": am.Sampler("linear", mip_filter=mips, address="repeat")}
    fragment = {"plain": {}, "textured": given, "lit": given | {"lights": LIGHTS}}[scene.function]
    target = device.texture(format="rgba8Unorm", shape=size[::-1])
    # OpenGL keeps its depths, so they are stored here too.
    render = am.RenderPass([target], depth and device.texture(format=depth, shape=size[::-1]))
    render.draw(
        pipeline,
        indices=device.buffer(scene.indices),
        vertex={0: device.buffer(scene.corners)},
        fragment=fragment,
        depth_compare="less" if depth else "always",
        writes_depth=bool(depth),
    )
    return wall_timer(lambda: device.render(render)), target.read


def theirs(context: Any, scene: Scene, texels: np.ndarray) -> tuple[Timer, Any]:
    import moderngl as gl

    fragment = f"{PRELUDE}void main() {{ {FRAGMENTS[scene.function]} }}"
    program = context.program(vertex_shader=VERTEX, fragment_shader=fragment)
    if scene.function == "lit":
        program["lights"].write(LIGHTS)
    image = context.texture(texels.shape[1::-1], 4, texels)
    if scene.has_mips:
        image.build_mipmaps()
    corners = [(context.buffer(scene.corners), "3f 2f", "position", "given")]
    array = context.vertex_array(program, corners, context.buffer(scene.indices))
    depth = None if scene.blends else context.depth_texture(SIZE)
    frame = context.framebuffer([context.texture(SIZE, 4)], depth)

    def draw() -> None:
        frame.use()
        image.use()
        context.enable_only(gl.BLEND if scene.blends else gl.DEPTH_TEST)
        frame.clear()
        array.render()
        context.finish()

    shape = (*SIZE[::-1], 4)
    return wall_timer(draw), lambda: np.frombuffer(frame.read(components=4), "u1").reshape(shape)


def compare(device: am.Device, rng: np.random.Generator, rounds: int, only: str) -> None:
    if device.info.unified_memory:
        threads = str(device.info.compute_units)
        os.environ.update(
            LP_NUM_THREADS=threads, EGL_PLATFORM="surfaceless", LIBGL_ALWAYS_SOFTWARE="1"
        )
    import moderngl

    context = moderngl.create_standalone_context(backend="egl")
    print(f"{device.info.description} against {context.info['GL_RENDERER']}")
    print(f"{'Scene':32}{'ours, ms':>10}{'theirs':>10}{'speed':>8}")
    texels = smooth_texels(rng)
    for name, scene in scenes(rng).items():
        if only not in name:
            continue
        timers, images = zip(ours(device, scene, texels), theirs(context, scene, texels))
        times = [[timer() for timer in timers] for _ in range(rounds + 2)][2:]
        check(name, images[0](), images[1](), 0.02)
        mine, other = (1e3 * statistics.median(side) for side in zip(*times))
        ratio = statistics.median(b / a for a, b in times)
        print(f"{name:32}{mine:10.2f}{other:10.2f}{ratio:7.2f}x", flush=True)


def scale(device: am.Device, rng: np.random.Generator) -> None:
    print(f"{'Triangles at 4K':>16}{'ms':>10}{'ns each':>10}{'working memory, MiB':>22}")
    for count in (1e6, 3e6, 1e7):
        timer, _ = ours(device, triangles(rng, count), smooth_texels(rng), (3840, 2160))
        held = device.memory_usage().allocated
        seconds = min(timer() for _ in range(4))
        working = (device.memory_usage().peak - held) / 2**20
        print(f"{count:16,.0f}{1e3 * seconds:10.1f}{1e9 * seconds / count:10.1f}{working:22.0f}")
        del timer, _


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seed", type=int, default=time.time_ns() % 1000)
    parser.add_argument("--only", default="", help="the scenes with this in their names")
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    device, rng = am.Device(options.device), np.random.default_rng(options.seed)
    if options.scaling:
        scale(device, rng)
    else:
        compare(device, rng, options.rounds, options.only)


if __name__ == "__main__":
    main()
