"""Runs a script in a new interpreter, after a prelude of kernels that misbehave."""

import subprocess
import sys
import textwrap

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
