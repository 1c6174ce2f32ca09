"""Costs by line, against counts that follow from the source."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import MARK, run

BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"


def profile_of(body, **options):
    with am.LineProfile() as profile:
        result = run(body, **{"size": 4096} | options)
    assert result.findings == []
    return profile


def marked(body, **options):
    return [line for line in profile_of(body, **options).lines if MARK in line.text]


def test_executions_and_lanes():
    lines = marked(
        """int sum = 0; //!
        for (uint i = 0; i < lane % 4; ++i) { //!
          sum += i; //!
        }
        if (tid < 5) { //!
          sum = -sum; //!
        }
        if (tid > 1000) {
          sum = 7; //!
        }
        y[gid] = sum; //!""",
        threads=40,
    )
    # Two SIMD groups, of 32 and 8 lanes. Four lanes in a row go round 0 + 1 + 2 + 3 times.
    expected = [(2, 40), (2 * 4, 10 * 10), (2 * 3, 10 * 6), (2, 40), (1, 5), (0, 0), (2, 40)]
    assert [(line.executions, line.lanes) for line in lines] == expected


def test_a_function_adds_up_its_calls_and_instances():
    header = "template <class T> T twice(T v) {\n return v + v; //!\n}"
    (line,) = marked(
        "y[tid] = twice(x[tid]) + twice(1);\nif (sg) y[tid] = twice(1.0f);", header=header
    )
    assert (line.executions, line.lanes) == (5, 5 * 32)


@pytest.mark.parametrize(
    ("access", "size", "cache_lines"),
    [
        ("x[lane]", 4, 1),
        ("x[0]", 4, 1),
        ("x[lane + 1]", 4, 2),
        ("x[2 * lane]", 4, 2),
        ("x[33 * lane]", 4, 32),
        ("((device int4*)x)[lane]", 16, 4),
    ],
)
def test_cache_lines(access, size, cache_lines):
    (line,) = marked(f"auto v = {access}; //!\ny[tid] = int4(v).x;")
    assert (line.device_accesses, line.device_bytes) == (2, 64 * size)
    assert (line.cache_lines, line.threadgroup_accesses) == (2 * cache_lines, 0)


@pytest.mark.parametrize(
    ("access", "size", "conflicts"),
    [
        ("t[lane]", 4, 0),
        ("t[7]", 4, 0),
        ("t[2 * lane]", 4, 1),
        ("t[32 * lane]", 4, 31),
        ("t[33 * lane]", 4, 0),
        ("((threadgroup short*)t)[lane]", 2, 0),
        ("((threadgroup int4*)t)[lane]", 16, 0),
        ("((threadgroup int4*)t)[2 * lane]", 16, 4),
    ],
)
def test_bank_conflicts(access, size, conflicts):
    (line,) = marked(f"threadgroup int t[1100];\nauto v = {access}; //!", threads=32)
    assert (line.threadgroup_accesses, line.threadgroup_bytes) == (1, 32 * size)
    assert (line.bank_conflicts, line.device_accesses) == (conflicts, 0)


PLANTED = {
    "strided read": """int sum = 0;
        for (uint i = 0; i < 32; ++i) {
          sum += x[i * 64 + tid];
          sum += x[tid * 64 + i]; //!
          y[i * 64 + tid] = sum;
        }""",
    "transposed tile": f"""threadgroup int t[32][32];
        for (uint i = sg; i < 32; i += 2)
          t[i][lane] = x[i * 32 + lane];
        {BARRIER}
        for (uint i = sg; i < 32; i += 2) {{
          int v = t[lane][i]; //!
          y[i * 32 + lane] = v;
        }}""",
    "one lane sums": f"""threadgroup int t[64];
        t[tid] = x[tid];
        {BARRIER}
        int sum = 0;
        if (tid == 0)
          for (uint i = 0; i < 64; ++i)
            sum += t[i]; //!
        y[tid] = sum;""",
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_table_starts_with_the_slow_line(name):
    assert MARK in str(profile_of(PLANTED[name])).splitlines()[1]


def test_coverage():
    body = """if (x[tid] < 0) {
      y[tid] = 1; //!
    } else {
      y[tid] = 2; //!
    }"""
    profile = profile_of(body)
    missed, reached = (line.line for line in profile.lines if MARK in line.text)
    records = profile.lcov().splitlines()
    assert records[:2] == ["TN:", "SF:test.metal"] and records[-1] == "end_of_record"
    assert {f"DA:{missed},0", f"DA:{reached},64"} <= set(records)
    counts = [int(record.split(",")[1]) for record in records if record.startswith("DA:")]
    assert records[-3:-1] == [f"LF:{len(counts)}", f"LH:{np.count_nonzero(counts)}"]


SOURCE = "kernel void k(device int* x, uint i [[thread_position_in_grid]]) {\n  x[i] = 1;\n}"


def test_only_dispatches_within_the_profile_count():
    kernel = am.Device("sanitize").compile(SOURCE).kernel("k")

    def dispatch():
        kernel.run([np.zeros(8, np.int32)], grid=8, threadgroup=8)

    dispatch()
    with am.LineProfile() as profile:
        assert "no line was counted" in str(profile)
        dispatch()
        dispatch()
    dispatch()
    (line,) = (entry for entry in json.loads(profile.json()) if entry["line"] == 2)
    assert (line["kernel"], line["text"], line["lanes"]) == ("k", "  x[i] = 1;", 16)


def test_a_session_receives_all_counts(tmp_path):
    log = tmp_path / "log"
    log.touch()
    program = f"""import anymetal as am
device = am.Device()
kernel = device.compile({SOURCE!r}).kernel("k")
for _ in range(3):
    kernel.run([device.buffer(32)], grid=8, threadgroup=8)"""
    settings = json.dumps({"log": str(log), "count_lines": True})
    environment = os.environ | {"ANYMETAL_SANITIZER_SESSION": settings}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    entries = map(json.loads, log.read_text().splitlines())
    lines = [line for entry in entries for line in entry.get("lines", [])]
    assert sum(line["lanes"] for line in lines if line["line"] == 2) == 24
