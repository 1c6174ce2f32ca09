"""A bad kernel is an error, beside the program's own signal handlers."""

import signal
import textwrap

import pytest

from python.process.child import attempt, run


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


def test_a_wild_store_is_a_fault():
    script = """
        try:
            library.kernel("store").run([bytearray(4), 1 << 46], grid=1, threadgroup=1)
        except am.KernelFault as fault:
            print("sanitize" in str(fault), fault.findings[0].severity)
        still_works()
    """
    assert run(script) == ["True", "error", "works"]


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
