"""An access is judged by its pointer's own buffer or variable, and a bad one is not performed."""

import numpy as np
import pytest

import anymetal as am
from backend.sanitize.helpers import findings_of, run, source_of

HEADER = """constant int kTable[4] = {1, 2, 3, 4};
struct Holder { device int* p[2]; };"""

STRAYS = {
    "one past the end": ("bytes 256 to 259 of buffer 'y', which has 256", "y[tid + 1] = 1;  //!"),
    "before the start": ("bytes -4 to -1 of buffer 'x'", "y[tid] = x[int(tid) - 1];  //!"),
    "an index that wrapped": ("of buffer 'x'", "y[tid] = x[tid - 1];  //!"),
    "very far": ("very far from buffer 'x'", "y[tid] = x[ulong(x[tid]) << 50];  //!"),
    "into another buffer": ("from buffer 'x'", "x[(y - x) + tid] = 1;  //!"),
    "an unused read": ("reads bytes 256", "int unused = x[64];  //!"),
    "the unused end of a vector": (
        "bytes 244 to 259",
        "packed_int4 v = *(device packed_int4*)(x + 61);  //!\ny[tid] = v.x;",
    ),
    "through an integer": (
        "of buffer 'y'",
        "ulong bits = ulong(y) + 4 * tid;\n*(device int*)(bits + 4) = 1;  //!",
    ),
    "through memory": (
        "of buffer 'y'",
        "Holder h = {{x, y}};\nh.p[tid / 32][tid + 1] = 1;  //!",
    ),
    "a null pointer": ("null pointer", "device int* p = tid == 3 ? nullptr : y;\np[tid] = 1;  //!"),
    "a made-up pointer": ("no live buffer", "*(device int*)0x7f0012345678 = 1;  //!"),
    "threadgroup memory": (
        "threadgroup variable 's', which has 252",
        "threadgroup int s[63], next[8];\nnext[0] = 0;\ns[tid] = 1;  //!",
    ),
    "a thread array": (
        "thread variable 'a'",
        "int a[4] = {}, b[4] = {};\na[tid % 5] = 1;  //!\ny[tid] = b[tid % 4];",
    ),
    "a thread array, at a constant index": (
        "bytes 16 to 19 of thread variable 'a'",
        "int a[4] = {};\nint last = 4;\na[last] = 1;  //!",
    ),
    "a vector's subscript": ("variable 'v'", "int4 v = 1;\ny[tid] = v[tid % 5];  //!"),
    "a constant table": ("constant variable 'kTable'", "y[tid] = kTable[tid % 5];  //!"),
    "a constant table, at a constant index": ("'kTable'", "int i = 4;\ny[tid] = kTable[i];  //!"),
    "an atomic": (
        "of buffer 'y'",
        "atomic_fetch_add_explicit((device atomic_int*)y + 64, 1, memory_order_relaxed);  //!",
    ),
}


@pytest.mark.parametrize("name", STRAYS)
def test_stray_access(name):
    words, body = STRAYS[name]
    assert words in run(body, header=HEADER).only("out-of-bounds")


def test_matrix_load_with_a_long_stride():
    body = "simdgroup_float8x8 m;\nsimdgroup_load(m, x, 9);  //!\nsimdgroup_store(m, y, 8);"
    assert "buffer 'x'" in run(body, 32, 32, dtype=np.float32, size=64).only("out-of-bounds")


@pytest.fixture(scope="module")
def shift():
    source = source_of("y[int(tid) + by] = 7;", "device int* y, constant int& by")
    return am.Device("sanitize").compile(source).kernel("k")


@pytest.mark.parametrize("by", [-2, 2])
def test_a_bad_store_is_contained(shift, by):
    memory = np.zeros(12, np.int32)
    with pytest.raises(am.KernelFault, match="out-of-bounds"):
        shift.run([shift.device.wrap(memory[4:8]), by], grid=4, threadgroup=4)
    assert list(np.flatnonzero(memory)) == ([4, 5] if by < 0 else [6, 7])


@pytest.mark.parametrize("by", [-1, 1])
def test_a_view_is_the_bound(shift, by):
    whole = shift.device.buffer(np.zeros(12, np.int32))
    with pytest.raises(am.KernelFault, match="buffer 'y', which has 16 bytes"):
        shift.run([whole.view(16, 16), by], grid=4, threadgroup=4)
    assert np.count_nonzero(whole.read()) == 3


def test_views_of_one_buffer_alias():
    device = am.Device("sanitize")
    body = "if (tid == 0) x[4] = y - x;\nif (tid == 32) y[0] = x + 4 == y ? 4 : 5;"
    whole = device.buffer(np.zeros(8, np.int32))
    kernel = device.compile(source_of(body)).kernel("k")
    (finding,) = kernel.run([whole, whole.view(16)], grid=64, threadgroup=64).findings
    assert "same value" in finding.message
    assert whole.read()[4] == 4


def test_a_pointer_from_an_argument_buffer_keeps_its_buffer():
    device = am.Device("sanitize")
    source = source_of("rows.p[tid] = 1;", "constant Rows& rows", "struct Rows { device int* p; };")
    kernel = device.compile(source).kernel("k")
    target = device.buffer(np.zeros(4, np.int32))
    rows = np.array([target.address], np.uint64).tobytes()
    assert kernel.run([rows], grid=4, threadgroup=4).findings == []
    assert list(target.read()) == [1] * 4
    with pytest.raises(am.KernelFault, match=r"bytes 16 to 19 of the buffer .* has 16 bytes"):
        kernel.run([rows], grid=5, threadgroup=5)
    del target
    (finding,) = findings_of(lambda: kernel.run([rows], grid=4, threadgroup=4))
    assert "no live buffer" in finding.message


def test_an_argument_that_is_turned_off_may_be_read_but_not_used():
    source = source_of(
        "int bias = extra[1];\ny[tid] = tid < 2 ? 1 : bias;",
        "device int* y, constant int* extra [[buffer(1), function_constant(on)]]",
        "constant bool on [[function_constant(0)]];",
    )
    kernel = am.Device("sanitize").compile(source).kernel("k", {"on": False})
    y = np.zeros(3, np.int32)
    assert kernel.run([y], grid=2, threadgroup=2).findings == []
    with pytest.raises(am.KernelFault, match=r"(?s)out-of-bounds.*argument that is turned off"):
        kernel.run([y], grid=3, threadgroup=3)


def test_an_argument_passed_by_value_has_bounds():
    kernel = am.Device("sanitize").compile(
        source_of("y[tid] = c[tid];", "device int* y, constant int* c")
    )
    with pytest.raises(am.KernelFault, match="'c', which has 8 bytes"):
        kernel.kernel("k").run([np.zeros(3, np.int32), bytes(8)], grid=3, threadgroup=3)


MISALIGNED = {
    "a threadgroup scalar": "threadgroup char s[8];\nif (!tid) *(threadgroup int*)&s[2] = 1;  //!",
    "a vector load": "int4 v = *(device int4*)(x + 2);  //!\ny[tid] = v.w;",
    "a vector store": "if (tid == 0) *(device int2*)(y + 1) = 1;  //!",
    "a scalar": "y[tid] = *(device int*)((device char*)x + 2);  //!",
    "threadgroup memory": "threadgroup int s[8];\nif (!tid) *(threadgroup int4*)(s + 1) = 1; //!",
}


@pytest.mark.parametrize("name", MISALIGNED)
def test_misaligned(name):
    assert "aligned to" in run(MISALIGNED[name]).only("misaligned")


def test_addresses_may_stray_if_accesses_do_not():
    result = run(
        "device int* p = x - 1000;\ny[tid] = p[1000 + tid] + (*(device packed_int3*)(x + 1)).x;"
    )
    assert result.findings == []
    np.testing.assert_array_equal(result.y, result.x + result.x[1])
