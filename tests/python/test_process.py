"""Python survives bad kernels, and starts and ends cleanly."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import anymetal as am

PRELUDE = '''
import os, signal, sys, threading, time, warnings
import anymetal as am

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

device = am.Device(sys.argv[1])
library = device.compile("""
    kernel void spin(volatile device int* flag) { while (*flag == 0) {} }
    kernel void store(device char* x, constant long& at) { x[at] = 7; }
""")

def spin():
    library.kernel("spin").run([bytearray(4)], grid=64, threadgroup=32)

def commit_spin():
    commands = device.queue().commands()
    commands.dispatch(library.kernel("spin"), [device.buffer(4)], grid=64, threadgroup=32)
    return commands.commit()

def endless_array():
    endless = am.define_operator("endless", """struct endless_functor {
        float operator()(float x) {
            ulong state = 1;
            for (ulong i = 0; i < ulong(x); ++i) state = state * state + i;
            return state;
        }
    };""", types=[am.float32])
    return endless(am.full(10, 1e18, device=device))

def about_self(name):
    with open(f"/proc/self/{name}") as file:
        return file.read()

def wild_store():
    try:
        library.kernel("store").run([bytearray(4), 1 << 46], grid=1, threadgroup=1)
    except am.KernelFault:
        print("fault")

def interrupt(call):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        call()
    except KeyboardInterrupt:
        print("interrupted")

def in_child(call):
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            call()
        finally:
            sys.stdout.flush()
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def still_works():
    x = bytearray(4)
    library.kernel("store").run([x, 2], grid=1, threadgroup=1)
    print("works" if x[2] == 7 else "broken")
'''


def attempt(script, device="cpu"):
    command = [sys.executable, "-X", "dev", "-c", PRELUDE + textwrap.dedent(script), device]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def run(script, device="cpu"):
    result = attempt(script, device)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


@pytest.mark.parametrize("device_kind", ["cpu", "sanitize"])
@pytest.mark.parametrize("call", ["spin()", "commit_spin().wait()"])
def test_ctrl_c_stops_an_endless_kernel(device_kind, call):
    script = f"""
        library.kernel("spin").pipeline(grid=64, threadgroup=32)
        interrupt(lambda: {call})
        still_works()
    """
    assert run(script, device_kind) == ["interrupted", "works"]


def test_ctrl_c_ends_every_wait_behind_an_endless_kernel():
    script = """
        private = device.buffer(bytes(range(8)), storage="private")
        endless = commit_spin()
        interrupt(private.read)
        interrupt(lambda: private.write(bytes(8)))
        interrupt(still_works)
        interrupt(lambda: [device.queue().commands().commit() for _ in range(100)])
        interrupt(device.queue().commands().enqueue)
        endless.cancel()
        print(private.read().sum())
    """
    assert run(script) == ["interrupted"] * 5 + ["28"]


def stall_at(stage, folder):
    """Code after which compiling `store` stalls, at a dump to a pipe, until `resume` reads that."""
    return f"""
        os.environ["ANYMETAL_DUMP_DIR"] = {str(folder)!r}
        os.mkfifo(pipe := {str(folder / f"store.{stage}.ll")!r})

        def resume():
            with open(pipe) as file:
                os.unlink(pipe)
                file.read()
    """


@pytest.mark.parametrize(
    ("stage", "call"),
    [
        ("frontend", "library.kernel('store')"),
        ("final", "still_works()"),
        ("final", "library.program.check('store', device='cpu')"),
        ("final", "library.program.save(pipe + '.amlib', ['cpu'])"),
    ],
)
def test_ctrl_c_leaves_a_compilation_behind(tmp_path, stage, call):
    script = f"""
        interrupt(lambda: {call})
        resume()
        in_child(still_works)
        still_works()
    """
    assert run(stall_at(stage, tmp_path) + script) == ["interrupted", "works", "works"]
    assert not list(tmp_path.glob("*.amlib"))


def test_ctrl_c_that_nobody_catches_ends_the_process_amid_a_compilation(tmp_path):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        still_works()
    """
    assert attempt(stall_at("final", tmp_path) + script).returncode == -signal.SIGINT


def test_a_normal_exit_waits_for_the_compilation_left_behind(tmp_path):
    script = """
        store = library.kernel("store")
        interrupt(store.pipeline)
        os.system(f"(sleep 1; cat {pipe} > /dev/null) &")
    """
    assert run(stall_at("final", tmp_path) + script) == ["interrupted"]
    assert (tmp_path / "store.s").exists()


def test_an_array_whose_work_ctrl_c_cut_short_has_no_value():
    script = """
        kept = (am.arange(10, device=device) * 2).eval()
        am.synchronize(device)
        total = am.sum(endless_array())
        interrupt(lambda: float(total))
        try:
            print(float(total))
        except am.Error as error:
            print("interrupted" in str(error))
        print(int(am.sum(kept)))
    """
    assert run(script) == ["interrupted", "True", "90"]


def test_ctrl_c_and_fork_do_not_wait_for_another_threads_array():
    script = """
        kept = (am.arange(10, device=device) * 2).eval()
        am.synchronize(device)
        total = am.sum(endless_array())
        waits = am.counters().waits
        threading.Thread(target=float, args=[total], daemon=True).start()
        while am.counters().waits == waits:
            time.sleep(0.01)
        interrupt(lambda: int(am.sum(kept)))

        def child():
            print(int(am.sum(kept)))
            try:
                print(float(total))
            except am.Error as error:
                print("forked" in str(error))

        in_child(child)
    """
    assert run(script) == ["interrupted", "90", "True"]


@pytest.mark.parametrize("device_kind", ["cpu", "sanitize"])
def test_a_pool_of_forked_workers_uses_what_its_parent_made(device_kind):
    script = """
        import multiprocessing
        x = am.arange(1000, device=device)
        submitted = (x * 2).eval()
        am.submit(device)
        encoded, lazy = (x * 3).eval(), x * 4

        def total(name):
            return int(am.sum(globals()[name]))

        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(total, ["submitted", "encoded", "lazy"]))
        in_child(still_works)
    """
    assert run(script, device_kind) == [str(499500 * n) for n in (2, 3, 4)] + ["works"]


def test_forks_amid_handlers_on_new_threads():
    script = """
        def notify():
            while not done.is_set():
                device.new_queue().commands().on_completed(id).commit().wait()

        done = threading.Event()
        threads = [threading.Thread(target=notify) for _ in range(2)]
        still_works()
        for thread in threads:
            thread.start()
        for _ in range(50):
            in_child(still_works)
        done.set()
    """
    assert run(script) == ["works"] * 51


def test_a_child_has_no_cuda_once_its_parent_has_started_the_driver():
    if "cuda" not in am.devices():
        pytest.skip("needs the cuda device")
    script = """
        buffer = device.buffer(16)

        def child():
            print(am.Device().name)
            for use in (lambda: am.Device("cuda"), buffer.contents, lambda: device.buffer(16)):
                try:
                    use()
                except am.Error as error:
                    print("forked" in str(error))

        in_child(child)
        still_works()
    """
    assert run(script, "cuda") == ["cpu", "True", "True", "True", "works"]


@pytest.mark.parametrize(
    "change",
    [
        "faulthandler.disable()",
        "faulthandler.disable(); faulthandler.enable()",
        "for switch in [faulthandler.disable, faulthandler.enable] * 20: switch(); wild_store()",
        "signal.signal(signal.SIGSEGV, signal.SIG_DFL)",
    ],
)
def test_faults_go_to_the_right_handler_whoever_sets_one_later(change):
    result = attempt(f"""
        import ctypes, faulthandler, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        still_works()
        {change}
        wild_store()
        print("alive", flush=True)
        ctypes.string_at(8)
    """)
    assert result.stdout.split()[-2:] == ["fault", "alive"]
    assert result.returncode == -signal.SIGSEGV
    assert result.stderr.count("Fatal Python error") == ("enable" in change)


def test_a_program_may_block_signals_and_handle_sigurg():
    script = """
        still_works()
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        os.kill(os.getpid(), signal.SIGTERM)
        print(signal.sigwait([signal.SIGTERM]).name)
        signal.signal(signal.SIGURG, lambda *_: None)
        device = am.Device("cpu", time_limit=0.05)
        library = device.library(library.program)
        wild_store()
        try:
            spin()
        except am.KernelFault as fault:
            print(fault.findings[0].kind)
    """
    assert run(script) == ["works", "SIGTERM", "fault", "timeout"]


def test_a_limit_on_address_space_is_left_to_the_program():
    script = """
        import mmap, resource

        def leave(room):
            used = int(about_self("statm").split()[0]) * mmap.PAGESIZE
            resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))

        leave(3 << 30)
        still_works()
        mmap.mmap(-1, 2 << 30, prot=0).close()
        many = am.Device("cpu", threads=500)
        fill = many.compile(
            "kernel void k(device char* x, uint i [[thread_position_in_grid]]) { x[i] = 1; }"
        ).kernel("k")
        x = many.buffer(1 << 16)
        commands = many.queue().commands().dispatch(fill, [x], grid=1 << 16, threadgroup=32)
        leave(100 << 20)
        try:
            many.buffer(200 << 20)
        except am.LimitError as error:
            print("ulimit" in str(error))
        commands.commit().wait()
        leave(3 << 30)
        print(x.read().sum())
    """
    assert run(script) == ["works", "True", "65536"]


def test_small_buffers_share_mappings_and_give_them_back():
    script = """
        def measure():
            return len(about_self("maps").splitlines()), int(about_self("statm").split()[0])

        device.set_pool_limit(0)
        mappings, pages = measure()
        buffers = [device.buffer(4) for _ in range(20_000)]
        del buffers[::2]
        print(measure()[0] - mappings < 100)
        del buffers
        print(measure()[1] - pages < 20_000)
    """
    assert run(script) == ["True", "True"]


def test_a_short_soak():
    command = [sys.executable, Path(__file__).with_name("soak.py"), "--seed", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_wild_store_is_a_fault():
    script = """
        try:
            library.kernel("store").run([bytearray(4), 1 << 46], grid=1, threadgroup=1)
        except am.KernelFault as fault:
            print("sanitize" in str(fault), fault.findings[0].severity)
        still_works()
    """
    assert run(script) == ["True", "error", "works"]


@pytest.mark.parametrize(
    "script",
    [
        "kept = commit_spin()",
        "threading.Thread(target=spin, daemon=True).start(); time.sleep(0.3)",
        "device.queue().commands().wait_for(device.event(), 1).on_completed(print).commit()",
        "for _ in range(500): device.queue().commands().on_completed(lambda _: library).commit()",
    ],
)
def test_exit_with_work_in_flight(script):
    assert run(script + "\nprint('done')") == ["done"]


@pytest.mark.parametrize(
    "step",
    [
        "device.buffer(4).read()",
        "int(am.sum(am.ones(10, device=device)))",
        "device.compile(f'kernel void k(device long* x) {{ *x = {time.time_ns()}; }}')"
        ".kernel('k').pipeline()",
    ],
)
def test_exit_while_daemon_threads_call_the_library(step):
    script = f"""
        def loop():
            while True:
                {step}
                ready.set()

        ready = threading.Event()
        for _ in range(3):
            threading.Thread(target=loop, daemon=True).start()
        ready.wait()
        print("done")
    """
    assert run(script) == ["done"]


def test_the_first_sources_of_a_process_may_be_parsed_at_once():
    script = """
        import anymetal as am, threading, time

        def parse(index):
            together.wait()
            source = f"kernel void k(device long* x) {{ *x = {time.time_ns()} + {index}; }}"
            device.compile(source).kernel("k")

        device, together = am.Device("cpu"), threading.Barrier(6)
        for index in range(6):
            threading.Thread(target=parse, args=[index]).start()
    """
    for _ in range(60):  # The window is narrow, and opens once in a process.
        command = [sys.executable, "-c", textwrap.dedent(script)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr) == (0, "")


def test_import_loads_no_array_library():
    assert run("still_works(); print({'numpy', 'torch', 'mlx'} & sys.modules.keys())") == [
        "works",
        "set()",
    ]


FAULTY_BATCH = '''
checked = am.define_operator("checked", """struct checked_functor {
    float operator()(float x) { assert(x < 5); return x + 1; }
};""", types=[am.float32])
kept = am.arange(10, dtype=am.float32, device=device).eval()
am.synchronize(device)
'''


@pytest.mark.parametrize("device_kind", ["cpu", "sanitize"])
def test_the_arrays_of_a_failed_batch_have_no_value(device_kind):
    script = """
        failed = checked(kept).eval()
        am.submit(device)
        for array in (failed, failed):
            try:
                print(array.tolist())
            except am.Error as error:
                print(type(error).__name__)
        print(int(am.sum(kept)))
    """
    printed = run(FAULTY_BATCH + textwrap.dedent(script), device_kind)
    assert printed == ["KernelFault", "Error", "45"]


def test_a_failed_batch_that_nobody_waits_for_is_printed_at_exit():
    script = """
        checked(kept).eval()
        am.submit(device)
        device.queue().wait()
        (kept * 2).eval()
        am.submit(device)
    """
    assert attempt(FAULTY_BATCH + textwrap.dedent(script)).stderr.count("never asked why") == 1


def test_ctrl_c_ends_an_arrays_wait_for_a_command_buffer():
    script = """
        flag = am.zeros(1, dtype=am.int32, device=device)
        flag.tolist()  # The first call imports NumPy, and the signal is meant for the wait.
        commands = device.new_queue().commands()
        commands.dispatch(library.kernel("spin"), [flag], grid=64, threadgroup=32).commit()
        interrupt(flag.tolist)
        commands.cancel()
    """
    assert run(script) == ["interrupted"]


def test_a_device_ends_with_its_metal_kernel():
    script = """
        import numpy as np

        def threads():
            return len(os.listdir("/proc/self/task"))

        def use(own):
            fill = am.metal_kernel("fill", [], ["y"], "y[0] = 7;", device=own)
            sizes = {"grid": (1, 1, 1), "threadgroup": (1, 1, 1)}
            print(*fill(inputs=[], output_shapes=[(1,)], output_dtypes=[np.int32], **sizes)[0])

        use(None)
        before = threads()
        use(am.Device("cpu", time_limit=99))
        while threads() > before:
            time.sleep(0.01)
    """
    assert run(script) == ["7", "7"]
