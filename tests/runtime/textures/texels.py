"""Random texels, and kernels that show what a function sees of them."""

import functools

import numpy as np

import anymetal as am

FORMATS = {format.name: format for format in am.pixel_formats()}


def noise_like(rng, array):
    """Random bytes in its shape and type."""
    return rng.integers(1, 256, array.nbytes, np.uint8).view(array.dtype).reshape(array.shape)


def fill(rng, texture, level=0):
    texels = noise_like(rng, texture.read(level))
    texture.write(texels, level)
    return texels


def same_bytes(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def run(device, encode):
    encode(device.queue().commands()).commit().wait()


@functools.cache
def library(device, source):
    return device.compile(f"#include <metal_stdlib>\nusing namespace metal;\n{source}")


# In an argument buffer a texture takes the generic code, so one kernel serves every format.
SEE = """
struct Given { texture2d<float, access::read> texture; };
kernel void see(constant Given& given, device float4* out, uint2 at [[thread_position_in_grid]]) {
  out[at.y * given.texture.get_width() + at.x] = given.texture.read(at);
}"""


def seen(texture):
    """What a kernel reads of a 2D texture."""
    width, height, _ = texture.size
    out = np.zeros((height, width, 4), np.float32)
    arguments = {"given": {"texture": texture}, "out": out}
    kernel = library(texture.device, SEE).kernel("see")
    kernel.run(arguments, grid=(width, height), threadgroup=(8, 4))
    return out
