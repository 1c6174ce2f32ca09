"""Atomic operations (MSL specification, section 6.16)."""

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import DTYPES, kernel

COUNT = 1000
RELAXED = "#define RELAXED memory_order_relaxed\n"
UPDATES = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def run(device, source, arguments, group=96):
    kernel(device, RELAXED + source).run(arguments, grid=(COUNT,), threadgroup=(group,))


@pytest.mark.parametrize("space", ["device", "threadgroup"])
@pytest.mark.parametrize("name", ["int", "uint"])
def test_integer_updates(device, rng, name, space):
    slots = 200
    updates = "".join(
        f"atomic_fetch_{op}_explicit(&cells[{row * slots} + slot[i]], x[i], RELAXED);"
        for row, op in enumerate(UPDATES)
    )
    size = len(UPDATES) * slots
    if space == "threadgroup":
        updates = f"""
            threadgroup atomic_{name} cells[{size}];
            for (uint k = i; k < {size}; k += {COUNT})
              atomic_store_explicit(&cells[k], atomic_load_explicit(&out[k], RELAXED), RELAXED);
            threadgroup_barrier(mem_flags::mem_threadgroup);
            {updates}
            threadgroup_barrier(mem_flags::mem_threadgroup);
            for (uint k = i; k < {size}; k += {COUNT})
              atomic_store_explicit(&out[k], atomic_load_explicit(&cells[k], RELAXED), RELAXED);"""
    source = f"""
        kernel void test(const device {name}* x, const device uint* slot,
                         device atomic<{name}>* {"cells" if space == "device" else "out"},
                         uint i [[thread_position_in_grid]]) {{ {updates} }}"""
    x = rng.integers(0, 2**32, COUNT).astype(DTYPES[name])
    slot = rng.integers(0, slots, COUNT, np.uint32)
    cells = rng.integers(0, 2**32, (len(UPDATES), slots)).astype(DTYPES[name])
    expected = cells.copy()
    for row, update in zip(expected, UPDATES.values()):
        update.at(row, slot, x)
    run(device, source, [x, slot, cells], group=96 if space == "device" else COUNT)
    np.testing.assert_array_equal(cells, expected)


def test_each_thread_gets_its_own_previous_value(device):
    source = """
        kernel void test(volatile device atomic_uint* cells, device uint* seen,
                         uint i [[thread_position_in_grid]]) {
          seen[3 * i] = atomic_fetch_add_explicit(cells, 1, RELAXED);
          seen[3 * i + 1] = atomic_exchange_explicit(cells + 1, i + 1, RELAXED);
          uint old = atomic_load_explicit(cells + 2, RELAXED);
          while (!atomic_compare_exchange_weak_explicit(cells + 2, &old, old + 1, RELAXED,
                                                        RELAXED)) {}
          seen[3 * i + 2] = old;
          atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device);
        }"""
    cells, seen = np.zeros(3, np.uint32), np.zeros((COUNT, 3), np.uint32)
    run(device, source, [cells, seen])
    for history in np.vstack([seen, cells]).T:
        np.testing.assert_array_equal(np.sort(history), np.arange(COUNT + 1))


def test_float_bool_and_ulong(device, rng):
    source = """
        kernel void test(const device float* x, const device ulong* y, device atomic_float* sums,
                         device atomic_ulong* ends, device atomic_bool* flags, device uint* won,
                         uint i [[thread_position_in_grid]]) {
          atomic_fetch_add_explicit(sums, x[i], RELAXED);
          atomic_fetch_sub_explicit(sums + 1, x[i], RELAXED);
          float old = atomic_load_explicit(sums + 2, RELAXED);
          while (!atomic_compare_exchange_weak_explicit(sums + 2, &old, max(old, x[i]), RELAXED,
                                                        RELAXED)) {}
          atomic_min_explicit(ends, y[i], RELAXED);
          atomic_max_explicit(ends + 1, y[i], RELAXED);
          won[i] = !atomic_exchange_explicit(flags + i % 8, true, RELAXED);
        }"""
    x = (rng.integers(-400, 400, COUNT) / 4).astype(np.float32)
    y = rng.integers(0, 2**64, COUNT, np.uint64)
    sums, ends = np.zeros(3, np.float32), np.array([2**64 - 1, 0], np.uint64)
    flags, won = np.zeros(8, np.bool_), np.zeros(COUNT, np.uint32)
    run(device, source, [x, y, sums, ends, flags, won])
    assert sums.tolist() == [x.sum(), -x.sum(), x.max()]
    assert ends.tolist() == [y.min(), y.max()]
    assert flags.all()
    assert won.reshape(-1, 8).sum(axis=0).tolist() == [1] * 8


@pytest.mark.parametrize(
    ("parameter", "statement", "message"),
    [
        ("device atomic_int", "atomic_store_explicit(a, 1, memory_order_seq_cst)", "only memory_"),
        ("device atomic_float", "atomic_fetch_max_explicit(a, 1, RELAXED)", "no matching function"),
        ("device atomic_ulong", "atomic_fetch_add_explicit(a, 1, RELAXED)", "no matching function"),
        ("threadgroup atomic_float", "atomic_fetch_add_explicit(a, 1, RELAXED)", "no matching"),
        ("device int", "atomic_fetch_add_explicit(a, 1, RELAXED)", "no matching function"),
        ("device atomic<half>", "(void)a[1]", "int, uint, bool, ulong or float"),
    ],
)
def test_what_a_mac_lacks_is_refused(device, parameter, statement, message):
    with pytest.raises(am.CompileError, match=message):
        kernel(device, RELAXED + f"kernel void test({parameter}* a) {{ {statement}; }}")
