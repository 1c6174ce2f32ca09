"""`@am.kernel`: specialises a function on its arguments, keeps the results and launches them."""

import dataclasses
import functools
import inspect
import linecache
import operator
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from anymetal import _tile
from anymetal._core import CommandBuffer, Device
from anymetal._kernels.names import Frame, fingerprint, frozen, watch_contents
from anymetal._kernels.parameters import Parameters, Source, ascii_name
from anymetal._kernels.source import text_of, tree_of
from anymetal._kernels.statements import Interpreter
from anymetal._kernels.trace import Again, Knowledge, Trace
from anymetal.errors import BindingError, Error, InternalError
from anymetal.records import SourceLocation

if TYPE_CHECKING:
    from anymetal._kernels.export import Export

Extents = int | Sequence[int]
_LAUNCH_KEYWORDS = ("grid", "groups", "threadgroup", "device", "commands")
_MOST_WALKS = 200
_MOST_VARIANTS = 512


@dataclasses.dataclass(frozen=True)
class Compiled:
    """A kernel's code for one kind of arguments."""

    variant: _tile.Variant
    program: _tile.Program
    sources: list[Source]
    threadgroup: tuple[int, ...]
    watched: list[Callable[[], bool]]

    @functools.cached_property
    def outputs(self) -> list[int]:
        return [source.operand for source in self.sources if source.is_written]

    def is_current(self) -> bool:
        return all(map(operator.call, self.watched))


def _extents(threadgroup: Any) -> tuple[int, ...]:
    given = threadgroup if isinstance(threadgroup, tuple | list) else [threadgroup]
    try:
        extents = tuple(map(operator.index, given))
    except TypeError:
        extents = ()
    if not 1 <= len(extents) <= 3 or not all(0 <= extent < 2**31 for extent in extents):
        raise BindingError(f"threadgroup is {threadgroup!r}; give one to three whole numbers")
    return (*extents, 1, 1)[:3]


def _annotate(error: Error) -> None:
    """Quotes the line that the error is about."""
    for place in [place for finding in error.findings for place in finding.locations][:1]:
        if line := linecache.getline(place.file, place.line).strip():
            error.__notes__ = [f"    {line}", *getattr(error, "__notes__", [])]


class KernelFunction:
    """A Python function that runs as a Metal kernel. See docs/python-kernels.md."""

    __name__: str

    def __init__(self, function: Any, threadgroup: Extents, fast_math: bool, target: str) -> None:
        if not isinstance(function, types.FunctionType):
            raise TypeError(f"@am.kernel takes a Python function, not {function!r}")
        if target not in ("metal3", "metal4"):
            raise ValueError(f"target cannot be {target!r}; use 'metal3' or 'metal4'")
        functools.update_wrapper(self, function)
        self.__kernel_function__ = function
        self._text = text_of(function)
        self._threadgroup, self._fast_math, self._target = _extents(threadgroup), fast_math, target
        self._signature = inspect.signature(function, follow_wrapped=False)
        parameters = self._signature.parameters.values()
        for x in parameters:
            if x.kind in (x.VAR_POSITIONAL, x.VAR_KEYWORD):
                raise TypeError(f"kernel '{self.__name__}' cannot take {x}; name each parameter")
            if x.kind is x.KEYWORD_ONLY and x.name in _LAUNCH_KEYWORDS:
                raise TypeError(f"'{x.name}' is a keyword of every call; rename the parameter")
        self._names = tuple(x.name for x in parameters if x.kind is not x.KEYWORD_ONLY)
        self.constants = {x.name: x.default for x in parameters if x.kind is x.KEYWORD_ONLY}
        """The keyword-only parameters, with their defaults."""
        self._required = {k for k, x in self.constants.items() if x is inspect.Parameter.empty}
        self._compiled: dict[object, list[Compiled]] = {}

    def __call__(
        self,
        *arguments: Any,
        grid: Extents | None = None,
        groups: Extents | None = None,
        threadgroup: Extents | None = None,
        device: Device | str | None = None,
        commands: CommandBuffer | None = None,
        **named: Any,
    ) -> None:
        """Runs on `grid` threads or in `groups` threadgroups: now, or as part of `commands`."""
        arguments, named = self.bind(arguments, named)
        operands = self.operands(arguments, device, commands is not None)
        compiled = self.specialise(operands, arguments, named, threadgroup)
        findings = compiled.variant.run(operands, grid, groups, commands)
        if operands.has_others and (torch := sys.modules.get("torch")) is not None:
            # Autograd refuses a saved tensor that has changed, if it is told.
            for index in compiled.outputs:
                if isinstance(arguments[index], torch.Tensor):
                    torch.autograd.graph.increment_version(arguments[index])
        for finding in findings or ():
            place = (finding.locations or [self._place])[0]
            message = f"{finding.kind}: {finding.message}"
            warnings.warn_explicit(message, RuntimeWarning, place.file, place.line)

    # PyTorch's compiler ends its graph at a call, and does not trace into it.
    __call__._torchdynamo_disable = True  # type: ignore[attr-defined]

    def source(self, *arguments: Any, threadgroup: Extents | None = None, **named: Any) -> str:
        """The MSL for such a call, as a whole file."""
        device = named.pop("device", None)
        named = {name: x for name, x in named.items() if name not in ("grid", "groups")}
        arguments, named = self.bind(arguments, named)
        operands = self.operands(arguments, device, False)
        return self._compile(operands, arguments, named, threadgroup, False).program.source

    def export(
        self,
        *arguments: Any,
        grid: Extents | None = None,
        groups: Extents | None = None,
        threadgroup: Extents | None = None,
        **named: Any,
    ) -> "Export":
        """Such a call, for `mx.fast.metal_kernel` or `torch.mps.compile_shader` to make."""
        from anymetal._kernels.export import Export

        arguments, named = self.bind(arguments, named)
        operands = self.operands(arguments, None, False)
        compiled = self._compile(operands, arguments, named, threadgroup, False)
        return Export(
            compiled, operands, arguments, compiled.variant.threads(operands, grid, groups)
        )

    def __repr__(self) -> str:
        return f"<anymetal kernel {self.__name__}{self._signature}>"

    @property
    def _place(self) -> SourceLocation:
        code = self.__kernel_function__.__code__
        return SourceLocation(code.co_filename, code.co_firstlineno, 1)

    def bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """The arguments in order, and those of the keyword-only parameters that are given."""
        if (
            len(arguments) == len(self._names)
            and self._required <= named.keys() <= self.constants.keys()
        ):
            return arguments, named
        try:
            bound = self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        return bound.args, {name: x for name, x in named.items() if name in self.constants}

    def operands(
        self, arguments: tuple[Any, ...], device: object, for_commands: bool
    ) -> _tile.Operands:
        # Only `anymetal.torch.install`, which imports that module, makes tensors that say `mps`.
        mps = getattr(sys.modules.get("anymetal._libraries"), "mps_device", None)
        if mps is not None and device is None and any(getattr(x, "is_mps", 0) for x in arguments):
            device = mps
        return _tile.Operands(arguments, self._names, device, for_commands)

    def specialise(
        self,
        operands: _tile.Operands,
        arguments: tuple[Any, ...],
        named: dict[str, Any],
        threadgroup: Any,
    ) -> Compiled:
        key: Any = operands.key, tuple(threadgroup) if type(threadgroup) is list else threadgroup
        if named or operands.constants:
            given = [arguments[i] for i in operands.constants]
            key = key, *named, *map(fingerprint, (*named.values(), *given))
        try:
            candidates = self._compiled.get(key, ())
        except TypeError:
            candidates, key = (), None
        for compiled in candidates:
            if compiled.variant.accepts(operands) and compiled.is_current():
                return compiled
        compiled = self._compile(
            operands, arguments, named, threadgroup, operands.device.info.finds_hazards
        )
        if key is not None:
            if len(self._compiled) >= _MOST_VARIANTS:
                self._compiled.clear()
            self._compiled[key] = [compiled, *candidates][:_MOST_VARIANTS]
        return compiled

    def _compile(
        self,
        operands: _tile.Operands,
        arguments: tuple[Any, ...],
        named: dict[str, Any],
        threadgroup: Any,
        is_checked: bool,
    ) -> Compiled:
        constants = {name: frozen(x) for name, x in (self.constants | named).items()}
        for name, value in constants.items():
            if hasattr(type(value), "__dlpack__"):
                raise BindingError(
                    f"'{name}' is keyword-only and so a constant, but is given an array"
                )
        for index in operands.constants:
            if isinstance(arguments[index], list | bytes | bytearray | memoryview | complex):
                kind = type(arguments[index]).__name__
                raise BindingError(
                    f"'{self._names[index]}' is a {kind}; pass an array, a number or a tuple"
                )
        extents = self._threadgroup if threadgroup is None else _extents(threadgroup)
        try:
            trace = self._walks(operands, frozen(arguments), constants, extents, is_checked)
            program = trace.builder.finish(self._target, trace.where)
        except Error as error:
            _annotate(error)
            raise error.with_traceback(None) from None
        for name in self.constants.keys() - named.keys():
            watch_contents(trace, (self, name), self.constants[name])
        sources, assumptions = trace.parameters.sources, trace.parameters.assumptions()
        variant = _tile.Variant(program, sources, assumptions, trace.has_grid, trace.has_tiles)
        return Compiled(variant, program, sources, extents, list(trace.watched.values()))

    def _walks(
        self,
        operands: _tile.Operands,
        arguments: tuple[Any, ...],
        constants: dict[str, Any],
        extents: tuple[int, ...],
        is_checked: bool,
    ) -> Trace:
        """Walks the function until a walk learns nothing new."""
        function, known, place = self.__kernel_function__, Knowledge(), self._place
        node, name = tree_of(function, self._text), ascii_name(self.__name__)
        for _ in range(_MOST_WALKS):
            where = _tile.Where(place.file, place.line, place.column)
            trace = Trace(
                _tile.Builder(name, extents, self._fast_math, where), known, place, is_checked
            )
            trace.parameters = Parameters(trace, operands)
            values = dict(zip(self._names, trace.parameters.declare(self._names, arguments)))
            try:
                Interpreter(Frame(trace, function, set(), None)).run_kernel(
                    node, values | constants
                )
            except Again:
                continue
            except Error:
                if not trace.is_stale:
                    raise
                continue
            if known.written is None:
                known.written = trace.parameters.written
            elif not trace.is_stale:
                return trace
        raise InternalError(f"internal error: the types of kernel '{name}' do not settle")


_Target = Literal["metal3", "metal4"]


@overload
def kernel(function: Callable[..., None], /) -> KernelFunction: ...
@overload
def kernel(
    *, threadgroup: Extents = 128, fast_math: bool = False, target: _Target = "metal3"
) -> Callable[[Callable[..., None]], KernelFunction]: ...
def kernel(
    function: Callable[..., None] | None = None,
    /,
    *,
    threadgroup: Extents = 128,
    fast_math: bool = False,
    target: _Target = "metal3",
) -> Any:
    """Makes a Metal kernel of a Python function, which every thread runs.

    `threadgroup` is the size for calls that give none. `fast_math` turns on Metal's fast
    arithmetic and functions. With `target="metal4"`, a product of device tensors is a `matmul2d`.
    """
    if function is None:
        return lambda function: KernelFunction(function, threadgroup, fast_math, target)
    return KernelFunction(function, threadgroup, fast_math, target)
