"""Races are found from happens-before, on the first run."""

import numpy as np
import pytest

from backend.sanitize.helpers import COHERENT, run

TG = "threadgroup_barrier(mem_flags::mem_threadgroup);"
DEVICE = "threadgroup_barrier(mem_flags::mem_device);"
FENCE = "atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);"
COUNTER = "(device atomic_int*)x"

ERRORS = {
    "read after write": (
        "no barrier",
        """threadgroup int s[64];
        s[tid] = x[tid];  //!
        y[tid] = sg == 1 ? s[lane] : 0;  //!""",
    ),
    "write after read, by the group that read last": (
        "no barrier",
        """y[tid] = x[0];  //!
        simdgroup_barrier(mem_flags::mem_device);
        if (tid == 63) x[0] = -1;  //!""",
    ),
    "write after write": ("no barrier", "if (lane == 0) y[0] = sg + 1;  //!"),
    "lanes of one statement": ("at once", "y[sg] = tid + 1;  //!"),
    "one byte of a word": (
        "no barrier",
        """if (tid == 0) y[0] = x[0];  //!
        if (tid == 32) ((device char*)y)[3] = 7;  //!""",
    ),
    "one component of a vector": (
        "no barrier",
        """if (tid == 0) *(device int4*)y = int4(1);  //!
        if (tid == 32) x[0] = y[3];  //!""",
    ),
    "a SIMD barrier between SIMD groups": (
        "no barrier",
        """y[tid] = 1;  //!
        simdgroup_barrier(mem_flags::mem_device);
        if (sg == 1) x[tid] = y[lane];  //!""",
    ),
    "the wrong fence": (
        "lacks mem_threadgroup",
        f"""threadgroup int s[64];
        s[tid] = x[tid];  //!
        {DEVICE}
        y[tid] = s[63 - tid];  //!""",
    ),
    "atomics after a plain write": (
        "no barrier",
        f"""if (tid == 0) x[0] = 0;  //!
        atomic_fetch_add_explicit({COUNTER}, 1, memory_order_relaxed);  //!""",
    ),
    "a plain read among atomics": (
        "no barrier",
        f"""if (tid == 0) y[0] = x[0];  //!
        atomic_fetch_add_explicit({COUNTER}, 1, memory_order_relaxed);  //!""",
    ),
    "a change after equal writes": (
        "no barrier",
        """if (lane == 0) y[0] = 5;  //!
        if (tid == 32) y[0] = 6;  //!""",
    ),
    "the next turn of a loop": (
        "no barrier",
        f"""threadgroup int s[64];
        for (int i = 0; i < 2; ++i) {{
          s[tid] = x[tid] + i;  //!
          {TG}
          y[tid] += s[63 - tid];  //!
        }}""",
    ),
}


@pytest.mark.parametrize("name", ERRORS)
def test_race_in_a_threadgroup(name):
    words, body = ERRORS[name]
    assert words in run(body).only("race")


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_no_barrier_orders_threadgroups(seed):
    body = f"""if (gid == 70) x[0] = -1;  //!
        {DEVICE}
        if (gid == 3) y[0] = x[0];  //!"""
    assert "two threadgroups" in run(body, threads=128, schedule_seed=seed).only("race")


def test_report_names_memory_threads_and_lines():
    body = """threadgroup int slot[8];
        if (gid == 69) slot[3] = 1;  //!
        if (gid == 100) y[0] = slot[3];  //!"""
    message = run(body, threads=128).only("race")
    for part in (
        "kernel 'k'",
        "bytes 12 to 15 of threadgroup variable 'slot'",
        "write by thread 5 (SIMD group 0, lane 5) of threadgroup 1",
        "read by thread 36 (SIMD group 1, lane 4) of threadgroup 1",
        "test.metal:12:",
        "if (gid == 69) slot[3] = 1;",
        "if (gid == 100) y[0] = slot[3];",
    ):
        assert part in message


def test_report_names_the_call_that_leads_to_a_helper():
    header = "void put(device int* to, int v) { *to = v; }  //!"
    message = run("put(y, tid);", 32, 32, header).only("race")
    assert "called from test.metal:11:1" in message


def test_report_quotes_lines_that_were_renumbered():
    (finding,) = run('#line 1 "snippet"\nint v = tid;\ny[0] = v;', 32, 32).findings
    assert "snippet:2:6: y[0] = v;" in finding.message


def test_duplicates_merge():
    body = "if (lane == 0) y[group] = sg + 1;  //!"
    assert "seen 10 times" in run(body, threads=640).only("race")


WARNINGS = {
    "lock step": """y[tid] = x[tid];  //!
        x[tid] = y[tid ^ 1];  //!""",
    "mem_none": """y[tid] = x[tid];  //!
        threadgroup_barrier(mem_flags::mem_none);
        x[tid] = y[63 - tid];  //!""",
    "same value": "y[0] = 7;  //!",
}


@pytest.mark.parametrize("name", WARNINGS)
def test_what_works_on_apple_gpus_is_a_warning(name):
    assert name in run(WARNINGS[name]).only("race", "warning")


@pytest.mark.parametrize("seed", range(4))
def test_each_group_may_read_a_table_that_all_fill_alike(seed):
    body = """threadgroup int table[32];
        table[lane] = x[lane];  //!
        simdgroup_barrier(mem_flags::mem_threadgroup);
        y[tid] = table[31 - lane];"""
    assert "same value" in run(body, 128, 128, schedule_seed=seed).only("race", "warning")


CLEAN = {
    "neighbouring bytes": "((device char*)y)[(tid * 33) % 64] = 1;",
    "shared reads": "y[tid] = x[0] + x[tid / 2];",
    "atomics": f"atomic_fetch_add_explicit({COUNTER}, 1, memory_order_relaxed);",
    "a SIMD barrier": """y[tid] = x[tid];
        simdgroup_barrier(mem_flags::mem_device);
        x[tid] = y[tid ^ 1];""",
    "both flags": """threadgroup int s[64];
        s[tid] = y[tid] = tid;
        threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup);
        x[tid] = s[63 - tid] + y[63 - tid];""",
    "a writer that has ended": f"""y[tid] = 1;
        if (sg == 0) return;
        {DEVICE}
        x[tid] = y[lane];""",
}


@pytest.mark.parametrize("name", CLEAN)
def test_ordered_accesses_give_no_finding(name):
    assert run(CLEAN[name]).findings == []


def last_group_sums(release, acquire):
    return f"""threadgroup bool is_last;
        y[gid] = gid;  //!
        {release}
        {DEVICE}
        if (tid == 0) is_last = atomic_fetch_add_explicit({COUNTER}, 1, memory_order_relaxed) == 3;
        {TG}
        if (!is_last) return;
        {acquire}
        int sum = 0;
        for (int i = 0; i < 4; ++i) sum += y[64 * i + tid];  //!
        x[64 + tid] = sum;"""


@pytest.mark.parametrize("seed", [0, 5])
def test_fences_around_an_atomic_order_threadgroups(seed):
    body = last_group_sums(FENCE, FENCE)
    result = run(body, 256, x=np.zeros(256), y_space=COHERENT, schedule_seed=seed)
    assert result.findings == []
    np.testing.assert_array_equal(result.x[64:128], 4 * np.arange(64) + 384)


@pytest.mark.parametrize(("release", "acquire"), [("", FENCE), (FENCE, "")])
def test_an_atomic_alone_orders_nothing(release, acquire):
    result = run(last_group_sums(release, acquire), 256, x=np.zeros(256))
    assert "two threadgroups" in result.only("race")


NARROW_FENCES = [
    "atomic_thread_fence(mem_flags::mem_threadgroup, memory_order_seq_cst);",
    "atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_threadgroup);",
]


@pytest.mark.parametrize("narrow", NARROW_FENCES)
def test_a_narrow_fence_does_not_order_threadgroups(narrow):
    for release, acquire in [(narrow, FENCE), (FENCE, narrow)]:
        result = run(last_group_sums(release, acquire), 256, x=np.zeros(256))
        assert "two threadgroups" in result.only("race")


def test_another_width_exposes_a_hard_coded_one():
    body = """y[tid] = x[tid];  //!
        simdgroup_barrier(mem_flags::mem_device);
        x[tid] = y[tid ^ 16];  //!"""
    assert run(body).findings == []
    assert "no barrier" in run(body, simd_width=16).only("race")
