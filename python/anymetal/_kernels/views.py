"""Arrays and tiles inside a kernel: NumPy's indexing and broadcasting, as views."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from anymetal import _tile
from anymetal._kernels import scalars
from anymetal._kernels.scalars import binary, compare, describe, lift
from anymetal._kernels.trace import Trace
from anymetal._tile import Tensor, Type, Value

Extent = int | Value
_LARGEST_INDEX = 2**31 - 1


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    noun: ClassVar[str] = "tile or array"

    tensor: Tensor
    shape: tuple[Extent, ...]
    name: str
    spread: frozenset[int] = frozenset()
    """The axes that `None` has added. The tensor lacks them, as a row's fragment has to."""
    is_computed: bool = False
    """Whether it is the result of arithmetic, which has to be stored once it gets a name."""

    def at(self, indices: Sequence[Value]) -> Value:
        return self.tensor.at([x for axis, x in enumerate(indices) if axis not in self.spread])


def of_tensor(tensor: Tensor, name: str) -> View:
    return View(tensor, tuple(map(scalars.settled, tensor.shape)), name)


def new_view(
    trace: Trace,
    shape: Sequence[Extent],
    element: Callable[[list[Value]], Any],
    name: str,
    spread: frozenset[int] = frozenset(),
    is_computed: bool = False,
) -> View:
    def at(indices: list[Value]) -> Value:
        own = iter(indices)
        first = scalars.zero(Type.int32)
        return lift(
            trace, element([first if i in spread else next(own) for i in range(len(shape))])
        )

    extents = [lift(trace, extent) for axis, extent in enumerate(shape) if axis not in spread]
    with trace.within(in_view=True, place=trace.place):
        return View(Tensor(extents, at, trace.where), tuple(shape), name, spread, is_computed)


def constant_shape(trace: Trace, shape: object) -> tuple[int, ...]:
    given = shape if isinstance(shape, tuple) else (shape,)
    return tuple(scalars.constant(trace, extent, "the extent of a tile") for extent in given)


def allocated(
    trace: Trace, declare: Callable[..., Tensor], shape: object, dtype: object, name: str
) -> View:
    """New storage, from one of the builder's declarations."""
    trace.require_statements("storage")
    name, extents = trace.hint or name, [lift(trace, n) for n in constant_shape(trace, shape)]
    return of_tensor(declare(name, scalars.type_named(trace, dtype), extents, trace.where), name)


def expect(trace: Trace, x: object, what: str) -> View:
    if not isinstance(x, View):
        trace.fail(f"{what} must be a tile or an array, not {describe(x)}")
    return x


def tensor_of(trace: Trace, x: object, what: str) -> Tensor:
    """The tensor with all the axes of the view."""
    view = expect(trace, x, what)
    return new_view(trace, view.shape, view.at, view.name).tensor if view.spread else view.tensor


def spelt(shape: Sequence[Extent]) -> str:
    return f"({', '.join(str(n) if isinstance(n, int) else '?' for n in shape)})"


def require_tile(trace: Trace, view: View, what: str) -> None:
    if not all(isinstance(extent, int) for extent in view.shape):
        trace.fail(
            f"{what} needs a constant shape, but that of '{view.name}' is {spelt(view.shape)}; "
            "take a slice of constant length, or loop over the elements"
        )


def _place(trace: Trace, view: View, axis: int, index: Any) -> Value:
    return place_in(trace, view.name, view.shape, axis, index)


def place_in(
    trace: Trace, name: str, shape: Sequence[Extent], axis: int, index: Any, wraps: bool = False
) -> Value:
    """An integer index. In a thread's own code it counts from the end if it is negative."""
    extent = shape[axis]
    if isinstance(index, bool):
        trace.fail("an index must be an integer, not a bool")
    if isinstance(scalars.whole(trace, index, "an index"), int):
        limit = extent if isinstance(extent, int) else _LARGEST_INDEX
        if not -limit <= index < limit:
            trace.fail(f"IndexError: {index} is outside axis {axis} of '{name}' {spelt(shape)}")
        index = binary(trace, "+", extent, index) if index < 0 else index
        may_be_negative = False
    else:
        may_be_negative = index.type not in scalars.UNSIGNED
        if index.type in (Type.int64, Type.uint64):
            index = scalars.extreme(trace, "min", index, _LARGEST_INDEX)
            index = scalars.extreme(trace, "max", index, -_LARGEST_INDEX * may_be_negative)
    place = scalars.cast(trace, Type.int32, index)
    if (trace.in_view or trace.in_parallel) and not wraps:
        return place
    if place.makeup.operations > 3:
        place = trace.named(place, f"{name}_index")
    if may_be_negative:
        from_end = scalars.select(
            trace, compare(trace, "<", place, 0), binary(trace, "+", place, extent), place
        )
        place = trace.named(from_end, f"{name}_index")
    trace.check(
        lambda: _tile.both(compare(trace, ">=", place, 0), compare(trace, "<", place, extent)),
        f"the index is outside axis {axis} of '{name}'",
    )
    return place


def _stretch(trace: Trace, extent: Extent, part: slice) -> tuple[Extent, Extent, int]:
    """A slice's start, length and step. It keeps its length where it hangs over the edge."""
    if part == slice(None):
        return 0, extent, 1
    step = 1 if part.step is None else scalars.constant(trace, part.step, "the step of a slice")
    if step == 0:
        trace.fail("ValueError: slice step cannot be zero")

    def bound(given: Any, otherwise: Any) -> Any:
        if given is None:
            return otherwise
        if isinstance(scalars.whole(trace, given, "the bound of a slice"), int) and given < 0:
            return binary(trace, "+", extent, given)
        return given

    start = bound(part.start, 0 if step > 0 else binary(trace, "-", extent, 1))
    stop = bound(part.stop, extent if step > 0 else -1)
    length = scalars.settled(count_of(trace, start, stop, step))
    length = scalars.extreme(trace, "max", length, 0)
    return trace.held(start, "start"), trace.held(length, "length"), step


def count_of(trace: Trace, start: Any, stop: Any, step: int) -> Any:
    """The length of a range, or a negative number for some that are empty."""
    low, high = (start, stop) if step > 0 else (stop, start)
    low, high = (
        x if isinstance(x, int) else scalars.cast(trace, Type.int32, x) for x in (low, high)
    )
    return ceil_div(trace, binary(trace, "-", high, low), abs(step))


def ceil_div(trace: Trace, a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return -binary(trace, "//", -a, b)
    return _tile.divide(*scalars.pair(trace, binary(trace, "+", a, binary(trace, "-", b, 1)), b))


def _expanded(trace: Trace, view: View, key: object) -> list[Any]:
    """The parts of an index, with one for each axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    missing = len(view.shape) - sum(part is not None and part is not ... for part in parts)
    ellipses = [i for i, part in enumerate(parts) if part is ...]
    if missing < 0 or len(ellipses) > 1 or sum(isinstance(part, View) for part in parts) > 1:
        trace.fail(
            f"IndexError: '{view.name}' takes at most {len(view.shape)} indices, one `...` and one "
            "tile of indices"
        )
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * missing
    return parts


def subscript(trace: Trace, view: View, key: object) -> View | Value:
    parts = _expanded(trace, view, key)
    if key is not ... and not any(part is None or isinstance(part, slice | View) for part in parts):
        return view.at([_place(trace, view, axis, part) for axis, part in enumerate(parts)])
    if all(isinstance(part, slice) and part == slice(None) for part in parts):
        return view
    rest = tuple(part for part in parts if not scalars.is_number(part))
    first = tuple(x if scalars.is_number(x) else slice(None) for x in parts if x is not None)
    if len(rest) < len(parts) and any(part != slice(None) for part in rest):
        # The guards of the fixed axes then come last, where they cost a GPU no branches.
        return subscript(trace, expect(trace, subscript(trace, view, first), "a view"), rest)
    shape: list[Extent] = []
    spread: set[int] = set()
    mappings: list[Callable[[list[Value]], Value]] = []
    for part in parts:
        axis, own = len(mappings), len(shape)
        if part is None:
            spread.add(own)
            shape.append(1)
        elif isinstance(part, slice):
            start, length, step = _stretch(trace, view.shape[axis], part)
            spread |= {own} if axis in view.spread else set()
            shape.append(length)
            mappings.append(functools.partial(_stepped, trace, own, start, step))
        elif isinstance(part, View):
            if len(part.shape) != 1 or part.tensor.type in (*scalars.FLOATS, Type.bool):
                trace.fail("a tile of indices must have one axis of integers")
            shape.append(part.shape[0])
            mappings.append(functools.partial(_gathered, own, part))
        else:
            mappings.append(
                functools.partial(_fixed, trace.held(_place(trace, view, axis, part), "index"))
            )

    def element(indices: list[Value]) -> Value:
        return view.at([mapping(indices) for mapping in mappings])

    return new_view(trace, shape, element, view.name, frozenset(spread), view.is_computed)


def _stepped(trace: Trace, axis: int, start: Extent, step: int, indices: list[Value]) -> Value:
    offset = binary(trace, "*", indices[axis], step)
    return _tile.add(scalars.cast(trace, Type.int32, start), offset)


def _gathered(axis: int, places: View, indices: list[Value]) -> Value:
    return places.at([indices[axis]])


def _fixed(place: Value, _: list[Value]) -> Value:
    return place


def permuted(trace: Trace, view: View, axes: Sequence[int]) -> View:
    def element(indices: list[Value]) -> Value:
        return view.at([indices[axes.index(axis)] for axis in range(len(axes))])

    spread = frozenset(i for i, axis in enumerate(axes) if axis in view.spread)
    shape = [view.shape[axis] for axis in axes]
    return new_view(trace, shape, element, view.name, spread, view.is_computed)


def size_of(trace: Trace, shape: Sequence[Extent]) -> Any:
    return functools.reduce(functools.partial(binary, trace, "*"), shape, 1)


def reshaped(trace: Trace, view: View, shape: Sequence[Any]) -> View:
    size = size_of(trace, view.shape)
    given = [scalars.whole(trace, extent, "an extent") for extent in shape]
    rest = size_of(trace, [extent for extent in given if extent != -1])
    extents = [binary(trace, "//", size, rest) if extent == -1 else extent for extent in given]
    if given.count(-1) > 1 or compare(trace, "==", size_of(trace, extents), size) is False:
        trace.fail(f"'{view.name}' {spelt(view.shape)} cannot be reshaped to {spelt(given)}")

    def element(indices: list[Value]) -> Value:
        flat: Any = scalars.zero(Type.int32)
        for index, extent in zip(indices, extents):
            flat = binary(trace, "+", binary(trace, "*", flat, extent), index)
        places: list[Value] = []
        for extent in reversed(view.shape[1:]):
            # An empty array has no elements, but the division may be moved out of their guard.
            divisor = scalars.extreme(trace, "max", extent, 1)
            places.insert(0, binary(trace, "%", flat, divisor))
            flat = binary(trace, "//", flat, divisor)
        return view.at([flat, *places][: len(view.shape)])

    return new_view(trace, extents, element, view.name, is_computed=view.is_computed)


def _broadcast_shape(trace: Trace, views: Sequence[View]) -> list[Extent]:
    shape: list[Extent] = [1] * max(len(view.shape) for view in views)
    for view in views:
        for axis, extent in enumerate(view.shape, len(shape) - len(view.shape)):
            if shape[axis] == 1 or (isinstance(shape[axis], Value) and extent != 1):
                shape[axis] = extent
            elif isinstance(extent, int) and extent not in (1, shape[axis]):
                shapes = " and ".join(spelt(view.shape) for view in views)
                trace.fail(f"the shapes {shapes} do not broadcast")
    return shape


def _broadcast_element(view: View, shape: Sequence[Extent], indices: list[Value]) -> Value:
    skipped = len(shape) - len(view.shape)
    stretched = (a == 1 and b != 1 for a, b in zip(view.shape, shape[skipped:]))
    first = scalars.zero(Type.int32)
    return view.at([first if stays else i for stays, i in zip(stretched, indices[skipped:])])


def elementwise(trace: Trace, function: Callable[..., Any], *operands: Any) -> Any:
    """The function of numbers, applied to numbers or to each element of tiles."""
    operands = tuple(x.at([]) if isinstance(x, View) and not x.shape else x for x in operands)
    views = [x for x in operands if isinstance(x, View)]
    if not views:
        return function(*operands)
    operands = tuple(map(trace.held, operands))
    shape = _broadcast_shape(trace, views)
    used = {
        axis + len(shape) - len(view.shape)
        for view in views
        for axis in range(len(view.shape))
        if axis not in view.spread
    }

    def element(indices: list[Value]) -> Any:
        return function(
            *(_broadcast_element(x, shape, indices) if isinstance(x, View) else x for x in operands)
        )

    return new_view(trace, shape, element, views[0].name, frozenset(range(len(shape))) - used, True)


def stored(trace: Trace, view: View, name: str) -> View:
    """The view itself, or a new fragment with the values that a computed one has now."""
    if not view.is_computed or trace.in_view:
        return view
    require_tile(trace, view, f"the result '{name}'")
    shape = [lift(trace, n) for axis, n in enumerate(view.shape) if axis not in view.spread]
    fragment = trace.tile_operation().fragment(name, view.tensor.type, shape, trace.where)
    trace.builder.copy(view.tensor, fragment, trace.where)
    return View(fragment, view.shape, name, view.spread)


def note_stores(trace: Trace, view: View) -> Value:
    """Marks the array behind the view as written, and gives an element."""
    first = view.at([scalars.zero(Type.int32)] * len(view.shape))
    trace.parameters.note_store(first)
    return first


def assign(trace: Trace, target: View | Value, value: object) -> None:
    """`target[...] = value`."""
    if isinstance(target, View) and not target.shape:
        target = target.at([])
    if isinstance(value, View) and not value.shape:
        value = value.at([])
    if isinstance(target, Value):
        trace.store(target, lift(trace, value, target))
        return
    require_tile(trace, target, "an assignment to a tile")
    first = note_stores(trace, target)
    if not isinstance(value, View):
        number = trace.held(lift(trace, value, first))
        trace.tile_operation().fill(target.tensor, number, trace.where)
        return
    require_tile(trace, value, "an assignment to a tile")
    source, shape = value, target.shape
    if _broadcast_shape(trace, [target, source]) != list(shape):
        trace.fail(f"a tile of {spelt(source.shape)} does not fit in one of {spelt(shape)}")
    if source.shape != shape or source.spread != target.spread:
        element = functools.partial(_broadcast_element, value, shape)
        source = new_view(trace, shape, element, source.name, target.spread)
    trace.tile_operation().copy(source.tensor, target.tensor, trace.where)
