"""The source rule of reconvergence, barriers, and the device's options."""

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import run

TG = "threadgroup_barrier(mem_flags::mem_threadgroup);"
WIDTHS = [4, 8, 16, 32, 64]


def sums_by(keys, x):
    """For each thread, the sum of x over the threads with its key."""
    return [sum(v for other, v in zip(keys, x, strict=True) if other == key) for key in keys]


@pytest.mark.parametrize("width", WIDTHS)
def test_lanes_meet_where_the_source_says(width):
    body = """int v = x[tid], early = 0;
        for (int i = 0;; ++i) {
          if (i == v % 3) { early = simd_sum(v); break; }
        }
        y[tid] = early + 10000 * simd_sum(v);"""
    result = run(body, 100, 100, simd_width=width)
    groups = [t // width for t in range(100)]
    early = sums_by(list(zip(groups, result.x % 3, strict=True)), result.x)
    assert result.findings == []
    assert list(result.y) == [
        a + 10000 * b for a, b in zip(early, sums_by(groups, result.x), strict=True)
    ]


def test_continue_rejoins_at_the_end_of_the_turn():
    body = """for (int i = 0; i < 3; ++i) {
          y[tid] += simd_sum(1);
          if (lane % 3 == i) continue;
          y[tid] += 100 * simd_sum(1);
        }"""
    counts = np.array([21, 21, 22])
    expected = [96 + 100 * (counts.sum() - counts[t % 32 % 3]) for t in range(64)]
    assert list(run(body).y) == expected


@pytest.mark.parametrize("width", WIDTHS)
def test_scans_votes_and_shuffles_at_each_width(width):
    body = """int v = x[tid];
        y[tid] = simd_prefix_exclusive_sum(v) + 10000 * simd_shuffle_xor(v, 1);
        y[tid] += simd_any(v == 1);"""
    result = run(body, simd_width=width)
    x = result.x.reshape(-1, width)
    expected = x.cumsum(1) - x + 10000 * x[:, np.arange(width) ^ 1] + (x == 1).any(1, keepdims=True)
    np.testing.assert_array_equal(result.y, expected.ravel())


def test_each_statement_sees_the_stores_of_the_one_before():
    result = run("for (uint s = 16; s > 0; s /= 2) if (lane < s) x[tid] += x[tid + s];", 32, 32)
    assert result.x[0] == 32 * 33 // 2
    assert {f.severity for f in result.findings} == {"warning"}


def test_a_simd_group_may_spin_until_another_has_run():
    body = """device atomic_int* flag = (device atomic_int*)y;
        if (sg == 0) while (atomic_load_explicit(flag, memory_order_relaxed) == 0) {}
        else atomic_store_explicit(flag, 1, memory_order_relaxed);"""
    assert run(body, time_limit=20).findings == []


def test_schedules_are_shuffled_by_their_seed():
    body = "y[gid] = atomic_fetch_add_explicit((device atomic_int*)x, 1, memory_order_relaxed);"
    orders = [tuple(run(body, 512, 128, x=[0], schedule_seed=seed).y) for seed in (0, 1, 2, 1)]
    assert all(sorted(order) == list(range(512)) for order in orders)
    assert len(set(orders)) == 3
    assert orders[1] == orders[3]


def test_threads_that_end_before_a_barrier_are_legal():
    assert run(f"if (tid % 3 == 0 || sg == 2) return;\n{TG}\ny[tid] = 1;", 96, 96).findings == []


DIVERGENT = {
    "SIMD groups": f"if (sg == 0) {TG}  //!\nelse {TG}  //!",
    "lanes": f"if (lane < 5) {TG}  //!\ny[tid] = 1;\n{TG}  //!",
    "loop counts": f"for (uint i = 0; i <= sg; ++i) {TG}  //!\ny[tid] = 1;\n{TG}  //!",
}


@pytest.mark.parametrize("name", DIVERGENT)
def test_live_threads_at_different_barriers(name):
    assert "different barriers" in run(DIVERGENT[name]).only("divergent-barrier")


def test_a_barrier_that_one_lane_of_each_group_enters_is_a_warning():
    body = f"""threadgroup int s[2];
        if (lane == 0) {{
          s[sg] = x[tid];
          {TG}  //!
          y[tid] = s[1 - sg];
        }}
        x[tid] = 0;"""
    result = run(body, x=np.arange(64) + 1)
    assert "only part of a SIMD group" in result.only("divergent-barrier", "warning")
    assert (result.y[0], result.y[32]) == (33, 1)


def test_timeout_says_where_the_threads_are():
    body = f"""int v = x[tid];
        if (sg == 1) while (v > 0) v |= 1;  //!
        {TG}  //!
        y[tid] = v;"""
    message = run(body, time_limit=0.05).only("timeout")
    assert "32 threads are here, the first being thread 32" in message
    assert "32 threads are at a barrier, the first being thread 0" in message


NON_FINITE = {
    "gives a NaN": (np.float32, "float r = sqrt(x[tid] - 2);  //!\ny[tid] = r + 1;"),
    "gives an infinity": (np.float32, "float r = exp(x[tid] * 2);  //!\ny[tid] = r - r;"),
    "overflows half": (np.float16, "half r = x[tid] * x[tid] * 100;  //!\ny[tid] = r;"),
}


@pytest.mark.parametrize("words", NON_FINITE)
def test_first_non_finite_value(words):
    dtype, body = NON_FINITE[words]
    assert run(body, dtype=dtype).findings == []
    assert words in run(body, dtype=dtype, report_non_finite=True).only("non-finite")


def test_infinities_that_are_written_down_are_no_finding():
    body = "float v = lane < 3 ? -INFINITY : x[tid];\ny[tid] = exp(v - simd_max(v));"
    assert run(body, dtype=np.float32, report_non_finite=True).findings == []


def test_matrices_need_32_lanes():
    body = "simdgroup_float8x8 m(1);\nsimdgroup_store(m, y, 8);"
    with pytest.raises(am.CompileError, match=r"test.metal:12.*needs a SIMD width of 32, not 16"):
        run(body, dtype=np.float32, simd_width=16)


@pytest.mark.parametrize("width", [0, 2, 24, 128])
def test_a_bad_width_is_refused(width):
    with pytest.raises(am.LimitError, match=f"width is {width}, but must be 4, 8, 16, 32 or 64"):
        am.Device("sanitize", simd_width=width)


def test_too_much_thread_memory_is_refused():
    with pytest.raises(am.LimitError, match="move large arrays to device memory"):
        run("int a[1 << 20];\na[x[tid]] = 1;\ny[tid] = a[tid];")
