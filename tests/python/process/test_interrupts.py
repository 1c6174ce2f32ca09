"""Ctrl-C ends every wait, and the process stays usable."""

import signal

import pytest

from python.process.child import attempt, run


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
