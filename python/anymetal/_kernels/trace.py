"""One walk over a kernel's Python, and what the walks before it have learnt.

A walk guesses what only later code can tell, such as whether a name has to be a variable. When a
guess proves wrong it notes the truth, goes on to find more, and is then repeated.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from anymetal._tile import Builder, Value, Where, either, logical_not
from anymetal.errors import CompileError, Error, LimitError
from anymetal.records import Finding, SourceLocation

if TYPE_CHECKING:
    from anymetal._kernels.flow import Region
    from anymetal._kernels.parameters import Parameters

# A place in the walk: the calls and unrolled steps that lead to it, and then a node or a name.
Key = tuple[Hashable, ...]

_MOST_STEPS = 200_000
_LARGEST_UNNAMED = 64


class Again(Exception):
    """The walk cannot go on with what it has just learnt."""


@dataclass
class Knowledge:
    forms: dict[Key, Any] = field(default_factory=dict)
    """The type that a name has where paths meet."""
    variables: set[Key] = field(default_factory=set)
    """The names that are read after paths have met, and the assignments that start them."""
    exits: set[Key] = field(default_factory=set)
    """The blocks that are left under a run-time condition."""
    flags: dict[Key, dict[Key, None]] = field(default_factory=dict)
    """The jumps that leave a loop on their way further out."""
    written: set[int] | None = None
    """The arrays that are stored to."""
    equal: dict[int, int] = field(default_factory=dict)
    """An argument's number that another stands for. This and the rest go by its place."""
    fixed: dict[int, int] = field(default_factory=dict)
    multiples: dict[int, int] = field(default_factory=dict)
    size_names: dict[int, str] = field(default_factory=dict)


class Trace:
    parameters: "Parameters"

    def __init__(self, builder: Builder, known: Knowledge, place: SourceLocation, checks: bool):
        self.builder, self.known = builder, known
        self._is_checked = checks
        self.is_stale = False
        self.path: Key = ()
        self.hint = ""
        """The name that the expression being evaluated is about to get."""
        self.depth = 0
        """The branches and loops that are open in the MSL."""
        self.loops: list[Region] = []
        self.conditions: list[Value] = []
        """What has to hold for this part of an expression to be evaluated."""
        self.in_parallel = self.in_view = False
        self.has_grid = self.has_tiles = self.has_returned = False
        self.watched: dict[Key, Callable[[], bool]] = {}
        """For each thing that was read from outside the kernel, a test that it is still so."""
        self.inputs: set[int] = set()
        """Metal's thread inputs, whose own names are long."""
        self._steps = 0
        self.move_to(place)

    def move_to(self, place: SourceLocation) -> None:
        self.place = place
        self._steps += 1
        if self._steps > _MOST_STEPS:
            self.fail(
                f"unrolling takes more than {_MOST_STEPS} steps; loop over a range", LimitError
            )

    @property
    def where(self) -> Where:
        return Where(self.place.file, self.place.line, self.place.column)

    def fail(self, message: str, kind: type[Error] = CompileError) -> NoReturn:
        finding = Finding("python", "error", message, [self.place])
        raise kind(f"{self.place.file}:{self.place.line}: {message}", [finding]) from None

    def natively(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Lets Python work on constants."""
        try:
            return function(*args, **keywords)
        except Exception as error:
            if isinstance(error, Error) and error.findings:
                raise
            self.fail(f"{type(error).__name__}: {error}")

    def learn(self, facts: set[Key], key: Key) -> None:
        self.is_stale |= key not in facts
        facts.add(key)

    @contextlib.contextmanager
    def within(self, **state: Any) -> Iterator[None]:
        """Sets attributes for a while."""
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        try:
            yield
        finally:
            vars(self).update(before)

    def require_statements(self, what: str) -> None:
        if self.in_view:
            self.fail(f"the element of a view is one expression, so it cannot have {what}")

    def nested(self, what: str) -> contextlib.AbstractContextManager[None]:
        """The inside of a branch or loop of the MSL."""
        self.require_statements(what)
        return self.within(depth=self.depth + 1, place=self.place)

    def tile_operation(self) -> Builder:
        self.require_statements("tile operations")
        self.has_tiles = True
        return self.builder

    def needs_name(self, value: object) -> bool:
        """Whether a `let` would do any good. The grid needs the arithmetic on sizes as it is."""
        if not isinstance(value, Value) or self.in_view:
            return False
        makeup = value.makeup
        if makeup.reads or makeup.operations > _LARGEST_UNNAMED or self.inputs & {*makeup.names}:
            return True
        return makeup.operations > 1 and not self.parameters.is_from_host(value)

    def thread_input(self, value: Value) -> Value:
        self.inputs.update(value.makeup.names)
        return value

    def named(self, value: Any, name: str) -> Any:
        """The value, computed once and now."""
        if self.needs_name(value) and not self.conditions:
            return self.builder.let(name, value, self.where)
        return value

    def held(self, value: Any, name: str = "value") -> Any:
        """The value as it is now, whatever is stored later."""
        if isinstance(value, Value) and not self.in_view and value.makeup.reads:
            return self.builder.let(name, value, self.where)
        return value

    def check(self, condition: Callable[[], Value], message: str) -> None:
        """Where Python would raise, a device that finds hazards fails."""
        if self._is_checked and not (self.in_view or self.in_parallel):
            holds = condition()
            for reached in self.conditions:
                holds = either(logical_not(reached), holds)
            self.builder.require(holds, message, self.where)

    def store(self, target: Value, value: Value) -> None:
        self.require_statements("stores")
        self.parameters.note_store(target)
        self.builder.assign(target, value, self.where)


class Builtin:
    """A function that has a meaning only inside a kernel."""

    def __init__(self, name: str, expand: Callable[..., Any], *, pure: bool = False) -> None:
        self.__name__, self.__doc__ = name, expand.__doc__
        self.expand, self.is_pure = expand, pure
        self.takes_element = False
        """Whether the first argument is a place in memory, and not what that holds."""

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise CompileError(f"{self.__name__}() can only be called inside an @am.kernel function")

    def __repr__(self) -> str:
        return f"<anymetal kernel function {self.__name__}>"


def builtin(expand: Callable[..., Any]) -> Builtin:
    """Makes a Builtin of a function that takes the trace and then the user's arguments."""
    return Builtin(expand.__name__, expand)


def pure_builtin(expand: Callable[..., Any]) -> Builtin:
    """The same for one that stores nothing, and so may be evaluated when it is not needed."""
    return Builtin(expand.__name__, expand, pure=True)
