"""Python starts and ends cleanly."""

import subprocess
import sys
import textwrap

import pytest

from python.process.child import run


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
