"""What the constructs of MSL compute, on every device."""

import itertools
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import anymetal as am

PRELUDE = "#include <metal_stdlib>\n#include <simd/simd.h>\nusing namespace metal;\n"

HELPERS = """
struct Pair {
  float a, b;
  float where() const thread { return 0; }
  float where() const device { return 1; }
  float where() constant { return 2; }
  auto where() const threadgroup -> float { return 3; }
};
template <class T, int N> struct Row {
  T items[N];
  thread T& operator[](int i) thread { return items[i]; }
  device T& operator[](int i) device { return items[i]; }
  threadgroup T& operator[](int i) threadgroup { return items[i]; }
  const thread T& operator[](int i) const thread { return items[i]; }
  const device T& operator[](int i) const device { return items[i]; }
  constant T& operator[](int i) const constant { return items[i]; }
};
float later(threadgroup __attribute__((aligned(16))) float row[4]) { return row[1]; }
struct Place {
  float where() const device { return 1; }
  float where() const { return 0; }
  float next() const device { return where() + 1; }
  float next() const { return where() + 5; }
};
struct Apart {
  float operator()() const thread;
  float operator()() const device;
  auto operator()() constant -> float;
};
float Apart::operator()() const thread { return 4; }
float Apart::operator()() const device { return 5; }
auto Apart::operator()() constant -> float { return 6; }
template <class T> struct Later {
  template <class U> T where(U u) thread;
  template <class U> T where(U u) threadgroup { return u + 1; }
  T which() thread;
  T which() device;
};
template <class T> template <class U> T Later<T>::where(U u) thread { return u; }
template <class T> T Later<T>::which() thread { return 7; }
template <class T> T Later<T>::which() device { return 8; }
template <> int Later<int>::which() device { return 9; }
template <class T, short N> T last(vec<T, N> v) { return v[N - 1]; }
template <size_t N> float last(packed_vec<float, N> v) { return -v[N - 1]; }
template <class V> struct Length;
template <class T, uint N> struct Length<vec<T, N>> { enum { value = N }; };
struct Slots { device float* rows [[id(0)]] [2]; float scale [[id(2), maybe_unused]] [1][2]; };
struct Boxed {
  float value;
  Boxed(float x) thread : value(x) {}
  Boxed() threadgroup : value(0) {}
  constexpr Boxed(int x) constant : value(2 * x) {}
  operator float() const thread { return value; }
  operator float() const threadgroup;
};
Boxed::operator float() const threadgroup { return -value; }
template <class T> struct Space;
template <class T> struct Space<thread T*> { enum { value = 0 }; };
template <class T> struct Space<device T*> { enum { value = 1 }; };
template <class T> struct Space<constant T*> { enum { value = 2 }; };
template <class T> struct Space<threadgroup T*> { enum { value = 3 }; };
template <class To, class From> To cast(From x) { return static_cast<To>(x); }
template <class T> float tenth() { return sizeof(0.1) + T(0); }
template <void (*F)(thread float&)> float apply(float x) { F(x); return x; }
template <class T> struct Table { static constant constexpr T values[2] = {3, 4}; };
void negate(thread float& x) { x = -x; }
float second(threadgroup float row[4]) { return row[1]; }
float lane(uint given [[thread_index_in_simdgroup]]) { return given; }
int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }
void halve(thread float& x, int times) { if (times > 0) { x /= 2; halve(x, times - 1); } }
int count(constant char* text) { int n = 0; while (text[n]) { ++n; } return n; }
typedef threadgroup float Shared;
struct Counter {
  uint n;
  Counter(uint v) : n(v) {}
  void operator=(uint v) { n = v + 1; }
  void operator=(uint v) device { n = v + 2; }
};
template <class T> struct Tally {
  T n;
  Tally(T v) : n(v) {}
  void operator=(T v) { n = v + 1; }
  void operator=(T v) device { n = v + 2; }
};
int shift(int count) { return 1 << count; }
constant Pair kPair = {5, 6};
constant Boxed kBoxed(4);
constant float4 kRamp = float4(float2(1, 2), 3, 4) * 2;
constant Row<float, 2> kRow = {{7, 8}};
constant float2x2 kTurn = float2x2(0, 1, -1, 0);
constant packed_float3 kPacked = {4, 5, 6};
constant array<int, 3> kPrimes = {2, 3, 5};
"""

# Each body starts with x = (1, 2, 3, 4), also at *p, and n = 2, none of them known to the compiler.
CASES = {
    "splat": ("return float4(x.y);", [2, 2, 2, 2]),
    "braces_leave_zeros": ("float4 v = {x.y}; return v;", [2, 0, 0, 0]),
    "mixed_parts": ("return float4(x.w, half2(x.xy), n);", [4, 1, 2, 2]),
    "casts_convert_values": ("return (float4)int4(x * 1.75);", [1, 3, 5, 7]),
    "swizzle_read": ("return float4(x.wzy, x.r);", [4, 3, 2, 1]),
    "swizzle_write": ("x.xy = x.yx; x.ab += 10; return x;", [2, 1, 13, 14]),
    "swizzle_of_swizzle": ("x.zw.x = 9; x.wyx.xz = float2(7, 8); return x;", [8, 2, 9, 7]),
    "swizzle_in_memory": ("p->yw *= 2; p[0].r = 5; return *p;", [5, 4, 3, 8]),
    "swizzle_of_constant": ("return float4(kRamp.wz, kRamp.g, kTurn[1].yx.y);", [8, 6, 4, -1]),
    "constant_packed": (
        "float3 v = kPacked; return float4(v + kPacked, kPacked.b);",
        [8, 10, 12, 6],
    ),
    "subscript": ("x[n] = x[n + 1]; (*p)[n] += x[2]; return *p;", [1, 2, 7, 4]),
    "increment": ("int4 v = int4(x); int4 w = v++; --v.x; return float4(w + ++v);", [3, 6, 8, 10]),
    "comparison": ("return float4(x > n && x != 4 || !bool4(x - 1));", [1, 0, 1, 0]),
    "narrow_elements_wrap": ("return float4(uchar4(x) * 100 / 2);", [50, 100, 22, 72]),
    "shifts_are_masked": ("return float4(uchar4(x) << ushort4(n + 7));", [2, 4, 6, 8]),
    "scalar_on_the_left": ("return float4((1 << int4(x)) % 7 - ~int4(n));", [5, 7, 4, 5]),
    "packed": (
        "auto q = (device packed_float3*)p; float3 v = *q + x.xyz; q[0] = v; q->y++; return *p;",
        [2, 5, 6, 4],
    ),
    "volatile": (
        "volatile device float4* q = p; float4 v = *q; *q = v * 2; return *p;",
        [2, 4, 6, 8],
    ),
    "wide_vector": (
        "vec<float, 8> v(x, x * 2); v += v; return float4(v[0], v[n], v[5], v[7]);",
        [2, 6, 8, 16],
    ),
    "as_type": ("return float4(as_type<uchar4>(x.x));", [0, 0, 128, 63]),
    "matrix_products": (
        "float2x2 m(x.xy, x.zw); return float4(m * float2(1, 10), float2(1, 10) * m);",
        [31, 42, 21, 43],
    ),
    "matrix_times_matrix": (
        "float2x2 m = float2x3(1, 2, 3, 4, 5, 6)[1].x * float2x2(0.25); "
        "m *= float2x2(half2x2({1, 2}, {3, 4})); m = m * m + m; return float4(m[0], m[1]);",
        [8, 12, 18, 26],
    ),
    "literals": (
        "return float4(sizeof(1.0), sizeof(1.0h), sizeof(1.0bf), tenth<int>());",
        [4, 2, 2, 4],
    ),
    "half_and_bfloat": (
        "return float4(cast<bfloat>(half(x.x + 0x1p-9)), cast<half>(bfloat(x.y)), "
        "half2(bfloat2(x.zw)));",
        [1, 2, 3, 4],
    ),
    "methods_by_space": (
        "threadgroup Pair t; Pair l; "
        "return float4(l.where(), ((device Pair*)p)->where(), kPair.where(), t.where());",
        [0, 1, 2, 3],
    ),
    "methods_that_differ_in_space_alone": (
        "Row<float, 2> l; threadgroup Row<float, 2> t; l[1] = x.w; t[0] = x.z; const auto c = l; "
        "return float4(c[1], t[0], (*(device Row<float, 4>*)p)[1], kRow[n - 1]);",
        [4, 3, 2, 8],
    ),
    "method_without_a_space": (
        "const Place l{}; auto d = (const device Place*)p; "
        "return float4(l.where(), d->where(), d->next(), l.next());",
        [0, 1, 2, 5],
    ),
    "methods_defined_outside": (
        "Apart l; threadgroup Later<int> t; "
        "return float4(l(), (*(device Apart*)p)(), Later<int>().where(n), t.where(n));",
        [4, 5, 2, 3],
    ),
    "methods_of_templates_defined_outside": (
        "Later<float> l; return float4(l.which(), ((device Later<float>*)p)->which(), "
        "((device Later<int>*)p)->which(), Later<int>().which());",
        [7, 8, 9, 7],
    ),
    "length_deduced_as_any_integer": (
        "return float4(last(x), last(int2(x.xy)), last(packed_float3(x.xyz)), "
        "Length<half3>::value);",
        [4, 2, -3, 3],
    ),
    "attribute_before_bounds": (
        "Slots s = {{nullptr, (device float*)p}, {{5, 6}}}; return s.rows[1][n] * s.scale[0][1];",
        [18, 18, 18, 18],
    ),
    "constructors_by_space": (
        "threadgroup Boxed t; Boxed l(x.z); t = l; return float4(l, float(t), kBoxed.value, 0);",
        [3, -3, 8, 0],
    ),
    "specialisation_by_space": (
        "threadgroup int t; return float4(Space<decltype(&n)>::value, Space<decltype(p)>::value, "
        "Space<decltype(&kPair)>::value, Space<decltype(&t)>::value);",
        [0, 1, 2, 3],
    ),
    "choice_between_spaces": (
        "const device Pair* q = (device Pair*)p; Pair l = {7, 8}; Pair a = n > 1 ? q[1] : l; "
        "Pair b = n > 2 ? kPair : l; return float4(a.a, b.b, n ? q->b : l.a, (n ? *p : 0.0f).w);",
        [3, 8, 2, 4],
    ),
    "threadgroup_typedef_and_parameter": (
        "Shared row[4]; row[1] = x.w; return second(row);",
        [4, 4, 4, 4],
    ),
    "constants": (
        "return float4(kRamp[n], kPrimes[n], Table<int>::values[n - 1], kPrimes.size());",
        [6, 5, 4, 3],
    ),
    "callers_value_wins": ("return lane(n + 5);", [7, 7, 7, 7]),
    "function_as_template_argument": ("return apply<negate>(x.y);", [-2, -2, -2, -2]),
    "lambda": (
        "auto add = [&](auto v) { x += v; }; add(1); add(x.x); return x;",
        [4, 5, 6, 7],
    ),
    "tail_recursion": (
        "float v = 24; halve(v, n); return float4(gcd(6 * n, 9 * n), v, 0, 0);",
        [6, 6, 0, 0],
    ),
    "division_by_a_literal_zero_goes_on": (
        "int4 v = int4(x) / 0; return float4(v * 0 + shift(33));",
        [2, 2, 2, 2],
    ),
    "strings": (
        'return float4(count("ab" "c"), count(__func__), sizeof("ab"), 0);',
        [3, len("strings_kernel"), 3, 0],
    ),
    "choice_of_strings": (
        'constant char* s = n > 1 ? "ab" : "c"; constant char* t = n > 2 ? "d" : "e"; '
        "return float4(count(s), s[1], count(t), t[0]);",
        [2, ord("b"), 1, ord("e")],
    ),
    "strings_in_braces": (
        'constant char* s[] = {"ab", "c" "de"}; struct { constant char* p; char a[3]; } '
        'named = {"f", "gh"}; return float4(count(s[0]), count(s[1]), *named.p, named.a[1]);',
        [2, 3, ord("f"), ord("h")],
    ),
    "assignment_overloaded_by_space": (
        "Counter a(0), b(0); a = 5; b = a; Tally<int> t(0); t = 1; "
        "device Counter* d = (device Counter*)p; d[0] = 5; d[1] = b; "
        "return float4(b.n, t.n, d[0].n, d[1].n);",
        [6, 2, 7, 6],
    ),
    "pointer_from_address": (
        "return *(device float*)(reinterpret_cast<ulong>(p) + 4 * n);",
        [3, 3, 3, 3],
    ),
    "cast_that_starts_a_condition": (
        "threadgroup int t[1]; t[0] = n; if (int(((threadgroup vec<int, 1>*)t)->x) > 1) { x = 9; } "
        "switch (uint(((device const float*)p)[1]) % 5) { case 2: x.y = 0; } return x;",
        [9, 0, 9, 9],
    ),
    "attributes_after_a_space": (
        "threadgroup __attribute__((aligned(16))) float t[4]; "
        "*((threadgroup __attribute__((aligned(16))) float4*)t) = x.wzyx; "
        "if (int(((threadgroup __attribute__((may_alias)) float2*)t)->x) > 3) { x.w = 9; } "
        "return float4(later(t), *(device float __attribute__((aligned(4)))*)p, "
        "((device __typeof__(x)*)p)->z, x.w);",
        [3, 1, 3, 9],
    ),
    "uniform": ("uniform<float> u = make_uniform(x.y); return x * u + (u + 1);", [5, 7, 9, 11]),
    "shared_names": ("simd_float4 v = matrix_float4x4(2) * x; return simd::abs(-v);", [2, 4, 6, 8]),
}


@pytest.fixture(scope="module")
def library(device):
    kernels = [
        f'[[host_name("{name}")]] kernel void {name}_kernel(device float4* p, constant int& given) '
        f"{{ float4 x = *p; int n = given; {'*p = '.join(body.rsplit('return ', 1))} }}\n"
        for name, (body, _) in CASES.items()
    ]
    return device.compile(PRELUDE + HELPERS + "".join(kernels))


@pytest.mark.parametrize("name", CASES)
def test_construct(library, name):
    values = np.array([1, 2, 3, 4], np.float32)
    library.kernel(name).run([values, 2], grid=1, threadgroup=1)
    assert values.tolist() == CASES[name][1]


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


def failed_assertions(facts):
    source = PRELUDE + "".join(f'static_assert({fact}, "");\n' for fact in facts)
    try:
        am.Program.compile(source)
    except am.CompileError as error:
        return str(error)
    return None


def test_sizes_and_alignments():
    """MSL 2.1 to 2.3."""
    sizes = {"bool": 1, "char": 1, "uchar": 1, "short": 2, "ushort": 2, "half": 2, "bfloat": 2}
    sizes |= {"int": 4, "uint": 4, "float": 4, "long": 8, "ulong": 8}
    layouts = {}
    for (name, size), n in itertools.product(sizes.items(), (2, 3, 4)):
        padded = size * (2 if n == 2 else 4)
        layouts[f"{name}{n}"] = (padded, padded)
        if name != "bool":
            layouts[f"packed_{name}{n}"] = (size * n, size)
        if name in ("half", "float"):
            layouts |= {f"{name}{c}x{n}": (c * padded, padded) for c in (2, 3, 4)}
    facts = [f"sizeof({t}) == {s} && alignof({t}) == {a}" for t, (s, a) in layouts.items()]
    assert failed_assertions(facts) is None


def test_headers_shared_with_the_host():
    am.Program.compile("""
        #include <TargetConditionals.h>
        #include <simd/matrix_types.h>
        #include <simd/vector_types.h>
        static_assert(TARGET_OS_OSX && !TARGET_OS_IPHONE && !TARGET_OS_SIMULATOR, "");
        static_assert(sizeof(vector_float3) + sizeof(matrix_float4x4) == 80, "");""")


def test_limits_match_numpy():

    facts = []
    for name, dtype in {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": "f4"}.items():
        info = ml_dtypes.finfo(dtype)
        values = {"max()": info.max, "lowest()": info.min, "min()": info.tiny}
        values |= {"epsilon()": info.eps, "digits": info.nmant + 1, "max_exponent": info.maxexp}
        facts += [f"numeric_limits<{name}>::{k} == {float(v).hex()}" for k, v in values.items()]
        facts.append(f"numeric_limits<{name}>::infinity() == INFINITY")
    for sign, bits in itertools.product(("", "u"), (8, 16, 32, 64)):
        info, limits = np.iinfo(f"{sign}int{bits}"), f"numeric_limits<{sign}int{bits}_t>"
        facts += [f"{limits}::max() == {info.max}ul", f"{limits}::min() + 1 == {info.min + 1}l"]
    assert failed_assertions(facts) is None


def test_traits():
    facts = [
        "is_floating_point_v<bfloat> && is_floating_point_v<half2> && !is_scalar_v<half2>",
        "is_integral_v<bool> && is_signed_v<char> && is_unsigned_v<uint3>",
        "is_same_v<remove_addrspace_t<device float>, float>",
        "is_same_v<remove_cv_t<const device float>, device float>",
        "is_same_v<make_unsigned_t<short2>, ushort2> && vec_elements<packed_int3>::value == 3",
        "!is_convertible_v<device int*, thread int*> && !is_convertible_v<int2, float2>",
        "is_convertible_v<device int*, const device int*> && is_convertible_v<int, float2>",
        "is_same_v<decltype(half() * 2), half> && is_same_v<decltype(half() * 2.0), float>",
        "is_same_v<decltype(packed_half2() < 1), bool2> && is_same_v<decltype(1ULL), ulong>",
        "is_same_v<make_index_sequence<2>, index_sequence<0, 1>>",
        "_disjunction<false_type, true_type>::value && is_trivially_copyable_v<float4x4>",
        "int4(int2(1, 2), 3, 4).wzyx[1] == 3 && (int2(1, 2) + 1).y == 3",
    ]
    assert failed_assertions(facts) is None
    assert "static assertion failed" in failed_assertions(["is_scalar_v<half2>"])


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
