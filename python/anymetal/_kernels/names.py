"""A function's names, and the variables that they become where run-time paths meet.

A name is a constant or a `let` for as long as it can be. One that a branch or loop assigns to is
unsettled afterwards, and becomes a variable only if it is then read.
"""

import builtins
import dataclasses
import functools
import types
from collections.abc import Callable
from typing import Any

from anymetal._kernels import scalars, views
from anymetal._kernels.parameters import ascii_name
from anymetal._kernels.trace import Key, Trace
from anymetal._tile import Type, Value

# A form is a Type, None, a tuple of forms, this, or words for what no variable can hold.
_NATURAL = 0
"""The form of a small constant that is not negative, and so fits signed and unsigned types."""


def form_of(trace: Trace, value: object) -> Any:
    if isinstance(value, tuple):
        return tuple(form_of(trace, item) for item in value)
    if type(value) is int and 0 <= value < 2**31:
        return _NATURAL
    if scalars.is_number(value):
        return scalars.lift(trace, value).type
    return None if value is None else scalars.describe(value)


def _flaw(form: Any) -> str:
    if isinstance(form, tuple):
        return next(filter(None, map(_flaw, form)), "")
    return form if isinstance(form, str) else ""


def joined(a: Any, b: Any) -> Any:
    """The form that holds both."""
    if a == b or _flaw(a) or _flaw(b):
        return a if a == b or _flaw(a) else b
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(joined, a, b))
    if a is None or b is None or isinstance(a, tuple) or isinstance(b, tuple):
        return "None on some paths" if a is None or b is None else "a tuple whose length varies"
    kinds = {scalars.promoted(form) for form in (a, b) if form != _NATURAL}
    return Type.int64 if kinds == {Type.int32, Type.uint32} else scalars.common_type(*kinds)


def note_form(trace: Trace, key: Key, form: Any) -> bool:
    """Widens what is known of a name where paths meet, and says whether that was needed."""
    forms = trace.known.forms
    before = forms.get(key, ...)
    forms[key] = form if before is ... else joined(before, form)
    return bool(forms[key] != before)


def _types(form: Any) -> Any:
    if isinstance(form, tuple):
        return tuple(map(_types, form))
    return Type.int32 if form == _NATURAL else form


class Variable:
    """One variable of the MSL, or a tuple of them."""

    def __init__(self, trace: Trace, name: str, form: Any, initial: object = 0) -> None:
        self.form = _types(form)
        self.value = self._declare(trace, ascii_name(name), self.form, initial)

    def _declare(self, trace: Trace, name: str, form: Any, initial: object) -> Any:
        if isinstance(form, tuple):
            items = initial if isinstance(initial, tuple) else (0,) * len(form)
            parts = enumerate(zip(form, items))
            return tuple(self._declare(trace, f"{name}_{i}", *part) for i, part in parts)
        if form is None:
            return None
        return trace.builder.variable(name, scalars.cast(trace, form, initial), trace.where)

    def holds(self, form: Any) -> bool:
        return bool(_types(joined(self.form, form)) == self.form)


def _store(trace: Trace, target: Any, value: Any) -> None:
    if isinstance(target, tuple):
        for part in zip(target, value):
            _store(trace, *part)
    elif target is not None:
        trace.store(target, scalars.lift(trace, value, target))


@dataclasses.dataclass(frozen=True)
class Binding:
    value: Any
    variable: Variable | None = None
    """One that has this value now."""
    origin: Key | None = None
    """The assignment, which may as well declare a variable if one is needed later."""


@dataclasses.dataclass(frozen=True)
class Unsettled:
    key: Key
    line: int
    origin: Key | None = None


def settled_value(trace: Trace, value: Any, name: str, keep: Callable[[Any, str], Any]) -> Any:
    """The value, with `keep` applied to each number in it and computed tiles stored."""
    if isinstance(value, views.View):
        return views.stored(trace, value, ascii_name(name))
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", range(len(value)))
        items = [settled_value(trace, x, f"{name}_{i}", keep) for i, x in zip(fields, value)]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return keep(value, ascii_name(name))


def frozen(value: Any) -> Any:
    """A value from outside the kernel as the kernel sees it."""
    if type(value) in (list, tuple):
        return tuple(map(frozen, value))
    is_numpy_scalar = type(value).__module__ in ("numpy", "ml_dtypes") and hasattr(value, "item")
    return value.item() if is_numpy_scalar and not hasattr(value, "__len__") else value


@dataclasses.dataclass(frozen=True)
class _Identity:
    address: int
    value: object = dataclasses.field(compare=False)
    """Kept, so that no other object gets its address."""


def fingerprint(value: Any) -> Any:
    """Equal for values that give the same code, which 1, 1.0 and True do not."""
    if isinstance(value, list | tuple):
        return type(value), tuple(map(fingerprint, value))
    if isinstance(value, dict):
        return dict, fingerprint(list(value.items()))
    if isinstance(value, set):
        return set, frozenset(value)
    if isinstance(value, float):
        return float, value.hex()
    if isinstance(value, slice):
        return slice, fingerprint((value.start, value.stop, value.step))
    return type(value), _Identity(id(value), value) if type(value).__hash__ is None else value


def _can_change(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_can_change, value))
    return isinstance(value, list | dict | set)


def _unchanged(read: Callable[[], object], value: object) -> Callable[[], bool]:
    was, can_change = fingerprint(value), _can_change(value)

    def test() -> bool:
        now = read()
        return (now is value and not can_change) or bool(fingerprint(now) == was)

    return test


def watch_contents(trace: Trace, key: Key, value: object) -> None:
    """The kernel is compiled again if this is a list or the like, and it changes."""
    if _can_change(value):
        trace.watched[key] = _unchanged(lambda: value, value)


def outside_value(trace: Trace, key: Key, read: Callable[[], object], what: str) -> Any:
    """A global or the like, which is a constant. The kernel is compiled again if it changes."""
    value = trace.natively(read)
    if hasattr(type(value), "__dlpack__"):
        trace.fail(f"{what} is an array from outside the kernel; pass it as an argument")
    trace.watched[key] = _unchanged(read, value)
    return frozen(value)


class Frame:
    """The names of one call, comprehension or lambda."""

    def __init__(
        self, trace: Trace, function: types.FunctionType, own: set[str], parent: "Frame | None"
    ) -> None:
        self.trace, self.function, self.parent = trace, function, parent
        self._own = own
        self.names: dict[str, Binding | Unsettled] = {}
        self.targets: dict[str, Variable] = {}
        """The variables that the open branches and loops want these names to end up in."""

    def declare(self, name: str) -> None:
        self._own.add(name)

    def peek(self, name: str) -> object:
        """What the name stands for, or None where `read` would have more to do."""
        if name in self._own:
            binding = self.names.get(name)
            return binding.value if isinstance(binding, Binding) else None
        if self.parent is not None:
            return self.parent.peek(name)
        reader = self._reader(name)
        return self.trace.natively(reader) if reader else None

    def _reader(self, name: str) -> Callable[[], object] | None:
        function = self.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        if name in cells:
            return functools.partial(getattr, cells[name], "cell_contents")
        if name not in function.__globals__ and name not in vars(builtins):
            return None
        # A global that is defined later hides the builtin.
        return functools.partial(function.__globals__.get, name, vars(builtins).get(name))

    def read(self, name: str) -> Any:
        if name in self._own:
            if name not in self.names:
                self.trace.fail(
                    f"'{name}' has no value yet; give it one before this line and its loop"
                )
            binding = self.names[name]
            return binding.value if isinstance(binding, Binding) else self._settle(name, binding)
        if self.parent is not None:
            return self.parent.read(name)
        reader = self._reader(name) or self.trace.fail(f"NameError: '{name}' is not defined")
        return outside_value(self.trace, (self.function, name), reader, f"'{name}'")

    def stand_in(self, name: str, key: Key) -> Any:
        return self._settle(name, Unsettled(key, self.trace.place.line))

    def _settle(self, name: str, binding: Unsettled) -> Any:
        """Asks the next walk for a variable, and gives this one a stand-in."""
        trace = self.trace
        form = trace.known.forms[binding.key]
        if flaw := _flaw(form):
            hint = f"; to change a tile, write {name}[:] = ..." if flaw == "a tile or array" else ""
            trace.fail(
                f"'{name}' is {flaw}, so it cannot get its value in the branch or loop at line "
                f"{binding.line} and be used here{hint}"
            )
        trace.learn(trace.known.variables, binding.key)
        if binding.origin is not None:
            trace.learn(trace.known.variables, binding.origin)
        return Variable(trace, name, form).value

    def write(self, name: str, value: Any, site: object) -> None:
        trace = self.trace
        self.declare(name)
        trace.parameters.suggest_name(value, name)
        target, origin = self.targets.get(name), (*trace.path, site, name, "origin")
        if target is not None and target.holds(form := form_of(trace, value)):
            if isinstance(value, Value) and form == target.form and trace.needs_name(value):
                _store(trace, target.value, value)
                self.names[name] = Binding(target.value, target)
                return
            value = settled_value(trace, value, name, trace.named)
            _store(trace, target.value, value)
            self.names[name] = Binding(value, target)
        elif trace.needs_name(value) and origin in trace.known.variables:
            variable = Variable(trace, name, value.type, value)
            self.names[name] = Binding(variable.value, variable)
        else:
            kept = origin if trace.needs_name(value) else None
            self.names[name] = Binding(settled_value(trace, value, name, trace.named), None, kept)


class Join:
    """The place where the paths through a branch or loop meet, for the names that it assigns to."""

    def __init__(self, frame: Frame, site: object, assigned: dict[str, bool]) -> None:
        self.frame, self.arrivals = frame, 0
        trace = frame.trace
        self._line, self._outer_targets = trace.place.line, frame.targets
        self._keys = {
            name: (*trace.path, site, name)
            for name, in_place in assigned.items()
            if not (in_place and isinstance(frame.peek(name), views.View))
        }
        self._variables: dict[str, Variable] = {}
        for name, key in self._keys.items():
            is_needed = key in trace.known.variables or name in frame.targets
            if is_needed and key in trace.known.forms and not _flaw(trace.known.forms[key]):
                self._variables[name] = self._variable_for(name, trace.known.forms[key])
        self._before = dict(frame.names)
        others = {name: x for name, x in frame.targets.items() if name not in self._keys}
        frame.targets = others | self._variables

    def _variable_for(self, name: str, form: Any) -> Variable:
        frame, trace = self.frame, self.frame.trace
        binding = frame.names.get(name)
        for known in (getattr(binding, "variable", None), frame.targets.get(name)):
            if known is not None and known.form == _types(form):
                return known
        if isinstance(binding, Binding) and joined(form, form_of(trace, binding.value)) == form:
            variable = Variable(trace, name, form, binding.value)
            if binding.variable is None:
                frame.names[name] = Binding(binding.value, variable)
            return variable
        return Variable(trace, name, form)

    def arrive(self) -> None:
        """One path ends here."""
        frame, trace = self.frame, self.frame.trace
        forms = trace.known.forms
        self.arrivals += 1
        for name, key in self._keys.items():
            binding, variable = frame.names.get(name), self._variables.get(name)
            if binding is None:
                continue
            form = (
                form_of(trace, binding.value)
                if isinstance(binding, Binding)
                else forms[binding.key]
            )
            if note_form(trace, key, form):
                trace.is_stale |= key in trace.known.variables or name in self._outer_targets
            is_there = getattr(binding, "variable", None) is variable
            if variable is not None and variable.holds(form) and not is_there:
                _store(trace, variable.value, frame.read(name))

    def rewind(self) -> None:
        """Another path starts where the first did."""
        self.frame.names = dict(self._before)

    def merge(self, only_bound: bool = False) -> None:
        """The walk goes on from where the paths meet."""
        self.rewind()
        for name, key in self._keys.items():
            if key not in self.frame.trace.known.forms or (only_bound and name not in self._before):
                continue
            if variable := self._variables.get(name):
                self.frame.names[name] = Binding(variable.value, variable)
            else:
                origin = getattr(self._before.get(name), "origin", None)
                self.frame.names[name] = Unsettled(key, self._line, origin)

    def close(self) -> None:
        self.merge()
        self.frame.targets = self._outer_targets

    def forbid(self, why: str) -> None:
        """No name may carry a value into, across or out of these steps."""
        self._variables = {}
        self.frame.targets = {k: v for k, v in self.frame.targets.items() if k not in self._keys}
        self.frame.trace.known.forms |= dict.fromkeys(self._keys.values(), why)
        self.merge()
