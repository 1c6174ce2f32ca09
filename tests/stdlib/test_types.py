"""The sizes, limits and traits of MSL's types, which are known at compile time."""

import itertools

import ml_dtypes
import numpy as np

import anymetal as am

PRELUDE = "#include <metal_stdlib>\n#include <simd/simd.h>\nusing namespace metal;\n"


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
