"""The simulator itself, on PTX: it runs what a GPU does, and exposes what a GPU may get wrong."""

import ctypes
import mmap
import shutil
from pathlib import Path

import numpy as np
import pytest

LIBRARY = Path(__file__).parents[4] / "build" / "lib" / "cuda-simulator" / "libcuda.so.1"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the simulator is not built")

KERNEL = """
.version 8.0
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 tiles[];{before}
.visible .entry k(.param .u64 first, .param .u64 second, .param .u64 third) {{
  .reg .pred %p<2>; .reg .b32 %t, %r<8>, %f<128>; .reg .b64 %a, %b, %c, %d<4>;
  ld.param.u64 %a, [first]; ld.param.u64 %b, [second]; ld.param.u64 %c, [third];
  mov.u32 %t, %tid.x;
  {}
}}{after}"""


class SimulatorError(Exception):
    pass


def test_registering_memory_is_refused_as_the_driver_does(tmp_path):
    driver = ctypes.CDLL(shutil.copy(LIBRARY, tmp_path / "simulator.so"))
    context, page = ctypes.c_void_p(), mmap.PAGESIZE
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    writable = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    read_only = np.frombuffer(mmap.mmap(-1, page, prot=mmap.PROT_READ), np.uint8)

    def register(array, flags=3):
        address = ctypes.c_void_p(array.ctypes.data)
        return driver.cuMemHostRegister_v2(address, ctypes.c_size_t(array.size), flags)

    def unregister(array):
        return driver.cuMemHostUnregister(ctypes.c_void_p(array.ctypes.data))

    middle = writable[page : 2 * page]
    assert [register(x) for x in (middle, middle, writable, writable[:page])] == [0, 712, 712, 0]
    assert [unregister(x) for x in (middle[8:], middle, middle)] == [713, 0, 713]
    assert [register(read_only), register(read_only, 3 | 8)] == [1, 0]


@pytest.fixture
def launch(tmp_path):
    """Runs one block on three arrays, in its own copy of the library: a fault ends a context."""
    driver = ctypes.CDLL(shutil.copy(LIBRARY, tmp_path / "simulator.so"))

    def call(name, *arguments):
        if result := getattr(driver, name)(*arguments):
            text = ctypes.c_char_p()
            driver.cuGetErrorString(result, ctypes.byref(text))
            raise SimulatorError(text.value.decode())

    def create(name, *arguments):
        handle = ctypes.c_void_p()
        call(name, ctypes.byref(handle), *arguments)
        return handle

    def run(body, arrays, threads=64, shared=256, allowed=None):
        call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", 0))
        function = create("cuModuleGetFunction", create("cuModuleLoadData", body), b"k")
        call("cuFuncSetAttribute", function, 8, allowed or shared)
        buffers = [create("cuMemAlloc_v2", ctypes.c_size_t(array.nbytes)) for array in arrays]
        for buffer, array in zip(buffers, arrays, strict=True):
            ctypes.memmove(buffer, array.ctypes.data, array.nbytes)
        configuration = (ctypes.c_uint * 14)(1, 1, 1, threads, 1, 1, shared)
        values = (ctypes.c_void_p * 3)(*map(ctypes.addressof, buffers))
        call("cuLaunchKernelEx", configuration, function, values, None)
        call("cuStreamSynchronize", None)
        ctypes.memmove(arrays[2].ctypes.data, buffers[2], arrays[2].nbytes)
        return arrays[2]

    def launch(body, arrays=None, before="", after="", **options):
        arrays = arrays or [np.arange(1, 65, dtype=np.uint32) for _ in range(3)]
        return run(KERNEL.format(body, before=before, after=after).encode(), arrays, **options)

    return launch


FIRST_HALF = "setp.lt.u32 %p0, %t, 16;"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ld.global.v2.b32 {%r0, %r1}, [%a+4];", "8 bytes at 0x.*4 is misaligned"),
        ("st.global.b32 [%a+256], 1;", "outside every allocation.*line 10: st.global"),
        ("st.shared.b32 [tiles+256], 1;", "outside shared memory"),
        ("ld.shared.b32 %r0, [tiles+-4];", "outside shared memory"),
        (".local .b32 own; st.local.b32 [own+4], 1;", "outside local memory"),
        ("cp.async.cg.shared.global [tiles], [%a+8], 16;", "misaligned"),
        ("cp.async.cg.shared.global [tiles], [%a+256], 16, 1;", "outside every allocation"),
        ("sad.u32 %r0, %t, %t, %t;", "unknown instruction 'sad.u32'"),
        ("add.sat.s32 %r0, %t, %t;", "unknown instruction 'add.sat.s32'"),
        ("mov.u32 %r0, %smid;", "unknown name '%smid'"),
        (".shared .b8 large[49153];", "exceed the limit of 49152"),
        (FIRST_HALF + "@%p0 bar.warp.sync -1; barrier.sync 0;", "deadlock: lane 16 never arrives"),
        (FIRST_HALF + "@%p0 bar.sync 0; @!%p0 bar.sync 0;", "deadlock: lane 16 never arrives"),
        ("bar.sync 1, 96;", "deadlock: only 2 warps reach barrier 1"),
        ("bar.warp.sync 1;", "leaves out its own lane"),
    ],
)
def test_what_hardware_refuses_is_named(launch, body, message):
    with pytest.raises(SimulatorError, match=message):
        launch(body)


@pytest.mark.parametrize(("shared", "allowed"), [(257, 256), (256, 227 * 1024 + 1)])
def test_shared_memory_has_limits(launch, shared, allowed):
    with pytest.raises(SimulatorError, match=r"exceed the kernel's limit|cannot be 232449"):
        launch("", shared=shared, allowed=allowed)


EXCHANGE = """
  mov.u32 %r0, tiles; mad.lo.u32 %r1, %t, 4, %r0; mad.wide.u32 %d0, %t, 4, %a;
  cp.async.ca.shared.global [%r1], [%d0], 4; cp.async.commit_group; cp.async.wait_group 0;
  {}
  xor.b32 %r1, %r1, {}; ld.shared.b32 %r2, [%r1]; mad.wide.u32 %d0, %t, 4, %c; st.b32 [%d0], %r2;"""


@pytest.mark.parametrize(
    ("barrier", "distance", "is_enough"),
    [
        ("", 0, True),
        ("", 1, False),
        ("bar.warp.sync -1;", 1, True),
        ("bar.warp.sync -1;", 32, False),
        ("shr.u32 %r2, %t, 5; bar.sync %r2, 32;", 32, False),
        ("bar.sync 3, 64;", 32, True),
    ],
)
def test_threads_meet_only_where_they_are_told_to(launch, barrier, distance, is_enough):
    out = launch(EXCHANGE.format(barrier, 4 * distance))
    assert np.array_equal(out, (np.arange(64) ^ distance) + 1) == is_enough


def signature(name):
    return f"\n.func (.param .b32 result) {name}(.param .b64 input)\n"


def define(name, body):
    """From %d0 to %r0. Its registers have the names of the kernel's."""
    return f"""{signature(name)} {{
      .reg .pred %p<2>; .reg .b32 %t, %r<8>; .reg .b64 %d<4>;
      mov.u32 %t, %tid.x; ld.param.b64 %d0, [input];
      {body}
      st.param.b32 [result], %r0; ret;
    }}"""


def invoke(name, argument="%d0", result="%r0"):
    return f"""{{ .param .b64 param0; .param .b32 retval0; st.param.b64 [param0], {argument};
      call.uni (retval0), {name}, (param0); ld.param.b32 {result}, [retval0]; }}"""


STORE = "mad.wide.u32 %d0, %t, 4, %c; st.b32 [%d0], %r0;"
THREADS = np.arange(64, dtype=np.uint32)


def test_each_function_has_its_own_registers_labels_and_locals(launch):
    def choice(even, odd):
        return f"""
          .local .align 16 .b8 depot[4]; st.local.b32 [depot], %t; and.b32 %r1, %t, 1;
          table: .branchtargets EVEN, ODD; brx.idx %r1, table;
          EVEN: {even} bra END;
          ODD: {odd}
          END: ld.local.b32 %r2, [depot]; add.u32 %r0, %r0, %r2; add.u32 %r0, %r0, %r1;"""

    inner = define("inner", "shr.u32 %t, %t, 1;" + choice("mov.b32 %r0, 5;", "mov.b32 %r0, 9;"))
    outer = define("outer", "shr.u32 %t, %t, 2;" + choice(invoke("inner"), "cvt.u32.u64 %r0, %d0;"))
    out = launch(
        choice(invoke("outer", 700), invoke("inner")) + STORE,
        before=signature("inner") + ";.visible" + outer,
        after=inner,
    )

    def chosen(t, even, odd):
        return np.where(t % 2, odd, even) + t + t % 2

    innermost = chosen(THREADS >> 1, 5, 9)
    assert np.array_equal(out, chosen(THREADS, chosen(THREADS >> 2, innermost, 700), innermost))


def test_aggregates_are_passed_by_value(launch, rng):
    """As LLVM does, the callee reads a scalar's low bytes, and indexes an array as local memory."""
    pick = """
      .func (.param .align 8 .b8 both[8]) pick(
          .param .b32 small, .param .align 16 .b8 row[16], .param .b32 index) {
        .reg .b32 %r<3>; .reg .b64 %d;
        ld.param.s8 %r0, [small]; ld.param.b32 %r1, [index];
        mov.b64 %d, row; mad.wide.u32 %d, %r1, 4, %d; ld.local.b32 %r2, [%d];
        st.param.v2.b32 [both], {%r0, %r2};
      }"""
    body = """
      mad.wide.u32 %a, %t, 16, %a; ld.v4.b32 {%r0, %r1, %r2, %r3}, [%a]; and.b32 %r4, %t, 3;
      { .param .b32 x; .param .align 16 .b8 y[16]; .param .b32 z; .param .align 8 .b8 r[8];
        st.param.b32 [x], %r0; st.param.v4.b32 [y], {%r0, %r1, %r2, %r3}; st.param.b32 [z], %r4;
        call (r), pick, (x, y, z); ld.param.b32 %r0, [r]; ld.param.b32 %r1, [r+4]; }
      mad.wide.u32 %c, %t, 8, %c; st.v2.b32 [%c], {%r0, %r1};"""
    rows = rng.integers(-(2**31), 2**31, (64, 4), np.int32)
    out = launch(body, [rows, rows, np.zeros((64, 2), np.int32)], before=pick)
    assert np.array_equal(out.T, [rows[:, 0].astype(np.int8), rows[THREADS, THREADS % 4]])


@pytest.mark.parametrize("space", ["local", "shared", "global"])
def test_a_callee_follows_a_generic_pointer(launch, space):
    address = {
        "local": ".local .b32 own; mov.b64 %d1, own;",
        "shared": "mov.b64 %d1, tiles; mad.wide.u32 %d1, %t, 4, %d1;",
        "global": "mad.wide.u32 %d1, %t, 4, %a;",
    }[space]
    triple = define("triple", "ld.b32 %r0, [%d0]; mul.lo.u32 %r1, %r0, 3; st.b32 [%d0], %r1;")
    body = f"""{address} st.{space}.b32 [%d1], %t; cvta.{space}.u64 %d0, %d1; {invoke("outer")}
      ld.{space}.b32 %r1, [%d1]; add.u32 %r0, %r0, %r1; {STORE}"""
    out = launch(body, before=triple + define("outer", invoke("triple")))
    assert np.array_equal(out, 4 * THREADS)


def test_a_callee_reads_the_parameters_of_the_kernel(launch):
    read = define("read", "ld.b64 %d0, [%d0]; mad.wide.u32 %d0, %t, 4, %d0; ld.b32 %r0, [%d0];")
    body = "mov.b64 %d0, second; cvta.param.u64 %d0, %d0;" + invoke("read") + STORE
    assert np.array_equal(launch(body, before=read), THREADS + 1)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", THREADS[:16] ^ 1),
        ("setp.gt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, %p0, -1;", 0xFFF0),
        ("redux.sync.add.u32 %r0, %t, -1;", 120),
        ("bar.warp.sync -1; bar.sync 0; mov.b32 %r0, 7;", 7),
    ],
)
@pytest.mark.parametrize("exits_in_callee", [False, True])
def test_lanes_meet_in_a_callee_without_those_that_exited(
    launch, operation, expected, exits_in_callee
):
    inside, outside = ("@!%p0 exit;", "") if exits_in_callee else ("", "@!%p0 ret;")
    meet = define("meet", FIRST_HALF + inside + operation)
    out = launch(FIRST_HALF + outside + invoke("meet") + STORE, before=meet)
    assert np.all(out[:16] == expected)
    assert np.array_equal(out[16:], THREADS[16:] + 1)


@pytest.mark.parametrize(
    ("body", "second_call"),
    [
        (".local .b32 own; ld.local.b32 %r0, [own]; st.local.b32 [own], 0;", invoke("f")),
        ("mov.b32 %r0, %r1; mov.b32 %r1, 0;", invoke("f")),
        ("mov.b32 %r0, 0; setp.ne.u64 %p0, %d0, 0; @%p0 ret;", invoke("f", 1)),
        ("cvt.u32.u64 %r0, %d0;", invoke("f").replace("st.param.b64 [param0], %d0;", "")),
    ],
)
def test_nothing_is_left_from_an_earlier_call(launch, body, second_call):
    out = launch("mov.b64 %d0, 0;" + invoke("f") + second_call + STORE, before=define("f", body))
    assert np.isnan(out.view(np.float32)).all()


LEAK = ".local .b32 own; mov.b64 %d0, own; cvt.u32.u64 %r0, %d0;"
STOP = "\n.func stop()\n.noreturn {{ {} }}"


@pytest.mark.parametrize(
    ("functions", "body", "message"),
    [
        ("", invoke("f"), "no function 'f' has been declared"),
        (".extern" + signature("f") + ";", invoke("f"), "'f' is not defined.*call.uni"),
        (define("f", invoke("f")), invoke("f"), "'f' is recursive.*call.uni"),
        (define("f", "") * 2, "", "'f' is defined twice"),
        (".func f();" + define("f", ""), "", "'f' was declared with other parameters"),
        (define("f", ""), "call f, ();", "does not match the parameters of 'f'"),
        (define("f", ""), invoke("f") + "st.param.b64 [param0], 0;", "unknown name 'param0'"),
        (define("f", "ld.param.b32 %r0, [input+8];"), "", "4 bytes at 8 lie outside 'input'"),
        (define("f", "st.param.b32 [input], 0;"), "", "'input' cannot be written"),
        (define("f", "ld.param.b32 %r0, [input+2];"), invoke("f"), "misaligned"),
        (define("f", "mov.b64 %d0, %a;"), "", "unknown name '%a'"),
        (define("f", "bra END;"), "END: ret;", "unknown name 'END'.*bra END"),
        (define("f", LEAK + "st.local.b32 [own+4], 1;"), invoke("f"), "outside local memory"),
        (define("f", LEAK), invoke("f") + "ld.local.b32 %r0, [%r0];", "outside local memory"),
        (STOP.format("trap;"), "call stop, ();", "trapped.*line 7: .*called from line 12"),
        (STOP.format("ret;"), "call stop, ();", "'stop' is .noreturn, but returns"),
        (
            ".func wait() { bar.sync 0; }",
            FIRST_HALF + "@%p0 call wait, (); @!%p0 call wait, ();",
            "deadlock: lane 16 never arrives",
        ),
    ],
)
def test_a_faulty_call_is_named(launch, functions, body, message):
    with pytest.raises(SimulatorError, match=message):
        launch(body, before=functions)


STEPS = 6


def pipelined_product(is_k_major):
    """A 128 x 256 tile of halves in steps of 64, by a recipe that matched cuBLAS on an H100."""
    row = 128 * STEPS
    sums = ", ".join(f"%f{i}" for i in range(128))

    def load(step):
        stage = step % 4 * 49152
        copies = [(4096 * i, "%a", 32 * i * row + 128 * step) for i in range(4)]
        for i in range(8):
            by_panels = (64 * step + 32 * (i % 2)) * 512 + 128 * (i // 2)
            source = 32 * i * row + 128 * step if is_k_major else by_panels
            copies.append((16384 + 4096 * i, "%b", source))
        for to, base, source in copies if step < STEPS else []:
            yield f"cp.async.cg.shared.global [%r2+{stage + to}], [{base}+{source}], 16;"
        yield "cp.async.commit_group;"

    def multiply(step):
        def descriptor(offset, leading):
            return 1 << 62 | 1024 >> 4 << 32 | leading >> 4 << 16 | step % 4 * 49152 + offset >> 4

        yield "cp.async.wait_group 1; fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;"
        for k in range(4):
            right = (32 * k, 16) if is_k_major else (2048 * k, 8192)
            yield f"add.u64 %d2, %d0, {descriptor(32 * k, 16)};"
            yield f"add.u64 %d3, %d1, {descriptor(16384 + right[0], right[1])};"
            yield "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16"
            yield f"{{{sums}}}, %d2, %d3, {int(step + k > 0)}, 1, 1, 0, {int(not is_k_major)};"
        yield "wgmma.commit_group.sync.aligned;"
        yield from load(step + 2)
        yield "wgmma.wait_group.sync.aligned 1;"

    start = f"""
      shr.u32 %r0, %t, 3; and.b32 %r1, %t, 7; mov.u32 %r3, tiles;
      mad.wide.u32 %a, %r0, {row}, %a; mad.wide.u32 %a, %r1, 16, %a;
      mad.wide.u32 %b, %r0, {row if is_k_major else 512}, %b; mad.wide.u32 %b, %r1, 16, %b;
      and.b32 %r2, %r0, 7; xor.b32 %r2, %r2, %t; mad.lo.u32 %r2, %r2, 16, %r3;
      shr.u32 %r3, %r3, 4; cvt.u64.u32 %d1, %r3;
      shr.u32 %r0, %t, 7; mad.wide.u32 %d0, %r0, 512, %d1;"""
    end = """
      wgmma.wait_group.sync.aligned 0;
      shr.u32 %r0, %t, 5; mad.wide.u32 %c, %r0, 16384, %c;
      bfe.u32 %r0, %t, 2, 3; mad.wide.u32 %c, %r0, 1024, %c;
      and.b32 %r0, %t, 3; mad.wide.u32 %c, %r0, 8, %c;"""
    stores = [
        f"st.global.v2.f32 [%c+{i % 2 * 8192 + i // 2 * 32}], {{%f{2 * i}, %f{2 * i + 1}}};"
        for i in range(64)
    ]
    steps = [line for step in range(STEPS) for line in multiply(step)]
    return "\n".join([start, *load(0), *load(1), *steps, end, *stores])


@pytest.fixture
def is_right(launch, rng):
    def check(body, is_k_major=True):
        a, b = (rng.integers(-9, 10, (n, 64 * STEPS)).astype(np.float32) for n in (128, 256))
        operands = [np.ascontiguousarray(x, np.float16) for x in (a, b if is_k_major else b.T)]
        out = np.zeros((128, 256), np.float32)
        return np.array_equal(launch(body, [*operands, out], threads=256, shared=196608), a @ b.T)

    return check


@pytest.mark.parametrize("is_k_major", [True, False])
def test_a_pipelined_wgmma_product(is_right, is_k_major):
    assert is_right(pipelined_product(is_k_major), is_k_major)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cp.async.wait_group 1;", "cp.async.wait_group 2;", "changed while the wgmma"),
        ("wait_group.sync.aligned 1;", "wait_group.sync.aligned 2;", "changed while the wgmma"),
        ("fence.proxy.async;", "", "no fence.proxy.async"),
        ("wgmma.fence.sync.aligned;", "", "no wgmma.fence"),
    ],
)
def test_a_pipeline_that_waits_too_little_is_reported(is_right, old, new, message):
    with pytest.raises(SimulatorError, match=message):
        is_right(pipelined_product(True).replace(old, new))


@pytest.mark.parametrize("omitted", ["bar.sync 0;", "wgmma.wait_group.sync.aligned 0;"])
def test_what_is_read_too_early_is_wrong(is_right, omitted):
    assert not is_right(pipelined_product(True).replace(omitted, ""))
