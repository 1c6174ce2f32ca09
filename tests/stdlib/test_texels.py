"""Reading and writing textures by index: every format, every kind, and atomic operations."""

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import PRELUDE, evaluate, kernel
from stdlib.textures import channels_of, decode, fields_of, numbers_of, small_float, written

FORMATS = [
    format.name
    for format in am.pixel_formats()
    if format.block == 1 and not (format.has_stencil and format.size > 1)
]
NOT_WRITTEN = ("b5g6r5", "a1bgr5", "abgr4", "bgr5A1", "depth", "stencil")
SHAPE = (7, 75)
COUNT = SHAPE[0] * SHAPE[1]


def texels_of(texture):
    return texture.read().view(np.uint8).reshape(COUNT, -1)


def colors_for(format, rng):
    numbers = numbers_of(format)
    if numbers in ("Uint", "Sint"):
        words = rng.integers(-(2**31), 2**31, (COUNT, 4)) >> rng.integers(0, 32, (COUNT, 4))
        return np.abs(words).astype(np.uint32) if numbers == "Uint" else words.astype(np.int32)
    colors = rng.uniform(-1.2, 1.2, (COUNT, 4))
    if numbers == "Float":
        colors *= 2.0 ** (rng.integers(-24, 17, (COUNT, 1)) + rng.integers(0, 3, (COUNT, 4)))
    special = [0, 1, -1, np.inf, -np.inf, 0.5, 2.5 / 255, 1.5 / 65535, 65504, 65535, 1e30, 0.0031]
    colors[: len(special)] = np.array(special)[:, None]
    colors[-1] = 1 if numbers == "Float" else np.nan
    return colors.astype(np.float32)


def check_format(device, rng, format, kernels, copies):
    texture = device.texture(format=format, shape=SHAPE)
    blank = texture.read()
    given = rng.integers(0, 256, (COUNT, blank.nbytes // COUNT), dtype=np.uint8)
    given[:256] = np.arange(256)[:, None]
    texture.write(given.view(blank.dtype).reshape(blank.shape))
    colors = colors_for(format, rng)
    got = np.zeros_like(colors)
    bound = [texture] * copies
    kernels.kernel("load").run([*bound, got], grid=SHAPE[::-1], threadgroup=(32, 2))
    with np.errstate(all="ignore"):
        expected = decode(format, given).astype(got.dtype)
    np.testing.assert_allclose(
        got, expected, rtol=0, atol=1e-6 * ("srgb" in format), err_msg=format
    )
    if format.startswith(NOT_WRITTEN):
        return
    store = kernels.kernel("store")
    if "srgb" in format:
        store.run([*bound, got], grid=SHAPE[::-1], threadgroup=(32, 2))
        np.testing.assert_array_equal(texels_of(texture), given, err_msg=format)
    store.run([*bound, colors], grid=SHAPE[::-1], threadgroup=(32, 2))
    fields = fields_of(format, texels_of(texture))
    for letter, field in written(format, colors.astype(np.float64)).items():
        np.testing.assert_allclose(fields[letter], field, rtol=0, atol=0.502, err_msg=format)


@pytest.mark.parametrize("copies", [1, 2], ids=["specialised", "generic"])
@pytest.mark.parametrize("element", ["float", "int", "uint"])
@pytest.mark.usefixtures("in_software")
def test_every_format_is_read_and_written(device, rng, element, copies):
    def parameter(access):
        one = f"texture2d<{element}, access::{access}>"
        return f"{one} t" if copies == 1 else f"array<{one}, 2> t"

    source = f"""{PRELUDE}
        #define T {"t" if copies == 1 else "t[at.y & 1]"}
        #define REST device {element}4* colors, uint2 at [[thread_position_in_grid]]
        #define COLOR colors[at.y * 75 + at.x]
        kernel void load({parameter("read")}, REST) {{ COLOR = T.read(at); }}
        kernel void store({parameter("write")}, REST) {{ T.write(COLOR, at); }}"""
    elements = {"Uint": "uint", "Sint": "int"}
    formats = [f for f in FORMATS if elements.get(numbers_of(f), "float") == element]
    for index, format in enumerate(formats):
        # A kernel is specialised only so many times.
        kernels = device.compile(f"{source} // {index // 6 if copies == 1 else ''}")
        check_format(device, rng, format, kernels, copies)


def traits_of(widths, numbers):
    sources = [2 + i if width else int(i == 3) for i, width in enumerate(widths)]
    fields = sum(w << 6 * i | s << 24 + 3 * i for i, (w, s) in enumerate(zip(widths, sources)))
    return fields | numbers << 36 | (sum(widths) // 8 - 1).bit_length() << 39


@pytest.mark.usefixtures("in_software")
def test_attachments_round_small_floats_to_even(device, rng):
    codes = small_float(np.arange(31 << 6), 11)
    ties = rng.choice((codes[:-1] + codes[1:]) / 2, 200)
    x = np.concatenate([ties, ties * (1 + 2e-7), ties * (1 - 2e-7), [0, 1e9]]).astype(np.float32)
    call = "__am::texels::encode({}ul, as_type<uint>(x), false).x"
    calls = [call.format(traits_of(widths, 3)) for widths in [(16, 0, 0, 0), (11, 11, 10, 0)]]
    halves, packed = evaluate(device, "uint", calls, {"x": x}).values()
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(halves, x.astype(np.float16).view(np.uint16))
    for width, got in [(11, packed & 2047), (10, packed >> 22)]:
        values = small_float(np.arange(31 << width - 5), width)
        distances = np.abs(values - x[:, None].astype(np.float64))
        is_odd = np.arange(len(values)) & 1
        np.testing.assert_array_equal(got, np.argmin(distances * (1 + 1e-12 * is_odd), axis=1))


@pytest.mark.parametrize("format", ["rgb8Snorm", "rgb16Unorm", "rgb32Sint", "rgb10a2Snorm"])
@pytest.mark.usefixtures("in_software")
def test_the_formats_of_vertex_attributes_are_decoded(device, rng, format):
    widths = ([width for _, width in channels_of(format)] + [0])[:4]
    traits = traits_of(widths, {"Unorm": 0, "Snorm": 1, "Sint": 6}[numbers_of(format)])
    given = rng.integers(0, 256, (45, sum(widths) // 8), dtype=np.uint8)
    got = np.zeros((45, 4), np.int32 if "Sint" in format else np.float32)
    source = f"""using namespace __am::texels;
        kernel void test(device uchar* in, device void* out, uint i [[thread_position_in_grid]]) {{
          ((device uint4*)out)[i] = decode({traits}ul, load({traits}ul, in + i * {given.shape[1]}));
        }}"""
    kernel(device, source).run([given, got], grid=45, threadgroup=32)
    np.testing.assert_array_equal(got, decode(format, given).astype(got.dtype))


# The type's name in MSL and on the host, the shape, the levels, and the indices.
KINDS = [
    ("texture1d", "1D", (9,), 1, "i.x"),
    ("texture_buffer", "textureBuffer", (9,), 1, "i.x"),
    ("texture1d_array", "1DArray", (3, 9), 1, "i.x, i.y"),
    ("texture2d", "2D", (5, 9), 3, "i.xy, i.w"),
    ("texture2d_array", "2DArray", (3, 5, 9), 3, "ushort2(i.xy), ushort(i.z), ushort(i.w)"),
    ("texture3d", "3D", (4, 5, 9), 3, "i.xyz, i.w"),
    ("texturecube", "cube", (6, 5, 5), 2, "i.xy, i.z, i.w"),
    ("texturecube_array", "cubeArray", (12, 5, 5), 2, "i.xy, i.z % 6, i.z / 6, i.w"),
]


@pytest.mark.parametrize("name, type, shape, levels, indices", KINDS, ids=[k[0] for k in KINDS])
@pytest.mark.usefixtures("in_software")
def test_each_kind_ignores_what_is_out_of_range(device, rng, name, type, shape, levels, indices):
    texture = device.texture(format="r16Uint", shape=shape, type=type, levels=levels)
    contents = [
        rng.integers(1, 999, texture.read(level).shape, np.uint16) for level in range(levels)
    ]
    for level, texels in enumerate(contents):
        texture.write(texels, level)
    extents = [*np.add(shape[::-1], 1), *[1] * (3 - len(shape)), levels + (levels > 1)]
    places = np.array(list(np.ndindex(*extents)), np.uint32)
    places[places == np.subtract(extents, 1) + (np.equal(extents, 1))] = 0xFFFFFFF0
    got = np.zeros((len(places), 4), np.uint16)
    source = f"""
        kernel void test({name}<ushort, access::read_write> t, device uint4* places,
                         device ushort4* out, uint n [[thread_position_in_grid]]) {{
          uint4 i = places[n];
          out[n] = t.read({indices});
          t.write(out[n] + 1000, {indices});
          t.fence();
        }}"""
    kernel(device, source).run([texture, places, got], grid=len(places), threadgroup=64)
    for (*at, level), color in zip(places, got):
        at = tuple(at[: len(shape)][::-1])
        exists = level < levels and np.less(at, contents[level].shape).all()
        assert list(color) == [contents[level][at] if exists else 0, 0, 0, 1]
    for level, texels in enumerate(contents):
        np.testing.assert_array_equal(texture.read(level), texels + 1000)


@pytest.mark.usefixtures("in_software")
def test_sizes_swizzles_and_null_textures(device, rng):
    source = """
        uint widths(array_ref<texture2d<half>> all) { return all[1].get_width() * all.size(); }
        kernel void test(texture3d<float> a, depthcube_array<float> b, texture2d_ms_array<half> c,
                         array<texture2d<half>, 2> d, device uint* out, device half4* colors) {
          texture2d<half> none;
          uint all[] = {a.get_width(), a.get_height(1), a.get_depth(2), a.get_num_mip_levels(),
                        b.get_array_size(), b.get_height(), c.get_num_samples(), c.get_array_size(),
                        widths(d), is_null_texture(a), is_null_texture(none), none.get_width()};
          for (uint n : all) *out++ = n;
          colors[0] = d[0].read(uint2(1, 2));
          colors[1] = none.read(uint2(0)) + none.sample(sampler(), 0) + none.gather(sampler(), 0);
        }"""
    texels = rng.integers(1, 256, (3, 5, 4), np.uint8)
    flat = device.texture(texels, "bgra8Unorm")
    textures = [
        device.texture(shape=(3, 10, 17), type="3D", levels=4),
        device.texture(format="depth16Unorm", shape=(18, 4, 4), type="cubeArray"),
        device.texture(shape=(2, 3, 3), type="2DMultisampleArray", samples=4),
        flat.view(swizzle="a1r0"),
        flat,
    ]
    out, colors = np.zeros(12, np.uint32), np.ones((2, 4), np.float16)
    kernel(device, source).run([*textures, out, colors], grid=1, threadgroup=1)
    assert list(out) == [17, 5, 1, 4, 3, 4, 4, 2, 10, 0, 1, 0]
    _, _, red, alpha = texels[2, 1] / 255
    np.testing.assert_array_equal(colors, np.float16([[alpha, 1, red, 0], [0] * 4]))


@pytest.mark.usefixtures("in_software")
def test_atomic_operations(device, rng):
    source = """
        kernel void test(texture2d_array<int, access::read_write> t, device int* values,
                         texture1d<ulong, access::read_write> wide,
                         uint i [[thread_position_in_grid]]) {
          const int v = values[i];
          const uint2 at(i % 6, 0);
          t.atomic_fetch_add(at, 0, v);
          t.atomic_fetch_min(at, 1, v);
          t.atomic_fetch_xor(ushort2(at), 2, v);
          int4 seen = t.atomic_load(at, 3);
          while (at.x < 5 && !t.atomic_compare_exchange_weak(at, 3, &seen, seen - v)) {}
          wide.atomic_max(at.x, ulong(v + 1000) << 30);
        }"""
    values = rng.integers(-999, 999, (20, 6), np.int32)
    start = rng.integers(-99, 99, (4, 1, 5), np.int32)
    texture = device.texture(start, type="2DArray")
    wide = device.texture(np.ones((5, 2), np.uint32), type="1D")
    kernel(device, source).run([texture, values, wide], grid=values.size, threadgroup=32)
    inside = values[:, :5]
    expected = [
        start[0] + inside.sum(axis=0),
        np.minimum(start[1], inside.min(axis=0)),
        start[2] ^ np.bitwise_xor.reduce(inside),
        start[3] - inside.sum(axis=0),
    ]
    np.testing.assert_array_equal(texture.read(), expected)
    largest = inside.max(axis=0).astype(np.int64) + 1000 << 30
    np.testing.assert_array_equal(wide.read().view(np.int64).ravel(), largest)


@pytest.mark.parametrize(
    "type, use, message",
    [
        ("texture2d<float, access::read>", "t.sample(s, 0)", "needs access::sample"),
        ("texture2d<float>", "t.write(0, uint2(0))", "needs access::write"),
        ("texture2d<float, access::write>", "t.read(uint2(0))", "cannot be read"),
        ("texture2d<float>", "t.read(int2(0))", "no matching member function"),
        ("texture2d<float>", "t.sample_compare(s, 0, 1)", "only a depth texture"),
        ("texture2d<float>", "t.get_depth()", "no get_depth"),
        ("texture2d<uint>", "t.atomic_load(uint2(0))", "need access::read_write"),
        ("texture2d<char>", "", "must be float, half"),
        ("texture2d_ms<float>", "t.sample(s, 0)", "cannot be sampled"),
        ("texture2d_ms<float, access::write>", "", "must have access::read"),
        ("texture1d<float>", "t.sample(s, 0, level(1))", "no matching member function"),
        ("texture3d<float>", "t.gather(s, 0)", "only a 2D or cube"),
        ("texturecube<float>", "t.sample(s, 0, int3(1))", "no matching member function"),
        ("depth2d<half>", "", "must be float"),
        ("depth2d<float>", "sampler(bias(1), filter::linear)", "a bias in a sampler"),
        ("depth2d<float>", "sampler(reduction::minimum)", "'reduction' is not supported"),
    ],
)
def test_what_metal_refuses_is_refused(type, use, message):
    source = f"{PRELUDE}kernel void test({type} t, sampler s) {{ {use}; }}"
    with pytest.raises(am.CompileError, match=rf":3:\d+: error: .*{message}"):
        am.Device("cpu").compile(source).kernel("test")
