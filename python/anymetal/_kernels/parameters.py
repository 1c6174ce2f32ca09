"""Declares a call's arguments as parameters, and keeps what the code assumes of them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from anymetal import _tile
from anymetal._kernels import scalars, views
from anymetal._kernels.trace import Again, Trace
from anymetal._tile import Type, Value
from anymetal.errors import BindingError

_BUFFERS = 31
_PACKET_BYTES = 16


class Operand(NamedTuple):
    """As python/binding/tile/operands.h describes it."""

    kind: str
    type: Type
    layout: str
    is_aligned: bool
    is_wide: bool
    same_as: int
    first: int


class Source(NamedTuple):
    """Where a parameter's value comes from."""

    operand: int
    number: int | None = None
    is_written: bool = False


def ascii_name(name: str) -> str:
    """The name with a word for each letter that MSL lacks, as "alpha" for the Greek one."""
    words = (c if c.isascii() else unicodedata.name(c, "u").split()[-1].lower() for c in name)
    return re.sub(r"[^A-Za-z0-9]+", "_", "".join(words)).strip("_")[:48] or "v"


class Parameters:
    def __init__(self, trace: Trace, operands: _tile.Operands) -> None:
        self._trace, self._known = trace, trace.known
        self._operands = [Operand(*operand) for operand in operands.describe()]
        self._numbers = operands.numbers
        self.sources: list[Source] = []
        self.written: set[int] = set()
        self._taken: set[str] = set()
        self._symbols: dict[int, Value] = {}  # By the place among the numbers.
        self._places: dict[int, int | None] = {}  # By the symbol's own number.
        self._sizes: set[int] = set()
        self._tensors: dict[str, int] = {}

    def declare(self, names: Sequence[str], arguments: Sequence[object]) -> list[Any]:
        """What each parameter stands for in the kernel."""
        own = [self._unique(name) for name in names]
        operands = self._operands
        sizes = sum(len(x.layout) + x.layout.lower().count("s") for x in operands)
        if sizes + len(operands) > _BUFFERS:
            self._trace.builder.pack_sizes()
        values: list[Any] = []
        for index, operand in enumerate(operands):
            if operand.kind == "c":
                values.append(arguments[index])
            elif operand.kind == "n":
                values.append(self._scalar(index, own[index]))
            elif operand.same_as != index:
                values.append(values[operand.same_as])
            else:
                values.append(self._array(index, own[index], names[index]))
        return values

    def _unique(self, wish: str) -> str:
        stem = name = ascii_name(wish)
        while name in self._taken:
            name = f"{stem}_{len(self._taken)}"
            stem = name
        self._taken.add(name)
        return name

    def _root(self, place: int) -> int:
        while place in self._known.equal:
            place = self._known.equal[place]
        return place

    def _add_symbol(self, symbol: Value, index: int, place: int | None, is_size: bool) -> Value:
        self._places[symbol.makeup.names[0]] = place
        self.sources.append(Source(index, place if is_size or symbol.type is Type.int32 else None))
        if place is not None:
            self._symbols[place] = symbol
        return symbol

    def _stand_in(self, place: int) -> Any:
        """The constant or the earlier parameter that this number is known to be, if any."""
        root = self._root(place)
        return self._known.fixed.get(root, self._symbols.get(root))

    def _scalar(self, index: int, name: str) -> Any:
        kind, trace = self._operands[index].type, self._trace
        place = None if kind in (Type.float32, Type.uint64) else self._operands[index].first
        if place is not None and (known := self._stand_in(place)) is not None:
            return bool(known) if kind is Type.bool else known
        return self._add_symbol(trace.builder.scalar(name, kind, trace.where), index, place, False)

    def _size(self, index: int, place: int, name: str) -> Value:
        trace = self._trace
        if (known := self._stand_in(place)) is not None:
            return scalars.lift(trace, known)
        if self._numbers[place] >= 2**31:
            trace.fail(f"{name} is {self._numbers[place]}, and the limit is 2^31 - 1", BindingError)
        name = self._unique(self._known.size_names.get(place, name))
        symbol = trace.builder.size(name, self._known.multiples.get(place, 1), trace.where)
        self._sizes.add(place)
        return self._add_symbol(symbol, index, place, True)

    def _array(self, index: int, name: str, spelling: str) -> views.View:
        operand, trace = self._operands[index], self._trace
        layout, rank = operand.layout.lower(), len(operand.layout)
        shape = [self._size(index, operand.first + i, f"{name}_size{i}") for i in range(rank)]
        strides: list[Value] = []
        dense = one = _tile.integer(Type.int64 if operand.is_wide else Type.int32, 1)
        for axis in reversed(range(rank if layout.strip("d") else 0)):
            if layout[axis] == "s":
                stride = self._size(index, operand.first + rank + axis, f"{name}_stride{axis}")
            else:
                stride = dense if layout[axis] == "d" else one
            strides.insert(0, _tile.cast(one.type, stride))
            dense = _tile.multiply(shape[axis], strides[0])
        # The first walk has yet to find out.
        is_written = self._known.written is None or index in self._known.written
        alignment = _PACKET_BYTES if operand.is_aligned else 1
        tensor = trace.builder.tensor(
            name, operand.type, shape, strides, alignment, operand.is_wide, is_written, trace.where
        )
        self.sources.append(Source(index, None, is_written))
        self._tensors[tensor.at([one] * rank).makeup.tensor] = index
        view = views.of_tensor(tensor, spelling)
        if layout == operand.layout:
            return view

        # The buffer starts at the lowest element, so an axis that descends is read backwards.
        def element(indices: list[Value]) -> Value:
            last = (scalars.binary(trace, "-", extent, 1) for extent in shape)
            axes = zip(operand.layout, indices, last)
            return tensor.at([_tile.subtract(n, i) if c.isupper() else i for c, i, n in axes])

        return views.new_view(trace, view.shape, element, spelling)

    def note_store(self, element: Value) -> None:
        index = self._tensors.get(element.makeup.tensor)
        if index is not None:
            self.written.add(index)
            if self._known.written is not None and index not in self._known.written:
                self._known.written.add(index)
                raise Again

    def is_from_host(self, value: Value) -> bool:
        """Whether it is whole-number arithmetic on the arguments alone."""
        makeup = value.makeup
        known = all(self._places.get(name) is not None for name in makeup.names)
        return known and not makeup.reads and value.type is Type.int32

    def _place_of(self, value: object) -> int | None:
        """The place of the `int` parameter that the value is, if it is one."""
        if isinstance(value, Value) and value.type is Type.int32:
            makeup = value.makeup
            if makeup.operations == 1 and makeup.names:
                return self._places.get(makeup.names[0])
        return None

    def suggest_name(self, value: object, name: str) -> None:
        place = self._place_of(value)
        if place in self._sizes and place is not None and name != "_":
            self._known.size_names.setdefault(place, name)

    def fix(self, value: Value, what: str) -> NoReturn:
        """Starts again with the arguments that the value is made of as constants."""
        makeup = value.makeup
        places = [self._places.get(name) for name in makeup.names]
        if makeup.reads or not places or None in places:
            self._trace.fail(
                f"{what} has to be known before the kernel runs, so it can use only constants, "
                "keyword-only parameters, shapes and integer arguments"
            )
        self._known.fixed |= {place: self._numbers[place] for place in places if place is not None}
        raise Again

    def _number(self, value: object) -> int | None:
        place = self._place_of(value)
        if place is not None:
            return self._numbers[place]
        return value if type(value) is int else None

    def assume_equal(self, a: object, b: object, claim: str) -> bool:
        """Takes `a == b` for granted, if the host can check it for every call."""
        x, y = self._number(a), self._number(b)
        if x is None or y is None:
            return False
        if x != y:
            self._trace.fail(f"assert {claim}: {x} is not {y}", BindingError)
        places = sorted({place for place in map(self._place_of, (a, b)) if place is not None})
        if len(places) == 2:
            self._known.equal[places[1]] = places[0]
            self._note_multiple(places[0], self._known.multiples.get(places[1], 1))
            if places[1] in self._known.size_names:
                self._known.size_names.setdefault(places[0], self._known.size_names[places[1]])
            self._trace.is_stale = True
        elif places and (isinstance(a, int) or isinstance(b, int)):
            self._known.fixed[self._root(places[0])] = x
            raise Again
        return True

    def assume_multiple(self, value: object, factor: object, claim: str) -> bool:
        """The same for `value % factor == 0`."""
        place = self._place_of(value)
        if place is None or type(factor) is not int or not 0 < factor <= 2**20:
            return False
        if self._numbers[place] % factor != 0:
            number = self._numbers[place]
            self._trace.fail(f"assert {claim}: {number} is no multiple of {factor}", BindingError)
        self._note_multiple(place, factor)
        return True

    def _note_multiple(self, place: int, factor: int) -> None:
        before = self._known.multiples.get(place, 1)
        if before % factor != 0:
            self._known.multiples[place] = math.lcm(before, factor)
            self._trace.is_stale = True

    def assumptions(self) -> list[tuple[str, int, int]]:
        known = self._known
        relations = {"=": known.equal, "i": known.fixed, "%": known.multiples}
        return [(how, *fact) for how, facts in relations.items() for fact in facts.items()]
