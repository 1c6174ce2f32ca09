"""Textures and samplers as arguments."""

import numpy as np
import pytest

import anymetal as am
from runtime.textures.texels import library

SOURCE = """
kernel void scale(texture2d<float> from [[texture(0)]], sampler how [[sampler(0)]],
                  constant float& by [[buffer(0)]],
                  texture2d<float, access::write> to [[texture(1)]],
                  const device float* shift [[buffer(1)]], uint2 at [[thread_position_in_grid]]) {
  const float2 place = (float2(at) + 0.5f + *shift) / float2(to.get_width(), to.get_height());
  to.write(by * from.sample(how, place), at);
}

kernel void firsts(array<texture2d<float>, 3> all [[texture(2)]], device float* out,
                   uint i [[thread_position_in_grid]]) {
  out[i] = is_null_texture(all[i]) ? -1 : all[i].read(uint2(0)).x;
}

struct Material { texture2d<float> image; sampler how; float by; };
kernel void material(constant Material& given, device float* out) {
  *out = given.by * given.image.sample(given.how, float2(1.1f, 0)).x;
}

kernel void integers(texture2d<uint> t) {}
kernel void depth(depth2d<float> t) {}
kernel void reads(texture2d<float> t) {}
kernel void writes(texture2d<float, access::write> t) {}
"""


def kernel(device, name):
    return library(device, SOURCE).kernel(name)


def scale(device, arguments):
    kernel(device, "scale").run(arguments, grid=(7, 5), threadgroup=(8, 4))


def test_by_name_and_by_indices_of_their_own(device, rng):
    texels = rng.random((5, 7), np.float32)
    source, how = device.texture(texels), am.Sampler(address="repeat")
    shift = device.buffer(np.float32([2]))
    for form in (
        lambda to: {"from": source, "how": how, "by": 2, "to": to, "shift": shift},
        lambda to: {0: source, "how": how, "by": 2, 1: to, "shift": shift},
        lambda to: [source, 2, how, to, shift],
    ):
        target = device.texture(shape=(5, 7), format="r32Float")
        scale(device, form(target))
        np.testing.assert_array_equal(target.read(), 2 * np.roll(texels, (-2, -2), (0, 1)))


def test_arrays_and_null_textures(device, rng):
    values = rng.random(3, np.float32)
    a, b, c = (device.texture(value.reshape(1, 1)) for value in values)
    for arguments, expected in [
        ({"all": [a, b, c]}, values),
        ({2: [a, None, c]}, [values[0], -1, values[2]]),
        ({4: a, 3: b}, [-1, values[1], values[0]]),
    ]:
        out = np.zeros(3, np.float32)
        kernel(device, "firsts").run(arguments | {"out": out}, grid=3, threadgroup=3)
        np.testing.assert_array_equal(out, expected)


def test_argument_buffers(device, rng):
    texels, out = rng.random((1, 4), np.float32), np.zeros(1, np.float32)
    function = kernel(device, "material")
    fields = {"image": device.texture(texels), "how": am.Sampler(address="repeat"), "by": 2}
    function.run({"given": fields, "out": out}, grid=1, threadgroup=1)
    assert out[0] == 2 * texels[0, 0]

    packed = device.buffer(function.pack("given", fields | {"how": am.Sampler()}))
    result = device.buffer(out)
    commands = device.queue().commands().use(fields.pop("image"))
    commands.dispatch(function, [packed, result], grid=1, threadgroup=1).commit().wait()
    assert result.read()[0] == 2 * texels[0, 3]
    assert am.Sampler().id_on(device) in packed.read().view(np.uint64)


def test_a_few_kinds_of_binding_get_code_of_their_own(device, rng, true_counters):
    function = device.compile("#include <metal_stdlib>\nusing namespace metal;" + SOURCE)
    function = function.kernel("scale")
    texels = rng.random((5, 7), np.float32)
    source, before = device.texture(texels), am.counters().pipelines
    for max_lod in [*range(11), 0, 1]:
        target = device.texture(shape=(5, 7), format="r32Float")
        arguments = [source, 3, am.Sampler(max_lod=max_lod), target, 0]
        function.run(arguments, grid=(7, 5), threadgroup=(8, 4))
        np.testing.assert_array_equal(target.read(), 3 * texels)
    assert am.counters().pipelines - before == (1 if device.info.finds_hazards else 9)


def test_all_slots_at_once(device, rng):
    parameters = "".join(f"texture2d<float> t{i}, " for i in range(128))
    ends = (0, 31, 32, 63, 64, 127)
    body = "".join(f"out[{n}] = t{i}.read(uint2(0)).x;" for n, i in enumerate(ends))
    function = library(device, f"kernel void k({parameters} device float* out) {{ {body} }}")
    values, out = rng.random(128, np.float32), np.zeros(len(ends), np.float32)
    textures = [device.texture(value.reshape(1, 1)) for value in values]
    function.kernel("k").run([*textures, out], grid=1, threadgroup=1)
    np.testing.assert_array_equal(out, values[list(ends)])


def test_reflection(device):
    source, how, by, target, _ = kernel(device, "scale").signature.parameters
    assert [one.kind for one in (source, how, by)] == ["texture", "sampler", "buffer"]
    assert (target.index, target.type.scalar, how.type.kind) == (1, "float32", "sampler")
    assert target.type.texture == am.records.TextureTraits("2D", "write", False)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("reads", {"shape": (2, 4, 4), "type": "3D"}, r"type 2D, not the texture \(3D, 4x4x2"),
        ("reads", {"format": "r8Sint"}, "has float components, .* needs int or short"),
        ("integers", {}, "has uint components, .* needs float or half"),
        ("depth", {"format": "r32Float"}, "takes a depth format"),
        ("reads", {"usage": ["shaderWrite"]}, "lacks the usage shaderRead"),
        ("writes", {"usage": ["shaderRead"]}, "lacks the usage shaderWrite"),
        ("writes", {"format": "b5g6r5Unorm"}, "no packed 16-bit format"),
        ("writes", {"format": "bc1_rgba"}, "no depth, stencil or compressed format"),
        ("writes", {"swizzle": "bgra"}, "it is swizzled"),
        ("reads", {"storage": "memoryless"}, "can only be an attachment"),
    ],
)
def test_a_texture_that_does_not_suit(device, name, options, message):
    texture = device.texture(**{"shape": (4, 4)} | options)
    with pytest.raises(am.BindingError, match=f"parameter 't' of kernel '{name}': .*{message}"):
        kernel(device, name).run([texture], grid=1, threadgroup=1)


def test_arguments_of_the_wrong_kind(device):
    texture = device.texture(shape=(5, 7))
    good = {"from": texture, "how": am.Sampler(), "by": 1, "to": texture, "shift": 0}
    foreign = am.Device("cpu", threads=1).texture(shape=(1, 1))
    for wrong, message in [
        ({"from": device.buffer(8)}, "takes a texture, not a buffer"),
        ({"from": np.zeros((2, 2), np.float32)}, "takes a texture, not an array"),
        ({"from": 7}, "takes a texture, not a number"),
        ({"from": bytes(8)}, "takes no bytes"),
        ({"how": texture}, "takes a sampler, not a texture"),
        ({"shift": texture}, "takes a buffer or a value, not a texture"),
        ({5: texture}, r"no parameter at \[\[texture\(5\)\]\]; it has 'from' at 0, 'to' at 1"),
        ({0: texture}, "given twice"),
        ({"from": foreign}, "the texture belongs to another device"),
    ]:
        with pytest.raises(am.BindingError, match=message):
            scale(device, good | wrong)
    del good["how"]
    with pytest.raises(am.BindingError, match=r"missing .*how \[\[sampler\(0\)\]\]"):
        scale(device, good)


def test_the_host_must_wait_for_what_writes_a_texture():
    device = am.Device("sanitize")
    source, target = (device.texture(shape=(5, 7), levels=2) for _ in range(2))
    arguments = [source, 1, am.Sampler(), target.view(levels=1), 0]
    commands = device.queue().commands()
    commands.dispatch(kernel(device, "scale"), arguments, grid=(7, 5), threadgroup=(8, 4)).commit()
    source.read()
    target.read(1)
    with pytest.raises(am.KernelFault, match="kernel 'scale' through 'to' may still write"):
        target.read()
    commands.wait()
