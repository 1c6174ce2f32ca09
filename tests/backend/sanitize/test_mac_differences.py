"""Kernels that give the source's meaning here, and may give something else on a Mac."""

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import findings_of, marked_lines, run, source_of

REALS = {"dtype": np.float32}
ONES = {"dtype": np.float32, "x": np.ones(64)}
VECTORS = "device int4* v = (device int4*)y;\n"
EXCHANGE = """device atomic_float* p = (device atomic_float*)x;
float seen = atomic_load_explicit(p, memory_order_relaxed);
while (!atomic_compare_exchange_weak_explicit(p, &seen, seen * 2, memory_order_relaxed, //!
                                              memory_order_relaxed)) {}"""
KAHAN = """
float sum = 0, lost = 0;
for (uint i = 0; i < 64; ++i) {
  float term = x[i] / 7 - lost;
  float next = sum + term;
  lost = (next - sum) - term; //!
  sum = next;
}
y[tid] = sum;"""
SAFE = "#pragma METAL fp math_mode(safe)"

# Each has its kind, the faulty body, its sound twin, and the options of both.
CASES = {
    "quotient stored": (
        "division-by-zero",
        "y[tid] = x[tid] / (int(tid) - 9); //!",
        "int q = x[tid] / (int(tid) - 9);\ny[tid] = tid != 9 ? q : 0;",
        {},
    ),
    "remainder as an address": (
        "division-by-zero",
        "uint i = 5u % tid; //!\nint v = x[i]; //!\ny[tid] = v + x[i + 1];",
        "y[tid] = x[5u % max(tid, 1u)];",
        {},
    ),
    "quotient of vectors": (
        "division-by-zero",
        "y[tid] = (uint2(7) / uint2(1, tid)).y; //!",
        "y[tid] = (uint2(7) / uint2(1, tid)).x + (int2(7) % int2(-1, x[tid])).y;",
        {},
    ),
    "shuffle distance": (
        "divergent-shuffle",
        "y[tid] = simd_shuffle_down(x[tid], lane & 1); //!",
        "y[tid] = simd_shuffle_down(x[tid], sg) + simd_shuffle(x[tid], lane ^ 1);",
        {},
    ),
    "quad broadcast": (
        "divergent-shuffle",
        "y[tid] = quad_broadcast(x[tid], lane & 3); //!",
        "y[tid] = quad_broadcast(x[tid], lane / 8);",
        {},
    ),
    "shuffle with a filling": (
        "divergent-shuffle",
        "y[tid] = simd_shuffle_and_fill_up(x[tid], 1, lane / 16); //!",
        "if (lane < 16) y[tid] = simd_shuffle_xor(x[tid], lane / 16 + 1);",
        {},
    ),
    "indexed components": (
        "race",
        VECTORS + "v[tid / 4][tid % 4] = 1; //!",
        VECTORS + "((device int*)&v[tid / 4])[tid % 4] = 1;",
        {},
    ),
    "named components": (
        "race",
        VECTORS + "if (tid < 16) v[tid].x = 1; //!\nif (tid >= 48) v[tid - 48].zw = int2(2); //!",
        VECTORS + "if (tid < 16) v[tid].x = 1;\nif (tid >= 48) x[tid] = v[tid - 48].y;",
        {},
    ),
    "threadgroup components": (
        "race",
        "threadgroup int2 t[32];\nt[lane][sg] = 1; //!",
        "threadgroup packed_int2 t[32];\nt[lane][sg] = 1;",
        {},
    ),
    "thread variable": (
        "misaligned",
        "int a[8] = {1, 2, 3, x[0]};\nint4 v = *(thread int4*)&a[1]; //!\ny[tid] = v.z;",
        "int a[8] = {1, 2, 3, x[0]};\nint4 v = *(thread packed_int4*)&a[1];\n"
        "int4 w = *(thread int4*)&a[4];\ny[tid] = v.z + w.x;",
        {},
    ),
    "thread bytes": (
        "misaligned",
        "uchar a[8] = {1, 2, 3};\ny[tid] = *(thread int*)(a + tid % 4); //!",
        "uchar a[8] = {1, 2, 3};\ny[tid] = *(thread int*)(a + tid % 2 * 4);",
        {},
    ),
    "mask": (
        "fast-math",
        "y[tid] = x[0] * x[1] + -1e10f * (1.0f - x[1]); //!",
        "y[tid] = select(-1e10f, x[0], x[1] != 0) + x[2] - x[3];",
        ONES,
    ),
    "rounding by a large constant": (
        "fast-math",
        "y[tid] = (x[tid] / 4 + 12582912.0f) - 12582912.0f; //!",
        "y[tid] = (rint(x[tid] / 4) + 3.0f) - 3.0f;",
        REALS,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_defect_gives_one_warning_and_its_twin_none(name):
    kind, faulty, sound, options = CASES[name]
    run(faulty, **options).only(kind, "warning")
    assert run(sound, **options).findings == []


def test_a_struct_needs_only_the_alignment_of_its_members():
    header = """struct Pair { int a, b; };
    struct Row { int first; Pair pairs[2]; };
    struct __attribute__((packed)) Odd { char c; int i; };
    constant Odd kOdd[2] = {{1, 2}, {3, 4}};
    constant Row kRow = {1, {{2, 3}, {4, 5}}};"""
    body = """Row row = kRow;
    Pair pair = kRow.pairs[sg];
    row.pairs[sg] = pair;
    y[tid] = row.pairs[lane % 2].b + kOdd[sg].i;"""
    assert run(body, header=header).findings == []


def test_compensated_sum_needs_safe_math():
    assert "may be 0 once fast math" in run(KAHAN, **REALS).only("fast-math", "warning")
    assert run(KAHAN, header=SAFE, **REALS).findings == []


def test_exchange_of_a_nan():
    message = run(EXCHANGE, dtype=np.float32, x=[np.nan] * 64).only("non-finite", "warning")
    assert "never ends" in message
    assert run(EXCHANGE, **ONES).findings == []


def test_division_keeps_the_value_of_other_devices():
    source = source_of("y[tid] = x[tid] / (int(tid % 4) - 1) + x[tid] % int(tid % 3);")
    results = []
    for name in ("cpu", "sanitize"):
        results.append(np.zeros(64, np.int32))
        kernel = am.Device(name).compile(source).kernel("k")
        kernel.run([np.arange(64, dtype=np.int32), results[-1]], grid=64, threadgroup=64)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("width", "used", "kinds"),
    [(2, "share", ["division-by-zero"]), (2, "scale", ["division-by-zero"])]
    + [(8, "scale", []), (2, "width", [])],
)
def test_division_in_a_constant(width, used, kinds):
    header = """constant uint width [[function_constant(0)]];
    constant uint share = 64 / (width / 4);
    constant float scale = share * 0.5f;"""
    library = am.Device("sanitize").compile(source_of(f"y[0] = {used};", "device int* y", header))
    report = library.kernel("k", constants={0: width}).run([np.int32([0])], grid=1, threadgroup=1)
    assert [finding.kind for finding in report.findings] == kinds


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("y[2 * tid] = 1; //!\ny[2 * tid + 1] = x[2 * tid]; //!", ["alias"]),
        ("y[tid] = 1; //!\nx[tid] = 2; //!", ["alias"]),
        (
            "if (tid) return;\ny[1] = 1; //!\n((device int4*)y)[9] = *(device int4*)x; //!",
            ["alias"],
        ),
        ("y[tid] = x[tid] + 1;\ny[tid] *= 2;", []),
    ],
)
def test_one_buffer_for_two_arguments(body, kinds):
    source = source_of(body)
    kernel = am.Device("sanitize").compile(source).kernel("k")
    x = np.arange(128, dtype=np.int32) + 5
    assert kernel.run([x.copy(), x.copy()], grid=64, threadgroup=64).findings == []
    findings = kernel.run([x, x], grid=64, threadgroup=64).findings
    assert [finding.kind for finding in findings] == kinds
    assert {at.line for f in findings for at in f.locations} == marked_lines(source)


@pytest.mark.parametrize(
    ("parameters", "kinds"),
    [
        ("device int* x, device atomic_uint* done", ["coherence"]),
        ("device int* x, coherent(device) device atomic_uint* done", ["coherence"]),
        ("coherent(device) device int* x [[buffer(0)]], device atomic_uint* done", []),
        ("device coherent(device) int* x, device atomic_uint* done", []),
        ("Shared x, device atomic_uint* done", []),
    ],
)
def test_a_message_needs_coherent_data(parameters, kinds):
    fence = "atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);"
    body = f"""x[group] = 1; {fence}
    if (atomic_fetch_add_explicit(done, 1, memory_order_relaxed) != 3) return;
    {fence} x[4] = x[0] + x[1] + x[2];"""
    header = "using Shared = coherent(device) device int*;" if "Shared" in parameters else ""
    kernel = am.Device("sanitize").compile(source_of(body, parameters, header)).kernel("k")
    report = kernel.run([np.zeros(5, np.int32), np.uint32([0])], groups=4, threadgroup=1)
    assert [finding.kind for finding in report.findings] == kinds


def test_unrolled_code_gives_one_finding():
    result = run("\n".join(f"y[{i} * 64 + tid] = x[tid] * {i};" for i in range(4)))
    (finding,) = result.findings
    first = finding.locations[0].line
    assert f"also at lines {first + 1}, {first + 2}\n  seen 192 times" in finding.message
    assert len(run("y[tid] = x[64] + x[65] + x[66];").findings) == 1


def test_two_defects_give_two_findings():
    assert len(run("y[tid + 64] = x[tid + 64];").findings) == 2
    assert len(run("y[tid] = x[tid + 64];\ny[tid] += x[int(tid) - 64];").findings) == 2


def test_a_race_for_a_whole_vector_is_only_that():
    source = source_of("v[0] += 1;", "device int4* v")
    kernel = am.Device("sanitize").compile(source).kernel("k")
    findings = findings_of(lambda: kernel.run([np.zeros(4, np.int32)], groups=2, threadgroup=1))
    assert [finding.severity for finding in findings] == ["error"]
