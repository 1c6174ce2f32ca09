"""Buffers over memory that someone else owns."""

import numpy as np

import anymetal as am


def test_wrapped_constants_may_start_at_any_element():
    device = am.Device("cpu")
    values, out = np.arange(3, dtype=np.float16), np.zeros(1, np.float16)
    source = "kernel void k(constant half* in, device half* out) { *out = in[1]; }"
    kernel = device.compile(source).kernel("k")
    kernel.run([device.wrap(values[1:]), out], grid=(1,), threadgroup=(1,))
    assert out[0] == 2
