"""Makes random Python functions whose every result fits an int or is exact in a float."""

import importlib.util
import random

LIMIT = 1000  # Of a variable. A float variable is also a multiple of a quarter.
SLOTS = 4
ROUNDINGS = ["int", "round", "math.floor", "math.ceil"]


def module_of(text, path):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Function:
    """Its integers are a, b and c, its floats x and y, and `own` is an array of SLOTS integers."""

    def __init__(self, rng, helpers, is_helper):
        self.rng, self.helpers, self.is_helper = rng, helpers, is_helper
        self.integers, self.names, self.budget = ["a", "b", "c"], 0, 9 if is_helper else 22

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def slot(self, depth):
        return f"own[{self.integer(depth)[0]} % {2 * SLOTS} - {SLOTS}]"

    def integer(self, depth):
        """An expression, and a bound on its magnitude."""
        rng = self.rng
        if depth <= 0 or rng.random() < 0.15:
            number = rng.randint(-9, 20)
            return (f"({number})", 20) if rng.random() < 0.3 else (rng.choice(self.integers), LIMIT)
        (p, m), (q, n) = self.integer(depth - 1), self.integer(depth - 1)
        divisor = rng.choice([f"({q} or 3)", f"({q} | 1)", "4", "7", "-8", "-3"])
        text, bound = self.pick(
            lambda: (f"({p} {rng.choice('+-')} {q})", m + n),
            lambda: (f"({p} * {q})", m * n),
            lambda: (f"({p} // {divisor})", m + 1),
            lambda: (f"({p} % {divisor})", n + 8),
            lambda: (f"divmod({p}, {divisor})[{rng.randint(-2, 1)}]", m + n + 8),
            lambda: (f"({p} {rng.choice('&|^')} {q})", 2 * (m + n)),
            lambda: (f"({p} >> {q} % 40)", m),
            lambda: (f"({p} << {q} % 4)", 8 * m),
            lambda: (f"({rng.choice('-~+')}{p})", m + 1),
            lambda: (f"(({p} % 7 - 3) ** {rng.choice(['2', '3', f'({q} % 6)'])})", 243),
            lambda: (f"{rng.choice(['min', 'max'])}({p}, {q})", m + n),
            lambda: (f"abs({p})", m),
            lambda: (f"({p} if {self.truth(depth - 1)} else {q})", m + n),
            lambda: (f"({p} {rng.choice(['and', 'or'])} {q})", m + n),
            lambda: (f"({p} + {self.truth(depth - 1)})", m + 1),
            lambda: (f"({p}, {q}, 5)[{self.integer(depth - 1)[0]} % 6 - 3]", m + n + 5),
            lambda: (f"sum({p} + k for k in range(3))", 3 * m + 3),
            lambda: (
                f"{rng.choice(ROUNDINGS)}({self.real(depth - 1)})",
                10 * LIMIT,
            ),
            lambda: (self.slot(depth - 1), LIMIT),
            lambda: (f"{self.call(depth - 1)}[0]", LIMIT) if self.helpers else (p, m),
        )
        return (text, bound) if bound < 2**22 else (f"({p} - {q} % 5)", m + 5)

    def small(self, depth):
        text, bound = self.integer(depth)
        return text if bound <= LIMIT else f"({text} % {LIMIT} - {LIMIT // 2})"

    def real(self, depth):
        """A multiple of a quarter, below 10 * LIMIT."""
        rng = self.rng
        p, q = (rng.choice(["x", "y", "0.75", "(-2.5)"]) for _ in range(2))
        if depth <= 0:
            return p
        divisor = rng.choice(["1.5", "-0.75", f"({q} or 2.0)"])
        return self.pick(
            lambda: f"({p} {rng.choice('+-')} {q} * 3)",
            lambda: f"({self.small(depth - 1)} / 4 + {q})",
            lambda: f"({p} {rng.choice(['//', '%'])} {divisor})",
            lambda: f"({self.small(depth - 1)} // {divisor})",
            lambda: f"max({self.real(depth - 1)}, {self.small(depth - 1)})",
            lambda: f"({self.real(depth - 1)} if {self.truth(depth - 1)} else {self.small(0)})",
            lambda: f"{self.call(depth - 1)}[1]" if self.helpers else p,
        )

    def truth(self, depth):
        rng = self.rng
        p, q, r = (self.integer(depth)[0] for _ in range(3))
        order = lambda: rng.choice(["<", "<=", ">", ">=", "==", "!="])  # noqa: E731
        if depth > 0 and rng.random() < 0.3:
            joint = rng.choice(["and", "or", "and not", "&", "|", "^"])
            return f"({self.truth(depth - 1)} {joint} {self.truth(depth - 1)})"
        return self.pick(
            lambda: f"({p} {order()} {q})",
            lambda: f"({p} {order()} {q} {order()} {r})",
            lambda: f"({self.real(depth)} {order()} {q})",
            lambda: f"({p} % 5 {rng.choice(['in', 'not in'])} (0, 3, {q}))",
            lambda: f"(not {p} % 3)",
        )

    def call(self, depth):
        return f"{self.rng.choice(self.helpers)}(own, {self.small(depth)}, b={self.small(depth)})"

    def result(self):
        return f"return {self.small(1)}, {self.real(1)} % 900" if self.is_helper else "return"

    def block(self, depth, in_loop, *names):
        self.integers += names
        lines = [x for _ in range(self.rng.randint(1, 3)) for x in self.statement(depth, in_loop)]
        del self.integers[len(self.integers) - len(names) :]
        return ["    " + line for line in lines]

    def loop(self, depth, in_loop):
        rng = self.rng
        self.names += 1
        name, (p, q) = f"n{self.names}", (self.small(1), self.small(1))
        step = rng.choice(["2", "-1", "-3", f"{q} % 5 - 2 or 1"])
        head = self.pick(
            lambda: [f"for {name} in range({p} % 5):"],
            lambda: [f"for {name} in range({p} % 9, {q} % 9, {step}):"],
            lambda: [f"for {name} in reversed(range(1, {p} % 6, 2)):"],
            lambda: [f"for {name} in ({p}, 3):"],
            lambda: [f"for _, {name} in enumerate(own):"],
            lambda: [f"{name} = 0", f"while {name} < 4 and {self.truth(1)}:", f"    {name} += 1"],
        )
        tail = ["else:", *self.block(depth - 1, in_loop)] if rng.random() < 0.25 else []
        return head + self.block(depth - 1, True, name) + tail

    def statement(self, depth, in_loop):
        rng = self.rng
        self.budget -= 1
        if depth > 0 and self.budget > 0 and rng.random() < 0.5:
            if rng.random() < 0.5:
                return self.loop(depth, in_loop)
            lines = [f"if {self.truth(1)}:", *self.block(depth - 1, in_loop)]
            for head in rng.choice([[], ["else:"], [f"elif {self.truth(1)}:", "else:"]]):
                lines += [head, *self.block(depth - 1, in_loop)]
            return lines
        p, q = rng.sample("abc", 2)
        jump = (
            rng.choice(["break", "continue"]) if in_loop and rng.random() < 0.8 else self.result()
        )
        return self.pick(
            lambda: [f"{p} = {self.small(3)}"],
            lambda: [f"{p} += {self.small(2)}", f"{p} %= {LIMIT}"],
            lambda: [f"{p}, {q} = {q}, {self.small(2)}"],
            lambda: [f"{rng.choice('xy')} = {self.real(2)} % 900"],
            lambda: [f"{self.slot(1)} = {self.small(2)}"],
            lambda: [f"own[0], own[{p} % 4] = own[{p} % 4], own[0]"],
            lambda: [f"pair = {p}, pair[0]", f"{q} = pair[1]"],
            lambda: [f"{p}, x = {self.call(1)}"] if self.helpers else ["pass"],
            lambda: [f"if {self.truth(1)}:", f"    {jump}"],
            lambda: [f"if {self.truth(0)} and {p} % 4 == 1:", f"    {jump}"],
        )

    def body(self):
        lines = ["c, pair, x, y = 3, (a, 1), a / 4, 1"]
        while self.budget > 0:
            lines += self.statement(3, False)
        return lines


def program(seed):
    """A module whose `work(i, given, kept, ints, floats)` uses row i of each."""
    rng, lines, helpers = random.Random(seed), ["import math"], []
    for name in ("first", "second")[: seed % 3]:
        helper = Function(rng, helpers[-1:] if rng.random() < 0.3 else [], True)
        lines += [
            f"def {name}(own, a, b):",
            *(f"    {x}" for x in [*helper.body(), helper.result()]),
        ]
        helpers = [*helpers, name]
    body = ["a, b = given[i]", "own = kept[i]", *Function(rng, helpers, False).body()]
    body += ["ints[i][0], ints[i][1], ints[i][2] = a, b, c", "floats[i][0], floats[i][1] = x, y"]
    lines += ["def work(i, given, kept, ints, floats):", *(f"    {line}" for line in body)]
    return "\n".join(lines) + "\n"
