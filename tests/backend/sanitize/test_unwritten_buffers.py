"""Device memory that nothing has written, and offsets that an adapter's copy would hide."""

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import source_of

LENGTH = 4 * 200


@pytest.fixture(scope="module")
def sanitizer():
    return am.Device("sanitize")


def kinds(device, body, x, threads):
    kernel = device.compile(source_of(body)).kernel("k")
    report = kernel.run([x, np.zeros(200, np.int32)], grid=threads, threadgroup=64)
    return [finding.kind for finding in report.findings]


SOURCES = {
    "shared": lambda device: device.uninitialized_buffer(LENGTH),
    "private": lambda device: device.uninitialized_buffer(LENGTH, "private"),
    "heap": lambda device: device.heap(4096).buffer(LENGTH),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("writer", ["kernel", "host"])
def test_a_read_needs_a_write_before_it(sanitizer, source, writer):
    x = SOURCES[source](sanitizer)
    if writer == "kernel":
        assert kinds(sanitizer, "x[gid] = 0;", x, 131) == []
    else:
        x.write(np.zeros(131, np.int32))
    assert kinds(sanitizer, "y[gid] = x[gid];", x, 131) == []
    assert kinds(sanitizer, "y[gid] = x[gid];", x, 132) == ["uninitialized"]


def test_an_atomic_sum_needs_a_start(sanitizer):
    body = "atomic_fetch_add_explicit((device atomic_int*)x, 1, memory_order_relaxed);"
    assert kinds(sanitizer, body, sanitizer.uninitialized_buffer(4), 64) == ["uninitialized"]
    assert kinds(sanitizer, body, sanitizer.buffer(4), 64) == []


def test_what_the_host_can_point_to_counts_as_written(sanitizer):
    x = sanitizer.uninitialized_buffer(LENGTH)
    x.contents()[:] = 0
    assert kinds(sanitizer, "y[gid] = x[gid];", x, 200) == []


@pytest.mark.parametrize("storage", ["shared", "private"])
def test_the_host_is_handed_a_gap(sanitizer, storage, capfd):
    x = sanitizer.uninitialized_buffer(LENGTH, storage)
    kinds(sanitizer, "if (gid < 70 || gid >= 90) x[gid] = 1;", x, 200)
    x.view(0, 280).read()
    assert capfd.readouterr().err == ""
    x.read()
    assert "the host reads bytes 280 to 359 of buffer 'x' of kernel 'k'" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("threads", "start", "warns"), [(99, None, True), (100, None, False), (99, 0, False)]
)
def test_an_output_of_metal_kernel(sanitizer, capfd, threads, start, warns):
    source = "uint i = thread_position_in_grid.x; y[i] = x[i] + 1;"
    (y,) = am.metal_kernel("next", ["x"], ["y"], source, device=sanitizer)(
        inputs=[np.arange(100, dtype=np.float32)],
        output_shapes=[(100,)],
        output_dtypes=[np.float32],
        grid=(threads, 1, 1),
        threadgroup=(64, 1, 1),
        init_value=start,
    )
    np.testing.assert_array_equal(y[:99], np.arange(1, 100))
    assert ("bytes 396 to 399 of buffer 'y'" in capfd.readouterr().err) == warns


@pytest.mark.parametrize("library", ["torch", "mlx.core"])
def test_a_slice_keeps_its_offset_in_metal_kernel(sanitizer, library):
    module = pytest.importorskip(library)
    x = module.arange(64, dtype=module.float32)
    source = "y[0] = ((const device float4*)x)[0].x;"
    kernel = am.metal_kernel("wide", ["x"], ["y"], source, device=sanitizer)
    launch = {"output_shapes": [(1,)], "output_dtypes": [module.float32]}
    launch |= {"grid": (1, 1, 1), "threadgroup": (1, 1, 1)}
    assert kernel(inputs=[x[4:]], **launch)[0].item() == 4
    with pytest.raises(am.KernelFault, match="misaligned"):
        kernel(inputs=[x[1:]], **launch)


def test_a_slice_keeps_its_offset_in_compile_shader(sanitizer):
    torch = pytest.importorskip("torch")
    shader = am.compile_shader(
        """kernel void wide(device float* y, const device float* x) {
          y[0] = ((const device float4*)x)[0].x;
        }
        kernel void narrow(device float* y, const device float* x) { y[0] = x[1]; }""",
        device=sanitizer,
    )
    x = torch.arange(64.0)
    shader.narrow(x[9:10], x[1:3])
    shader.wide(x[11:12], x[4:])
    assert x[8:12].tolist() == [8, 2, 10, 4]
    with pytest.raises(am.KernelFault, match="misaligned"):
        shader.wide(x[:1], x[1:])
