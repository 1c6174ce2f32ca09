"""Each way to declare textures and samplers hands the kernel the ones that were bound."""

import numpy as np

import anymetal as am

SOURCE = """
    #include <metal_stdlib>
    using namespace metal;
    constant bool has_spare [[function_constant(0)]];
    constexpr sampler mirrored(address::mirrored_repeat);
    struct Pair { texture2d<float> image; sampler how; };

    float at(texture2d<float> image, sampler how) { return image.sample(how, float2(1.1, 0)).x; }

    kernel void k(array<texture2d<float>, 2> some, texture2d<float> more[2], Pair pair,
                  texture2d<float> spare [[texture(9), function_constant(has_spare)]],
                  device float* out, uint i [[thread_position_in_grid]]) {
      static constexpr sampler zeroed(address::clamp_to_zero);
      out[i] = at(some[i], mirrored);
      out[2 + i] = at(more[1 - i], pair.how);
      out[4 + i] = at(pair.image, i == 0 ? zeroed : mirrored);
      out[6 + i] = has_spare ? at(spare, mirrored) : -1;
    }"""


def test_arrays_structs_and_constant_samplers(device, rng):
    rows = rng.random((6, 1, 4), np.float32)
    t = [device.texture(row) for row in rows]
    library = device.compile(SOURCE)
    for has_spare in (False, True):
        out = np.zeros(8, np.float32)
        arguments = {"some": t[:2], "more": t[2:4], "image": t[4], "out": out}
        arguments["how"] = am.Sampler(address="repeat")
        if has_spare:
            arguments["spare"] = t[5]
        library.kernel("k", {"has_spare": has_spare}).run(arguments, grid=2, threadgroup=2)
        first, last = rows[:, 0, 0], rows[:, 0, 3]
        spare = last[5] if has_spare else -1
        assert out.tolist() == [last[0], last[1], first[3], first[2], 0, last[4], spare, spare]


def test_mem_texture_orders_a_textures_texels(device, rng):
    library = device.compile("""
        using namespace metal;
        kernel void k(texture2d<float, access::read_write> t, device float* out,
                      uint i [[thread_position_in_grid]]) {
          t.write(out[i], uint2(i, 0));
          threadgroup_barrier(mem_flags::mem_texture);
          out[i] = t.read(uint2(69 - i, 0)).x;
        }""")
    given = rng.random(70, np.float32)
    out = given.copy()
    texture = device.texture(format="r32Float", shape=(1, 70))
    library.kernel("k").run({"t": texture, "out": out}, grid=70, threadgroup=70)
    np.testing.assert_array_equal(out, given[::-1])
