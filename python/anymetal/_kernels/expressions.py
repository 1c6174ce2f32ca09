"""Evaluates expressions: constants in Python, and the rest into the builder's values."""

import ast
import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from anymetal._kernels import contractions, flow, library, printing, scalars, views
from anymetal._kernels.names import Frame, frozen, outside_value, settled_value
from anymetal._kernels.source import FunctionNode, assigned_names
from anymetal._tile import Type, Value
from anymetal.records import SourceLocation

_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<",
    ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
    ast.NotEq: "!=", ast.USub: "-", ast.UAdd: "+", ast.Invert: "~",
}  # fmt: skip

# Those that are not here go by the name of their node.
_UNSUPPORTED: dict[type, str] = {
    ast.Try: "`try`", ast.TryStar: "`try`", ast.Raise: "`raise`; use `assert`",
    ast.Import: "`import`", ast.ImportFrom: "`import`", ast.Global: "`global`",
    ast.Nonlocal: "`nonlocal`", ast.ClassDef: "`class`", ast.Delete: "`del`",
    ast.Match: "`match`; use `if`", ast.Yield: "`yield`", ast.YieldFrom: "`yield from`",
    ast.Await: "`await`", ast.AsyncFunctionDef: "`async def`", ast.NamedExpr: "`:=`",
    ast.Dict: "a dict", ast.DictComp: "a dict", ast.Set: "a set", ast.SetComp: "a set",
}  # fmt: skip


@dataclasses.dataclass(frozen=True, eq=False)
class Closure:
    """A function that is defined inside a kernel."""

    node: FunctionNode
    frame: Frame
    defaults: tuple[Any, ...]
    keyword_defaults: dict[str, Any]


class Evaluator:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.trace = frame, frame.trace
        self._file = frame.function.__code__.co_filename
        # What goes wrong in our own functions is reported at the user's call.
        self._is_users = frame.function.__module__ != library.DERIVED

    def inline(
        self, function: Any, site: object, args: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        """The result of a call of a Python function."""
        raise NotImplementedError

    def unpack(self, target: ast.expr, value: Any) -> None:
        """Assigns the value."""
        raise NotImplementedError

    def move_to(self, node: ast.expr | ast.stmt) -> None:
        if self._is_users:
            self.trace.move_to(SourceLocation(self._file, node.lineno, node.col_offset + 1))

    def refuse(self, node: ast.AST) -> NoReturn:
        what = _UNSUPPORTED.get(type(node), type(node).__name__)
        self.trace.fail(f"a kernel cannot have {what}")

    def value(self, node: ast.expr, hint: str = "") -> Any:
        trace = self.trace
        place, outer_hint = trace.place, trace.hint
        self.move_to(node)
        trace.hint = hint
        result = getattr(self, f"_{type(node).__name__.lower()}", self.refuse)(node)
        trace.place, trace.hint = place, outer_hint
        return result

    def _callee(self, node: ast.expr) -> object:
        if isinstance(node, ast.Attribute):
            owner = self._callee(node.value)
            return getattr(owner, node.attr, None) if isinstance(owner, types.ModuleType) else None
        return self.frame.peek(node.id) if isinstance(node, ast.Name) else None

    def has_effects(self, *nodes: ast.AST) -> bool:
        """Whether evaluating these may store something, or needs statements."""
        calls = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Call))
        return not all(library.is_pure(self._callee(call.func)) for call in calls)

    def held(self, value: Any, name: str = "value") -> Any:
        return settled_value(self.trace, value, name, self.trace.held)

    def values(self, nodes: Sequence[ast.expr], then: Sequence[ast.AST] = ()) -> list[Any]:
        """In Python's order: each is what it was before the later ones ran."""
        results: list[Any] = []
        for index, node in enumerate(nodes):
            starred = isinstance(node, ast.Starred)
            value = self.value(node.value if isinstance(node, ast.Starred) else node)
            items = flow.items_of(self.trace, value) if starred else (value,)
            results += self.held(items) if self.has_effects(*nodes[index + 1 :], *then) else items
        return results

    def _constant(self, node: ast.Constant) -> Any:
        if isinstance(node.value, complex):
            self.trace.fail("a kernel cannot have complex numbers")
        return node.value

    def _name(self, node: ast.Name) -> Any:
        return self.frame.read(node.id)

    def _tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return tuple(self.values(node.elts))

    _list = _tuple

    def _slice(self, node: ast.Slice) -> slice:
        nothing = ast.copy_location(ast.Constant(None), node)
        return slice(*self.values([x or nothing for x in (node.lower, node.upper, node.step)]))

    def operate(self, operator: ast.operator, a: Any, b: Any) -> Any:
        if isinstance(operator, ast.MatMult):
            return contractions.product(self.trace, a, b)
        function = functools.partial(scalars.binary, self.trace, _OPERATORS[type(operator)])
        return views.elementwise(self.trace, function, a, b)

    def _binop(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, *self.values([node.left, node.right]))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return scalars.negation(self.test(node.operand))
        function = functools.partial(scalars.unary, self.trace, _OPERATORS[type(node.op)])
        return views.elementwise(self.trace, function, self.value(node.operand))

    def _relation(self, operator: ast.cmpop, a: Any, b: Any) -> Any:
        trace = self.trace
        if isinstance(operator, ast.Is | ast.IsNot):
            if scalars.is_number(a) and scalars.is_number(b) and not scalars.is_constant((a, b)):
                trace.fail("`is` cannot compare run-time numbers; use ==")
            return (a is b) == isinstance(operator, ast.Is)
        if isinstance(operator, ast.In | ast.NotIn):
            absent: Any = True
            if isinstance(b, str | range) and scalars.is_constant(a):
                absent = not trace.natively(b.__contains__, a)
            else:
                a = trace.named(a, "item")
                for item in flow.items_of(trace, b):
                    absent = scalars.both(absent, scalars.compare(trace, "!=", a, item))
            return scalars.negation(absent) if isinstance(operator, ast.In) else absent
        function = functools.partial(scalars.compare, trace, _OPERATORS[type(operator)])
        return views.elementwise(trace, function, a, b)

    def _compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, index: int) -> Any:
            rest = node.comparators[index + 1 :]
            if self.has_effects(*node.comparators[index:]):
                left = self.held(left)
            right = self.value(node.comparators[index])
            if not rest:
                return self._relation(node.ops[index], left, right)
            right = self.trace.named(right, "middle")
            holds = scalars.truth(self.trace, self._relation(node.ops[index], left, right))
            return self._choose(
                rest[0], rest, holds, lambda: chain(right, index + 1), lambda: False
            )

        return chain(self.value(node.left), 0)

    def _choose(
        self,
        site: ast.expr,
        parts: Sequence[ast.expr],
        condition: Value | bool,
        *arms: Callable[[], Any],
    ) -> Any:
        """The result of one of two arms. `parts` are the expressions that they evaluate."""
        trace, frame = self.trace, self.frame
        if not isinstance(condition, Value):
            return arms[0]() if condition else arms[1]()
        if trace.in_view or not self.has_effects(*parts):
            results = []
            for arm, holds in zip(arms, (condition, scalars.negation(condition))):
                with trace.within(conditions=[*trace.conditions, holds]):
                    results.append(arm())
            return _selected(self, condition, *results)
        name = "chosen" + " " * (trace.depth + 1)  # No user's name, nor that of a choice around it.
        frame.declare(name)
        frame.names.pop(name, None)
        store = [lambda arm=arm: frame.write(name, arm(), site) for arm in arms]
        flow.branch(frame, (site, "choice"), {name: False}, condition, *store)
        return frame.read(name)

    def _ifexp(self, node: ast.IfExp) -> Any:
        arms = (functools.partial(self.value, arm) for arm in (node.body, node.orelse))
        return self._choose(node, [node.body, node.orelse], self.test(node.test), *arms)

    def _boolop(self, node: ast.BoolOp, evaluate: Callable[[ast.expr], Any] | None = None) -> Any:
        def chain(index: int) -> Any:
            first, rest = (evaluate or self.value)(node.values[index]), node.values[index + 1 :]
            if not rest:
                return first
            is_and, kept = isinstance(node.op, ast.And), first
            if isinstance(first, Value) and first.type is Type.bool:
                kept = not is_and
            else:
                first = kept = self.trace.named(first, "operand")
            arms = [lambda: chain(index + 1), lambda: kept]
            truth = scalars.truth(self.trace, first)
            return self._choose(rest[0], rest, truth, *(arms if is_and else arms[::-1]))

        return chain(0)

    def test(self, node: ast.expr) -> Value | bool:
        """Whether the expression is true."""
        if isinstance(node, ast.BoolOp):
            return scalars.truth(self.trace, self._boolop(node, self.test))
        value = self.value(node)
        is_scalar = isinstance(value, views.View) and not value.shape
        return scalars.truth(self.trace, value.at([]) if is_scalar else value)

    def _attribute(self, node: ast.Attribute) -> Any:
        trace, owner, name = self.trace, self.value(node.value), node.attr
        if isinstance(owner, views.View | Value):
            return library.attribute(trace, owner, name)
        if not hasattr(owner, name) or hasattr(owner, "noun") or isinstance(owner, Closure):
            what = (
                owner.__name__ if isinstance(owner, types.ModuleType) else scalars.describe(owner)
            )
            hint = "; a list is constant, so use am.thread_array" if name == "append" else ""
            trace.fail(f"{what} has no attribute '{name}'{hint}")
        if isinstance(owner, tuple):
            return getattr(owner, name)
        read = functools.partial(getattr, owner, name)
        return outside_value(trace, (id(owner), name), read, f"'{ast.unparse(node)}'")

    def _subscript(self, node: ast.Subscript) -> Any:
        return self.item(*self.values([node.value, node.slice]))

    def item(self, owner: Any, key: Any) -> Any:
        trace = self.trace
        if isinstance(owner, views.View):
            return views.subscript(trace, owner, key)
        if isinstance(owner, tuple) and owner and isinstance(key, Value):
            return library.chosen_item(trace, owner, key)
        if not scalars.is_constant(key) or isinstance(owner, Value):
            trace.fail(f"{scalars.describe(owner)} cannot be indexed by {scalars.describe(key)}")
        if not isinstance(owner, tuple | str | dict | range):
            # Such a container's fingerprint says nothing of its items.
            return outside_value(trace, (id(owner), (repr(key),)), lambda: owner[key], "the item")
        item = trace.natively(lambda: owner[key])
        return item if isinstance(owner, tuple) else frozen(item)

    def _call(self, node: ast.Call) -> Any:
        trace, hint = self.trace, self.trace.hint
        function = self.value(node.func)
        known = library.find(function)
        if any(keyword.arg is None for keyword in node.keywords):
            trace.fail("a kernel cannot have `**` in a call")
        nodes, args = [*node.args, *(keyword.value for keyword in node.keywords)], []
        if known is not None and known.takes_element and node.args:
            if not isinstance(place := nodes.pop(0), ast.Subscript):
                trace.fail(f"{known.__name__}() takes an element first, as in counts[i]")
            args = [self.item(*self.values([place.value, place.slice], nodes))]
        args += self.values(nodes)
        count = len(args) - len(node.keywords)
        named = {str(keyword.arg): x for keyword, x in zip(node.keywords, args[count:])}
        trace.hint = hint
        return self.call(function, node, args[:count], named)

    def call(self, function: Any, site: object, args: Sequence[Any], named: dict[str, Any]) -> Any:
        trace = self.trace
        is_record = (
            isinstance(function, type) and issubclass(function, tuple) and function is not tuple
        )
        if library.runs_natively(function) and (
            is_record or scalars.is_constant((*args, *named.values()))
        ):
            return library.natively(trace, function, args, named)
        if known := library.find(function):
            return library.expand(
                trace, known, args, named, functools.partial(self._callable, site)
            )
        function = getattr(function, "__kernel_function__", function)
        if isinstance(function, functools.partial):
            bound = {name: frozen(x) for name, x in function.keywords.items()}
            return self.call(function.func, site, [*frozen(function.args), *args], bound | named)
        if not isinstance(function, Closure) and not library.can_inline(function):
            name = getattr(function, "__name__", None)
            trace.fail(
                f"a kernel cannot call {f'{name}()' if name else scalars.describe(function)}"
            )
        return self.inline(function, site, args, named)

    def _callable(self, site: object, function: Any) -> Callable[..., Any]:
        """A kernel's function as one that a Builtin can call."""
        return lambda *args: self.call(function, site, args, {})

    def closure(self, node: FunctionNode) -> Closure:
        spec = node.args
        keywords = [(x.arg, d) for x, d in zip(spec.kwonlyargs, spec.kw_defaults) if d is not None]
        defaults = self.held(tuple(self.values(spec.defaults)))
        return Closure(
            node, self.frame, defaults, {x: self.held(self.value(d)) for x, d in keywords}
        )

    _lambda = closure

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> tuple[Any, ...]:
        trace = self.trace
        own = set(assigned_names(loop.target for loop in node.generators))
        inner = type(self)(Frame(trace, self.frame.function, own, self.frame))
        has_effects = self.has_effects(node.elt)

        def items(level: int) -> Iterator[Any]:
            if level == len(node.generators):
                value = inner.value(node.elt)
                yield self.held(value) if has_effects else value
                return
            loop = node.generators[level]
            sequence = (inner if level else self).value(loop.iter)
            for index, item in enumerate(flow.items_of(trace, sequence)):
                with trace.within(path=(*trace.path, loop, index)):
                    inner.unpack(loop.target, item)
                    tests = (inner.test(condition) for condition in loop.ifs)
                    failed = next((test for test in tests if test is not True), None)
                    if isinstance(failed, Value):
                        trace.fail(
                            "the `if` of a comprehension has to be known before the kernel runs"
                        )
                    yield from items(level + 1) if failed is None else ()

        return tuple(items(0))

    _generatorexp = _listcomp

    def _joinedstr(self, node: ast.JoinedStr) -> str | printing.Text:
        text = printing.Text()
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = self.value(part.format_spec) if part.format_spec else ""
                text += printing.formatted(self.trace, self.held(self.value(part.value)), spec)
            else:
                text += printing.formatted(self.trace, self.value(part))
        return text if text.values else text.format % ()


def _selected(evaluator: Evaluator, condition: Value, a: Any, b: Any) -> Any:
    """`a if condition else b`, with `and` and `or` where that is what it is."""
    is_truth = [isinstance(x, bool) or getattr(x, "type", None) is Type.bool for x in (a, b)]
    if all(is_truth) and b is False:
        return scalars.both(condition, a)
    if all(is_truth) and a is True:
        return scalars.either(condition, b)
    return scalars.select(evaluator.trace, condition, a, b)
