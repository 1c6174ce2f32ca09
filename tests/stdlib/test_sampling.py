"""Sampling and gathering from every kind of texture, with random samplers."""

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import kernel
from stdlib.textures import BORDERS, COMPARISONS, Reference, decode

pytestmark = pytest.mark.usefixtures("in_software")

COUNT = 37
LOOKUP = np.dtype(
    [(name, "f4", 4) for name in ("at", "dx", "dy")]
    + [("offset", "i4", 4), ("lod", "f4"), ("lowest", "f4"), ("depth", "f4"), ("layer", "u4")]
)
STRUCT = "struct Lookup { float4 at, dx, dy; int4 offset; float lod, lowest, depth; uint layer; };"
ADDRESSES = {
    "clampToEdge": "clamp_to_edge",
    "repeat": "repeat",
    "mirrorRepeat": "mirrored_repeat",
    "clampToZero": "clamp_to_zero",
    "clampToBorderColor": "clamp_to_border",
    "mirrorClampToEdge": None,
}
# The type on the host, and a shape.
KINDS = {
    "texture1d": ("1D", (7,)),
    "texture1d_array": ("1DArray", (3, 7)),
    "texture2d": ("2D", (6, 13)),
    "texture2d_array": ("2DArray", (3, 9, 4)),
    "texture3d": ("3D", (5, 3, 9)),
    "texturecube": ("cube", (6, 5, 5)),
    "texturecube_array": ("cubeArray", (12, 4, 4)),
    "depth2d": ("2D", (6, 13)),
    "depth2d_array": ("2DArray", (2, 5, 3)),
    "depthcube": ("cube", (6, 3, 3)),
    "depthcube_array": ("cubeArray", (12, 2, 2)),
}
COLORS = ["rgba8Unorm", "bgra8Unorm_srgb", "rgba16Float", "rgb10a2Unorm", "rgba32Float"]


def random_state(rng):
    state = {
        "min_filter": rng.choice(["nearest", "linear"]),
        "mag_filter": rng.choice(["nearest", "linear"]),
        "mip_filter": rng.choice(["notMipmapped", "nearest", "linear"]),
        "border": rng.choice(list(BORDERS)),
        "compare": rng.choice(list(COMPARISONS)),
    }
    # Where a zero and a border meet, either may win.
    modes = [mode for mode in ADDRESSES if mode != "clampToZero"] if rng.integers(2) else None
    modes = modes or [mode for mode in ADDRESSES if mode != "clampToBorderColor"]
    state = {key: str(value) for key, value in state.items()}
    state["address"] = [str(mode) for mode in rng.choice(modes, 3)]
    if rng.integers(3) == 0:
        state |= {"min_lod": 0.25, "max_lod": 1.75}
    return state


def random_texture(device, rng, name, format, shape=None):
    """The texture and its decoded levels."""
    type, shape = KINDS[name][0], shape or KINDS[name][1]
    count = 1 if "1d" in name else int(max(shape[-2:])).bit_length()
    texture = device.texture(format=format, shape=shape, type=type, levels=count)
    levels = []
    for level in range(count):
        blank = texture.read(level)
        if blank.dtype.kind == "f":
            texels = rng.random(blank.shape).astype(blank.dtype)
        else:
            texels = rng.integers(0, np.iinfo(blank.dtype).max, blank.shape, blank.dtype)
        texture.write(texels, level)
        colors = decode(format, texels.view(np.uint8).reshape(*blank.shape[: len(shape)], -1))
        levels.append(colors if "array" in name or "cube" in name else colors[None])
    return texture, levels


def random_lookups(rng, name):
    """Coordinates are exact in 256ths of a texel, or at least not close to a step."""
    lookups = np.zeros(COUNT, LOOKUP)
    lookups["at"] = rng.integers(-6000, 10000, (COUNT, 4)) / 4096
    if "cube" in name:
        lookups["at"] = rng.integers(-4096, 4097, (COUNT, 4)) / 2048
        lookups["at"][np.arange(COUNT), rng.integers(0, 3, COUNT)] = rng.choice([-2, 2], COUNT)
        lookups["at"][:2] = [[2, -2, 2, 0], [1, 2, -2, 0]]
    elif "1d" not in name:
        lookups["offset"] = rng.integers(-8, 8, (COUNT, 4)) * rng.integers(0, 2, (COUNT, 1))
    for gradient in ("dx", "dy"):
        lookups[gradient] = rng.normal(size=(COUNT, 4)) * 2 ** rng.uniform(-5, 0, (COUNT, 1))
    lookups["lod"] = rng.uniform(-1, 4.5, COUNT)
    lookups["lowest"] = rng.uniform(-1, 1.5, COUNT)
    lookups["depth"] = rng.random(COUNT)
    lookups["layer"] = rng.integers(0, 4, COUNT) * ("array" in name)
    return lookups


def operations_of(name):
    """Each call's text, with the reference's function and options for a lookup."""
    axes = "x" if "1d" in name else "xy" if "2d" in name else "xyz"
    place = f"s, q.at.{axes}" + ", q.layer" * ("array" in name)
    if "1d" in name:
        return {f"sample({place})": ("sample", lambda q: {})}
    offset = "" if "cube" in name else f", q.offset.{axes}"
    shape = name.removesuffix("_array").removeprefix("texture").removeprefix("depth")
    gradient = f"gradient{shape}(q.dx.{axes}, q.dy.{axes}), min_lod_clamp(q.lowest)"
    calls = {
        f"sample({place}, level(q.lod){offset})": ("sample", lambda q: {"lod": q["lod"]}),
        f"sample({place}, {gradient}{offset})": (
            "sample",
            lambda q: {"gradients": [q["dx"][:3], q["dy"][:3]], "lowest": q["lowest"]},
        ),
    }
    if name.startswith("depth"):
        calls[f"sample_compare({place}, q.depth{offset})"] = (
            "sample",
            lambda q: {"reference": q["depth"]},
        )
    if name.startswith("depth") and "cube" not in name:
        calls[f"gather_compare({place}, q.depth{offset})"] = (
            "gather",
            lambda q: {"component": 0, "reference": q["depth"]},
        )
    elif name.startswith("texture") and "3d" not in name:
        calls[f"gather({place}{offset}, component::z)"] = ("gather", lambda q: {"component": 2})
    return calls


def sampling_kernel(device, name, parameters, start="", calls=None):
    calls = calls or operations_of(name)
    stores = "".join(f"out[{n * COUNT} + i] = t.{call};\n" for n, call in enumerate(calls))
    source = f"""{STRUCT}
        using Texture = {name}<float>;
        kernel void test({parameters}, device Lookup* lookups, device float4* out,
                         uint i [[thread_position_in_grid]]) {{
          {start}
          const Lookup q = lookups[i];
          {stores}
        }}"""
    return kernel(device, source)


def check(kernel, bound, name, levels, state, lookups, calls=None, tolerance=0.005):
    calls = calls or operations_of(name)
    out = np.zeros((len(calls), COUNT, 4), np.float32)
    kernel.run([*bound, lookups.view(np.uint8), out], grid=COUNT, threadgroup=32)
    reference = Reference(levels, "cube" in name, state)
    last = len(levels[0]) // (6 if "cube" in name else 1) - 1
    for results, (call, (function, options)) in zip(out, calls.items()):
        for got, lookup in zip(results, lookups):
            q = {field: lookup[field].astype(np.float64) for field in LOOKUP.names}
            expected = getattr(reference, function)(
                q["at"][:3], min(int(q["layer"]), last), q["offset"][:3], **options(q)
            )
            if name.startswith("depth") and function == "sample":
                expected = expected[0]
            errors = np.abs(got - expected)
            # Beyond a cube's corner there is no texel to gather.
            worst = np.sort(errors)[-2 if "cube" in name and function == "gather" else -1]
            is_exact = "gradient" not in call
            assert worst <= (3e-6 if is_exact else tolerance), (call, state, lookup, got, expected)


def formats_of(name):
    return ["depth32Float", "depth16Unorm"] if name.startswith("depth") else COLORS


@pytest.mark.parametrize(
    "name", ["texture1d_array", "texture2d", "texture3d", "texturecube_array", "depth2d_array"]
)
def test_code_for_any_texture_and_sampler(device, rng, name):
    start = "Texture t = textures[i / 64]; sampler s = samplers[i / 64];"
    generic = sampling_kernel(
        device, name, "array<Texture, 2> textures, array<sampler, 2> samplers", start
    )
    for format in (formats_of(name) * 10)[: 6 if "cube" in name else 20]:
        texture, levels = random_texture(device, rng, name, format)
        state = random_state(rng)
        bound = [texture] * 2 + [am.Sampler(**state)] * 2
        check(generic, bound, name, levels, state, random_lookups(rng, name))


@pytest.mark.parametrize("name", KINDS)
def test_code_for_the_texture_and_sampler_that_are_bound(device, rng, name):
    rng = np.random.default_rng([*name.encode()])
    specialised = sampling_kernel(device, name, "Texture t, sampler s")
    for format in formats_of(name)[: 5 if name == "texture2d" else 1]:
        texture, levels = random_texture(device, rng, name, format)
        state = random_state(rng)
        bound = [texture, am.Sampler(**state)]
        check(specialised, bound, name, levels, state, random_lookups(rng, name))


DEFAULT = {
    "min_filter": "nearest",
    "mag_filter": "nearest",
    "mip_filter": "notMipmapped",
    "address": ["clampToEdge"] * 3,
    "border": "transparentBlack",
}
LINEAR = {"min_filter": "linear", "mag_filter": "linear"}


@pytest.mark.parametrize(
    "options, state",
    [
        ("", {}),
        ("address::repeat, filter::linear", {**LINEAR, "address": ["repeat"] * 3}),
        (
            "coord::pixel, filter::linear, address::clamp_to_zero",
            {**LINEAR, "normalized": False, "address": ["clampToZero"] * 3},
        ),
        (
            "lod_clamp(0.5, 2), t_address::clamp_to_border, mip_filter::linear, min_filter::linear,"
            "border_color::opaque_black, s_address::mirrored_repeat",
            {"min_lod": 0.5, "max_lod": 2, "mip_filter": "linear", "min_filter": "linear"}
            | {"address": ["mirrorRepeat", "clampToBorderColor"], "border": "opaqueBlack"},
        ),
        (
            "filter::linear, mip_filter::linear, max_anisotropy(6), address::repeat",
            {**LINEAR, "mip_filter": "linear", "max_anisotropy": 6, "address": ["repeat"] * 3},
        ),
    ],
    ids=["default", "repeat", "pixel", "mixed", "anisotropic"],
)
def test_a_constexpr_sampler(device, rng, options, state):
    texture, levels = random_texture(device, rng, "texture2d", "rgba8Unorm", (19, 32))
    lookups = random_lookups(rng, "texture2d")
    lookups["at"] *= 1 if state.get("normalized", True) else 16
    built = sampling_kernel(device, "texture2d", "Texture t", f"constexpr sampler s{{{options}}};")
    check(built, [texture], "texture2d", levels, DEFAULT | state, lookups)


@pytest.mark.parametrize("name", ["texture2d", "texture3d", "texturecube_array"])
def test_no_coordinate_leads_outside_the_texture(device, rng, name):
    """Every texel is 1, and so is the border."""
    start = "Texture t = textures[i / 64]; sampler s = samplers[i / 64];"
    generic = sampling_kernel(
        device, name, "array<Texture, 2> textures, array<sampler, 2> samplers", start
    )
    texture, levels = random_texture(device, rng, name, "rgba8Unorm")
    for level in range(len(levels)):
        texture.write(np.full_like(texture.read(level), 255), level)
    odd = [np.nan, -np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -1e-30, 0, 1, -1, 1 - 2**-24]
    for mode in set(ADDRESSES) - {"clampToZero"}:
        lookups = random_lookups(rng, name)
        for field in ("at", "dx", "dy", "lod", "lowest"):
            lookups[field] = rng.choice(odd, lookups[field].shape)
        lookups["offset"] = rng.integers(-(2**31), 2**31, (COUNT, 4))
        sampler = am.Sampler(
            "linear", mip_filter="linear", address=mode, border="opaqueWhite", max_anisotropy=4
        )
        out = np.ones((3, COUNT, 4), np.float32)
        arguments = [texture, texture, sampler, sampler, lookups.view(np.uint8), out]
        generic.run(arguments, grid=COUNT, threadgroup=32)
        np.testing.assert_allclose(out, 1, atol=1e-6, err_msg=mode)


def test_the_widest_texture_and_odd_levels_of_detail(device, rng):
    source = """
        kernel void test(texture2d<uint> t, device float* x, device uint4* out,
                         uint i [[thread_position_in_grid]]) {
          constexpr sampler s(mip_filter::nearest, address::mirrored_repeat);
          const float2 at(x[i], 0);
          out[i] = uint4(t.sample(s, at).x, t.sample(s, at, level(NAN)).x,
                         t.sample(s, at, gradient2d(0, NAN)).x, t.sample(s, at, bias(1)).x);
        }"""
    texture = device.texture(format="r32Uint", shape=(1, 16384), levels=3)
    levels = [rng.integers(1, 2**32, (1, 16384 >> level), np.uint32) for level in range(3)]
    for level, texels in enumerate(levels):
        texture.write(texels, level)
    columns = np.array([0, 1, 16383, *rng.integers(0, 16384, 42)])
    x = np.float32((columns + 0.5) / 16384 * rng.choice([-1, 1], 45) + 2 * rng.integers(-3, 3, 45))
    out = np.zeros((45, 4), np.uint32)
    kernel(device, source).run([texture, x, out], grid=45, threadgroup=32)
    expected = [levels[level][0, columns >> level] for level in (0, 0, 2, 1)]
    np.testing.assert_array_equal(out.T, expected)


def test_a_linear_sample_at_a_centre_is_that_texel(device, rng):
    source = """
        kernel void test(texture3d<float> t, device float* out,
                         uint3 i [[thread_position_in_grid]]) {
          constexpr sampler s(filter::linear);
          out[(i.z * 5 + i.y) * 7 + i.x] = t.sample(s, (float3(i) + 0.5) / float3(7, 5, 3)).x;
        }"""
    texels = rng.normal(size=(3, 5, 7)).astype(np.float32)
    texels.flat[::4] = rng.choice([np.inf, -np.inf, np.nan], 27)
    out = np.zeros_like(texels)
    texture = device.texture(texels, type="3D")
    kernel(device, source).run([texture, out], grid=(7, 5, 3), threadgroup=(8, 4))
    np.testing.assert_array_equal(out, texels)
