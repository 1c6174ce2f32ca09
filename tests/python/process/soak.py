"""Threads, forks, interrupts and failures at once, with every result checked.

    python tests/python/process/soak.py --seconds 600 --seed 1

It works in rounds, and fails if the later ones end with more memory, mappings, threads or open
files than the earlier ones. The seed fixes what each thread does, not how they interleave.
"""

import argparse
import collections
import contextlib
import ctypes
import faulthandler
import gc
import os
import random
import resource
import signal
import tempfile
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import anymetal as am

THREADS = 3
STEPS = 60  # Of each thread in a round.
PATIENCE = 120  # Seconds, after which a round or a child has hung.
SLACK = {"resident MiB": 48, "mappings": 64, "threads": 0, "files": 0}
SOURCE = """
kernel void add(device uint* x, constant uint& a, uint i [[thread_position_in_grid]]) { x[i] += a; }
kernel void store(device uint* x, constant long& at) { x[at] = 1; }
kernel void spin(volatile device uint* x) { while (*x == 0) {} }
"""


class Interrupt(BaseException):
    pass


def interrupt(*_):
    raise Interrupt


@contextlib.contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def usage():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "resident MiB": pages * resource.getpagesize() >> 20,
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


class World:
    """What all threads share."""

    def __init__(self):
        self.program = am.Program.compile(SOURCE)
        self.cpu = am.Device("cpu").library(self.program)
        self.sanitize = am.Device("sanitize").library(self.program)
        # Endless kernels get a queue that nobody else waits for.
        self.private = am.Device("cpu", threads=2).library(self.program)
        self.totals = np.zeros(100, np.uint32)
        self.values = np.arange(1, 1001, dtype=np.int32)
        self.array = am.asarray(self.values, device="cpu") * 3


class Client:
    """One thread's work. Each public method is a step that checks its own result."""

    def __init__(self, world, seed):
        self._world = world
        self._random = random.Random(seed)
        self._added = 0
        self._done = collections.Counter()

    def _numbers(self, count):
        return np.random.default_rng(self._random.getrandbits(32)).integers(
            1, 1 << 20, count, np.uint32
        )

    def _steps(self):
        return {
            self.lend: 8,
            self.add_to_totals: 8,
            self.compute_arrays: 8,
            self.use_new_queue: 4,
            self.use_new_device: 1,
            self.fault: 2,
            self.cancel: 1,
            self.ask_too_much: 1,
            self.compile: 0.3,
            self.damage_cache: 0.3,
            self.fork: 0.7,
        }

    def _round(self):
        steps = self._steps()
        for step in self._random.choices(list(steps), list(steps.values()), k=STEPS):
            step()
            self._done[step.__name__] += 1

    def lend(self):
        count = self._random.choice([1, 1000, 70_000]) + self._random.randrange(200)
        whole = self._numbers(count + 1024)
        expected = whole.copy()
        expected[512:-512] += 5
        self._world.cpu.kernel("add").run(
            [whole[512:-512], 5], groups=-(-count // 256), threadgroup=256
        )
        assert np.array_equal(whole, expected)

    def add_to_totals(self):
        library = self._random.choice([self._world.cpu, self._world.sanitize])
        amount = self._random.randrange(100)
        library.kernel("add").run([self._world.totals, amount], grid=100, threadgroup=32)
        self._added += amount

    def compute_arrays(self, device="cpu"):
        x = self._numbers(1000).astype(np.int32) % 1000
        total = am.sum(am.asarray(x, device=device) * 3 + 1)
        assert int(total) == (x * 3 + 1).sum()
        assert np.array_equal(np.asarray(self._world.array), self._world.values * 3)

    def use_new_queue(self, library=None):
        library = library or self._world.cpu
        x = self._numbers(self._random.randrange(1, 5000))
        buffer = library.device.buffer(x, storage="private")
        queue = library.device.new_queue(max_in_flight=2)
        ended = []
        for amount in range(5):
            commands = queue.commands().on_completed(lambda _, a=amount: ended.append(a))
            commands.dispatch(library.kernel("add"), [buffer, amount], grid=len(x), threadgroup=64)
            commands.commit()
        queue.wait()
        assert ended == list(range(5))
        assert np.array_equal(buffer.read(), x + 10)

    def use_new_device(self):
        device = am.Device("cpu", threads=3, time_limit=self._random.uniform(1000, 2000))
        self.use_new_queue(device.library(self._world.program))

    def fault(self):
        library = self._random.choice([self._world.cpu, self._world.sanitize])
        x = np.zeros(self._random.choice([4, 70_000]), np.uint32)
        with raises(am.KernelFault):
            library.kernel("store").run([x, -(1 << 30)], grid=1, threadgroup=1)

    def cancel(self):
        device = self._world.cpu.device
        commands = device.new_queue().commands()
        commands.dispatch(self._world.cpu.kernel("spin"), [device.buffer(4)], grid=1, threadgroup=1)
        commands.commit()
        time.sleep(self._random.uniform(0, 0.002))
        commands.cancel()
        with raises(am.KernelFault):
            commands.wait()

    def ask_too_much(self):
        with raises(am.LimitError):
            self._world.cpu.device.buffer(1 << 50)

    def compile(self):
        value = self._random.randrange(50)
        source = f"kernel void k(device int* x) {{ *x = {value}; }}"
        with raises(am.CompileError):
            am.Program.compile(source + "}")
        x = np.full(1, -1, np.int32)
        am.Device("cpu").compile(source).kernel("k").run([x], grid=1, threadgroup=1)
        assert x[0] == value

    def damage_cache(self):
        entries = sorted(Path(os.environ["ANYMETAL_CACHE_DIR"], "kernels").glob("[!.]*"))
        entries[int(self._random.random() * len(entries))].write_bytes(b"damaged")

    def fork(self):
        seed = self._random.getrandbits(32)
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(PATIENCE)
                Client(self._world, seed)._live_as_child()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

    def _live_as_child(self):
        for step in (self.compute_arrays, self.lend, self.use_new_queue, self.fault):
            step()
        self.add_to_totals()
        if self._random.random() < 0.2:
            self.compile()
        limits = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (0, limits[1]))
        try:
            with raises(am.LimitError):
                self._world.cpu.device.buffer(1 << 28)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        self.lend()


class MainClient(Client):
    """The thread that signals interrupt."""

    def _steps(self):
        return super()._steps() | {self.interrupt_kernel: 1, self.interrupt_anywhere: 2}

    def _interrupted(self, work):
        with raises(Interrupt):
            signal.setitimer(signal.ITIMER_REAL, self._random.uniform(0.0001, 0.005))
            while True:
                work()

    def interrupt_kernel(self):
        spin = self._world.private.kernel("spin")
        self._interrupted(lambda: spin.run([bytearray(4)], grid=64, threadgroup=32))
        self.use_new_queue(self._world.private)

    def interrupt_anywhere(self):
        device = self._world.private.device
        x = am.asarray(self._world.values, device=device)
        self._interrupted(lambda: int(am.sum(x * 3 + 1)))
        self.compute_arrays(device)


def soak(seconds, seed):
    world = World()
    main = MainClient(world, seed)
    others = [Client(world, f"{seed} {i}") for i in range(THREADS - 1)]
    signal.signal(signal.SIGALRM, interrupt)
    for step in main._steps():
        step()
    samples = []
    end = time.monotonic() + seconds
    with ThreadPoolExecutor(len(others)) as pool:
        while time.monotonic() < end or len(samples) < 6:
            watchdog = threading.Timer(PATIENCE, os.abort)
            watchdog.daemon = True
            watchdog.start()
            rounds = [pool.submit(client._round) for client in others]
            main._round()
            for one in rounds:
                one.result()
            watchdog.cancel()
            watchdog.join()
            assert (world.totals == sum(c._added for c in [main, *others]) % 2**32).all()
            samples.append(usage())
    print(
        f"{len(samples)} rounds:",
        dict(sum((c._done for c in [main, *others]), start=collections.Counter())),
    )
    # The first third warms up. A thread may be on its way out, so the least of the last counts.
    third = len(samples) // 3
    for name, slack in SLACK.items():
        early = max(sample[name] for sample in samples[third : 2 * third])
        late = min(sample[name] for sample in samples[-max(2, third // 4) :])
        print(f"{name}: {early} early, {late} late")
        assert late <= early + slack, f"{name} grew"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0, help="at least six rounds run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    warnings.simplefilter("ignore", am.PerformanceWarning)
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about forking with threads.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ANYMETAL_CACHE_DIR"] = cache
        soak(options.seconds, options.seed)


if __name__ == "__main__":
    main()
