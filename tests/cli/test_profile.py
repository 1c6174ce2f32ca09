import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """\
import os, subprocess, sys
import anymetal as am
device = am.Device()
kernel = device.load("k.metal").kernel("saxpy")
x, y = device.buffer(4096), device.buffer(4096)
def encode(commands, count=1, x=x):
    for _ in range(count):
        commands.dispatch(kernel, {"x": x, "y": y, "a": 2.0}, grid=64, threadgroup=64)
    return commands
queue = device.queue()
def run(count=1, **options):
    encode(queue.commands(), count, **options).commit().wait()
"""


@pytest.fixture
def profile(anymetal):
    def run(script, flags="", device="cpu", status=0):
        Path("p.py").write_text(PRELUDE + script)
        result = anymetal(
            f"profile --json {flags} --",
            sys.executable,
            "p.py",
            status=status,
            env=os.environ | {"ANYMETAL_DEVICE": device},
        )
        return json.loads(result.stdout)

    return run


def row(result, name="saxpy"):
    (device,) = result["devices"]
    return next(kernel for kernel in device["kernels"] if kernel["name"] == name)


def events(path, category):
    return [event for event in json.loads(Path(path).read_text()) if event.get("cat") == category]


@pytest.mark.usefixtures("true_counters")
def test_table_and_trace_agree_with_the_program(profile, device, not_simulated):
    script = """
commands = encode(queue.commands(), 3)
commands.replay(encode(queue.commands(), 2).record())
open("seconds", "w").write(str(commands.commit().wait().seconds))
del commands
device.buffer(1 << 20)
"""
    result = profile(script, "--trace t.json", device.name)
    saxpy = row(result)
    assert (saxpy["calls"], saxpy["bytes"]) == (5, 5 * 8192)
    assert saxpy["seconds"] == pytest.approx(float(Path("seconds").read_text()), abs=1e-8)
    assert result["devices"][0]["peak_memory"] == 8192 + (1 << 20)
    assert all(result["host"][part] > 0 for part in ("encoding", "waiting", "compiling"))
    assert "Apple GPU" in result["note"]
    if device.name != "sanitize":
        bandwidth = saxpy["bytes"] / saxpy["seconds"] / result["devices"][0]["bandwidth"]
        assert saxpy["bandwidth_share"] == pytest.approx(bandwidth)
    if device.name == "cuda":
        assert 0 < saxpy["registers"] < 64
        assert 0.5 <= saxpy["occupancy"] <= 1
    else:
        assert saxpy["registers"] is saxpy["occupancy"] is None
    assert [e["args"]["grid"] for e in events("t.json", "dispatch")] == [[64, 1, 1]] * 5


@pytest.mark.parametrize(("name", "own_pass"), [("cpu", "widen"), ("sanitize", "definedness")])
def test_passes_are_timed_when_they_run(profile, monkeypatch, tmp_path, name, own_pass):
    monkeypatch.setenv("ANYMETAL_CACHE_DIR", str(tmp_path / "cache"))
    result = profile("run()", "--passes", name)
    passes = result["passes"][name]
    assert passes["inline"] > 0
    assert passes[own_pass] > 0
    assert sum(passes.values()) <= result["host"]["compiling"]
    cached = profile("run()", "--passes", name)
    assert own_pass not in cached.get("passes", {}).get(name, {})


def test_passes_are_listed_longest_first_and_only_if_asked_for(anymetal, monkeypatch, tmp_path):
    def text(flags):
        monkeypatch.setenv("ANYMETAL_CACHE_DIR", str(tmp_path / f"cache{flags}"))
        launch = "run k.metal --kernel keep --device cpu --grid 64 --threadgroup 64 --arg x=x.npy"
        return anymetal(f"profile {flags} -- {anymetal.path} {launch}").stdout

    assert "compiler's passes" not in text("")
    table = text("--passes").split("in the compiler's passes\n")[1].split("\n\n")[0]
    shares = {
        name: float(share) for name, share in re.findall(r"^  (\S+) .* ([\d.]+)%$", table, re.M)
    }
    assert {"inline", "widen"} < shares.keys()
    assert list(shares.values()) == sorted(shares.values(), reverse=True)


def test_children_count_however_they_end(profile):
    script = """
if len(sys.argv) == 1:
    subprocess.run([sys.executable, "p.py", "child"], check=True)
    if os.fork() == 0:
        device = am.Device()
        device.load("k.metal").kernel("keep").run([bytearray(4)], grid=1, threadgroup=1)
        os._exit(0)
    os.wait()
run(2)
if len(sys.argv) == 1:
    os.kill(os.getpid(), 9)
"""
    result = profile(script, status=1)
    assert (result["processes"], result["exit_status"]) == (3, 137)
    assert (row(result)["calls"], row(result, "keep")["calls"]) == (4, 1)


def test_text_of_a_native_program_with_its_kernels_advice(anymetal):
    launch = "run k.metal --kernel keep --device cpu --grid 64 --threadgroup 1 --arg x=x.npy"
    result = anymetal(f"profile -- {anymetal.path} {launch} --no-advice")
    assert "bytes bound" in result.stdout
    assert "do not predict an Apple GPU's" in result.stdout
    assert "k.metal:9:" in result.stderr
    assert "[threadgroup-size]" in result.stderr


def test_programs_that_give_no_profile(anymetal):
    assert "did no work" in anymetal("profile --trace t.json -- true").stderr
    assert json.loads(Path("t.json").read_text()) == []
    assert "cannot run 'no-such'" in anymetal("profile -- no-such", status=1).stderr
    assert "cannot write no/t" in anymetal("profile --trace no/t -- true", status=1).stderr


def test_trace_through_the_environment_starts_afresh_and_quotes_labels(anymetal):
    label = 'a "b"\\\n'
    script = PRELUDE + f"encode(queue.commands().set_label({label!r})).commit().wait()"
    for _ in range(2):
        environment = os.environ | {"ANYMETAL_TRACE": "t.json"}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert len(events("t.json", "dispatch")) == 1
    assert events("t.json", "commit")[-1]["name"] == label
    error = anymetal("check k.metal", env=os.environ | {"ANYMETAL_TRACE": "no/t"}, status=1)
    assert "ANYMETAL_TRACE: cannot write 'no/t'" in error.stderr


HABITS = {
    "pipeline-rebuilt": "for _ in range(8): device.load('k.metal').kernel('saxpy').pipeline()",
    "queue-recreated": "for _ in range(16): device.new_queue()",
    "wait-per-dispatch": "for _ in range(120): run()",
    "tiny-command-buffers": "for _ in range(300): encode(queue.commands()).commit()\nqueue.wait()",
    "needless-copy": "for _ in range(9): device.buffer(bytearray(b'ab' * 40000))",
    "storage-mode": "b = device.buffer(64, storage='private')\nfor _ in range(8): b.read()",
}

GOOD_HABITS = """
library = device.load('k.metal')
for i in range(120):
    library.kernel('saxpy').pipeline()
    run(4)
    encode(queue.commands(), 4).commit()
    device.buffer(bytearray([i]) * 80000, storage='private' if i < 4 else 'shared')
queue.wait()
device.new_queue()
for _ in range(20):
    y.read()
"""


def kinds(result):
    return [warning["kind"] for warning in result["warnings"]]


@pytest.mark.parametrize("kind", HABITS)
def test_bad_habit_on_the_host(profile, kind):
    assert kinds(profile(HABITS[kind])) == [kind]


def test_good_habits_get_no_advice(profile):
    assert kinds(profile(GOOD_HABITS)) == []


@pytest.mark.parametrize("buffer", ["buffer(1 << 20)", "wrap(bytearray(1 << 20))"])
def test_shared_storage_is_ill_chosen_only_across_a_bus(profile, device, buffer):
    result = profile(f"run(8, x=device.{buffer})", device=device.name)
    assert kinds(result) == ["storage-mode"] * (device.name == "cuda" and "wrap" in buffer)
