"""Python survives bad kernels, and starts and ends cleanly."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = '''
import os, signal, sys, threading, time
import anymetal as am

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

def still_works():
    x = bytearray(4)
    library.kernel("store").run([x, 2], grid=1, threadgroup=1)
    print("works" if x[2] == 7 else "broken")
'''


def run(script, device="cpu"):
    command = [sys.executable, "-X", "dev", "-c", PRELUDE + textwrap.dedent(script), device]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


@pytest.mark.parametrize("device_kind", ["cpu", "sanitize"])
@pytest.mark.parametrize("call", ["spin()", "commit_spin().wait()"])
def test_ctrl_c_stops_an_endless_kernel(device_kind, call):
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        library.kernel("spin").pipeline(grid=64, threadgroup=32)
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        still_works()
    """
    assert run(script, device_kind) == ["interrupted", "works"]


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


def test_import_loads_no_array_library():
    assert run("still_works(); print({'numpy', 'torch', 'mlx'} & sys.modules.keys())") == [
        "works",
        "set()",
    ]
