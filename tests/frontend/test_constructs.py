"""What the constructs of MSL compute, each in a few lines, on every device."""

import numpy as np
import pytest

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
