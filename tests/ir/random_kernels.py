"""Random kernels on which every device must agree, bit for bit, with `sanitize`.

Each kernel is free of undefined behaviour and of races, and its floats stay small integers, so any
difference is a compiler's bug. For a long run:

    python tests/ir/random_kernels.py --count 10000 --jobs 16
"""

import argparse
import multiprocessing
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import anymetal as am

INPUT_LENGTH = 4096
SLOTS = 8  # Outputs of each thread.
KERNELS_PER_SOURCE = 10

PRELUDE = f"""#include <metal_stdlib>
using namespace metal;

struct Thread {{
  device const uint* x;
  device uint* y;
  device atomic_uint* counters;
  threadgroup uint* board;
  threadgroup uint* mail;
  uint id, count, local, size, lane, group;
}};

struct Pair {{
  short low;
  uint high[2];
}};

bool is_active(uint lane) {{ return (ulong(simd_active_threads_mask()) >> lane) & 1; }}
uint load(const thread Thread& t, uint i) {{ return t.x[i % {INPUT_LENGTH}]; }}
"""

# Names, declarations, and how a variable folds into a uint.
VARIABLES = {
    "a": ("uint a = load(t, t.id);", "a"),
    "b": ("uint b = t.id * 7 + 1;", "b"),
    "u": ("uint u = t.group + 3;", "u"),
    "s": ("short s = short(t.lane);", "uint(s)"),
    "c": ("uchar c = uchar(t.local);", "uint(c)"),
    "l": ("ulong l = ulong(a) << 20;", "uint(l ^ (l >> 32))"),
    "f": ("float f = float(a % 64);", "uint(int(f))"),
    "h": ("half h = half(t.lane % 8);", "uint(int(h))"),
    "v": ("uint4 v = uint4(a, b, u, 5);", "(v.x + v.y * 3 + v.z * 5 + v.w * 7)"),
    "r": ("uint r[4] = {1, a, u, b};", "(r[0] ^ r[1] * 3 ^ r[2] * 5 ^ r[3] * 7)"),
    "p": ("Pair p = {1, {a, 2}};", "(uint(p.low) + p.high[0] + p.high[1] * 3)"),
}
DIGEST = " + ".join(f"{fold} * {2 * i + 1}u" for i, (_, fold) in enumerate(VARIABLES.values()))


@dataclass(frozen=True)
class Context:
    depth: int = 0
    uniform: bool = True  # All live threads of the threadgroup are here together.
    in_loop: bool = False
    counters: tuple = ()

    def inner(self, **changes):
        return Context(**{**self.__dict__, "depth": self.depth + 1, **changes})


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.name = f"k{seed}"
        self.lines = []
        self.helpers = []
        self.exit = ""
        self.serial = 0
        # Kernels without some features take other paths through the back ends.
        self.uses_simd = self.random.random() < 0.8
        self.uses_threadgroup = self.random.random() < 0.6

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def number(self, low, high):
        return self.random.randint(low, high)

    def emit(self, line):
        self.lines.append(line)

    @contextmanager
    def braces(self, opening, closing="}"):
        self.emit(opening + " {")
        yield
        self.emit(closing)

    def leaf(self, context):
        return self.pick(
            lambda: self.pick(*(fold for _, fold in VARIABLES.values())),
            lambda: self.pick("a", "b", "v.y", "v.w", "p.high[1]"),
            lambda: self.pick("t.id", "t.lane", "t.local", "t.group", "t.size"),
            lambda: self.pick(*context.counters, "t.count"),
            lambda: f"{self.pick(self.number(0, 9), self.number(0, 2**32 - 1))}u",
        )

    def index(self, context):
        """An index into the input, in the shapes that back ends have special paths for."""
        k, n = self.pick(*context.counters, "1u"), self.number(0, 7)
        return self.pick(
            f"t.id + {n} * {k}",
            f"t.id * {self.pick(2, 3, 4)} + {n}",
            f"t.group % 64 + {k}",
            f"t.lane / {self.pick(2, 4, 8)} + {k} * 32",
            f"t.lane % 4 * 100 + t.lane / 4 + {n}",
            f"{INPUT_LENGTH - 1} - t.id",
            f"uchar(t.id + {self.number(200, 255)})",
            f"char(t.id + {self.number(100, 127)}) + 128",
            f"ushort(t.lane + t.group * 8 + 65520) % {INPUT_LENGTH}",
        )

    def value(self, context, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.leaf(context)
        x, y = (self.value(context, depth - 1) for _ in range(2))
        return self.pick(
            lambda: f"({x} {self.pick('+', '-', '*', '^', '&', '|', '<<', '>>')} {y})",
            lambda: f"({x} {self.pick('+', '-', '*', '^')} {y})",
            lambda: f"({x} {self.pick('/', '%')} ({y} % 37 + 1))",
            lambda: f"uint(int({x}) {self.pick('/', '%', '>>')} int({y} % 19 + 1))",
            lambda: f"{self.pick('min', 'max', 'mulhi', 'rotate', 'absdiff')}({x}, {y})",
            lambda: f"{self.pick('popcount', 'clz', 'ctz', 'reverse_bits')}({x})",
            lambda: f"({self.condition(context, depth - 1)} ? {x} : {y})",
            lambda: f"uint({self.pick('char', 'ushort', 'int')}(float({x} % 4096) * 64 - 70000))",
            lambda: f"t.x[{self.index(context)}]",
            lambda: (
                f"uint(((const device {self.pick('uchar', 'short')}*)t.x)[{self.index(context)}])"
            ),
            lambda: self.pick(f"r[{x} % 4]", f"v[{x} % 4]", f"load(t, {x})"),
            lambda: self.across_lanes(x) if self.uses_simd else x,
        )

    def across_lanes(self, x):
        return self.pick(
            lambda: f"simd_{self.pick('sum', 'product', 'min', 'max', 'and', 'or', 'xor')}({x})",
            lambda: (
                f"simd_prefix_{self.pick('in', 'ex')}clusive_{self.pick('sum', 'product')}({x})"
            ),
            lambda: f"uint(simd_{self.pick('sum', 'min', 'max')}(float({x} % 256)))",
            lambda: f"uint(simd_{self.pick('min', 'max')}(int({x})))",
            lambda: f"quad_{self.pick('sum', 'max', 'prefix_inclusive_sum')}({x})",
            f"simd_broadcast_first({x})",
            f"uint(ulong(simd_ballot({x} % 3 == 0)))",
        )

    def condition(self, context, depth=1):
        x, y = (self.value(context, depth) for _ in range(2))
        return self.pick(
            lambda: f"({x} % {self.number(2, 5)} {self.pick('==', '!=')} 0)",
            lambda: f"({x} {self.pick('<', '>=')} {y})",
            lambda: f"({x} % 2 == 0 {self.pick('&&', '||')} {y} % 3 == 0)",
            lambda: f"({self.pick('t.lane', 't.local', 't.id')} < {self.number(1, 70)})",
            lambda: f"simd_{self.pick('any', 'all')}({x} % 16 < 15)" if self.uses_simd else "true",
        )

    def assignment(self, context):
        x, y = self.value(context), self.value(context, 1)
        slot = self.number(1, SLOTS // 2 - 1)
        self.emit(
            self.pick(
                f"{self.pick('a', 'b')} {self.pick('=', '+=', '^=')} {x};",
                f"a = a * 31 + {x};",
                f"u = u * 5 + t.x[t.group % 16 + {self.number(0, 9)}];",
                f"s = short({x});",
                f"c += uchar({x});",
                f"l = l * 0x100000001b3 + {x};",
                f"f = float(int(f * 3 + float({x} % 100)) % 512 - 200);",
                f"h = half(int(h * 2 - half({x} % 16)) % 64);",
                f"v = v.{self.pick('wzyx', 'yzwx')} * 3 + uint4({x}, {y}, 1, a);",
                f"v += ((const device uint4*)t.x)[({self.index(context)}) % {INPUT_LENGTH // 4}];",
                f"{self.pick('r', 'v')}[{y} % 4] += {x};",
                f"{{ Pair q = p; q.high[{y} % 2] ^= {x}; q.low = short(b); p = q; }}",
                f"t.y[{slot} * t.count + t.id] += {x};",
                f"t.y[{SLOTS // 2} * (t.count + t.id) + {y} % {SLOTS // 2}] = {x};",
                f"atomic_fetch_add_explicit(t.counters + {y} % 4, {x}, memory_order_relaxed);",
            )
        )

    def shuffle(self, context):
        n = self.number(1, 31)
        source, call = self.pick(
            (f"t.lane ^ {n}", f"simd_shuffle_xor(sent, {n})"),
            (f"t.lane + {n} < 32 ? t.lane + {n} : t.lane", f"simd_shuffle_down(sent, {n})"),
            (f"t.lane >= {n} ? t.lane - {n} : t.lane", f"simd_shuffle_up(sent, {n})"),
            (f"{self.value(context, 1)} % 32", "simd_shuffle(sent, from)"),
            (f"{n}", f"simd_broadcast(sent, {n})"),
        )
        with self.braces(""):
            self.emit(f"uint from = {source}, sent = {self.value(context)};")
            if self.uses_threadgroup and self.random.random() < 0.4:
                self.emit("t.mail[t.local] = sent;")
                call = "t.mail[t.local - t.lane + from]"
            self.emit(f"uint got = {call};\nb += is_active(from) ? got : 1;")

    def exchange(self, context):
        barrier = "threadgroup_barrier(mem_flags::mem_threadgroup);"
        self.emit(f"t.board[t.local] = {self.value(context)};\n{barrier}")
        self.emit(f"a += t.board[(t.local + {self.value(context, 1)} % 97) % t.size];\n{barrier}")

    def branch(self, context):
        uniform = self.random.random() < 0.25
        inner = context.inner(uniform=context.uniform and uniform)
        with self.braces(f"if ({'t.group % 3 != 1' if uniform else self.condition(context)})"):
            self.block(inner, may_jump=True)
        if self.random.random() < 0.4:
            with self.braces("else"):
                self.block(inner, may_jump=True)

    def switch(self, context):
        with self.braces(f"switch ({self.value(context, 1)} % 5)"):
            for label in self.random.sample(["case 0", "case 1", "case 3", "default"], 3):
                with self.braces(f"{label}:", self.pick("}", "} break;", "} break;")):
                    self.block(context.inner(uniform=False), length=1)

    def loop(self, context):
        self.serial += 1
        i = f"i{self.serial}"
        uniform = self.random.random() < 0.4
        count = (
            self.pick(f"{self.number(1, 4)}u", "t.group % 3 + 1")
            if uniform
            else f"{self.value(context, 1)} % 5"
        )
        # `break` and `continue` would part the threads of a loop that may hold a barrier.
        keeps_together = context.uniform and uniform and self.random.random() < 0.6
        inner = context.inner(
            uniform=keeps_together, in_loop=not keeps_together, counters=(*context.counters, i)
        )
        opening, closing = self.pick(
            (f"for (; {i} < {i}_end; ++{i})", "}"),
            (f"while ({i}++ < {i}_end)", "}"),
            ("do", f"}} while (++{i} < {i}_end);"),
            (f"for (;; ++{i})", "}"),
        )
        with self.braces(""):
            self.emit(f"uint {i} = 0, {i}_end = {count};")
            with self.braces(opening, closing):
                if opening.startswith("for (;;"):
                    with self.braces(f"if ({i} >= {i}_end)"):
                        self.assignment(inner)
                        self.emit("break;")
                self.block(inner)

    def call(self, context):
        self.emit(f"b ^= {self.pick(*self.helpers)}(t, {self.value(context, 1)});")

    def block(self, context, length=None, may_jump=False):
        kinds = [self.assignment] * 5
        if context.depth < 3:
            kinds += [self.branch] * 3 + [self.loop] * 2 + [self.switch]
        if self.uses_simd:
            kinds.append(self.shuffle)
        if self.uses_threadgroup and context.uniform:
            kinds += [self.exchange] * 2
        if self.helpers:
            kinds.append(self.call)
        for _ in range(length or self.number(1, 2)):
            self.random.choice(kinds)(context)
        if may_jump and self.random.random() < (0.5 if context.in_loop else 0.15):
            self.emit(self.pick(self.exit, *["break;", "continue;"] * 2 * context.in_loop))

    def body(self, context, length):
        self.lines += [declaration for declaration, _ in VARIABLES.values()]
        self.block(context, length)
        self.emit(self.exit)

    def source(self):
        if self.random.random() < 0.5:
            self.exit = f"return seed + {DIGEST};"
            with self.braces(f"uint {self.name}_helper(const thread Thread& t, uint seed)"):
                self.body(Context(depth=1, uniform=False), 2)
            self.helpers.append(f"{self.name}_helper")
        self.exit = f"{{ t.y[t.id] = {DIGEST}; return; }}"
        with self.braces(
            f"kernel void {self.name}(device const uint* x, device uint* y,"
            " device atomic_uint* counters, uint3 position [[thread_position_in_grid]],"
            " uint3 grid [[threads_per_grid]], uint3 size [[threads_per_threadgroup]],"
            " uint3 group [[threadgroup_position_in_grid]],"
            " uint local [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]])"
        ):
            self.emit("threadgroup uint board[256], mail[256];")
            self.emit(
                "const Thread t = {x, y, counters, board, mail,"
                " (position.z * grid.y + position.y) * grid.x + position.x,"
                " grid.x * grid.y * grid.z, local, size.x * size.y * size.z, lane,"
                " group.x + group.y * 5 + group.z * 11};"
            )
            if self.uses_threadgroup:
                self.emit("board[local] = 0;\nthreadgroup_barrier(mem_flags::mem_threadgroup);")
            self.body(Context(), self.number(2, 5))
        return "\n".join(self.lines) + "\n"


def launch_for(seed):
    choose = random.Random(seed).choice
    threadgroup = choose(
        [
            (32, 1, 1),
            (64, 1, 1),
            (128, 1, 1),
            (96, 1, 1),
            (50, 1, 1),
            (8, 8, 1),
            (32, 2, 1),
            (5, 3, 4),
        ]
    )
    ragged = choose([False, True])
    grid = tuple(
        size if size == 1 else 2 * size - ragged * choose(range(size)) for size in threadgroup
    )
    return {"grid": grid, "threadgroup": threadgroup}


def results(library, seed):
    launch = launch_for(seed)
    x = np.random.default_rng(seed).integers(0, 2**32, INPUT_LENGTH, dtype=np.uint32)
    y = np.zeros(SLOTS * np.prod(launch["grid"]), np.uint32)
    counters = np.zeros(4, np.uint32)
    library.kernel(f"k{seed}").run([x, y, counters], **launch)
    return np.concatenate([y, counters])


def source_for(seeds):
    return PRELUDE + "".join(Generator(seed).source() for seed in seeds)


def disagreements(seeds, devices):
    """A line for each kernel and device that does not give `sanitize`'s results."""
    source = source_for(seeds)
    oracle = am.Device("sanitize").compile(source)
    libraries = [device.compile(source) for device in devices]
    lines = []
    for seed in seeds:
        name = "sanitize"
        try:
            expected = results(oracle, seed)
            for device, library in zip(devices, libraries):
                name = device.name
                if wrong := np.count_nonzero(results(library, seed) != expected):
                    lines.append(f"seed {seed} on {name}: {wrong} values differ")
        except am.Error as error:
            lines.append(f"seed {seed} on {name}: {error}")
    return lines


def check_batch(job):
    seeds, names = job
    return len(seeds), disagreements(seeds, [am.Device(name) for name in names])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--device", action="append", help="default: all but sanitize")
    parser.add_argument("--print", action="store_true", help="print the kernels instead")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.print:
        print(source_for(seeds), *(f"// k{seed}: {launch_for(seed)}" for seed in seeds), sep="\n")
        return 0
    names = options.device or [name for name in am.devices() if name != "sanitize"]
    step = KERNELS_PER_SOURCE
    jobs = [(seeds[start : start + step], names) for start in range(0, len(seeds), step)]
    done = failures = 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for count, lines in pool.map(check_batch, jobs):
            done += count
            failures += len(lines)
            for line in lines:
                print(line, flush=True)
            if done % 500 == 0 or done == len(seeds):
                print(f"{done} kernels on {', '.join(names)}: {failures} failures", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
