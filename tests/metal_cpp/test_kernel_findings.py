"""What a Mac may compute otherwise reaches metal-cpp, Objective-C and the command line too."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from metal_cpp.test_rules import build

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a Mac has its own Metal")

SOURCE = """#include <metal_stdlib>
using namespace metal;
kernel void k(%s device float* x, device int* y, device int* fresh, device float* again,
              uint i [[thread_position_in_grid]]) { %s }"""
FENCE = "atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);"
MESSAGE = f"""if (i % 32) return;
x[i] = 2; {FENCE}
if (atomic_fetch_add_explicit((device atomic_int*)y, 1, memory_order_relaxed) != 1) return;
{FENCE} y[1] = x[0] + x[32];"""
EXCHANGE = """device atomic_float* p = (device atomic_float*)x + i;
x[i] = %s;
float seen = atomic_load_explicit(p, memory_order_relaxed);
atomic_compare_exchange_weak_explicit(p, &seen, 1.f, memory_order_relaxed, memory_order_relaxed);"""
CAST = "uchar a[8] = {1, 2, 3}; y[i] = *(thread int*)(a + %s);"

# For each kind, the faulty body and its sound twin.
BODIES = {
    "uninitialized": ("y[i] = fresh[i];", "fresh[i] = i; y[i] = fresh[i];"),
    "misaligned": (CAST % "i % 4", CAST % "i % 2 * 4"),
    "alias": ("x[2 * i] = 1; x[2 * i + 1] = again[2 * i];", "x[i] = again[i] + 1;"),
    "race": ("((device int4*)y)[i / 4][i % 4] = 1;", "y[i] = 1;"),
    "division-by-zero": ("y[i] = 7 / i;", "y[i] = 7 / (i + 1);"),
    "divergent-shuffle": ("y[i] = simd_shuffle_down(i, i & 1);", "y[i] = simd_shuffle_xor(i, 1);"),
    "fast-math": ("x[i] = (x[i] / 4 + 12582912.0f) - 12582912.0f;", "x[i] = rint(x[i] / 4);"),
    "non-finite": (EXCHANGE % "NAN", EXCHANGE % "3"),
}
TWINS = {kind: [SOURCE % ("", body) for body in pair] for kind, pair in BODIES.items()}
TWINS["coherence"] = [SOURCE % (word, MESSAGE) for word in ("", "coherent(device)")]


@pytest.fixture(scope="module", params=["main.cpp", "main.m"])
def findings(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "main"
    build([Path(__file__).parent / "any_kernel" / request.param], program)

    def findings(source):
        words = ["anymetal", "sanitize", "--json", "--", program, source]
        report = subprocess.check_output(words, timeout=60)
        return [(each["kind"], each["severity"]) for each in json.loads(report)["findings"]]

    return findings


@pytest.mark.parametrize("kind", TWINS)
def test_a_defect_gives_one_warning_and_its_twin_none(findings, kind):
    faulty, sound = TWINS[kind]
    assert findings(faulty) == [(kind, "warning")]
    assert findings(sound) == []


# A launch gives each argument a buffer of its own, with contents.
@pytest.mark.parametrize("kind", sorted(TWINS.keys() - {"alias", "uninitialized"}))
def test_a_launch_gives_the_same(kind, tmp_path):
    arguments = [
        "x=ones:float32:128",
        "y=zeros:int32:128",
        "fresh=zeros:int32:1",
        "again=ones:float32:1",
    ]
    launch = ["run", "k.metal", "--grid=64", "--threadgroup=32", *(f"--arg={a}" for a in arguments)]
    for source, kinds in zip(TWINS[kind], ([kind], []), strict=True):
        (tmp_path / "k.metal").write_text(source)
        words = ["anymetal", *launch, "--device=sanitize", "--json"]
        report = json.loads(subprocess.check_output(words, cwd=tmp_path, timeout=60))
        assert [each["kind"] for each in report["warnings"]] == kinds
