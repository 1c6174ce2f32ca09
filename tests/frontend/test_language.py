"""The features of MSL that take a whole kernel to show, on every device."""

import re
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import PRELUDE


def test_placement_new(device, rng):
    """MSL 6.2."""
    source = """
        template <class T> struct Pair { T a, b; Pair(T x = 7) : a(x), b(2 * x) {} };
        kernel void k(device void* heap, const device int* x, uint i [[thread_position_in_grid]]) {
          threadgroup int shared[2 * 5];
          int own[2];
          auto t = new (shared + 2 * i) threadgroup Pair<int>(x[i]);
          thread Pair<int>* mine = new (own) thread Pair<int>{t->b};
          device int* row = (device int*)heap + 8 * i;
          device Pair<int>* d = ::new (row) device Pair<int>(mine->b);
          new (d + 1) device Pair<int>[2];
          *new (row + 6) device int = 9;
          new (row + 7) device int();
        }"""
    x = rng.integers(1, 99, 5, np.int32)
    heap = np.full((5, 8), -1, np.int32)
    device.compile(source, std="metal4.1").kernel("k").run([heap, x], grid=5, threadgroup=5)
    assert heap.tolist() == [[4 * n, 8 * n, 7, 14, 7, 14, 9, 0] for n in x]
    with pytest.raises(am.CompileError, match=r"placement 'new' needs -std=metal4\.1"):
        device.compile(source, std="metal4.0")


def test_struct_of_arguments(device, rng):
    """MSL 2.12.2."""
    source = """
        struct Where {
          ushort lane [[thread_index_in_simdgroup]];
          uint2 at [[thread_position_in_grid]];
        };
        struct Inputs { constant int& scale [[buffer(2)]]; Where where; const device int* x; };
        kernel void k(Inputs in, device int* y) {
          uint i = in.where.at.y * 40 + in.where.at.x;
          y[i] = in.scale * in.x[i] + in.where.lane;
        }"""
    kernel = device.compile(source).kernel("k")
    x, y = rng.integers(1, 99, (3, 40), dtype=np.int32), np.zeros((3, 40), np.int32)
    kernel.run([x, y, 3], grid=(40, 3), threadgroup=40)
    np.testing.assert_array_equal(y, 3 * x + np.arange(40) % 32)


def test_unknown_attribute_is_a_warning():
    program = am.Program.compile("kernel void k(device int* p [[buffer(3), access(read)]]) {}")
    assert [w.message for w in program.warnings] == ["unknown attribute 'access' is ignored"]
    assert program.check("k").parameters[0].index == 3


def test_errors_name_vectors_as_msl_does():
    source = "kernel void k(device float4* p) { metal::vec<half, 8> v = *p; }"
    with pytest.raises(am.CompileError, match="from 'device float4' to 'vec<half, 8>'"):
        am.Program.compile(source)


def test_thread_inputs(device):
    """MSL 5.2.3.6, on a grid whose last threadgroups are cut short."""
    grid, size = np.array([13, 5, 3]), np.array([8, 3, 2])
    position = np.stack(np.meshgrid(*map(np.arange, grid), indexing="ij"), -1).reshape(-1, 3)
    group, local = np.divmod(position, size)
    actual = np.minimum(size, grid - group * size)
    index = local[:, 0] + actual[:, 0] * (local[:, 1] + actual[:, 1] * local[:, 2])
    vectors = {
        "thread_position_in_grid": position,
        "thread_position_in_threadgroup": local,
        "threadgroup_position_in_grid": group,
        "threads_per_grid": grid,
        "threads_per_threadgroup": actual,
        "dispatch_threads_per_threadgroup": size,
        "threadgroups_per_grid": -(-grid // size),
        "grid_origin": 0,
    }
    scalars = {"thread_index_in_threadgroup": index, "threads_per_simdgroup": 32}
    for name, width in {"simdgroup": 32, "quadgroup": 4}.items():
        scalars[f"thread_index_in_{name}"] = index % width
        scalars[f"{name}_index_in_threadgroup"] = index // width
        scalars[f"{name}s_per_threadgroup"] = -(-actual.prod(1) // width)
        scalars[f"dispatch_{name}s_per_threadgroup"] = -(-size.prod() // width)
    expected = vectors | {name: np.reshape(value, (-1, 1)) for name, value in scalars.items()}
    parameters = [
        f"{('uint', 'ushort')[i % 2]}{'3' if name in vectors else ''} {name} [[{name}]]"
        for i, name in enumerate(expected)
    ]
    source = f"""kernel void k(device packed_uint3* out, {", ".join(parameters)}) {{
      const uint3 at = thread_position_in_grid;
      out += ((at.x * {grid[1]} + at.y) * {grid[2]} + at.z) * {len(expected)};
      {"".join(f"*out++ = uint3({name});" for name in expected)}
    }}"""
    out = np.full((len(position), len(expected), 3), 999, np.uint32)
    device.compile(source).kernel("k").run([out], grid=tuple(grid), threadgroup=tuple(size))
    for i, (name, value) in enumerate(expected.items()):
        np.testing.assert_array_equal(out[:, i], np.broadcast_to(value, position.shape), name)


@pytest.mark.parametrize("constants", [{"count": 3}, {"count": 4, "tint": [0.5, 0.25]}])
def test_function_constants(device, constants):
    source = """
    constant short count [[function_constant(0)]];
    constant half2 tint [[function_constant(1)]];
    constant bool tinted = is_function_constant_defined(tint);
    constant float2 factor = tinted ? float2(tint) * count : float2(1 << (count + 30));
    kernel void k(device float2* y, constant float& offset [[function_constant(tinted)]]) {
      *y = *y * factor + (tinted ? offset : 0);
    }"""
    y = np.array([3, 5], np.float32)
    tinted = "tint" in constants
    kernel = device.compile(PRELUDE + source).kernel("k", constants)
    kernel.run([y, 10.0] if tinted else [y], grid=1, threadgroup=1)
    assert y.tolist() == ([16, 15] if tinted else [6, 10])


def test_recursion_has_a_limit(device):
    source = """int down(int n);
    int up(int n) { return n == 0 ? 0 : 10 + down(n - 1); }
    int down(int n) { return n == 0 ? 0 : 1 + up(n - 1); }
    kernel void k(device int* p, uint i [[thread_position_in_grid]]) { p[i] = up(p[i]); }"""
    library = device.compile(source, "k.metal")
    values = np.arange(5, dtype=np.int32)
    library.kernel("k").run([values], grid=5, threadgroup=5)
    assert values.tolist() == [0, 10, 11, 21, 22]
    with pytest.raises(am.KernelFault, match=r"(?s)at most 4 calls deep.*k\.metal:2:46"):
        library.kernel("k").run([np.int32([5])], grid=1, threadgroup=1)


def test_the_example_in_the_manual(capsys):
    page = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text()
    example, output = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out == output


def test_a_file_may_have_a_name_that_a_later_standard_takes(device):
    source = """
        #include <metal_stdlib>
        using namespace metal;
        constant memory_order memory_order_acquire = memory_order_relaxed;
        kernel void k(device int* x) { x[0] += memory_order_acquire == memory_order_relaxed; }"""
    x = np.int32([5])
    device.compile(source).kernel("k").run([x], grid=1, threadgroup=1)
    assert x.tolist() == [6]
    with pytest.raises(am.CompileError, match="ambiguous"):
        device.compile(source, std="metal4.1")


def test_what_xcodes_templates_and_shipped_shaders_count_on(device, rng):
    source = """
        #include <metal_stdlib>
        using namespace simd;
        #define NS_ENUM(type, name) enum name : type name; enum name : type
        typedef NS_ENUM(int32_t, Slot) { kColors = 2 };
        float3 scaled(float4 color, int by) METAL_CONST_ARG(by) { return float3(color) * by; }
        kernel void k(device float4* colors [[buffer(kColors)]]) {
          *colors = float4(scaled(*colors, 2), float2(colors->wzy).y);
        }"""
    given = rng.random(4, np.float32)
    colors = given.copy()
    device.compile(source).kernel("k").run({2: colors}, grid=1, threadgroup=1)
    np.testing.assert_array_equal(colors, [*(2 * given[:3]), given[2]])


def test_a_rate_map_compiles_and_fails_only_where_it_is_used(device):
    library = device.compile("""
        using namespace metal;
        constant bool maps [[function_constant(0)]];
        kernel void k(device float2* at, constant rasterization_rate_map_data* map) {
          *at += 1;
          if (!maps) return;
          *at = rasterization_rate_map_decoder(*map).map_screen_to_physical_coordinates(*at);
        }""")
    at = np.float32([3, 4])
    library.kernel("k", {"maps": False}).run([at, None], grid=1, threadgroup=1)
    assert at.tolist() == [4, 5]
    with pytest.raises(am.KernelFault, match="rasterization rate maps are not supported"):
        library.kernel("k", {"maps": True}).run([at, None], grid=1, threadgroup=1)
