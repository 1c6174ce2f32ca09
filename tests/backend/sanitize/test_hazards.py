"""Commands that may overlap must not share bytes that one of them writes."""

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import findings_of

SOURCE = """#include <metal_stdlib>
using namespace metal;
kernel void produce(device int* out, uint i [[thread_position_in_grid]]) { out[i] = i + 1; }
kernel void consume(const device int* in, device int* out, uint i [[thread_position_in_grid]]) {
  out[i] = in[i];
}
kernel void count(device atomic_int* n) { atomic_fetch_add_explicit(n, 1, memory_order_relaxed); }
"""


class Batch:
    """Concurrent commands over three buffers."""

    def __init__(self, library):
        self.library = library
        self.commands = library.device.queue().commands("concurrent")
        self.a, self.b, self.c = (library.device.buffer(np.zeros(64, np.int32)) for _ in range(3))

    def dispatch(self, name, *buffers):
        self.commands.dispatch(self.library.kernel(name), buffers, grid=32, threadgroup=32)

    def findings(self):
        return findings_of(lambda: self.commands.commit().wait())


@pytest.fixture(scope="module")
def library():
    return am.Device("sanitize").compile(SOURCE, "hazards.metal")


@pytest.fixture
def batch(library):
    return Batch(library)


@pytest.mark.parametrize("order", [1, -1])
def test_dispatches_that_share_written_bytes(batch, order):
    for step in [("produce", batch.a), ("consume", batch.a, batch.b)][::order]:
        batch.dispatch(*step)
    (finding,) = batch.findings()
    assert (finding.kind, finding.severity) == ("hazard", "error")
    assert {at.line for at in finding.locations} == {3, 5}
    assert "kernel 'produce'" in finding.message
    assert "kernel 'consume'" in finding.message


def test_a_barrier_orders_dispatches(batch):
    batch.dispatch("produce", batch.a)
    batch.commands.barrier()
    batch.dispatch("consume", batch.a, batch.b)
    assert batch.findings() == []


def test_only_the_bytes_that_are_touched_count(batch):
    batch.dispatch("produce", batch.a)
    batch.dispatch("consume", batch.a.view(128), batch.b)
    batch.dispatch("consume", batch.a.view(128), batch.b.view(128))
    batch.dispatch("count", batch.c)
    batch.dispatch("count", batch.c)
    assert batch.findings() == []


def test_a_fill_before_a_dispatch(batch):
    batch.commands.fill(batch.a, 1)
    batch.dispatch("consume", batch.a, batch.b)
    (finding,) = batch.findings()
    assert finding.kind == "hazard"
    assert "write by a fill" in finding.message


def test_a_copy_after_a_dispatch(batch):
    batch.dispatch("produce", batch.a)
    batch.commands.copy(batch.a, batch.b)
    (finding,) = batch.findings()
    assert finding.kind == "hazard"
    assert "read by a copy" in finding.message
