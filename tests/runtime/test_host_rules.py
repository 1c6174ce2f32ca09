"""Metal's rules for hosts, as far as Python can break them."""

import time

import numpy as np
import pytest

import anymetal as am


@pytest.mark.parametrize(
    ("type", "allowed", "refused"),
    [("uint", (32, 1, 1), (8, 4, 1)), ("uint2", (8, 4, 1), (8, 1, 4)), ("uint3", (8, 2, 2), None)],
)
def test_a_threadgroup_has_no_more_axes_than_the_kernel_takes(device, type, allowed, refused):
    kernel = device.compile(f"""
        kernel void k(device uint* out, {type} size [[threads_per_threadgroup]],
                      uint i [[thread_index_in_threadgroup]]) {{
          out[i] = size{"" if type == "uint" else ".x"};
        }}""").kernel("k")
    out = np.zeros(32, np.uint32)
    kernel.run([out], grid=allowed, threadgroup=allowed)
    assert out.tolist() == [allowed[0]] * 32
    if refused:
        with pytest.raises(am.BindingError, match=r"threadgroups of 8x.x., and takes \[\[threads_"):
            kernel.run([out], grid=refused, threadgroup=refused)


@pytest.mark.parametrize("is_aliased", [False, True])
def test_a_heaps_bytes_are_the_hosts_again_once_it_gives_them_out(is_aliased):
    device = am.Device("sanitize")
    heap = device.heap(256, "shared")
    first = heap.buffer(256)
    device.queue().commands().fill(first, 7).commit()
    if is_aliased:
        first.make_aliasable()
    else:
        del first
    while (second := heap.buffer(256)) is None:
        time.sleep(0.001)
    if is_aliased:
        with pytest.raises(am.KernelFault, match="the host writes a buffer"):
            second.write(np.ones(64, np.uint32))
    else:
        second.write(np.ones(64, np.uint32))
    device.queue().wait()
