"""Branches, loops and jumps. Every way out of a block is made of MSL's `break` and `continue`."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from anymetal import _tile
from anymetal._kernels import scalars, views
from anymetal._kernels.names import Frame, Join
from anymetal._kernels.trace import Key, Trace
from anymetal._tile import Type, Value


@dataclasses.dataclass(eq=False)
class Region:
    """What a jump can leave: a loop, or a block that is a loop of one step if it has to be."""

    key: Key
    depth: int
    join: Join | None = None
    """None for a block that, as far as is known, is left only under constant conditions."""
    repeats: bool = False
    is_left: bool = False
    flags: dict[Key, Value] = dataclasses.field(default_factory=dict)
    onward: dict[Value, bool] = dataclasses.field(default_factory=dict)
    """The flags to test after the loop, each with whether it means `continue`."""


# How a statement ends: None if the next one follows, the block that it leaves in Python alone, or
# JUMPED once the MSL has gone elsewhere.
Exit = Region | None
JUMPED = Region((), -1)


@dataclasses.dataclass(frozen=True)
class Steps:
    """What a `for` of the MSL goes through."""

    noun: ClassVar[str] = "run-time sequence"

    count: Any
    item: Callable[[Any], Any] | None = None
    """From the number of the step; None for that number itself."""
    stages: int = 1
    is_unrolled: bool = False

    def at(self, step: Any) -> Any:
        return step if self.item is None else self.item(step)


@dataclasses.dataclass(frozen=True)
class Points:
    noun: ClassVar[str] = "parallel loop"
    shape: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Team:
    noun: ClassVar[str] = "range of threads"
    first: int
    count: int


def range_steps(trace: Trace, start: Any, stop: Any, step: Any) -> Steps:
    if step == 0:
        trace.fail("ValueError: range() arg 3 must not be zero")
    if start == 0 and step == 1:
        count = scalars.extreme(trace, "min", stop, 2**31 - 1) if _is_long(stop) else stop
        return Steps(trace.held(count, "count"))
    kind = Type.int64 if any(map(_is_long, (start, stop, step))) else Type.int32
    start, stop, step = (
        x if isinstance(x, int) else trace.named(scalars.cast(trace, kind, x), name)
        for x, name in [(start, "start"), (stop, "stop"), (step, "stride")]
    )
    rises = scalars.compare(trace, ">=", step, 0)
    up, down = scalars.binary(trace, "-", stop, start), scalars.binary(trace, "-", start, stop)
    pace = scalars.extreme(trace, "max", step, scalars.unary(trace, "-", step))
    if isinstance(step, Value):
        trace.check(lambda: scalars.compare(trace, "!=", step, 0), "the step of range() is zero")
    count = views.ceil_div(trace, scalars.select(trace, rises, up, down), pace)
    count = trace.named(count, "count")
    return Steps(
        count, lambda i: scalars.binary(trace, "+", start, scalars.binary(trace, "*", i, step))
    )


def _is_long(x: Any) -> bool:
    return x.type in (Type.int64, Type.uint64) if isinstance(x, Value) else abs(x) >= 2**31


def steps_of(trace: Trace, sequence: object) -> Steps | None:
    """None for what has to be unrolled in Python."""
    if isinstance(sequence, range):
        return range_steps(trace, sequence.start, sequence.stop, sequence.step)
    if isinstance(sequence, views.View) and sequence.shape:
        return Steps(sequence.shape[0], lambda i: views.subscript(trace, sequence, i))
    return sequence if isinstance(sequence, Steps) else None


def items_of(trace: Trace, sequence: Any) -> tuple[Any, ...]:
    """All the items of a sequence whose length is a constant."""
    if isinstance(sequence, tuple | str | dict | set | frozenset):
        return tuple(sequence)
    steps = steps_of(trace, sequence) or trace.fail(f"{scalars.describe(sequence)} has no items")
    count = scalars.constant(trace, steps.count, "the length of an unrolled sequence")
    if count > 4096:
        trace.fail(f"{count} items are too many to unroll, and the limit is 4096; use a for loop")
    return tuple(steps.at(i) for i in range(count))


def branch(
    frame: Frame,
    site: object,
    assigned: dict[str, bool],
    condition: Value,
    *arms: Callable[[], Exit],
) -> Exit:
    trace = frame.trace
    where, join = trace.where, Join(frame, site, assigned)

    def record(arm: Callable[[], Exit]) -> None:
        join.rewind()
        with trace.nested("a run-time `if`; use a conditional expression"):
            if arm() is None:
                join.arrive()

    trace.builder.when(condition, lambda: record(arms[0]), lambda: record(arms[1]), where)
    join.close()
    return None if join.arrivals else JUMPED


def _record(trace: Trace, region: Region, loop: Callable[[], None]) -> None:
    """Records a loop of the MSL, between the flags of the jumps that cross it and their tests."""
    where, builder = trace.where, trace.builder
    for flag in trace.known.flags.get(region.key, ()):
        region.flags[flag] = builder.variable("leaving", scalars.zero(Type.bool), where)
    with trace.nested("a run-time loop"), trace.within(loops=[*trace.loops, region]):
        loop()
    for flag_value, continues in region.onward.items():
        builder.when(flag_value, lambda c=continues: _leave(trace, c), lambda: None, where)  # type: ignore[misc]


def _leave(trace: Trace, continues: bool) -> None:
    (trace.builder.continue_ if continues else trace.builder.break_)(trace.where)


def loop(
    frame: Frame,
    site: object,
    assigned: dict[str, bool],
    start: Callable[[Callable[..., None]], None],
    body: Callable[..., Exit],
) -> Region:
    """`start` opens the loop in the builder. `body` takes the region and what the builder gives."""
    trace, join = frame.trace, Join(frame, site, assigned)
    region = Region((*trace.path, site), trace.depth, join, repeats=True)
    join.arrive()

    def step(*indices: Any) -> None:
        join.merge(only_bound=True)
        if body(region, *indices) is None:
            join.arrive()

    _record(trace, region, lambda: start(step))
    join.close()
    return region


def block(
    frame: Frame, site: object, assigned: dict[str, bool], body: Callable[[Region], Exit]
) -> Exit:
    """Statements that a jump may leave."""
    trace = frame.trace
    region = Region((*trace.path, site), trace.depth)
    if region.key not in trace.known.exits:
        end = body(region)
        return None if end is region or region.is_left else end
    join = region.join = Join(frame, site, assigned)

    def step(_: Value) -> None:
        if body(region) is None:
            join.arrive()

    one, where = _tile.integer(Type.int32, 1), trace.where
    _record(trace, region, lambda: trace.builder.serial("once", one, step, where))
    join.close()
    return None if join.arrivals else JUMPED


def jump(trace: Trace, region: Region, continues: bool = False) -> Exit:
    """Leaves the region, or goes on with its next step."""
    if region.join is None and trace.depth == region.depth:
        return region
    region.is_left |= not continues
    if region.join is None:
        trace.learn(trace.known.exits, region.key)
        return JUMPED
    region.join.arrive()
    crossed = trace.loops[trace.loops.index(region) + 1 :]
    if not crossed:
        _leave(trace, continues)
        return JUMPED
    name = (*region.key, continues)
    if name not in crossed[0].flags:
        trace.known.flags.setdefault(crossed[0].key, {})[name] = None
        trace.is_stale = True
        return JUMPED
    flag = crossed[0].flags[name]
    trace.store(flag, scalars.lift(trace, True))
    for inner in crossed:
        inner.onward[flag] = continues and inner is crossed[0]
    _leave(trace, False)
    return JUMPED
