"""Metal 4.1's orders, flags and scopes order what they name, and nothing more."""

import numpy as np
import pytest

from backend.sanitize.helpers import COHERENT, run

HEADER = """
    #define DEVICE mem_flags::mem_device
    #define SHARED mem_flags::mem_threadgroup
    #define FLAG ((device atomic_int*)x)
    #define OTHER (FLAG + 1)
    #define NEAR ((device atomic<int, thread_scope_threadgroup>*)x)
    #define STORE(a, order, ...) atomic_store_explicit(a, 1, memory_order_##order, __VA_ARGS__)
    #define LOAD(a, order, ...) atomic_load_explicit(a, memory_order_##order, __VA_ARGS__)
    #define ADD(a, order, ...) atomic_fetch_add_explicit(a, 1, memory_order_##order, __VA_ARGS__)
    #define FENCE(flags, order, scope) \\
      atomic_thread_fence(flags, memory_order_##order, thread_scope_##scope)
    bool swap(device atomic_int* a, int from, memory_order success, memory_order failure) {
      return atomic_compare_exchange_weak_explicit(a, &from, 1, success, failure, DEVICE);
    }"""
RELEASE, ACQUIRE = "STORE(FLAG, release, DEVICE)", "LOAD(FLAG, acquire, DEVICE)"
SEND, RECEIVE = "STORE(FLAG, relaxed, DEVICE)", "LOAD(FLAG, relaxed, DEVICE)"


def findings(body, threads, group):
    return run(
        body, threads, group, HEADER, x=np.zeros(8), size=8, std="metal4.1", y_space=COHERENT
    )


def message(release, acquire, between=""):
    """Three threadgroups, which run in order: a writer, a bystander and a reader."""
    body = f"""if (group == 0) y[0] = 7;  //!
        if (group == 0) {{ {release}; }}
        if (group == 1) {{ {between}; }}
        if (group == 2) {{ {acquire}; }}
        if (group == 2) y[1] = y[0];  //!"""
    return findings(body, 3, 1)


ORDERED = {
    "release and acquire": (RELEASE, ACQUIRE),
    "no order given": ("atomic_store(FLAG, 1)", "atomic_load(FLAG)"),
    "updates": ("ADD(FLAG, release, DEVICE)", "ADD(FLAG, acq_rel, DEVICE | SHARED)"),
    "a fence and an operation": (f"FENCE(DEVICE, release, device); {SEND}", ACQUIRE),
    "an operation and a fence": (RELEASE, f"{RECEIVE}; FENCE(DEVICE, acquire, device)"),
    "an exchange that succeeds": (
        RELEASE,
        "swap(FLAG, 1, memory_order_acquire, memory_order_relaxed)",
    ),
    "an exchange that fails": (
        RELEASE,
        "swap(FLAG, 5, memory_order_relaxed, memory_order_acquire)",
    ),
    "a relaxed update between": (RELEASE, ACQUIRE, "ADD(FLAG, relaxed, DEVICE)"),
    "a store that passes it on": (RELEASE, ACQUIRE, f"{ACQUIRE}; {RELEASE}"),
    "another variable passes it on": (
        RELEASE,
        "LOAD(OTHER, acquire, DEVICE)",
        f"{ACQUIRE}; STORE(OTHER, release, DEVICE)",
    ),
    "barriers of the device's scope": (
        f"threadgroup_barrier(DEVICE, memory_order_release, thread_scope_device); {SEND}",
        f"{RECEIVE}; simdgroup_barrier(DEVICE, memory_order_acquire, thread_scope_device)",
    ),
}
UNORDERED = {
    "no release": (SEND, ACQUIRE),
    "no acquire": (RELEASE, RECEIVE),
    "the wrong memory released": ("STORE(FLAG, release, SHARED)", ACQUIRE),
    "no memory acquired": (RELEASE, "LOAD(FLAG, seq_cst, mem_flags::mem_none)"),
    "another variable released": (f"STORE(OTHER, release, DEVICE); {SEND}", ACQUIRE),
    "another variable acquired": (RELEASE, f"{RECEIVE}; LOAD(OTHER, acquire, DEVICE)"),
    "an update that only acquires": ("ADD(FLAG, acquire, DEVICE)", ACQUIRE),
    "an update that only releases": (RELEASE, "ADD(FLAG, release, DEVICE)"),
    "a fence that only acquires": (f"FENCE(DEVICE, acquire, device); {SEND}", ACQUIRE),
    "a fence that only releases": (RELEASE, f"{RECEIVE}; FENCE(DEVICE, release, device)"),
    "a load does not release": (f"atomic_load(OTHER); {SEND}", ACQUIRE),
    "a store does not acquire": (RELEASE, f"{SEND}; FENCE(DEVICE, seq_cst, device)"),
    "an exchange that fails": (
        RELEASE,
        "swap(FLAG, 5, memory_order_acquire, memory_order_relaxed)",
    ),
    "a store between": (RELEASE, ACQUIRE, RELEASE),
    "a narrow release": ("STORE(NEAR, release, DEVICE)", ACQUIRE),
    "barriers of their own scope": (
        f"threadgroup_barrier(DEVICE, memory_order_seq_cst); {SEND}",
        f"{RECEIVE}; threadgroup_barrier(DEVICE, memory_order_seq_cst)",
    ),
}


@pytest.mark.parametrize("name", ORDERED)
def test_what_orders_threadgroups(name):
    result = message(*ORDERED[name])
    assert result.findings == []
    assert result.y[1] == 7


@pytest.mark.parametrize("name", UNORDERED)
def test_what_does_not(name):
    assert "two threadgroups" in message(*UNORDERED[name]).only("race")


@pytest.mark.parametrize(
    ("fence", "orders"),
    [
        ("FENCE(SHARED, seq_cst, device)", True),
        ("FENCE(SHARED, acq_rel, threadgroup)", True),
        ("FENCE(DEVICE, seq_cst, device)", False),
        ("FENCE(SHARED, seq_cst, simdgroup)", False),
        ("FENCE(SHARED, seq_cst, thread)", False),
    ],
)
def test_fences_within_a_threadgroup(fence, orders):
    body = f"""threadgroup int s[2];
        if (lane != 0) return;
        s[sg] = sg + 3;  //!
        {fence};
        if (ADD(FLAG, relaxed, DEVICE) == 0) return;
        {fence};
        y[0] = s[0] * s[1];  //!"""
    result = findings(body, 64, 64)
    if orders:
        assert (result.findings, result.y[0]) == ([], 12)
    else:
        assert "no barrier" in result.only("race")


def test_a_wide_release_passes_on_what_a_narrow_acquire_learnt():
    body = """threadgroup atomic_int ready;
        if (tid == 0) atomic_store(&ready, 0);
        threadgroup_barrier(SHARED);
        if (gid == 0) { y[0] = 7; STORE(&ready, release, DEVICE); }
        if (gid == 32) { while (LOAD(&ready, acquire, DEVICE) == 0) {} atomic_store(FLAG, 1); }
        if (gid == 64 && atomic_load(FLAG) == 1) y[1] = y[0];"""
    result = findings(body, 128, 64)
    assert result.findings == []
    assert result.y[1] == 7


def test_a_narrow_atomic_is_atomic_only_within_its_scope():
    body = "ADD(NEAR, relaxed, DEVICE);  //!"
    assert findings(body, 64, 64).findings == []
    assert "two threadgroups" in findings(body, 128, 64).only("race")


@pytest.mark.parametrize(
    ("barriers", "orders"),
    [
        (["acq_rel"], True),
        (["release", "acquire"], True),
        (["acquire", "release"], False),
        (["relaxed"], False),
        (["seq_cst, thread_scope_simdgroup"], False),
    ],
)
def test_barriers_with_an_order(barriers, orders):
    between = "".join(f"threadgroup_barrier(DEVICE, memory_order_{b});" for b in barriers)
    body = f"""if (tid == 0) y[0] = 7;  //!
        {between}
        if (tid == 32) y[1] = y[0];  //!"""
    result = findings(body, 64, 64)
    assert result.findings == [] if orders else "mem_none" in result.only("race", "warning")
